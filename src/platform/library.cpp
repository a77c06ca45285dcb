#include "platform/library.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <sstream>

#include "platform/process.hpp"

namespace frit::platform {

std::vector<std::string>& driver_folders() {
  static auto* const folders = [] {
    auto* const listed = new std::vector<std::string>();
    std::istringstream text{std::string(environment("FRIT_DRIVER_PATH"))};
    for (std::string folder; std::getline(text, folder, ':');) {
      if (!folder.empty()) listed->push_back(folder);
    }
    return listed;
  }();
  return *folders;
}

std::vector<std::string>& package_folders() {
  static auto* const folders = new std::vector<std::string>();
  return *folders;
}

std::string demangled(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

Library::Library(const std::vector<std::string>& files, const Folders& folders,
                 const std::vector<std::string>& siblings) {
  const auto is_open = [](const std::string& file) {
    return dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  };
  std::vector<std::string> searched = driver_folders();
  if (std::ranges::none_of(files, is_open))
    searched.insert(searched.end(), folders.before_system.begin(), folders.before_system.end());
  searched.emplace_back();
  searched.insert(searched.end(), folders.after_system.begin(), folders.after_system.end());
  std::string cause;
  for (const std::string& folder : searched) {
    for (const std::string& file : files) {
      path_ = folder.empty() ? file : fmt::format("{}/{}", folder, file);
      if (!folder.empty() && access(path_.c_str(), F_OK) == 0) {
        for (const std::string& sibling : siblings) {
          const std::string version = file.substr(file.find('.'));
          dlopen(fmt::format("{}/{}{}", folder, sibling, version).c_str(), RTLD_LAZY | RTLD_LOCAL);
        }
      }
      handle_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      // Report the first file that exists but does not load.
      const std::string_view error = dlerror();
      const bool is_absent = error.find(file) != std::string_view::npos &&
                             error.find("o such file") != std::string_view::npos;
      if (!is_absent && cause.empty()) cause = fmt::format("{} does not load: {}", path_, error);
    }
  }
  if (!cause.empty()) fail<DeviceError>("{}", cause);
  fail<DeviceError>("{} was not found", fmt::join(files, " or "));
}

Library Library::at(const std::string& path, const void* neighbour) {
  Dl_info owner{};
  if (neighbour != nullptr) dladdr(neighbour, &owner);
  std::string whole = owner.dli_fname == nullptr ? "" : owner.dli_fname;
  whole.erase(whole.rfind('/') + 1).append(path);
  Library library;
  library.path_ = path;
  library.handle_ = dlopen(whole.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library.handle_ == nullptr) fail<DeviceError>("{}", dlerror());
  return library;
}

Library Library::beside_frit(const std::string& file) {
  static constexpr char kWithinFrit = 0;
  return at(file, &kWithinFrit);
}

Library Library::interposable() const {
  Library library = *this;
  library.is_interposable_ = true;
  return library;
}

void* Library::require(const char* name) const {
  void* symbol = is_interposable_ ? dlsym(RTLD_DEFAULT, name) : nullptr;
  if (symbol == nullptr) symbol = dlsym(handle_, name);
  if (symbol == nullptr) fail<DeviceError>("{} has no {}, so it may be too old", path_, name);
  return symbol;
}

}  // namespace frit::platform
