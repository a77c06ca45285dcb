#include "frit/tensor_dict.hpp"

#include "io/errors.hpp"

namespace frit {

TensorDict::TensorDict(std::initializer_list<Entry> entries) {
  for (const auto& [name, tensor] : entries) set(name, tensor);
}

void TensorDict::set(std::string name, Tensor tensor) {
  if (const auto found = places_.find(name); found != places_.end()) {
    entries_[found->second].second = std::move(tensor);
    return;
  }
  entries_.emplace_back(name, std::move(tensor));
  places_.emplace(std::move(name), entries_.size() - 1);
}

const Tensor& TensorDict::at(std::string_view name) const {
  const auto found = places_.find(name);
  if (found == places_.end())
    fail<IndexError>("TensorDict: there is no tensor named {}.", io::in_quotes(name));
  return entries_[found->second].second;
}

}  // namespace frit
