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
  if (const QuantizedTensor* old = target.contents()->quantized.get())
    return add(target, frit::quantize(stop_gradient(value), old->format()), target->dtype());
  add_lazily(target, value);
  to_evaluate_.push_back(values_.back().second);
}

void Changes::add(const MutableTensor& target, const QuantizedTensor& value, DType dtype) {
  quantized_.emplace_back(target, value, dtype);
  to_evaluate_.push_back(value.bytes());
}

void Changes::add_lazily(const MutableTensor& target, const Tensor& value) {
  values_.emplace_back(target, stop_gradient(value));
}

void Changes::commit() const {
  eval(to_evaluate_);
  for (const auto& [target, value] : values_) put(target, value);
  for (const auto& [target, value, dtype] : quantized_) put(target, value, dtype);
}

void copy_entry(TensorDict& state, std::string name, const TensorDict& source,
                std::string_view source_name) {
  const QuantizedTensor* blocks = source.quantized(source_name);
  blocks != nullptr ? state.set(std::move(name), *blocks)
                    : state.set(std::move(name), source.at(source_name));
}

Tensor state_number(Scalar value) { return asarray(value, {value.held_as(), "cpu"}); }

std::int64_t count_in(std::string_view op, const TensorDict& state, std::string_view name) {
  const Tensor& entry = state.at(name);
  if (!is_integer(entry.dtype()))
    fail<ValueError>("{}: {} must be an integer, not {}.", op, name, entry.dtype());
  return at_least(op, name, entry.item<std::int64_t>(), 0);
}

}  // namespace frit::nn
