#include "frit/nn/module.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "internal/mutation.hpp"
#include "nn/listing.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

using detail::Member;
using OwnedModule = std::unique_ptr<Module>;

template <typename Part>
std::vector<Part> without_names(Named<Part> named) {
  std::vector<Part> parts;
  for (auto& [name, part] : named) parts.push_back(std::move(part));
  return parts;
}

template <typename Kind>
void list_own(const Module& module, const std::string& prefix,
              Named<std::shared_ptr<MutableTensor>>& found) {
  for (const auto& member : module.members()) {
    if (Kind* tensor = std::get_if<Kind>(&member->part); tensor != nullptr && tensor->defined())
      found.emplace_back(prefix + member->name, std::shared_ptr<MutableTensor>(member, tensor));
  }
}

void list_tensors(const Module& module, const std::string& prefix,
                  Named<std::shared_ptr<MutableTensor>>& found) {
  list_own<Parameter>(module, prefix, found);
  list_own<Buffer>(module, prefix, found);
  for (const auto& [name, child] : module.named_children())
    list_tensors(*child, prefix + name + ".", found);
}

/// Null if the path leads to no module. A name may have dots of its own.
Member* find_module(const Module& parent, std::string_view path) {
  for (const auto& member : parent.members()) {
    const auto* child = std::get_if<OwnedModule>(&member->part);
    if (child == nullptr || !path.starts_with(member->name)) continue;
    const std::string_view rest = path.substr(member->name.size());
    if (rest.empty()) return member.get();
    if (Member* found = rest[0] == '.' ? find_module(**child, rest.substr(1)) : nullptr)
      return found;
  }
  return nullptr;
}

Member& module_at(const Module& parent, std::string_view path) {
  if (Member* found = find_module(parent, path)) return *found;
  detail::throw_no_module(parent, path);
}

/// Lets the optimisers that hold the old module's parameters notice that others took over.
void note_successors(std::string_view path, const Module& old, const Module& successor) {
  const Named<Parameter> added = successor.named_parameters();
  for (const Parameter& each : old.parameters()) {
    if (std::ranges::any_of(added, [&](const auto& entry) { return entry.second.is(each); }))
      continue;
    for (const auto& [name, parameter] : added) {
      each.contents()->successors.emplace_back(fmt::format("{}.{}", path, name),
                                               parameter.contents()->weak_from_this());
    }
  }
}

}  // namespace

Member& Module::add_member(Member member) {
  if (member.name.empty()) fail<ValueError>("Module: a member needs a name.");
  if (std::ranges::count(members_, member.name, &Member::name) > 0)
    fail<ValueError>("Module: there is a member called '{}' already.", member.name);
  return *members_.emplace_back(std::make_shared<Member>(std::move(member)));
}

OwnedModule& Module::add_module(std::string name, OwnedModule module,
                                bool (*accepts)(const Module*)) {
  return std::get<OwnedModule>(
      add_member({.name = std::move(name), .part = std::move(module), .accepts = accepts}).part);
}

Parameter& Module::add_parameter(std::string name, Parameter parameter) {
  return std::get<Parameter>(add_member({std::move(name), std::move(parameter)}).part);
}

Parameter& Module::add_parameter(std::string name, const Tensor& value) {
  return add_parameter(std::move(name), Parameter(value));
}

Parameter& Module::add_optional_parameter(std::string name) {
  return std::get<Parameter>(add_member({std::move(name), Parameter(), true}).part);
}

Buffer& Module::add_buffer(std::string name, Buffer buffer) {
  return std::get<Buffer>(add_member({std::move(name), std::move(buffer)}).part);
}

Buffer& Module::add_buffer(std::string name, const Tensor& value) {
  return add_buffer(std::move(name), Buffer(value));
}

Buffer& Module::add_optional_buffer(std::string name) {
  return std::get<Buffer>(add_member({std::move(name), Buffer(), true}).part);
}

Named<std::shared_ptr<MutableTensor>> tensors_of(const Module& module) {
  Named<std::shared_ptr<MutableTensor>> found;
  list_tensors(module, "", found);
  return found;
}

Named<Parameter> Module::named_parameters() const {
  Named<Parameter> found;
  std::map<const Tensor*, Listing*> seen;
  for (const auto& [name, tensor] : tensors_of(*this)) {
    if (!tensor->contents()->is_parameter) continue;
    Listing*& listing = seen[&**tensor];
    if (listing == nullptr)
      listing = listing_of(found.emplace_back(name, with_listing(*tensor)).second);
    listing->paths.emplace(name, tensor);
  }
  return found;
}

