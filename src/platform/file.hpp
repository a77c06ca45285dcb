#pragma once

// Reading and replacing files, whatever their format. Errors are `OSError`s that give the cause
// alone: the caller knows the operation and the path.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace frit::platform {

/// Whether a path that is a symbolic link means the file that it leads to, or the link itself.
enum class Link : std::uint8_t { kFollow, kItself };

/// Owns an open file descriptor.
class Descriptor {
 public:
  /// Takes what `open` returned, and throws if that was a failure.
  explicit Descriptor(int number);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

/// A regular file, open for reading.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path, Link link = Link::kFollow);

  /// The size in bytes when it was opened.
  std::uint64_t size() const { return size_; }
  /// Whether it belongs to this user, and nobody else can write it.
  bool is_trusted() const { return is_trusted_; }

  /// Fills `destination` from `offset` on.
  void read(std::uint64_t offset, std::span<std::byte> destination) const;

  /// `count` bytes from `offset` on, or fewer if the file ends first.
  std::string text(std::uint64_t offset, std::size_t count) const;

  /// The whole file as memory, which outlives this.
  std::shared_ptr<const std::byte> map() const;

  /// The file as a C stream, which the caller closes.
  std::FILE* open_stream() const;

 private:
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
  bool is_trusted_ = false;
};

/// A hidden file beside a target, which is deleted unless it is moved. It is locked while its
/// process lives, so an unlocked one was left by a killed process. Its name comes from the target's
/// and the first free slot, so it can be found without listing the folder. `kind` is its extension.
class TemporaryFile {
 public:
  TemporaryFile(const std::filesystem::path& target, std::string_view kind, bool is_private);
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  /// Deletes those that killed saves left, after `last_look` has seen each.
  static void remove_abandoned(
      const std::filesystem::path& target, std::string_view kind,
      const std::function<void(const std::filesystem::path&)>& last_look = nullptr);

  const std::filesystem::path& path() const { return path_; }
  int slot() const { return slot_; }

  /// Makes one attempt, and returns the number of bytes written.
  std::size_t write_some(std::string_view bytes) const;
  void write(std::string_view bytes) const;
  /// Moves the position of writes as `std::fseek` does, and returns it.
  std::int64_t seek(std::int64_t offset, int whence) const;
  /// Atomically replaces the target. It does not wait for the disk.
  void move_to(const std::filesystem::path& target) const;

 private:
  friend class Replacement;
  int descriptor() const { return descriptor_->number(); }

  std::filesystem::path path_;
  int slot_ = 0;
  std::optional<Descriptor> descriptor_;
};

/// Text that tells a file from others that have had its name, and that renaming does not change. It
/// has no spaces. For a file that is missing, it is empty.
std::string stamp_of(const std::filesystem::path& path);

/// New content for the file that a path leads to. Whatever goes wrong, that file is afterwards
/// either the old one or the whole new one. Without `commit`, it is the old one.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path, Link link = Link::kFollow);

  /// Deletes the temporary files that killed saves left for this one, as each `Replacement` does.
  static void remove_abandoned(const std::filesystem::path& target);

  void write(std::string_view bytes) const { temporary_.write(bytes); }
  const TemporaryFile& temporary() const { return temporary_; }
  /// Waits until the content is on the disk, which settles its stamp. `commit` does so too.
  void flush() const;
  void commit() const;

 private:
  std::filesystem::path target_;
  TemporaryFile temporary_;
};

}  // namespace frit::platform
