#pragma once

// For frit's own parts that are written on the public API. None of this is for users.

#include <string>
#include <vector>

namespace frit::detail {

/// A vendor's library, opened at run time so that frit starts without it. It is never closed.
class Library {
 public:
  /// Opens the first of the files that is there. It looks in the folders of `FRIT_DRIVER_PATH`,
  /// then where the system does, and then in `folders`. Throws `DeviceError` with the cause, as a
  /// clause.
  explicit Library(const std::vector<std::string>& files,
                   const std::vector<std::string>& folders = {});

  /// As it was given to the system's loader.
  const std::string& path() const { return path_; }

  /// Null if the library has no such symbol.
  void* find(const char* name) const;

  /// Throws `DeviceError` if the library has no such symbol.
  void* require(const char* name) const;

  /// Points `function` at what `require` gives.
  template <typename Pointer>
  void bind(Pointer& function, const char* name) const {
    function = reinterpret_cast<Pointer>(require(name));
  }

 private:
  void* handle_ = nullptr;
  std::string path_;
};

}  // namespace frit::detail
