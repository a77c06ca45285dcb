// An optimiser's state as tensors. For the parameter with number i it has "state.i.step", its group
// in "state.i.group", its name in the key "state.i.name.<name>", and what the update rule keeps.
// Format 1 had neither names nor groups, and of the options only the rates.

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "frit/evaluation.hpp"
#include "nn/listing.hpp"
#include "nn/optim/optimizer.hpp"
#include "nn/states.hpp"

namespace frit::optim {
namespace {

/// It starts the name of a parameter that a checkpoint's model lacks, whose value is then saved.
constexpr std::string_view kOutside = "(not in the model)";
constexpr const char* kValue = "value";

std::string key_of(std::size_t number, std::string_view name) {
  return fmt::format("state.{}.{}", number, name);
}

std::string option_key(std::size_t group, std::string_view name) {
  return fmt::format("param_groups.{}.{}", group, name);
}

using Keys = std::set<std::string_view>;

/// The rest of each key that starts so.
std::vector<std::string> names_after(const Keys& keys, const std::string& prefix) {
  std::vector<std::string> names;
  for (auto key = keys.lower_bound(prefix); key != keys.end() && key->starts_with(prefix); ++key)
    names.emplace_back(key->substr(prefix.size()));
  return names;
}

/// By number. A parameter without a name has an empty one.
std::vector<std::string> saved_names(const Keys& keys) {
  std::vector<std::string> names;
  while (keys.contains(key_of(names.size(), "step"))) {
    const std::vector<std::string> own = names_after(keys, key_of(names.size(), "name."));
    names.push_back(own.empty() ? "" : own[0]);
  }
  return names;
}

Shape wanted_shape(const StateNames& names, std::string_view name, const Shape& parameter,
                   const Shape& saved) {
  if (name.starts_with(kOwnTensor)) return saved;
  if (name.starts_with(kOwnNumber)) return {};
  return names.shape != nullptr && name != kMaster ? names.shape(name, parameter, saved)
                                                   : parameter;
}

/// Whether either name is missing, or is the other as a module further in would give it.
bool may_be_one(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || a.ends_with("." + b) || b.ends_with("." + a);
}

/// The saved number for each of the own names. What is left over is paired in order, if the two
/// may be one. A name that stays alone is a fault, and one without gets a number past the end.
std::vector<std::size_t> match(const std::vector<std::string>& own,
                               const std::vector<std::string>& saved, std::string_view op) {
  std::map<std::string_view, std::deque<std::size_t>> by_name;
  std::set<std::size_t> left;
  for (std::size_t number = 0; number < saved.size(); ++number) {
    if (!saved[number].empty()) by_name[saved[number]].push_back(number);
    left.insert(number);
  }
  const bool has_names = !by_name.empty();
  std::vector<std::size_t> numbers(own.size()), unmatched;
  for (std::size_t i = 0; i < own.size(); ++i) {
    std::deque<std::size_t>& namesakes = by_name[own[i]];
    if (namesakes.empty()) {
      unmatched.push_back(i);
    } else {
      left.erase(numbers[i] = namesakes.front());
      namesakes.pop_front();
    }
  }
  nn::Differences differences({}, {});
  std::size_t past_the_end = saved.size();
  for (const std::size_t i : unmatched) {
    if (!left.empty() && may_be_one(own[i], saved[*left.begin()])) {
      numbers[i] = left.extract(left.begin()).value();
    } else if (has_names && !own[i].empty()) {
      differences.missing.push_back(fmt::format("the state of '{}'", own[i]));
    } else {
      numbers[i] = past_the_end++;
    }
  }
  for (const std::size_t number : left) {
    if (!saved[number].empty())
      differences.unexpected.push_back(fmt::format("the state of '{}'", saved[number]));
  }
  differences.refuse(op);
  return numbers;
}

/// Takes entries out of a state, and notes which were wanted with which shapes.
class Reader {
 public:
  explicit Reader(const TensorDict& state) : state_(state) {}

  void require(const std::string& key, const Shape& shape = {}) {
    wanted_.set(key, zeros(shape, {.device = "cpu"}));
  }

  /// Whether the entry is there.
  bool allow(const std::string& key, const Shape& shape = {}) {
    if (state_.contains(key)) require(key, shape);
    return state_.contains(key);
  }

  nn::Differences differences() const { return {wanted_, state_}; }

 private:
  const TensorDict& state_;
  TensorDict wanted_;
};

/// Pairs the own groups with the saved ones, by the parameters that they share.
class GroupPairs {
 public:
  void add(std::size_t own, std::size_t saved) {
    if (saved_.try_emplace(own, saved).first->second != saved) is_one_to_one_ = false;
    if (own_.try_emplace(saved, own).first->second != own) is_one_to_one_ = false;
  }

  bool is_one_to_one() const { return is_one_to_one_; }

  /// A group without parameters takes the first that is left.
  std::size_t saved_for(std::size_t own) {
    for (std::size_t saved = 0; !saved_.contains(own); ++saved) {
      if (!own_.contains(saved)) add(own, saved);
    }
    return saved_.at(own);
  }

