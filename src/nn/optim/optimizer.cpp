// What all optimisers do: keep state beside parameters, and take steps all or nothing.

#include "nn/optim/optimizer.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "frit/autocast.hpp"
#include "internal/index_checks.hpp"
#include "internal/long_steps.hpp"
#include "internal/mutation.hpp"
#include "nn/listing.hpp"

namespace frit::optim {
namespace {

/// The value to step from. An element of the master copy counts for as long as it rounds to the
/// parameter's, so whatever the user did to the parameter since the last step takes effect.
Tensor wide_value(const Tensor& parameter, const TensorDict& state) {
  Tensor plain = astype(parameter, nn::widened(parameter.dtype()));
  if (!has_master(parameter) || !state.contains(kMaster)) return plain;
  const Tensor& master = state.at(kMaster);
  return where(astype(master, parameter.dtype()) == parameter, master, plain);
}

}  // namespace

TensorDict state_beside(const Tensor& parameter, const TensorDict& state,
                        const std::vector<std::string>& always) {
  const CreationOptions creation{nn::widened(parameter.dtype()), parameter.device()};
  TensorDict moved;
  for (const std::string& name : always) {
    if (!state.contains(name)) moved.set(name, zeros(parameter.shape(), creation));
  }
  for (const auto& [name, value] : state) {
    if (name.starts_with(kOwnNumber) || name.starts_with(kOwnTensor)) {
      moved.set(name, value.to_device(name.starts_with(kOwnNumber) ? "cpu" : parameter.device()));
    } else if (name != kMaster || has_master(parameter)) {
      moved.set(name, asarray(value, creation));
    }
  }
  return moved;
}

Parameters::Parameters(const std::vector<nn::Parameter>& parameters) {
  for (const nn::Parameter& parameter : parameters) {
    const nn::Listing* listing = nn::listing_of(parameter);
    named.emplace_back(listing != nullptr ? listing->name() : "", parameter);
  }
}

Parameters::Parameters(nn::Named<nn::Parameter> parameters) : named(std::move(parameters)) {
  for (auto& [name, parameter] : named) {
    const nn::Listing* listing = nn::listing_of(parameter);
    if (listing != nullptr && listing->paths.contains(name)) name = listing->name();
  }
}

void Optimizer::add_parameters(const Parameters& parameters, std::size_t group) {
  if (parameters.named.empty() && group == 0)
    fail<ValueError>("{}: it was given no parameters.", name_);
  std::set<const Tensor*> seen;
  for (const Entry& entry : entries_) seen.insert(&*entry.parameter);
  for (const auto& [name, parameter] : parameters.named) {
    if (!parameter.defined()) fail<ValueError>("{}: a parameter is a handle on nothing.", name_);
    if (!seen.insert(&*parameter).second)
      fail<ValueError>("{}: a parameter of shape {} was given twice.", name_, parameter->shape());
  }
  for (const auto& [name, parameter] : parameters.named)
    entries_.push_back({name, parameter, group});
  groups_ = group + 1;
  choose_owners(entries_.size() - parameters.named.size());
}

void Optimizer::choose_owners(std::size_t first) {
  if (sharding_ == nullptr) return;
  const auto size_of = [](const Entry* entry) {
    return entry->parameter.requires_grad() ? entry->parameter->size() : 0;
  };
  std::vector<std::int64_t> loads(sharding_->size);
  std::vector<Entry*> unowned;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (i < first)
      loads[entries_[i].owner] += size_of(&entries_[i]);
    else
      unowned.push_back(&entries_[i]);
  }
  std::ranges::stable_sort(unowned, std::greater(), size_of);
  for (Entry* entry : unowned) {
    entry->owner = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[entry->owner] += size_of(entry);
    if (!owns(*entry)) entry->state = {};
  }
}

double Optimizer::rate_now(std::size_t group) const {
  return nn::not_negative(name_, "lr", checked_rate(group)(steps_));
}

std::vector<nn::Parameter> Optimizer::parameters() const {
  std::vector<nn::Parameter> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.parameter);
  return all;
}

void Optimizer::check_not_replaced(const Entry& entry, const Gradients& gradients) const {
  const auto check = [&](std::string_view path, const nn::Parameter& now) {
    if (now.is(entry.parameter) || !now.requires_grad() || !gradients.contains(now)) return;
    const auto holds_it = [&](const Entry& each) { return each.parameter.is(now); };
    if (std::ranges::any_of(entries_, holds_it)) return;
    fail<ValueError>(
        "{}: the model has replaced '{}' with a parameter that this optimiser lacks, and that "
        "would never learn. Give the old one a value with set, pass the new one to "
        "add_param_group, or make the optimiser again.",
        name_, path);
  };
  for (const auto& [path, successor] : entry.parameter.contents()->successors)
    check(path, nn::Parameter(successor.lock()));
  if (const nn::Listing* listing = nn::listing_of(entry.parameter)) {
    for (const auto& [path, member] : listing->paths) {
      if (const auto now = member.lock()) check(path, nn::Parameter(now->contents()));
    }
  }
}

