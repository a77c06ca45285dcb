// A checkpoint in several safetensors files. Its index is JSON, whose "weight_map" gives each
// tensor's file.

#include <algorithm>
#include <chrono>
#include <deque>
#include <set>
#include <sstream>
#include <thread>

#include "io/archives/archives.hpp"
#include "io/archives/json.hpp"
#include "io/errors.hpp"
#include "io/formats.hpp"

namespace frit::io {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kDefaultShardBytes = 5'000'000'000;
constexpr const char* kMapKey = "weight_map";

/// Each tensor's name, and its shard's.
using Index = std::vector<std::pair<std::string, std::string>>;

Index read_index(const platform::InputFile& file) {
  if (file.size() > kMaxJsonSize)
    fail<ValueError>("the index has {} bytes; the limit is {}.", file.size(), kMaxJsonSize);
  const Document document = parse_object(file.text(0, file.size()), kMapKey);
  const auto map = document.root.find(kMapKey);
  if (map == document.root.end() || !map->is_object())
    fail<ValueError>("it is JSON, but has no \"{}\" as the index of a sharded checkpoint would.",
                     kMapKey);
  Index index;
  for (const std::string& name : document.keys) {
    const nlohmann::json& shard = map->at(name);
    if (!shard.is_string())
      fail<ValueError>("the index gives no file's name for tensor {}.", in_quotes(name));
    const fs::path relative = shard.get<std::string>();
    if (relative.is_absolute() || std::ranges::count(relative, "..") > 0)
      fail<ValueError>("the shard {} is outside the index's folder.", in_quotes(relative.string()));
    index.emplace_back(name, relative.string());
  }
  return index;
}

/// Beside the index, or if that is a link and the shard is not there, beside what it leads to.
fs::path locate(const fs::path& index, const std::string& shard) {
  std::error_code unknown;
  const fs::path near = index.parent_path() / shard,
                 far = canonical(index, unknown).parent_path() / shard;
  return !exists(near, unknown) && exists(far, unknown) ? far : near;
}

Contents read_shard(const fs::path& path, Wanted wanted) {
  const platform::InputFile file(path);
  if (format_of(file) != Format::kSafetensors) fail<ValueError>("it is not a safetensors file.");
  return read_safetensors(file, wanted);
}

bool is_named_after(std::string_view stem, std::string_view shard) {
  if (!shard.starts_with(stem)) return false;
  std::string form;  // With a 0 for each number.
  for (const char each : shard.substr(stem.size())) {
    const bool is_digit = each >= '0' && each <= '9';
    if (!is_digit || !form.ends_with('0')) form += is_digit ? '0' : each;
  }
  return form == "-0-of-0.safetensors" || form == "+0-0-of-0.safetensors";
}

/// The index that a save replaces.
struct Target {
  explicit Target(const fs::path& index)
      : path(index), folder(index.parent_path()), stem(index.filename()) {
    stem.resize(stem.size() - kIndexEnding.size());
  }

  /// The shards that are named after the index now at the path, and that it lists. If the system
  /// refuses to read that, it throws: nobody knows then which shards are in use.
  std::set<std::string> listed_shards() const {
    std::set<std::string> shards;
    if (std::error_code error; !exists(path, error) && !error) return shards;
    try {
      for (const auto& [name, shard] : read_index(platform::InputFile(path))) {
        if (is_named_after(stem, shard)) shards.insert(shard);
      }
    } catch (const ValueError&) {
      return {};
    }
    return shards;
  }

  /// The usual names, or after the first generation the same with its number after the stem.
  std::vector<std::string> shard_names(int generation, std::size_t count) const {
    const std::string start = generation == 1 ? stem : fmt::format("{}+{}", stem, generation);
    std::vector<std::string> names;
    for (std::size_t i = 1; i <= count; ++i)
      names.push_back(fmt::format("{}-{:05}-of-{:05}.safetensors", start, i, count));
    return names;
  }

  fs::path path, folder;
  std::string stem;
};

/// Notes the shards that a save makes or outdates, before it does so. However the save ends, those
/// that the index then lacks are deleted: by the save itself, or after a kill by the next. A line
/// has the end of a shard's name and its stamp, so no other file of such a name is taken for it.
class Journal {
 public:
  /// Its slot is its generation of names, so saves that run side by side share none.
  Journal(const Target& target, std::size_t shard_count) : target_(target) {
    platform::TemporaryFile::remove_abandoned(target.path, kKind,
                                              [&](const fs::path& left) { tidy(left); });
    const std::set<std::string> listed = target.listed_shards();
    const auto is_taken = [&](const std::string& name) {
      return listed.contains(name) || !platform::stamp_of(target.folder / name).empty();
    };
    do {
      const int generation = 1 + files_.emplace_back(target.path, kKind, false).slot();
      names_ = target.shard_names(generation, shard_count);
    } while (std::ranges::any_of(names_, is_taken));
  }

  /// For the new shards. No file has one.
  const std::vector<std::string>& names() const { return names_; }