Named<Buffer> Module::named_buffers() const {
  Named<Buffer> found;
  std::set<const Tensor*> seen;
  for (const auto& [name, tensor] : tensors_of(*this)) {
    if (!tensor->contents()->is_parameter && seen.insert(&**tensor).second)
      found.emplace_back(name, Buffer(tensor->contents()));
  }
  return found;
}

std::vector<Parameter> Module::parameters() const { return without_names(named_parameters()); }

Named<Module*> Module::named_children() const {
  Named<Module*> found;
  for (const auto& member : members_) {
    if (const auto* child = std::get_if<OwnedModule>(&member->part))
      found.emplace_back(member->name, child->get());
  }
  return found;
}

std::vector<Module*> Module::children() const { return without_names(named_children()); }

Named<Module*> Module::named_modules() {
  Named<Module*> found{{"", this}};
  for (const auto& [name, child] : named_children()) {
    for (const auto& [path, module] : child->named_modules())
      found.emplace_back(path.empty() ? name : fmt::format("{}.{}", name, path), module);
  }
  return found;
}

std::vector<Module*> Module::modules() { return without_names(named_modules()); }

Module& Module::submodule(std::string_view path) const {
  return *std::get<OwnedModule>(module_at(*this, path).part);
}

void Module::apply(const std::function<void(Module&)>& function) {
  for (Module* child : children()) child->apply(function);
  function(*this);
}

Module& Module::replace_module(std::string_view path, OwnedModule module) {
  Member& member = module_at(*this, path);
  if (member.accepts == nullptr) {
    fail<ValueError>(
        "replace: the model holds '{}' by reference, and would go on using the old module. Add it "
        "with add_replaceable, or keep it in a container.",
        path);
  }
  if (!member.accepts(module.get())) {
    fail<TypeError>(
        "replace: a {} is not of the class that '{}' is held as. Hold it as a base class, such as "
        "nn::Layer.",
        module->class_name(), path);
  }
  OwnedModule& current = std::get<OwnedModule>(member.part);
  note_successors(path, *current, *module);
  for (const auto& [name, tensor] : tensors_of(*current)) *tensor = Parameter();
  current->apply([](Module& each) { each.is_replaced_ = true; });
  member.replaced.push_back(std::exchange(current, std::move(module)));
  return *current;
}

void Module::check_not_replaced() const {
  if (!is_replaced_) return;
  fail<ValueError>("{}: its model has replaced it. Take the new module from the model.",
                   class_name());
}

void Module::train(bool mode) {
  training_ = mode;
  for (Module* child : children()) child->train(mode);
}

void Module::to(const CreationOptions& options) {
  placement("to", options);
  Changes changes;
  const auto convert = [&](const MutableTensor& target) {
    const DType dtype =
        is_floating(target->dtype()) ? options.dtype.value_or(target->dtype()) : target->dtype();
    const Device device = options.device.value_or(target->device());
    if (dtype == target->dtype() && device == target->device()) return;
    if (const QuantizedTensor* blocks = target.contents()->quantized.get())
      return changes.add(target, blocks->to_device(device), dtype);
    // First values are often replaced by loaded ones, and then never take memory.
    const bool can_wait = device == target->device() && !internal::is_computed(*target);
    const Tensor value = asarray(*target, {dtype, device});
    can_wait ? changes.add_lazily(target, value) : changes.add(target, value);
  };
  for (const auto& [name, parameter] : named_parameters()) convert(parameter);
  for (const auto& [name, buffer] : named_buffers()) convert(buffer);
  changes.commit();
}

void Module::set_requires_grad(bool requires_grad) {
  // Quantised ones refuse, so they come first, before anything has changed.
  std::vector<Parameter> all = parameters();
  std::ranges::partition(all, [](const Parameter& each) { return each.quantized() != nullptr; });
  for (const Parameter& parameter : all) parameter.set_requires_grad(requires_grad);
}

}  // namespace frit::nn

void frit::detail::throw_no_module(const nn::Module& parent, std::string_view path) {
  fail<IndexError>("{}: it has no module at '{}'.", parent.class_name(), path);
}
