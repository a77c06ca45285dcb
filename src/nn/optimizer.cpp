// What all optimisers do: keep state beside parameters, and take steps all or nothing.

#include <algorithm>
#include <set>

#include "frit/detail/support.hpp"
#include "frit/evaluation.hpp"
#include "frit/optim.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::optim {
namespace {

using detail::fail;
using detail::joined;

CreationOptions beside(const Tensor& parameter) {
  return {nn::widened(parameter.dtype()), parameter.device()};
}

/// It follows its parameter, which may have been moved or converted.
Tensor state_for(const Tensor& parameter, const TensorDict& state, const std::string& name) {
  return state.contains(name) ? asarray(state.at(name), beside(parameter))
                              : zeros(parameter.shape(), beside(parameter));
}

std::string key_of(std::size_t entry, std::string_view name) {
  return joined("state.", entry, ".", name);
}

std::string rate_key(std::size_t group) { return joined("param_groups.", group, ".lr"); }

}  // namespace

void Optimizer::add_parameters(const std::vector<nn::Parameter>& parameters, std::size_t group) {
  settings(group);  // It throws for bad options.
  if (parameters.empty() && group == 0) fail<ValueError>(name_, "it was given no parameters.");
  std::set<const Tensor*> seen;
  for (const Entry& entry : entries_) seen.insert(&*entry.parameter);
  for (const nn::Parameter& parameter : parameters) {
    if (!parameter.defined()) fail<ValueError>(name_, "a parameter is a handle on nothing.");
    if (!seen.insert(&*parameter).second)
      fail<ValueError>(name_, "a parameter of shape ", parameter->shape(), " was given twice.");
  }
  for (const nn::Parameter& parameter : parameters) entries_.push_back({parameter, group});
  groups_ = group + 1;
}

std::vector<Optimizer::Settings> Optimizer::all_settings() const {
  std::vector<Settings> all;
  all.reserve(groups_);
  for (std::size_t group = 0; group < groups_; ++group) all.push_back(settings(group));
  return all;
}

std::vector<nn::Parameter> Optimizer::parameters() const {
  std::vector<nn::Parameter> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.parameter);
  return all;
}

std::vector<Tensor> Optimizer::lazy_step(const Gradients& gradients) {
  const std::vector<Settings> groups = all_settings();
  std::vector<double> rates;
  rates.reserve(groups.size());
  for (const Settings& group : groups)
    rates.push_back(nn::not_negative(name_, "lr", (*group.lr)(steps_)));
  const no_grad untracked;
  std::vector<Entry*> changed;
  // For each of those, its value and then its state.
  std::vector<Tensor> results;
  for (Entry& entry : entries_) {
    const Tensor& leaf = entry.parameter;
    if (!gradients.contains(leaf)) continue;
    const DType wide = nn::widened(leaf.dtype());
    Update update{
        astype(leaf, wide), astype(gradients[leaf], wide), {}, rates[entry.group], entry.count + 1};
    for (const std::string& name : groups[entry.group].state_names)
      update.state.push_back(state_for(leaf, entry.state, name));
    apply(entry.group, update);
    changed.push_back(&entry);
    results.push_back(astype(update.value, leaf.dtype()));
    std::ranges::move(update.state, std::back_inserter(results));
  }
  if (changed.empty()) {
    fail<ValueError>(name_, "none of its parameters has a gradient. Compute the loss from their ",
                     "current values: gradients serve for one step only.");
  }
  if (!std::ranges::all_of(results, detail::has_value))
    fail<ValueError>(name_, "a step cannot be taken under vmap or checkpoint.");
  detail::run_index_checks(results);
  // The old values go before the new ones are computed, so that their memory is free for those.
  auto result = results.begin();
  for (Entry* entry : changed) {
    nn::put(entry->parameter, *result++);
    for (const std::string& name : groups[entry->group].state_names)
      entry->state.set(name, *result++);
    ++entry->count;
  }
  ++steps_;
  return results;
}

void Optimizer::step(const Gradients& gradients) { eval(lazy_step(gradients)); }

TensorDict Optimizer::state_dict() const {
  const std::vector<Settings> groups = all_settings();
  TensorDict state{{"steps", nn::state_number(steps_)}};
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    state.set(key_of(i, "step"), nn::state_number(entry.count));
    for (const std::string& name : groups[entry.group].state_names)
      state.set(key_of(i, name), state_for(entry.parameter, entry.state, name));
  }
  for (std::size_t group = 0; group < groups_; ++group) {
    if (const double* lr = std::get_if<double>(groups[group].lr))
      state.set(rate_key(group), nn::state_number(*lr));
  }
  return state;
}

void Optimizer::load_state_dict(const TensorDict& state) {
  const std::vector<Settings> groups = all_settings();
  nn::Differences differences(state_dict(), state);
  std::vector<std::pair<std::size_t, double>> rates;
  // Either side may have a schedule, and then the rate stays as it is.
  for (std::size_t group = 0; group < groups_; ++group) {
    std::erase(differences.missing, rate_key(group));
    std::erase(differences.unexpected, rate_key(group));
  }
  differences.refuse(name_);
  for (std::size_t group = 0; group < groups_; ++group) {
    const std::string key = rate_key(group);
    if (state.contains(key) && std::holds_alternative<double>(*groups[group].lr))
      rates.emplace_back(group, nn::not_negative(name_, key, state.at(key).item<double>()));
  }
  const std::int64_t steps = nn::count_in(name_, state, "steps");
  std::vector<Entry> entries = entries_;
  std::vector<Tensor> loaded;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    entry.count = nn::count_in(name_, state, key_of(i, "step"));
    entry.state = {};
    for (const std::string& name : groups[entry.group].state_names) {
      loaded.push_back(asarray(stop_gradient(state.at(key_of(i, name))), beside(entry.parameter)));
      entry.state.set(name, loaded.back());
    }
  }
  eval(loaded);
  entries_ = std::move(entries);
  steps_ = steps;
  for (const auto& [group, lr] : rates) set_lr(group, lr);
}

}  // namespace frit::optim
