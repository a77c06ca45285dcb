#pragma once

// Checking a state that is to be loaded against the one that it will replace.

#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "frit/nn/parameter.hpp"
#include "frit/tensor_dict.hpp"

namespace frit::nn {

struct Differences {
  Differences(const TensorDict& own, const TensorDict& given);

  /// Throws a `ValueError` that lists them all, if there are any.
  void refuse(std::string_view op) const;

  std::vector<std::string> missing, unexpected;
  /// Each is a name with both shapes.
  std::vector<std::string> misshapen;
  /// Each says what else is wrong with an entry.
  std::vector<std::string> unfit;
};

/// New values for parameters and buffers, which take them all or, if one cannot be computed, none.
class Changes {
 public:
  /// A quantised target rounds the value to its format.
  void add(const MutableTensor& target, const Tensor& value);
  /// For a parameter that is to be quantised, with that dtype.
  void add(const MutableTensor& target, const QuantizedTensor& value, DType dtype);
  /// For a value that stays pending, and a target that is not quantised.
  void add_lazily(const MutableTensor& target, const Tensor& value);
  void commit() const;

 private:
  std::vector<std::pair<MutableTensor, Tensor>> values_;
  std::vector<std::tuple<MutableTensor, QuantizedTensor, DType>> quantized_;
  std::vector<Tensor> to_evaluate_;
};

/// Sets an entry to the one that another state has under `source_name`, quantised or not.
void copy_entry(TensorDict& state, std::string name, const TensorDict& source,
                std::string_view source_name);

/// A number as an entry of a state. It is on the CPU, which holds every dtype.
Tensor state_number(Scalar value);

/// Reads back a count. Throws if it is negative or no integer.
std::int64_t count_in(std::string_view op, const TensorDict& state, std::string_view name);

}  // namespace frit::nn
