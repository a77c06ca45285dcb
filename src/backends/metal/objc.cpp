#include "backends/metal/objc.hpp"

#include "base/error.hpp"
#include "frit/detail/library.hpp"

namespace frit::metal {
namespace {

#ifdef __APPLE__
constexpr bool kIsMacOs = true;
#else
constexpr bool kIsMacOs = false;
#endif

detail::Library open_framework() {
  try {
    return detail::Library({"Metal"}, {"/System/Library/Frameworks/Metal.framework"});
  } catch (const DeviceError& error) {
    if (kIsMacOs) throw;
    fail<DeviceError>("it needs macOS: {}", error.what());
  }
}

// A search of the framework goes on into the libraries that it links to, libobjc among them.
Runtime open_runtime() {
  const detail::Library library = open_framework();
  Runtime runtime{};
  library.bind(runtime.send, "objc_msgSend");
  library.bind(runtime.selector, "sel_registerName");
  library.bind(runtime.find_class, "objc_getClass");
  library.bind(runtime.push_pool, "objc_autoreleasePoolPush");
  library.bind(runtime.pop_pool, "objc_autoreleasePoolPop");
  library.bind(runtime.copy_all_devices, "MTLCopyAllDevices");
  return runtime;
}

}  // namespace

const Runtime& objc() {
  static const Runtime runtime = open_runtime();
  return runtime;
}

bool responds_to(Id object, const char* selector) {
  return send<Flag>(object, "respondsToSelector:", objc().selector(selector)) != 0;
}

Id make_string(const char* text) {
  return send<Id>(objc().find_class("NSString"), "stringWithUTF8String:", text);
}

std::string text_of(Id string) {
  const char* text = send<const char*>(string, "UTF8String");
  return text == nullptr ? "" : text;
}

std::string description_of(Id error) {
  return error == nullptr ? "no cause was given" : text_of(send<Id>(error, "localizedDescription"));
}

}  // namespace frit::metal
