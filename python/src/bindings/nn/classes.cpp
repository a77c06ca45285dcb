#include "bindings/nn/classes.hpp"

#include <set>

namespace frit::python {
namespace {

using frit::detail::Member;

/// `from_python`, and the kinds of argument that only constructors have.
struct Assigner {
  void operator()(auto* value) const { from_python(call, given, *value); }
  void operator()(bool* value) const { *value = static_cast<bool>(nb::bool_(given)); }
  void operator()(optim::Rate* value) const { *value = to_double(call.op, given); }

  void operator()(const nn::Numbers& numbers) const {
    const std::size_t count = numbers.parts.size();
    if (!is_sequence(given) || nb::len(given) != count)
      fail<TypeError>("{}: {} must be {} numbers, not {}.", call.op, name,
                      count == 2 ? "two" : "three", nb::repr(given).c_str());
    for (std::size_t i = 0; i < count; ++i)
      std::visit([&](auto* part) { from_python(call, nb::object(given[i]), *part); },
                 numbers.parts[i].second);
  }

  void operator()(std::optional<Spatial>* value) const {
    *value = PyUnicode_Check(given.ptr())
                 ? choose<std::optional<Spatial>>(call.op, "padding by name", given,
                                                  {{"same", std::nullopt}, {"valid", 0}})
                 : Spatial(to_shape(call.op, given));
  }

  void operator()(const nn::Choice& choice) const {
    const bool takes_none = choice.names[0].first.empty();
    *choice.value = takes_none && given.is_none()
                        ? choice.names[0].second
                        : choose<std::uint8_t>(call.op, name, given,
                                               std::span(choice.names).subspan(takes_none ? 1 : 0));
  }

  Call& call;
  nb::handle given;
  const char* name;
};

struct ValueReader {
  nb::object operator()(auto* value) const { return nb::cast(*value); }
  // These two only ever start as None.
  nb::object operator()(Tensor* /*value*/) const { return nb::none(); }
  nb::object operator()(nn::Factors* /*value*/) const { return nb::none(); }
  nb::object operator()(const nn::Numbers& numbers) const {
    nb::list items;
    for (const auto& [name, part] : numbers.parts) items.append(std::visit(*this, part));
    return nb::tuple(items);
  }
  nb::object operator()(Spatial* value) const { return of_shape(value->list()); }
  nb::object operator()(Shape* value) const { return of_shape(*value); }
  nb::object operator()(const nn::Choice& choice) const {
    return choice.name().empty() ? nb::none()
                                 : nb::object(nb::str(std::string(choice.name()).c_str()));
  }

  nb::object operator()(optim::Rate* value) const {
    double* constant = std::get_if<double>(value);
    return constant != nullptr ? (*this)(constant) : nb::none();
  }

  template <typename Value>
  nb::object operator()(std::optional<Value>* value) const {
    if (*value) return (*this)(&**value);
    return std::is_same_v<Value, Spatial> ? nb::object(nb::str("same")) : nb::none();
  }

  static nb::object of_shape(const Shape& shape) {
    if (shape.size() > 1) return shape_tuple(shape);
    return shape.empty() ? nb::none() : nb::cast(shape.back());
  }
};

/// Attributes are found fastest by such names.
nb::str interned(const char* name) { return nb::steal<nb::str>(PyUnicode_InternFromString(name)); }

nn::Arguments arguments_of(nn::Module& layer) {
  auto* definition = dynamic_cast<nn::Definition*>(&layer);
  return definition != nullptr ? definition->arguments() : nn::Arguments();
}

nn::Module* child_in(const Member& member) {
  const auto* child = std::get_if<std::unique_ptr<nn::Module>>(&member.part);
  return child != nullptr ? child->get() : nullptr;
}

MutableTensor& handle_of(Member& member) {
  if (auto* buffer = std::get_if<nn::Buffer>(&member.part)) return *buffer;
  return std::get<nn::Parameter>(member.part);
}

/// A handle on a parameter or a buffer itself, or on any other tensor with its history.
MutableTensor readable(Call& call, nb::handle given) {
  const PyTypeObject* type = Py_TYPE(given.ptr());
  if (type == parameter_class || type == buffer_class) return to_mutable_tensor(given);
  return handle_on(to_tensor_among(call.op, given, call.operands()));
}

/// New Python objects for a layer's children, parameters and buffers, by name.
nb::dict parts_of(const nn::Module& layer) {
  nb::dict parts;
  for (const auto& [name, child] : layer.named_children()) {
    const nb::object type = nb::module_::import_("frit.nn").attr(child->class_name().c_str());
    const nb::object object = type.attr("__new__")(type);
    for (const nn::Argument& each : arguments_of(*child).all()) {
      if (each.use != nn::Argument::kInitOnly) object.attr(each.name) = value_of(each);
    }
    object.attr("__dict__").attr("update")(parts_of(*child));
    parts[name.c_str()] = object;
  }
  for (const auto& member : layer.members()) {
    if (child_in(*member) == nullptr && handle_of(*member).defined())
      parts[member->name.c_str()] = to_object(handle_of(*member));
  }
  return parts;
}

struct HintReader {
  template <Literal kHint>
  static std::string text_of(Hinted<kHint> /*hint*/) {
    return kHint.characters;
  }

