#include "backends/metal/objc.hpp"

#include "platform/vendors.hpp"

namespace frit::metal {

const Runtime& objc() {
  static const auto* const runtime = new Runtime{platform::open_metal()};
  return *runtime;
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
