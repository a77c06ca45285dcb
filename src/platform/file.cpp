#include "platform/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "base/error.hpp"

namespace frit::platform {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

// Some systems refuse to move 2 GiB or more in one call.
constexpr std::size_t kLargestTransfer = std::size_t{1} << 30;

[[noreturn]] void fail_with_errno(int code = errno) {
  fail<OSError>("{}.", std::generic_category().message(code));
}

const char* system_name(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos) fail<OSError>("the path holds a null byte.");
  return path.c_str();
}

void require_regular(const Status& status) {
  if (S_ISDIR(status.st_mode)) fail<OSError>("it is a folder, not a file.");
  if (!S_ISREG(status.st_mode)) fail<OSError>("it is a pipe, a socket or a device, not a file.");
}

/// The status of the file about to be replaced, if there is one.
std::optional<Status> replaceable_file(const fs::path& path) {
  Status status{};
  if (stat(system_name(path), &status) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_with_errno();
  }
  require_regular(status);
  // Renaming needs only the folder's permission, and would overwrite a read-only file.
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_with_errno();
  return status;
}

/// Where a chain of symbolic links ends, whether or not a file is there yet.
fs::path follow_links(fs::path path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / target;
  }
  fail_with_errno(ELOOP);
}

constexpr std::string_view kPartialKind = "partial";

/// It has a hash of the target's name, since that name may already be as long as names can be.
fs::path temporary_path(const fs::path& target, std::string_view kind, int slot) {
  const std::size_t hash = std::hash<std::string>()(target.filename().native());
  return target.parent_path() / fmt::format(".frit-{:016x}-{}.{}", hash, slot, kind);
}