Update Optimizer::update_of(const Entry& entry, const Gradients& gradients, double lr) const {
  const Tensor& parameter = entry.parameter;
  if (!owns(entry)) return {stop_gradient(parameter), {}, {}, lr, entry.count + 1};
  Update update{.value = {},
                .gradient = astype(gradients[entry.parameter], nn::widened(parameter.dtype())),
                .state = state_beside(parameter, entry.state, state_names_.always),
                .lr = lr,
                .count = entry.count + 1};
  update.value = wide_value(parameter, update.state);
  apply(entry.group, update);
  if (has_master(parameter)) update.state.set(kMaster, update.value);
  update.value = astype(update.value, parameter.dtype());
  update.gradient = Tensor();
  return update;
}

std::vector<Tensor> Optimizer::lazy_step(const Gradients& gradients) {
  std::vector<double> rates;
  rates.reserve(groups_);
  for (std::size_t group = 0; group < groups_; ++group) rates.push_back(rate_now(group));
  const no_grad untracked;
  const autocast off(std::nullopt);
  std::vector<std::pair<Entry*, Update>> changes;
  std::vector<Tensor> results;
  bool has_gradient = false;
  for (Entry& entry : entries_) {
    check_not_replaced(entry, gradients);
    if (!gradients.contains(entry.parameter)) continue;
    has_gradient = true;
    if (!entry.parameter.requires_grad()) continue;
    Update update = update_of(entry, gradients, rates[entry.group]);
    results.push_back(update.value);
    for (const auto& [name, value] : update.state) results.push_back(value);
    changes.emplace_back(&entry, std::move(update));
  }
  if (!has_gradient) {
    fail<ValueError>(
        "{}: none of its parameters has a gradient. Compute the loss from them, outside no_grad "
        "and while they are not frozen.",
        name_);
  }
  if (!std::ranges::all_of(results, internal::has_value))
    fail<ValueError>("{}: a step cannot be taken under vmap or checkpoint, or in a loop's body.",
                     name_);
  internal::run_index_checks(results);
  if (sharding_ != nullptr) {
    internal::eval_whole(results);
    std::vector<Tensor> values;
    std::vector<int> owners;
    for (const auto& [entry, update] : changes) {
      values.push_back(update.value);
      owners.push_back(entry->owner);
    }
    sharding_->share(values, owners);
    for (std::size_t i = 0; i < values.size(); ++i)
      results.push_back(changes[i].second.value = values[i]);
  }
  // The old values go before the new ones are computed, so that their memory is free for those.
  for (auto& [entry, update] : changes) {
    nn::put(entry->parameter, update.value);
    entry->state = std::move(update.state);
    entry->count = update.count;
  }
  ++steps_;
  return results;
}

void Optimizer::step(const Gradients& gradients) { internal::eval_whole(lazy_step(gradients)); }

Tensor Optimizer::step_with(const Closure& closure) {
  Tensor loss = closure();
  step(backward(loss));
  return loss;
}

}  // namespace frit::optim

void frit::detail::OptimizerAccess::shard(optim::Optimizer& optimizer,
                                          std::shared_ptr<const Sharding> sharding) {
  if (optimizer.sharding_ != nullptr) return;
  if (optimizer.state_names_.is_joint)
    fail<TypeError>("shard: a step of {} needs all of its state, so that cannot be divided.",
                    optimizer.name_);
  optimizer.sharding_ = std::move(sharding);
  optimizer.choose_owners(0);
}

void frit::detail::OptimizerAccess::inherit(optim::Optimizer& heir, const optim::Optimizer& old) {
  std::map<const Tensor*, const optim::Optimizer::Entry*> before;
  for (const auto& entry : old.entries_) before[&*entry.parameter] = &entry;
  heir.sharding_ = old.sharding_;
  heir.choose_owners(0);
  for (auto& entry : heir.entries_) {
    if (const auto found = before.find(&*entry.parameter); found != before.end()) {
      entry.count = found->second->count;
      entry.state = found->second->state;
      entry.owner = found->second->owner;
    }
  }
  heir.steps_ = old.steps_;
}