  std::string operator()(bool* /*value*/) const { return "bool"; }
  std::string operator()(std::optional<double>* /*value*/) const { return "float | None"; }
  template <typename Value>
  std::string operator()(Value* /*value*/) const {
    return text_of(Given<Value>());
  }

  std::string operator()(const nn::Choice& choice) const {
    std::string names;
    for (const auto& [name, value] : choice.names) {
      if (!name.empty()) names += fmt::format("'{}', ", name);
    }
    return fmt::format("Literal[{}]", names.substr(0, names.size() - 2));
  }

  std::string operator()(const nn::Numbers& numbers) const {
    std::string hints;
    for (const auto& [name, part] : numbers.parts)
      hints += (hints.empty() ? "" : ", ") + std::visit(*this, part);
    return fmt::format("tuple[{}]", hints);
  }
};

nb::list describe_each(const std::vector<nn::Argument>& arguments) {
  nb::list described;
  for (const nn::Argument& each : arguments) {
    described.append(nb::make_tuple(each.name, std::visit(HintReader(), each.member).c_str(),
                                    value_of(each), each.use != nn::Argument::kInitOnly));
  }
  return described;
}

}  // namespace

const char* with_axes(const char* stem, std::size_t axes) {
  static auto* const names = new std::set<std::string>;
  return names->insert(fmt::format("{}{}d", stem, axes)).first->c_str();
}

void assign(Call& call, nb::handle given, const nn::Argument& argument) {
  std::visit(Assigner{call, given, argument.name}, argument.member);
}

nb::object value_of(const nn::Argument& argument) {
  return std::visit(ValueReader(), argument.member);
}

Proxy::Proxy(nn::Module& layer)
    : layer_(&layer), definition_(dynamic_cast<nn::Definition*>(&layer)) {
  for (const nn::Argument& each : arguments_of(layer).all()) {
    if (each.use == nn::Argument::kSetting) settings_.emplace_back(interned(each.name), each);
  }
  list_new_parts();
}

void Proxy::list_new_parts() {
  for (const auto& member :
       std::span(layer_->members()).subspan(tensors_.size() + children_.size())) {
    if (nn::Module* child = child_in(*member)) {
      children_.emplace_back(interned(member->name.c_str()), Proxy(*child));
    } else {
      tensors_.emplace_back(interned(member->name.c_str()), member.get());
    }
  }
}

void Proxy::load(Call& call, nb::handle object) {
  static const nb::handle kTraining = interned("training").release();
  const bool training = static_cast<bool>(nb::bool_(nb::getattr(object, kTraining)));
  if (training != layer_->training()) layer_->train(training);
  for (const auto& [name, setting] : settings_) assign(call, nb::getattr(object, name), setting);
  if (definition_ != nullptr) definition_->add_parts();
  list_new_parts();
  for (const auto& [name, member] : tensors_) {
    nb::object given =
        member->is_optional ? nb::getattr(object, name, Py_None) : nb::getattr(object, name);
    if (given.is_none() && member->is_optional) continue;
    if (training && std::holds_alternative<nn::Buffer>(member->part)) {
      handle_of(*member) = call.updated.emplace_back(to_buffer(call.op, given));
      call.writes = true;
    } else {
      handle_of(*member) = readable(call, given);
    }
    if (!call.first_parameter.is_valid()) call.first_parameter = std::move(given);
  }
  for (auto& [name, child] : children_) child.load(call, nb::getattr(object, name));
}

void Proxy::unload() const {
  for (const auto& [name, member] : tensors_) handle_of(*member) = nn::Parameter();
  for (const auto& [name, child] : children_) child.unload();
}

nb::dict describe(const PythonClass& python_class, const nn::Arguments& arguments) {
  nb::dict description;
  description["name"] = python_class.name;
  description["doc"] = python_class.doc;
  description["base"] = python_class.base;
  description["required"] = describe_each(arguments.required);
  description["optional"] = describe_each(arguments.optional);
  description["keyword_only"] = describe_each(arguments.keyword_only);
  return description;
}

void bind_constructor(nb::module_& module, const PythonClass& python_class,
                      std::unique_ptr<nn::Module> (*make_blank)()) {
  module.def(fmt::format("new_{}", python_class.name).c_str(), [=](const nb::args& given) {
    const std::unique_ptr<nn::Module> layer = make_blank();
    Call call{python_class.name};
    for (std::size_t i = 0; const nn::Argument& each : arguments_of(*layer).all())
      assign(call, nb::object(nb::handle(given)[i++]), each);
    if (auto* definition = dynamic_cast<nn::Definition*>(layer.get())) definition->initialize();
    return parts_of(*layer);
  });
  module.attr("_layers").attr("append")(nb::cpp_function([=] {
    const std::unique_ptr<nn::Module> layer = make_blank();
    nb::list parts;
    for (const auto& member : layer->members()) {
      const bool is_buffer = std::holds_alternative<nn::Buffer>(member->part);
      const nn::Module* child = child_in(*member);
      const std::string kind = child != nullptr ? child->class_name()
                               : is_buffer      ? "Buffer"
                                                : "Parameter";
      parts.append(nb::make_tuple(member->name.c_str(), kind.c_str(), member->is_optional));
    }
    return nb::make_tuple(describe(python_class, arguments_of(*layer)), parts);
  }));
}

}  // namespace frit::python
