// A model as text, written as Python's `repr` writes it.

#include <ostream>
#include <typeinfo>

#include "base/error.hpp"
#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"
#include "platform/library.hpp"

namespace frit::nn {
namespace {

/// A setting's value. It is empty for one that Python would leave out, such as `None`.
struct SettingText {
  std::string operator()(bool* value) const { return *value ? "True" : "False"; }
  std::string operator()(std::int64_t* value) const { return std::to_string(*value); }
  std::string operator()(double* value) const {
    const std::string text = fmt::format("{}", *value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  std::string operator()(const Shape* value) const {
    if (value->size() > 1) return frit::to_string(*value);
    return value->empty() ? "" : std::to_string(value->back());
  }
  std::string operator()(Spatial* value) const { return (*this)(&value->list()); }
  std::string operator()(Factors* value) const {
    std::string text;
    for (double each : value->list()) text += (text.empty() ? "" : ", ") + (*this)(&each);
    return value->list().size() > 1 ? "(" + text + ")" : text;
  }
  std::string operator()(const Choice& value) const { return fmt::format("'{}'", value.name()); }
  std::string operator()(const Numbers& /*value*/) const { return ""; }
  template <typename Value>
  std::string operator()(std::optional<Value>* value) const {
    if (*value) return (*this)(&**value);
    return std::is_same_v<Value, Spatial> ? "'same'" : "";
  }
  std::string operator()(void* /*value*/) const { return ""; }
};

}  // namespace

std::string_view Choice::name() const {
  for (const auto& [text, each] : names) {
    if (each == *value) return text;
  }
  return {};
}

std::vector<Argument> Arguments::all() const {
  std::vector<Argument> joined = required;
  joined.insert(joined.end(), optional.begin(), optional.end());
  joined.insert(joined.end(), keyword_only.begin(), keyword_only.end());
  return joined;
}

std::string Module::class_name() const {
  std::string name;
  int depth = 0;  // Of template arguments, which are left out.
  for (const char letter : platform::demangled(typeid(*this).name())) {
    if (letter == '<' || letter == '>') {
      depth += letter == '<' ? 1 : -1;
    } else if (depth == 0) {
      name += letter;
    }
  }
  return name.substr(name.rfind(':') + 1);
}

std::string Module::extra_repr() const {
  auto* definition = dynamic_cast<Definition*>(const_cast<Module*>(this));  // It is only read.
  const Arguments arguments = definition != nullptr ? definition->arguments() : Arguments();
  std::string text;
  const auto show = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, value);
  };
  for (const auto& [name, member, use] : arguments.all()) {
    if (use != Argument::kInitOnly) show(name, std::visit(SettingText(), member));
  }
  for (const auto& member : members_) {
    const auto* parameter = std::get_if<Parameter>(&member->part);
    if (parameter != nullptr && parameter->quantized() != nullptr)
      show(member->name, fmt::format("'{}'", parameter->quantized()->format()));
  }
  return text;
}

std::string to_string(const Module& module) {
  const std::string settings = module.extra_repr();
  if (module.children().empty()) return fmt::format("{}({})", module.class_name(), settings);
  std::string lines = settings.empty() ? "" : "\n" + settings;
  for (const auto& [name, child] : module.named_children())
    lines += fmt::format("\n({}): {}", name, to_string(*child));
  std::string text = module.class_name() + "(";
  for (const char letter : lines) text += letter == '\n' ? "\n  " : std::string(1, letter);
  return text + "\n)";
}

std::ostream& operator<<(std::ostream& stream, const Module& module) {
  return stream << to_string(module);
}

}  // namespace frit::nn