 private:
  std::map<std::size_t, std::size_t> saved_, own_;
  bool is_one_to_one_ = true;
};

}  // namespace

std::vector<std::string> Optimizer::names_in(const nn::Module* model) const {
  std::map<const Tensor*, std::string> paths;
  if (model != nullptr) {
    for (const nn::Parameter& each : model->parameters())
      paths[&*each] = nn::listing_of(each)->name();
  }
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (const auto path = paths.find(&*entry.parameter); path != paths.end()) {
      names.push_back(path->second);
    } else {
      names.push_back(model != nullptr ? fmt::format("{}{}", kOutside, entry.name) : entry.name);
    }
  }
  return names;
}

TensorDict Optimizer::state_in(const nn::Module* model, detail::Collected collected) const {
  const std::vector<std::string> names = names_in(model);
  TensorDict state{{"steps", nn::state_number(steps_)}};
  const bool collects = sharding_ != nullptr && collected != detail::Collected::kOwnPart;
  TensorDict own;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (!names[i].empty()) state.set(key_of(i, "name." + names[i]), nn::state_number(true));
    state.set(key_of(i, "group"), nn::state_number(static_cast<std::int64_t>(entry.group)));
    state.set(key_of(i, "step"), nn::state_number(entry.count));
    if (entry.parameter.quantized() != nullptr) continue;  // No step can change it.
    for (const auto& [name, value] :
         state_beside(entry.parameter, entry.state, state_names_.always)) {
      if (!collects || owns(entry)) (collects ? own : state).set(key_of(i, name), value);
    }
    if (names[i].starts_with(kOutside))
      state.set(key_of(i, kValue), stop_gradient(entry.parameter));
  }
  for (std::size_t group = 0; group < groups_; ++group) {
    checked_rate(group);
    for (const auto& [name, value] : saved_options(group))
      state.set(option_key(group, name), value);
  }
  if (!collects) return state;
  for (const auto& [key, value] :
       sharding_->collect(own, collected == detail::Collected::kEverywhere))
    state.set(key, value);
  return state;
}

void Optimizer::load_state_in(const nn::Module* model, const TensorDict& state) {
  Keys keys;
  for (const auto& [key, value] : state) keys.insert(key);
  const std::vector<std::string> saved = saved_names(keys);
  const std::vector<std::size_t> numbers = match(names_in(model), saved, name_);
  Reader reader(state);
  GroupPairs groups;
  std::vector<Entry> entries = entries_;
  reader.require("steps");
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    const std::size_t number = numbers[i];
    const auto read = [&](const std::string& name) {
      const std::string key = key_of(number, name);
      if (!state.contains(key)) return;
      const Tensor& value = state.at(key);
      reader.require(key,
                     wanted_shape(state_names_, name, entry.parameter->shape(), value.shape()));
      if (owns(entry)) entry.state.set(name, stop_gradient(value));
    };
    entry.state = {};
    reader.require(key_of(number, "step"));
    for (const std::string& name : state_names_.always) {
      if (entry.parameter.quantized() == nullptr)
        reader.require(key_of(number, name), entry.parameter->shape());
    }
    std::ranges::for_each(state_names_.always, read);
    std::ranges::for_each(state_names_.optional, read);
    read(kMaster);
    for (const std::string_view kind : {kOwnTensor, kOwnNumber}) {
      if (!state_names_.is_open) break;
      for (const std::string& name : names_after(keys, key_of(number, kind)))
        read(std::string(kind) + name);
    }
    if (model != nullptr) reader.allow(key_of(number, kValue), entry.parameter->shape());
    if (number < saved.size()) reader.allow(key_of(number, "name." + saved[number]));
    const std::string group = key_of(number, "group");
    groups.add(entry.group, reader.allow(group) ? nn::count_in(name_, state, group)
                                                : static_cast<std::int64_t>(entry.group));
  }
  std::vector<TensorDict> options(groups_);
  for (std::size_t group = 0; group < groups_; ++group) {
    const std::size_t source = groups.saved_for(group);
    reader.allow(option_key(source, "lr"));  // Either side may have a schedule, which then stays.
    for (const auto& [name, value] : saved_options(group)) {
      if (reader.allow(option_key(source, name), value.shape()))
        options[group].set(name, state.at(option_key(source, name)));
    }
  }
  nn::Differences differences = reader.differences();
  if (!groups.is_one_to_one())
    differences.unfit.emplace_back(
        "the parameters were grouped in another way. Make the same groups.");
  differences.refuse(name_);

  const std::int64_t steps = nn::count_in(name_, state, "steps");
  nn::Changes changes;
  std::vector<Tensor> loaded;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    const Tensor& parameter = entry.parameter;
    entry.count = nn::count_in(name_, state, key_of(numbers[i], "step"));
    // Format 1 has zeros for a momentum that has not started.
    entry.state = entry.count > 0 ? state_beside(parameter, entry.state, {}) : TensorDict();
    for (const auto& [name, value] : entry.state) loaded.push_back(value);
    if (const std::string key = key_of(numbers[i], kValue); state.contains(key)) {
      loaded.push_back(asarray(state.at(key), {parameter.dtype(), parameter.device()}));
      changes.add(entry.parameter, loaded.back());
    }
  }
  eval(loaded);
  load_options(options);
  changes.commit();
  entries_ = std::move(entries);
  steps_ = steps;
}

TensorDict Optimizer::state_dict() const {
  return state_in(nullptr, detail::Collected::kEverywhere);
}

void Optimizer::load_state_dict(const TensorDict& state) { load_state_in(nullptr, state); }

}  // namespace frit::optim
