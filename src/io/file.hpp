#pragma once

// Reading and replacing files, whatever their format. Errors are `OSError`s that give the cause
// alone: the caller knows the operation and the path.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace frit::io {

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
  explicit InputFile(const std::filesystem::path& path);

  /// The size in bytes when it was opened.
  std::uint64_t size() const { return size_; }
  int descriptor() const { return descriptor_.number(); }

  /// Fills `destination` from `offset` on.
  void read(std::uint64_t offset, std::span<std::byte> destination) const;

  /// `count` bytes from `offset` on, or fewer if the file ends first.
  std::string text(std::uint64_t offset, std::size_t count) const;

  /// The whole file as memory, which outlives this.
  std::shared_ptr<const std::byte> map() const;

 private:
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
};

/// A hidden file that a save keeps beside its target, and deletes unless it is moved. It is locked
/// while its process lives, so one that is not was left by a killed save. It is named after the
/// target, its kind and the first free slot, so later saves find it without listing the folder.
class WorkFile {
 public:
  WorkFile(const std::filesystem::path& target, std::string_view kind, bool is_private);
  ~WorkFile();
  WorkFile(const WorkFile&) = delete;
  WorkFile& operator=(const WorkFile&) = delete;

  /// Deletes those that killed saves left, after `last_look` has seen each.
  static void remove_abandoned(
      const std::filesystem::path& target, std::string_view kind,
      const std::function<void(const std::filesystem::path&)>& last_look = nullptr);

  const std::filesystem::path& path() const { return path_; }
  int slot() const { return slot_; }
  int descriptor() const { return descriptor_->number(); }

  void write(std::string_view bytes) const;
  void move_to(const std::filesystem::path& target) const;

 private:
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
  enum class Link : std::uint8_t { kFollow, kReplace };

  explicit Replacement(const std::filesystem::path& path, Link link = Link::kFollow);

  /// Deletes the drafts that killed saves left for this file. Each new `Replacement` does so too.
  static void remove_abandoned(const std::filesystem::path& target);

  void write(std::string_view bytes) const { draft_.write(bytes); }
  /// Where the content waits.
  const WorkFile& draft() const { return draft_; }
  /// Waits until the content is on the disk, which settles the draft's stamp. `commit` does so too.
  void flush() const;
  void commit() const;

 private:
  std::filesystem::path target_;
  WorkFile draft_;
};

}  // namespace frit::io
