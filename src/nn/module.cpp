#include "frit/nn/module.hpp"

#include <algorithm>
#include <set>

#include "frit/autodiff.hpp"
#include "frit/evaluation.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

/// New values for places, which take them all or, if one cannot be computed, none.
class Changes {
 public:
  void add(const Place& place, const Tensor& value) {
    places_.push_back(place);
    values_.push_back(stop_gradient(value));
  }

  void commit() const {
    eval(values_);
    for (std::size_t i = 0; i < places_.size(); ++i) put(places_[i], values_[i]);
  }

 private:
  std::vector<Place> places_;
  std::vector<Tensor> values_;
};

}  // namespace

Module::Member& Module::add_member(std::string name, Part part) {
  if (name.empty()) fail<ValueError>("Module", "a member needs a name.");
  if (std::ranges::count(members_, name, &Member::name) > 0)
    fail<ValueError>("Module", "there is a member called '", name, "' already.");
  return members_.emplace_back(Member{std::move(name), std::move(part)});
}

Parameter& Module::add_parameter(std::string name, Parameter parameter) {
  return std::get<Parameter>(add_member(std::move(name), std::move(parameter)).part);
}

Parameter& Module::add_parameter(std::string name, const Tensor& value) {
  return add_parameter(std::move(name), Parameter(value));
}

Buffer& Module::add_buffer(std::string name, Buffer buffer) {
  return std::get<Buffer>(add_member(std::move(name), std::move(buffer)).part);
}

Buffer& Module::add_buffer(std::string name, const Tensor& value) {
  return add_buffer(std::move(name), Buffer(value));
}

void Module::list(const std::string& prefix, Named<const Member*>& found) const {
  const auto add_own = [&]<typename Kind>(std::type_identity<Kind>) {
    for (const Member& member : members_) {
      const Kind* place = std::get_if<Kind>(&member.part);
      if (place != nullptr && place->defined()) found.emplace_back(prefix + member.name, &member);
    }
  };
  add_own(std::type_identity<Parameter>());
  add_own(std::type_identity<Buffer>());
  for (const Member& member : members_) {
    if (const auto* child = std::get_if<std::unique_ptr<Module>>(&member.part))
      (*child)->list(prefix + member.name + ".", found);
  }
}

template <typename Kind>
Named<Kind> Module::distinct() const {
  Named<const Member*> all;
  list("", all);
  Named<Kind> found;
  std::set<const Tensor*> seen;
  for (auto& [name, member] : all) {
    const Kind* place = std::get_if<Kind>(&member->part);
    if (place != nullptr && seen.insert(&**place).second)
      found.emplace_back(std::move(name), *place);
  }
  return found;
}

Named<Place> Module::stored() const {
  Named<const Member*> all;
  list("", all);
  Named<Place> found;
  for (auto& [name, member] : all) {
    if (const auto* parameter = std::get_if<Parameter>(&member->part)) {
      found.emplace_back(std::move(name), *parameter);
    } else if (const auto& buffer = std::get<Buffer>(member->part); buffer.persistent()) {
      found.emplace_back(std::move(name), buffer);
    }
  }
  return found;
}

Named<Parameter> Module::named_parameters() const { return distinct<Parameter>(); }
Named<Buffer> Module::named_buffers() const { return distinct<Buffer>(); }

std::vector<Parameter> Module::parameters() const {
  std::vector<Parameter> found;
  for (auto& [name, parameter] : named_parameters()) found.push_back(std::move(parameter));
  return found;
}

TensorDict Module::state_dict() const {
  TensorDict state;
  for (const auto& [name, place] : stored()) state.set(name, stop_gradient(place));
  return state;
}

IncompatibleKeys Module::load_state_dict(const TensorDict& state, const LoadStateOptions& options) {
  const Named<Place> places = stored();
  std::set<const Tensor*> given;
  for (const auto& [name, place] : places) {
    if (state.contains(name)) given.insert(&*place);
  }
  TensorDict wanted;
  for (const auto& [name, place] : places) {
    if (state.contains(name) || !given.contains(&*place)) wanted.set(name, place);
  }
  Differences differences(wanted, state);
  IncompatibleKeys keys;
  if (!options.strict)
    keys = {std::exchange(differences.missing, {}), std::exchange(differences.unexpected, {})};
  differences.refuse("load_state_dict");
  Changes changes;
  for (const auto& [name, place] : places) {
    if (state.contains(name))
      changes.add(place, asarray(state.at(name), {place->dtype(), place->device()}));
  }
  changes.commit();
  return keys;
}

void Module::train(bool mode) {
  training_ = mode;
  for (const Member& member : members_) {
    if (const auto* child = std::get_if<std::unique_ptr<Module>>(&member.part))
      (*child)->train(mode);
  }
}

void Module::to(const CreationOptions& options) {
  placement("to", options);
  Changes changes;
  const auto convert = [&](const Place& place) {
    const DType dtype =
        is_floating(place->dtype()) ? options.dtype.value_or(place->dtype()) : place->dtype();
    const Device device = options.device.value_or(place->device());
    if (dtype != place->dtype() || device != place->device())
      changes.add(place, asarray(*place, {dtype, device}));
  };
  for (const auto& [name, parameter] : named_parameters()) convert(parameter);
  for (const auto& [name, buffer] : named_buffers()) convert(buffer);
  changes.commit();
}

void Module::set_requires_grad(bool requires_grad) {
  for (const Parameter& parameter : parameters()) parameter.set_requires_grad(requires_grad);
}

Tensor Sequential::forward(const Tensor& x) {
  Tensor value = x;
  for (Layer* layer : layers_) value = layer->forward(value);
  return value;
}

}  // namespace frit::nn