  /// `content` is the file that has the shard's name, or that will. It need not exist yet.
  void note(const std::string& shard, const fs::path& content) const {
    files_.back().write(
        fmt::format("{} {}\n", shard.substr(target_.stem.size()), platform::stamp_of(content)));
  }

  /// A failure here does not make a good save a bad one, nor hide why a save failed.
  void close() const {
    try {
      tidy(files_.back().path());
    } catch (const OSError&) {
      return;
    }
  }

 private:
  static constexpr std::string_view kKind = "journal";

  void tidy(const fs::path& journal) const {
    const std::set<std::string> listed = target_.listed_shards();
    const platform::InputFile file(journal);
    std::istringstream lines(file.text(0, file.size()));
    for (std::string ending, stamp;
         std::getline(lines, ending, ' ') && std::getline(lines, stamp);) {
      const std::string name = target_.stem + ending;
      if (!is_named_after(target_.stem, name) || listed.contains(name)) continue;
      const fs::path shard = target_.folder / name;
      platform::Replacement::remove_abandoned(shard);
      std::error_code ignored;
      if (!stamp.empty() && stamp == platform::stamp_of(shard)) fs::remove(shard, ignored);
    }
  }

  const Target& target_;
  /// The last is the journal. The others hold the slots before it, by which it is found.
  std::deque<platform::TemporaryFile> files_;
  std::vector<std::string> names_;
};

void write_shard(const fs::path& path, const TensorDict& tensors, const Metadata& metadata,
                 const Journal& journal) {
  journal.note(path.filename(), {});  // So that its temporary file can be found.
  const platform::Replacement file(path);
  write_safetensors(file, tensors, metadata);
  file.flush();
  journal.note(path.filename(), file.temporary().path());
  file.commit();
}

// Saves take turns here, or one could replace an index whose shards it has not noted. The turn is
// the first slot. A save that has stopped in its turn holds the others up for a second at most.
void commit_index(const platform::Replacement& index, const Target& target,
                  const Journal& journal) {
  constexpr std::string_view kKind = "turn";
  constexpr int kMostWaits = 200;
  index.flush();
  std::optional<platform::TemporaryFile> turn;
  for (int waits = 0; waits < kMostWaits; ++waits) {
    platform::TemporaryFile::remove_abandoned(target.path, kKind);
    if (turn.emplace(target.path, kKind, false).slot() == 0) break;
    turn.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  for (const std::string& old : target.listed_shards()) journal.note(old, target.folder / old);
  index.commit();
}

}  // namespace

Contents read_shards(const fs::path& path, const platform::InputFile& file, Wanted wanted) {
  Contents all;
  std::map<std::string, Contents> shards;
  for (const auto& entry : read_index(file)) {
    const auto& [name, shard] = entry;
    const auto [found, is_new] = shards.try_emplace(shard);
    Contents& own = found->second;
    if (is_new) {
      own = within("shard", shard, [&] { return read_shard(locate(path, entry.second), wanted); });
      all.metadata.merge(own.metadata);
    }
    if (wanted == Wanted::kMetadata) continue;
    if (!own.tensors.contains(name))
      fail<ValueError>("the index puts tensor {} in the shard {}, which lacks it.", in_quotes(name),
                       in_quotes(shard));
    set_stored(all.tensors, name, stored(own.tensors, name), format_in(own.tensors, name));
  }
  for (const auto& [shard, own] : shards) {
    for (const auto& [name, x] : own.tensors) {
      if (!all.tensors.contains(name))
        fail<ValueError>("the shard {} has a tensor {}, which the index lacks.", in_quotes(shard),
                         in_quotes(name));
    }
  }
  return all;
}

// No old shard is touched until the new index is in place, so that is the one moment of change.
void write_shards(const fs::path& path, const TensorDict& tensors, const SaveOptions& options) {
  if (tensors.empty()) fail<ValueError>("a sharded checkpoint needs at least one tensor.");
  // Through a link, it would land in another folder than its shards, or in a blob that others
  // share.
  const platform::Replacement index(path, platform::Link::kItself);
  const Target target(path);
  const std::vector<TensorDict> shards =
      divide(tensors, options.shard_bytes.value_or(kDefaultShardBytes));
  const Journal journal(target, shards.size());
  const std::vector<std::string>& names = journal.names();
  std::string lines;
  std::uint64_t total = 0;
  try {
    for (std::size_t i = 0; i < shards.size(); ++i) {
      within("shard", names[i],
             [&] { write_shard(target.folder / names[i], shards[i], options.metadata, journal); });
      for (const auto& [name, x] : shards[i]) {
        lines += fmt::format("{}\n    {}: {}", lines.empty() ? "" : ",",
                             json_string(name, "the name"), json_string(names[i], "the shard"));
        total += stored_bytes(shards[i], name);
      }
    }
    index.write(
        fmt::format("{{\n  \"metadata\": {{\"total_size\": {}}},\n  \"{}\": {{{}\n  }}\n}}\n",
                    total, kMapKey, lines));
    commit_index(index, target, journal);
  } catch (...) {
    journal.close();
    throw;
  }
  journal.close();
}

}  // namespace frit::io
