// Eight bytes for the header's length, the header as JSON, and then the tensors' little-endian
// elements, with no gap. A quantised tensor is there as its bytes, and the metadata has its format.

#include <algorithm>
#include <array>
#include <bit>

#include "io/archives/archives.hpp"
#include "io/archives/json.hpp"
#include "io/elements.hpp"

namespace frit::io {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little);
constexpr std::uint64_t kLengthBytes = 8;
constexpr const char* kMetadataKey = "__metadata__";
/// Its value is the JSON of an object, with each quantised tensor's name and format.
constexpr const char* kFormatsKey = "frit.quantized";

using Texts = std::map<std::string, std::string>;

struct Spelling {
  DType dtype;
  std::string_view code;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {bool_, "BOOL"},
    {int8, "I8"},
    {int16, "I16"},
    {int32, "I32"},
    {int64, "I64"},
    {uint8, "U8"},
    {uint16, "U16"},
    {uint32, "U32"},
    {uint64, "U64"},
    {float16, "F16"},
    {bfloat16, "BF16"},
    {float32, "F32"},
    {float64, "F64"},
    {complex64, "C64"},
});

struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  /// From the end of the header.
  std::uint64_t begin, end;
};

Shape counts_in(const json& description, const char* key) {
  const auto is_count = [](const json& each) {
    return each.is_number_unsigned() && each.get<std::int64_t>() >= 0;
  };
  const auto list = description.find(key);
  if (list == description.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_count))
    fail<ValueError>("its \"{}\" must be a list of integers from 0 to 2^63 - 1.", key);
  return list->get<std::vector<std::int64_t>>();
}

Entry parse_entry(const std::string& name, const json& description) {
  const auto code = description.find("dtype");
  if (code == description.end() || !code->is_string()) fail<ValueError>("it lacks a \"dtype\".");
  const auto* const spelling =
      std::ranges::find(kSpellings, code->get<std::string>(), &Spelling::code);
  if (spelling == kSpellings.end()) {
    fail<ValueError>(
        "its dtype {} is not supported. Convert it to one that frit has, such as bfloat16.",
        in_quotes(code->get<std::string>()));
  }
  const Shape shape = counts_in(description, "shape"),
              ends = counts_in(description, "data_offsets");
  const std::uint64_t bytes = bytes_for(shape, spelling->dtype);
  if (ends.size() != 2 || std::cmp_not_equal(ends[1] - ends[0], bytes)) {
    fail<ValueError>("shape {} of {} takes {} bytes, but its data_offsets are {}.", shape,
                     spelling->dtype, bytes, ends);
  }
  return {name, spelling->dtype, shape, static_cast<std::uint64_t>(ends[0]),
          static_cast<std::uint64_t>(ends[1])};
}

Texts parse_texts(const json& given) {
  if (given.is_null()) return {};
  if (!given.is_object() ||
      !std::all_of(given.begin(), given.end(), [](const json& each) { return each.is_string(); }))
    fail<ValueError>("its metadata must be an object of strings.");
  return given.get<Texts>();
}

/// Takes them out of the metadata, since they describe this file alone.
Texts extract_formats(Metadata& metadata) {
  const auto entry = metadata.extract(kFormatsKey);
  if (entry.empty()) return {};
  const std::string& text = entry.mapped();
  return within("the metadata's", kFormatsKey,
                [&] { return parse_texts(parse_object(text).root); });
}

void check_layout(std::vector<Entry> entries, std::uint64_t available) {
  std::ranges::sort(entries, {}, [](const Entry& each) { return std::pair(each.begin, each.end); });
  std::uint64_t next = 0;
  for (const Entry& each : entries) {
    if (each.end > available) {
      fail<ValueError>(
          "the file is truncated: tensor {} ends {} bytes after the header, but only {} follow it.",
          in_quotes(each.name), each.end, available);
    }
    if (each.begin != next) {
      fail<ValueError>("the header is inconsistent: tensor {} {}.", in_quotes(each.name),
                       each.begin < next ? "overlaps another" : "follows a gap");
    }
    next = each.end;
  }
  if (next != available)
    fail<ValueError>("the header is inconsistent: its tensors take {} bytes, but {} follow it.",
                     next, available);
}

std::uint64_t header_length(const platform::InputFile& file) {
  std::uint64_t length = 0;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kMaxJsonSize)
    fail<ValueError>("the header claims {} bytes; the limit is {}.", length, kMaxJsonSize);
  if (length > file.size() - kLengthBytes) {
    fail<ValueError>("the file is truncated: its header claims {} bytes, but only {} follow.",
                     length, file.size() - kLengthBytes);
  }
  return length;
}

