#include "frit/nn/module.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "frit/autodiff.hpp"
#include "frit/dtype_info.hpp"
#include "frit/evaluation.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "internal/mutation.hpp"
#include "nn/listing.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

/// Whether this is the count of a batch norm whose statistics the state has. Older and converted
/// weights lack it, and PyTorch then keeps its own.
bool is_optional(std::string_view name, const TensorDict& state) {
  constexpr std::string_view kCount = "num_batches_tracked";
  return name.ends_with(kCount) &&
         state.contains(fmt::format("{}running_mean", name.substr(0, name.size() - kCount.size())));
}

/// Batch norm widens its running statistics at their first update, so a run that resumes in a model
/// that was converted to a half type must not round them.
DType dtype_to_load(std::string_view name, const Place& place, const Tensor& given) {
  const bool is_statistic = !place.contents()->is_parameter &&
                            (name.ends_with("running_mean") || name.ends_with("running_var"));
  const DType own = place->dtype();
  return is_statistic && is_floating(own) && given.dtype() != own ? widened(own) : own;
}

Tensor differ(const Tensor& a, const Tensor& b) { return any((a != b) & ((a == a) | (b == b))); }

/// Whether the conversion did more than round a float.
Tensor loses(const Tensor& given, const Tensor& converted) {
  const Tensor kept = converted.to_device(given.device());
  if (is_floating(kept.dtype()) || is_complex(kept.dtype()))
    return any(isfinite(given) & ~isfinite(kept));
  return differ(astype(kept, given.dtype()), given) | any((kept < 0) != (given < 0));
}

/// The values of a state for their places. What is wrong with them is known only once they have
/// been evaluated, which happens in one go.
class Loader {
 public:
  void add(const std::string& name, const Place& place, const Tensor& entry) {
    internal::check_parameter_can_take("load_state_dict", place, entry);
    const Tensor given = stop_gradient(entry);
    const Tensor value = asarray(given, {dtype_to_load(name, place, given), place->device()});
    if (!can_cast(given.dtype(), value.dtype())) {
      suspect(
          loses(given, value),
          fmt::format(
              "{} has values that {} cannot hold. Convert it with astype, or the model with to.",
              name, value.dtype()));
    }
    const auto [first, is_first] = firsts_.try_emplace(&*place, name, value);
    if (is_first) return changes_.add(place, value);
    suspect(differ(first->second.second, value),
            fmt::format("{} is tied to {} and has other values. Leave one out, or untie them.",
                        name, first->second.first));
  }

  void commit(Differences& differences) const {
    eval(faults_);
    for (std::size_t i = 0; i < faults_.size(); ++i) {
      if (faults_[i].item<bool>()) differences.unfit.push_back(descriptions_[i]);
    }
    differences.refuse("load_state_dict");
    changes_.commit();
  }

 private:
  void suspect(const Tensor& is_fault, std::string description) {
    faults_.push_back(is_fault);
    descriptions_.push_back(std::move(description));
  }

  Changes changes_;
  std::map<const Tensor*, TensorDict::Entry> firsts_;
  std::vector<Tensor> faults_;
  std::vector<std::string> descriptions_;
};

}  // namespace

Module::Member& Module::add_member(std::string name, Part part) {
  if (name.empty()) fail<ValueError>("Module: a member needs a name.");
  if (std::ranges::count(members_, name, &Member::name) > 0)
    fail<ValueError>("Module: there is a member called '{}' already.", name);
  return *members_.emplace_back(std::make_shared<Member>(Member{std::move(name), std::move(part)}));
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

void Module::list(const std::string& prefix, Named<std::shared_ptr<const Member>>& found) const {
  const auto add_own = [&]<typename Kind>(std::type_identity<Kind>) {
    for (const auto& member : members_) {
      const Kind* place = std::get_if<Kind>(&member->part);
      if (place != nullptr && place->defined()) found.emplace_back(prefix + member->name, member);
    }
  };
  add_own(std::type_identity<Parameter>());
  add_own(std::type_identity<Buffer>());
  for (const auto& member : members_) {
    if (const auto* child = std::get_if<std::unique_ptr<Module>>(&member->part))
      (*child)->list(prefix + member->name + ".", found);
  }
}

Named<Place> Module::stored() const {
  Named<std::shared_ptr<const Member>> all;
  list("", all);
  Named<Place> found;
  std::set<std::string_view> names;
  for (const auto& [name, member] : all) {
    if (!names.insert(name).second)
      fail<ValueError>("Module: two of its parts have the path '{}'. Rename one.", name);
    if (const auto* parameter = std::get_if<Parameter>(&member->part)) {
      found.emplace_back(name, *parameter);
    } else if (const auto& buffer = std::get<Buffer>(member->part); buffer.persistent()) {
      found.emplace_back(name, buffer);
    }
  }
  return found;
}

Named<Parameter> Module::named_parameters() const {
  Named<std::shared_ptr<const Member>> all;
  list("", all);
  Named<Parameter> found;
  std::map<const Tensor*, Listing*> seen;
  for (const auto& [name, member] : all) {
    const auto* parameter = std::get_if<Parameter>(&member->part);
    if (parameter == nullptr) continue;
    Listing*& listing = seen[&**parameter];
    if (listing == nullptr)
      listing = listing_of(found.emplace_back(name, with_listing(*parameter)).second);
    listing->paths.emplace(name, std::shared_ptr<const Parameter>(member, parameter));
  }
  return found;
}

Named<Buffer> Module::named_buffers() const {
  Named<std::shared_ptr<const Member>> all;
  list("", all);
  Named<Buffer> found;
  std::set<const Tensor*> seen;
  for (const auto& [name, member] : all) {
    const auto* buffer = std::get_if<Buffer>(&member->part);
    if (buffer != nullptr && seen.insert(&**buffer).second) found.emplace_back(name, *buffer);
  }
  return found;
}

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
  TensorDict wanted, offered = state;
  for (const auto& [name, place] : places) {
    if (state.contains(name)) {
      wanted.set(name, place);
      // As in PyTorch, whose early versions had no tensors without axes.
      if (place->ndim() == 0 && state.at(name).shape() == Shape{1})
        offered.set(name, reshape(state.at(name), {}));
    } else if (!given.contains(&*place) && !is_optional(name, state)) {
      wanted.set(name, place);
    }
  }
  Differences differences(wanted, offered);
  IncompatibleKeys keys;
  if (!options.strict)
    keys = {std::exchange(differences.missing, {}), std::exchange(differences.unexpected, {})};
  differences.refuse("load_state_dict");
  Loader loader;
  for (const auto& [name, place] : places) {
    if (offered.contains(name)) loader.add(name, place, offered.at(name));
  }
  loader.commit(differences);
  return keys;
}

void Module::train(bool mode) {
  training_ = mode;
  for (const auto& member : members_) {
    if (const auto* child = std::get_if<std::unique_ptr<Module>>(&member->part))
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
