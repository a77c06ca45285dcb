#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frit/quantized.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// Tensors by name. Like Python's dict, it keeps the order in which names were added.
class TensorDict {
 public:
  /// A name and its tensor.
  using Entry = std::pair<std::string, Tensor>;

  TensorDict() = default;
  TensorDict(std::initializer_list<Entry> entries);

  /// Adds the tensor, or replaces the one of that name.
  void set(std::string name, Tensor tensor);
  /// The same for a quantised one. `at` and loops give it as `dequantize` does.
  void set(std::string name, const QuantizedTensor& tensor);
  /// The entry of that name if it is quantised, and otherwise null.
  const QuantizedTensor* quantized(std::string_view name) const;
  /// Throws `IndexError` if there is none of that name.
  const Tensor& at(std::string_view name) const;
  /// Whether it has a tensor of that name.
  bool contains(std::string_view name) const { return places_.contains(name); }

  /// These four are a container's. The entries come in the order of adding.
  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t, std::less<>> places_;
  std::map<std::string, QuantizedTensor, std::less<>> quantized_;
};

}  // namespace frit
#pragma GCC visibility pop
