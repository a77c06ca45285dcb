#include "frit/tensor_dict.hpp"

#include "io/errors.hpp"

namespace frit {

TensorDict::TensorDict(std::initializer_list<Entry> entries) {
  for (const auto& [name, tensor] : entries) set(name, tensor);
}

void TensorDict::set(std::string name, Tensor tensor) {
  quantized_.erase(name);
  if (const auto found = places_.find(name); found != places_.end()) {
    entries_[found->second].second = std::move(tensor);
    return;
  }
  entries_.emplace_back(name, std::move(tensor));
  places_.emplace(std::move(name), entries_.size() - 1);
}

void TensorDict::set(std::string name, const QuantizedTensor& tensor) {
  QuantizedTensor kept = tensor;  // It may be the entry that is replaced.
  set(name, dequantize(kept));
  quantized_.emplace(std::move(name), std::move(kept));
}

const QuantizedTensor* TensorDict::quantized(std::string_view name) const {
  const auto found = quantized_.find(name);
  return found == quantized_.end() ? nullptr : &found->second;
}

const Tensor& TensorDict::at(std::string_view name) const {
  const auto found = places_.find(name);
  if (found == places_.end())
    fail<IndexError>("TensorDict: there is no tensor named {}.", io::in_quotes(name));
  return entries_[found->second].second;
}

}  // namespace frit