std::string describe(const std::string& name, const Tensor& x, std::uint64_t begin) {
  if (name == kMetadataKey)
    fail<ValueError>("safetensors keeps the name {} for itself.", kMetadataKey);
  const auto* const spelling = std::ranges::find(kSpellings, x.dtype(), &Spelling::dtype);
  if (spelling == kSpellings.end()) {
    fail<TypeError>(
        "tensor {}: safetensors has no {}. Use npz, or save its real and imaginary parts.",
        in_quotes(name), x.dtype());
  }
  return fmt::format(R"({}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                     json_string(name, "the name"), spelling->code,
                     json(std::vector<std::int64_t>(x.shape())).dump(), begin,
                     begin + bytes_for(x.shape(), x.dtype()));
}

void append_member(std::string& members, const std::string& member) {
  members += (members.empty() ? "" : ",") + member;
}

/// The header's member for the metadata, or nothing if there is none.
std::string describe_metadata(const TensorDict& tensors, Texts metadata) {
  if (metadata.contains(kFormatsKey))
    fail<ValueError>("save sets the metadata's '{}' itself. Leave it out.", kFormatsKey);
  std::string formats, members;
  for (const auto& [name, x] : tensors) {
    if (const std::string_view format = format_in(tensors, name); !format.empty())
      append_member(formats, fmt::format(R"({}:"{}")", json_string(name, "the name"), format));
  }
  if (!formats.empty()) metadata[kFormatsKey] = "{" + formats + "}";
  for (const auto& [key, value] : metadata)
    append_member(members, json_string(key, "the metadata's key") + ":" +
                               json_string(value, "the metadata's value"));
  return members.empty() ? "" : fmt::format(R"("{}":{{{}}})", kMetadataKey, members);
}

}  // namespace

Contents read_safetensors(const platform::InputFile& file, Wanted wanted) {
  const std::uint64_t length = header_length(file), start = kLengthBytes + length;
  const Document header = parse_object(file.text(kLengthBytes, length));
  Contents contents;
  std::vector<Entry> entries;
  for (const std::string& name : header.keys) {
    if (name == kMetadataKey) {
      contents.metadata = parse_texts(header.root.at(name));
    } else if (wanted != Wanted::kMetadata) {
      entries.push_back(
          within("tensor", name, [&] { return parse_entry(name, header.root.at(name)); }));
    }
  }
  Texts formats = extract_formats(contents.metadata);
  if (wanted == Wanted::kMetadata) return contents;
  check_layout(entries, file.size() - start);
  const std::shared_ptr<const std::byte> mapped =
      wanted == Wanted::kAllMapped ? file.map() : nullptr;
  for (const Entry& each : entries) {
    within("tensor", each.name, [&] {
      const std::string& format = formats[each.name];
      if (!format.empty() && each.dtype != uint8)
        fail<ValueError>("the metadata has it as {}, but it is not bytes.", in_quotes(format));
      set_stored(contents.tensors, each.name,
                 tensor_at(file, mapped, start + each.begin, each.shape, each.dtype), format);
    });
  }
  return contents;
}

// The widest elements come first, which aligns all. The header keeps the order that was given.
void write_safetensors(const platform::Replacement& file, const TensorDict& tensors,
                       const Metadata& metadata) {
  std::vector<std::string_view> by_width;
  for (const auto& [name, x] : tensors) by_width.emplace_back(name);
  std::ranges::stable_sort(by_width, std::greater(), [&](std::string_view name) {
    return size_of(stored(tensors, name).dtype());
  });
  std::map<std::string_view, std::uint64_t> begins;
  std::uint64_t end = 0;
  for (const std::string_view name : by_width)
    begins[name] = std::exchange(end, end + stored_bytes(tensors, name));

  std::string members = describe_metadata(tensors, metadata);
  for (const auto& [name, x] : tensors)
    append_member(members, describe(name, stored(tensors, name), begins[name]));
  std::string header = "{" + members + "}";
  header.append(-header.size() % kLengthBytes, ' ');
  if (header.size() > kMaxJsonSize)
    fail<ValueError>("the header would have {} bytes; the limit is {}.", header.size(),
                     kMaxJsonSize);

  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(std::uint64_t{header.size()});
  file.write({length.data(), length.size()});
  file.write(header);
  for (const std::string_view name : by_width) file.write(Elements(stored(tensors, name)).bytes());
}

}  // namespace frit::io
