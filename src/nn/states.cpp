#include "nn/states.hpp"

#include "frit/autodiff.hpp"
#include "frit/evaluation.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

Differences::Differences(const TensorDict& own, const TensorDict& given) {
  for (const auto& [name, value] : own) {
    if (!given.contains(name)) {
      missing.push_back(name);
    } else if (const Shape& shape = given.at(name).shape(); shape != value.shape()) {
      misshapen.push_back(fmt::format("{} has shape {}, not {}", name, shape, value.shape()));
    }
  }
  for (const auto& [name, value] : given) {
    if (!own.contains(name)) unexpected.push_back(name);
  }
}

void Differences::refuse(std::string_view op) const {
  std::string lines;
  const auto list = [&](std::string_view kind, const std::vector<std::string>& entries) {
    for (const std::string& entry : entries) lines += fmt::format("\n  {}: {}", kind, entry);
  };
  list("missing", missing);
  list("unexpected", unexpected);
  list("misshapen", misshapen);
  list("unfit", unfit);
  if (!lines.empty())
    fail<ValueError>("{}: the state does not fit, so nothing was loaded.{}", op, lines);
}

void Changes::add(const MutableTensor& target, const Tensor& value) {
  add_lazily(target, value);
  to_evaluate_.push_back(values_.back());
}

void Changes::add_lazily(const MutableTensor& target, const Tensor& value) {
  targets_.push_back(target);
  values_.push_back(stop_gradient(value));
}

void Changes::commit() const {
  eval(to_evaluate_);
  for (std::size_t i = 0; i < targets_.size(); ++i) put(targets_[i], values_[i]);
}

Tensor state_number(Scalar value) { return asarray(value, {value.held_as(), "cpu"}); }

std::int64_t count_in(std::string_view op, const TensorDict& state, std::string_view name) {
  const Tensor& entry = state.at(name);
  if (!is_integer(entry.dtype()))
    fail<ValueError>("{}: {} must be an integer, not {}.", op, name, entry.dtype());
  return at_least(op, name, entry.item<std::int64_t>(), 0);
}

}  // namespace frit::nn