/// Whether the path leads to that open file. Another save may have taken over its name.
bool is_at(const fs::path& path, const Descriptor& file) {
  Status named{}, opened{};
  return lstat(path.c_str(), &named) == 0 && fstat(file.number(), &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

// Until it has the old file's permissions, the new one is private.
TemporaryFile new_temporary(const fs::path& target) {
  const bool is_private = replaceable_file(target).has_value();
  Replacement::remove_abandoned(target);
  return {target, kPartialKind, is_private};
}

/// As far as the user's rights and the file system allow.
void copy_owner_and_permissions(const Status& from, int to) {
  if (fchown(to, from.st_uid, from.st_gid) != 0) {
    std::ignore = fchown(to, static_cast<uid_t>(-1), from.st_gid);
  }
  fchmod(to, from.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
}

/// Makes a rename outlast a power cut, where the file system can.
void flush_folder(const fs::path& folder) {
  const int number = open((folder / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (number >= 0) fsync(Descriptor(number).number());
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0) fail_with_errno();
}

Descriptor::~Descriptor() { close(number_); }

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(const fs::path& path, Link link)
    : descriptor_(open(system_name(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK |
                                              (link == Link::kFollow ? 0 : O_NOFOLLOW))) {
  Status status{};
  if (fstat(descriptor_.number(), &status) != 0) fail_with_errno();
  require_regular(status);
  size_ = static_cast<std::uint64_t>(status.st_size);
  is_trusted_ = status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> destination) const {
  while (!destination.empty()) {
    const ssize_t count =
        pread(descriptor_.number(), destination.data(),
              std::min(destination.size(), kLargestTransfer), static_cast<off_t>(offset));
    if (count == 0) fail<OSError>("the file shrank while it was being read.");
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    destination = destination.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

std::string InputFile::text(std::uint64_t offset, std::size_t count) const {
  std::string bytes(std::min<std::uint64_t>(count, size_ - std::min(offset, size_)), '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::shared_ptr<const std::byte> InputFile::map() const {
  // Writable, since PyTorch may write to a tensor that it borrows. The file does not change.
  void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                     descriptor_.number(), 0);
  if (start == MAP_FAILED)
    fail<OSError>("it cannot be mapped ({}). Leave mmap out.",
                  std::generic_category().message(errno));
  return {static_cast<std::byte*>(start), [size = size_](std::byte* own) { munmap(own, size); }};
}

std::FILE* InputFile::open_stream() const {
  const int number = fcntl(descriptor_.number(), F_DUPFD_CLOEXEC, 0);
  if (number < 0) fail_with_errno();
  if (std::FILE* stream = fdopen(number, "rb")) return stream;
  const Descriptor to_be_closed(number);
  fail_with_errno();
}

// Until it is locked, another save may take the new file for an abandoned one and delete it. That
// cannot happen on a file system without locks, since deleting needs the lock too.
TemporaryFile::TemporaryFile(const fs::path& target, std::string_view kind, bool is_private) {
  for (;; ++slot_) {
    path_ = temporary_path(target, kind, slot_);
    const int number =
        open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666);
    if (number < 0 && errno == EEXIST) continue;
    const Descriptor& file = descriptor_.emplace(number);
    const bool is_taken = flock(number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_taken && is_at(path_, file)) return;
  }
}

TemporaryFile::~TemporaryFile() {
  if (descriptor_ && is_at(path_, *descriptor_)) unlink(path_.c_str());
}

void TemporaryFile::remove_abandoned(const fs::path& target, std::string_view kind,
                                     const std::function<void(const fs::path&)>& last_look) {
  constexpr int kWidestGap = 16;  // Saves that ran side by side and ended well leave free slots.
  for (int slot = 0, end = kWidestGap; slot < end; ++slot) {
    const fs::path path = temporary_path(target, kind, slot);
    Status status{};
    if (lstat(path.c_str(), &status) != 0) continue;
    end = slot + 1 + kWidestGap;
    const int number = S_ISREG(status.st_mode) ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
    if (number < 0) continue;
    const Descriptor file(number);
    if (flock(number, LOCK_EX | LOCK_NB) != 0 || !is_at(path, file)) continue;
    if (last_look) last_look(path);
    unlink(path.c_str());
  }
}

std::size_t TemporaryFile::write_some(std::string_view bytes) const {
  const ssize_t count =
      ::write(descriptor(), bytes.data(), std::min(bytes.size(), kLargestTransfer));
  if (count < 0 && errno != EINTR) fail_with_errno();
  return count < 0 ? 0 : static_cast<std::size_t>(count);
}

void TemporaryFile::write(std::string_view bytes) const {
  while (!bytes.empty()) bytes.remove_prefix(write_some(bytes));
}

std::int64_t TemporaryFile::seek(std::int64_t offset, int whence) const {
  const off_t position = lseek(descriptor(), offset, whence);
  if (position < 0) fail_with_errno();
  return position;
}

void TemporaryFile::move_to(const fs::path& target) const {
  if (!is_at(path_, *descriptor_))
    fail<OSError>("its temporary file was deleted while it was being written. Save it again.");
  if (std::rename(path_.c_str(), target.c_str()) != 0) fail_with_errno();
}

std::string stamp_of(const fs::path& path) {
  Status status{};
  if (lstat(path.c_str(), &status) != 0) return "";
  std::error_code unknown;
  return fmt::format("{}:{}:{}", status.st_ino, status.st_size,
                     fs::last_write_time(path, unknown).time_since_epoch().count());
}

Replacement::Replacement(const fs::path& path, Link link)
    : target_(link == Link::kFollow ? follow_links(system_name(path)) : path),
      temporary_(new_temporary(target_)) {}

void Replacement::remove_abandoned(const fs::path& target) {
  TemporaryFile::remove_abandoned(target, kPartialKind);
}

void Replacement::flush() const {
  if (fsync(temporary_.descriptor()) != 0) fail_with_errno();
}

void Replacement::commit() const {
  if (const std::optional<Status> old = replaceable_file(target_))
    copy_owner_and_permissions(*old, temporary_.descriptor());
  flush();
  temporary_.move_to(target_);
  flush_folder(target_.parent_path());
}

}  // namespace frit::platform
