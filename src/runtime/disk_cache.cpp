#include "runtime/disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "runtime/counters.hpp"
#include "runtime/settings.hpp"

namespace frit::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".kernel";
constexpr std::size_t kDigestSize = 16;
constexpr int kStoresBetweenPrunings = 256;
constexpr off_t kLargestEntry = off_t{64} << 20;

std::string digest(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

/// What an entry holds between its checksum and its content.
std::string heading(std::string_view key) {
  return fmt::format("frit {} {}:{}", FRIT_VERSION, key.size(), key);
}

std::string read_own_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return "";
  std::string bytes;
  struct stat status{};
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
      (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && status.st_size <= kLargestEntry) {
    bytes.resize(static_cast<std::size_t>(status.st_size));
    if (read(file, bytes.data(), bytes.size()) != status.st_size) bytes.clear();
  }
  close(file);
  return bytes;
}

}  // namespace

DiskCache::DiskCache(std::string directory, std::uintmax_t capacity)
    : directory_(std::move(directory)), capacity_(capacity) {}

std::string DiskCache::path_of(std::string_view key) const {
  return fmt::format("{}/{}{}", directory_, digest(heading(key)), kExtension);
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (directory_.empty()) return std::nullopt;
  const std::string entry = read_own_file(path_of(key));
  if (entry.size() < kDigestSize) return std::nullopt;
  const std::string_view checked = std::string_view(entry).substr(kDigestSize);
  const std::string expected = heading(key);
  if (!entry.starts_with(digest(checked)) || !checked.starts_with(expected)) return std::nullopt;
  return std::string(checked.substr(expected.size()));
}

void DiskCache::store(std::string_view key, std::string_view content) const {
  if (directory_.empty()) return;
  std::error_code ignored;
  if (fs::create_directories(directory_, ignored)) {
    fs::permissions(directory_, fs::perms::owner_all, ignored);
  }
  const std::string checked = heading(key).append(content);
  const std::string entry = digest(checked) + checked;
  // With the entries' extension, one that a killed process leaves behind is pruned in its turn.
  std::string temporary = fmt::format("{}/partial-XXXXXX{}", directory_, kExtension);
  const int file = mkostemps(temporary.data(), static_cast<int>(kExtension.size()), O_CLOEXEC);
  if (file < 0) return;
  const bool whole = write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (close(file) != 0 || !whole || std::rename(temporary.c_str(), path_of(key).c_str()) != 0) {
    unlink(temporary.c_str());
  }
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
