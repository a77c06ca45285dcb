#include "ops/elementwise/in_kernel.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/dtype.hpp"
#include "base/error.hpp"
#include "frit/elementwise.hpp"

namespace frit::ops {

DType dtype_in_kernel(std::string_view op, std::span<const Operand> operands, bool as_floats) {
  std::optional<DType> strong;
  for (const Operand& operand : operands) {
    if (is_weak(operand)) continue;
    const DType own = operand.tensor()->dtype();
    if (strong && own != strong) {
      fail<TypeError>(
          "{}: a kernel's values do not mix dtypes, and these are {} and {}. Convert one with "
          "astype.",
          op, *strong, own);
    }
    strong = own;
  }
  DType dtype = strong.value_or(bool_);
  for (const Operand& operand : operands) {
    if (!is_weak(operand)) continue;
    const Tensor* value = operand.tensor();
    const DType raised =
        promote(dtype, value != nullptr ? decode(0, value->dtype()) : operand.scalar());
    if (raised != dtype) dtype = value != nullptr ? value->dtype() : raised;
  }
  return !strong && (as_floats || is_floating(dtype))
             ? graph::KernelTrace::for_value().scalar_float()
             : dtype;
}

Tensor call_adjusted(const internal::ElementwiseOp& op, std::span<const Operand> operands,
                     DType dtype) {
  const auto is_elsewhere = [](const Operand& each) {
    return each.tensor() != nullptr && !tensor::node_of(*each.tensor()).device.is_host();
  };
  const auto is_weak_int64 = [](const Operand& each) {
    return each.tensor() != nullptr && is_weak(each) && each.tensor()->dtype() == int64;
  };
  const bool widens =
      is_integer(dtype) && size_of(dtype) < 8 && std::ranges::any_of(operands, is_weak_int64);
  if (!widens && std::ranges::none_of(operands, is_elsewhere)) return {};
  std::array<Tensor, internal::kMaxArity> held;
  std::vector<Operand> adjusted;
  for (const Operand& each : operands) {
    Tensor& own = held.at(adjusted.size());
    if (each.tensor() != nullptr) own = each.tensor()->to_device("cpu");
    if (widens && own.defined() && own.dtype() == dtype) own = astype(own, int64);
    adjusted.push_back(own.defined() ? Operand(own) : each);
  }
  const Tensor result = op.call(adjusted);
  return widens && result.dtype() == int64 ? astype(result, dtype) : result;
}

}  // namespace frit::ops
