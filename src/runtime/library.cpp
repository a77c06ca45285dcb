#include "frit/detail/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "runtime/settings.hpp"

namespace frit::detail {

Library::Library(const std::vector<std::string>& files, const std::vector<std::string>& folders) {
  std::vector<std::string> places = runtime::settings().driver_folders;
  places.emplace_back();
  places.insert(places.end(), folders.begin(), folders.end());
  std::string cause;
  for (const std::string& place : places) {
    for (const std::string& file : files) {
      path_ = place.empty() ? file : fmt::format("{}/{}", place, file);
      handle_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      // A file that is there and cannot be loaded is news; one that is not there is not.
      const std::string_view error = dlerror();
      const bool is_absent = error.find(file) != std::string_view::npos &&
                             error.find("o such file") != std::string_view::npos;
      if (!is_absent && cause.empty()) cause = fmt::format("{} does not load: {}", path_, error);
    }
  }
  if (!cause.empty()) throw DeviceError(cause);
  fail<DeviceError>("{} was not found", fmt::join(files, " or "));
}

void* Library::find(const char* name) const { return dlsym(handle_, name); }

void* Library::require(const char* name) const {
  void* symbol = find(name);
  if (symbol == nullptr) fail<DeviceError>("{} is too old: it has no {}", path_, name);
  return symbol;
}

}  // namespace frit::detail
