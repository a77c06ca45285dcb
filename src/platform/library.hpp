#pragma once

// Shared libraries that are opened at run time, so that frit starts without them. Errors are
// `DeviceError`s that give the cause as a clause.

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace frit::platform {

/// The folders of `FRIT_DRIVER_PATH`. Only tests change them.
std::vector<std::string>& driver_folders();

/// The folders in which Python's packages lie, if this is Python.
std::vector<std::string>& package_folders();

/// The C++ name that a symbol, or a `type_info`'s name, stands for.
std::string demangled(const char* symbol);

/// An open library. It is never closed.
class Library {
 public:
  /// Further places to look in.
  struct Folders {
    std::vector<std::string> before_system{}, after_system{};
  };

  /// Opens the first of the files that exists. It looks in `driver_folders`, then among the
  /// libraries that are open already, and then where the system does and in `folders`. In a folder,
  /// it first opens those `siblings` that lie there too, which the system would else take from
  /// elsewhere. Their names end as the file's does.
  Library(const std::vector<std::string>& files, const Folders& folders,
          const std::vector<std::string>& siblings = {});
  explicit Library(const std::vector<std::string>& files) : Library(files, Folders{{}, {}}) {}
  /// Opens that very file. With a `neighbour`, the path starts from the folder of the library that
  /// holds that address.
  static Library at(const std::string& path, const void* neighbour = nullptr);
  static Library beside_frit(const std::string& file);

  const std::string& path() const { return path_; }
  /// The same library, but a symbol that the program or a preloaded library defines comes first.
  Library interposable() const;
  /// Throws if there is no such symbol.
  void* require(const char* name) const;

 private:
  Library() = default;

  void* handle_ = nullptr;
  std::string path_;
  bool is_interposable_ = false;
};

/// A library's function, with its name for errors.
template <typename Signature>
struct Symbol {
  Symbol(const Library& library, const char* own_name)
      : name(own_name), function(reinterpret_cast<Signature*>(library.require(own_name))) {}
  auto operator()(auto... arguments) const { return function(arguments...); }

  const char* name;
  Signature* function;
};

/// The functions of an optional library, or else why they are missing.
template <typename Api>
struct Opened {
  const Api& require() const {
    if (!api) internal_error(problem);
    return *api;
  }

  std::optional<Api> api{};
  std::string problem{};
};

/// Calls the lambda on first use only. The result is never destroyed, so it can be used at exit.
template <typename Open>
const auto& open_once(Open open) {
  static const auto* const opened = [&] {
    try {
      return new Opened<decltype(open())>{.api = open()};
    } catch (const DeviceError& error) {
      return new Opened<decltype(open())>{.problem = error.what()};
    }
  }();
  return *opened;
}

}  // namespace frit::platform
