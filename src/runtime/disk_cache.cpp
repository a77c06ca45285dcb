#include "runtime/disk_cache.hpp"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "platform/file.hpp"
#include "runtime/counters.hpp"
#include "runtime/settings.hpp"

namespace frit::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".kernel";
constexpr std::size_t kDigestSize = 16;
constexpr int kStoresBetweenPrunings = 256;
constexpr std::uint64_t kLargestEntry = std::uint64_t{64} << 20;

std::string digest(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

/// What an entry holds between its checksum and its content.
std::string heading(std::string_view key) {
  return fmt::format("frit {} {}:{}", FRIT_VERSION, key.size(), key);
}

/// Empty if the file is missing or cannot be trusted.
std::string read_entry(const std::string& path) try {
  const platform::InputFile file(path, platform::Link::kItself);
  return file.is_trusted() && file.size() <= kLargestEntry ? file.text(0, file.size()) : "";
} catch (const OSError&) {
  return "";
}

}  // namespace

DiskCache::DiskCache(std::string directory, std::uintmax_t capacity)
    : directory_(std::move(directory)), capacity_(capacity) {}

std::string DiskCache::path_of(std::string_view key) const {
  return fmt::format("{}/{}{}", directory_, digest(heading(key)), kExtension);
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (directory_.empty()) return std::nullopt;
  const std::string entry = read_entry(path_of(key));
  if (entry.size() < kDigestSize) return std::nullopt;
  const std::string_view checked = std::string_view(entry).substr(kDigestSize);
  const std::string expected = heading(key);
  if (!entry.starts_with(digest(checked)) || !checked.starts_with(expected)) return std::nullopt;
  return std::string(checked.substr(expected.size()));
}

void DiskCache::store(std::string_view key, std::string_view content) const try {
  if (directory_.empty()) return;
  std::error_code ignored;
  if (fs::create_directories(directory_, ignored)) {
    fs::permissions(directory_, fs::perms::owner_all, ignored);
  }
  const std::string checked = heading(key).append(content);
  const std::string entry = digest(checked) + checked, path = path_of(key);
  // It has the entries' extension, so if a killed process leaves it behind, it is pruned too.
  const platform::TemporaryFile file(path, kExtension.substr(1), /*is_private=*/true);
  // A second write past the limit on a file's size would end the process with a signal.
  if (file.write_some(entry) == entry.size()) file.move_to(path);
} catch (const OSError&) {
  return;
}

void DiskCache::prune() const {
  constexpr std::uintmax_t kDiskBlock = 4096;
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator each(directory_, error), end; !error && each != end;
       each.increment(error)) {
    std::error_code gone;
    const std::uintmax_t size = std::max(each->file_size(gone), kDiskBlock);
    if (gone || each->path().extension() != kExtension) continue;
    entries.emplace_back(each->last_write_time(gone), size, each->path());
    total += size;
  }
  std::ranges::sort(entries);
  for (const auto& [time, size, path] : entries) {
    if (total <= capacity_) break;
    fs::remove(path, error);
    total -= size;
  }
}

std::string load_or_compile(std::string_view key, const std::function<std::string()>& compile) {
  const DiskCache cache(settings().cache_directory);
  if (std::optional<std::string> cached = cache.load(key)) return std::move(*cached);
  std::string code = compile();
  ++counters().native_compilations;
  static std::atomic<unsigned> stores = 0;
  if (stores++ % kStoresBetweenPrunings == 0) cache.prune();
  cache.store(key, code);
  return code;
}

}  // namespace frit::runtime
