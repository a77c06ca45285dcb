// Checks the headers of all of a model's parts, and only then reads or maps its tensors.

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "io/elements.hpp"
#include "io/gguf/gguf.hpp"
#include "io/gguf/header.hpp"

namespace frit::io::gguf {
namespace {

namespace fs = std::filesystem;

struct Part {
  const platform::InputFile& file;
  std::vector<TensorEntry> tensors;
  /// Of the data.
  std::uint64_t start;
};

/// A split model's keys. A whole one lacks them, or has a count below 2.
struct Split {
  explicit Split(const Metadata& metadata)
      : index(metadata.integer(kPartKey, 0)),
        parts(metadata.integer(kPartsKey, 1)),
        tensors(metadata.integer(kTensorsKey, 0)) {
    if (parts > 1 && (index < 0 || index >= parts))
      fail<ValueError>("its {} is {}, but its {} is {}.", kPartKey, index, kPartsKey, parts);
  }

  std::int64_t index, parts, tensors;
};

void check_places(const Part& part, std::uint64_t alignment) {
  const std::uint64_t available = part.file.size() - std::min(part.file.size(), part.start);
  std::vector<const TensorEntry*> in_order;
  for (const TensorEntry& each : part.tensors) {
    if (each.offset % alignment != 0) {
      fail<ValueError>("tensor {} has the offset {}, which is no multiple of the alignment, {}.",
                       in_quotes(each.name), each.offset, alignment);
    }
    if (each.offset > available || each.bytes > available - each.offset) {
      fail<ValueError>(
          "the file is truncated: tensor {} takes {} bytes from offset {}, but the data ends at "
          "{}.",
          in_quotes(each.name), each.bytes, each.offset, available);
    }
    if (each.bytes > 0) in_order.push_back(&each);
  }
  std::ranges::sort(in_order, {}, &TensorEntry::offset);
  for (std::size_t i = 1; i < in_order.size(); ++i) {
    const TensorEntry &before = *in_order[i - 1], &after = *in_order[i];
    if (before.offset + before.bytes > after.offset) {
      fail<ValueError>("the header is inconsistent: tensor {} overlaps tensor {}.",
                       in_quotes(after.name), in_quotes(before.name));
    }
  }
}

Part checked_part(const platform::InputFile& file, Header& header, std::uint64_t alignment) {
  Part part{file, std::move(header.tensors), aligned(header.size, alignment)};
  check_places(part, alignment);
  return part;
}

/// The gguf package aligns all parts alike, but says how only in the first. llama.cpp's tool gives
/// the later ones the usual alignment. Where that makes a difference, the file's size shows it.
std::uint64_t later_alignment(const Header& header, std::uint64_t file_size, std::uint64_t first) {
  std::uint64_t size = aligned(header.size, first);
  for (const TensorEntry& each : header.tensors) size += aligned(each.bytes, first);
  const bool follows_first = !header.metadata.contains(kAlignmentKey) && size == file_size;
  return follows_first ? first : alignment_of(header.metadata);
}

Part later_part(const platform::InputFile& file, std::int64_t index, const Metadata& first) {
  Header header = read_header(file, Wanted::kAll);
  const Split own(header.metadata), whole(first);
  if (own.index != index || own.parts != whole.parts || own.tensors != whole.tensors) {
    fail<ValueError>(
        "it belongs elsewhere: its {}, {} and {} are {}, {} and {}, and should be {}, {} and {}.",
        kPartKey, kPartsKey, kTensorsKey, own.index, own.parts, own.tensors, index, whole.parts,
        whole.tensors);
  }
  return checked_part(file, header, later_alignment(header, file.size(), alignment_of(first)));
}

/// The path without the first part's ending. A link of another name stands for its target.
std::string stem_of(const fs::path& path, std::int64_t parts) {
  const std::string ending = part_ending(0, parts);
  std::error_code unknown;
  for (const std::string& each : {path.string(), canonical(path, unknown).string()}) {
    if (each.ends_with(ending)) return each.substr(0, each.size() - ending.size());
  }
  fail<ValueError>(
      R"(it is the first of {} parts. For the rest to be found, end its name in "{}".)", parts,
      ending);
}

void check_names(const std::vector<Part>& parts, const Split& split) {
  std::set<std::string_view> names;
  for (const Part& part : parts) {
    for (const TensorEntry& each : part.tensors) {
      if (!names.insert(each.name).second)
        fail<ValueError>("it has two tensors named {}.", in_quotes(each.name));
    }
  }
  if (split.parts > 1 && std::cmp_not_equal(names.size(), split.tensors))
    fail<ValueError>("its parts have {} tensors, but its {} is {}.", names.size(), kTensorsKey,
                     split.tensors);
}

void add_tensors(TensorDict& tensors, const Part& part, Wanted wanted) {
  const std::shared_ptr<const std::byte> mapped =
      wanted == Wanted::kAllMapped ? part.file.map() : nullptr;
  for (const TensorEntry& each : part.tensors) {
    within("tensor", each.name, [&] {
      const std::uint64_t offset = part.start + each.offset;
      set_stored(tensors, each.name,
                 tensor_at(part.file, mapped, offset, each.shape, each.type.dtype),
                 each.type.format);
    });
  }
}

TensorDict read_tensors(const fs::path& path, const platform::InputFile& file, Header& first,
                        Wanted wanted) {
  const Split split(first.metadata);
  std::deque<platform::InputFile> files;
  std::vector<Part> parts{checked_part(file, first, alignment_of(first.metadata))};
  for (std::int64_t index = 1; index < split.parts; ++index) {
    const fs::path other = stem_of(path, split.parts) + part_ending(index, split.parts);
    parts.push_back(within("part", other.filename().string(), [&] {
      return later_part(files.emplace_back(other), index, first.metadata);
    }));
  }
  check_names(parts, split);
  TensorDict tensors;
  for (const Part& part : parts) add_tensors(tensors, part, wanted);
  return tensors;
}

}  // namespace

Contents read(const fs::path& path, const platform::InputFile& file, Wanted wanted) try {
  Header header = read_header(file, wanted);
  if (const Split split(header.metadata); split.parts > 1 && split.index > 0) {
    fail<ValueError>(R"(it is part {} of {}. Load the first, whose name ends in "{}".)",
                     split.index + 1, split.parts, part_ending(0, split.parts));
  }
  TensorDict tensors;
  if (wanted != Wanted::kMetadata) tensors = read_tensors(path, file, header, wanted);
  for (const char* const key : kSplitKeys) header.metadata.erase(key);
  return {std::move(tensors), std::move(header.metadata)};
} catch (
    const TypeError& cause) {  // A key of the wrong type is the file's fault, not the caller's.
  fail<ValueError>("{}", cause.what());
}

}  // namespace frit::io::gguf
