// No dtype holds every integer and every float. So `x op n` becomes `d op 0`, where `d` is a float
// with the sign of the exact `x - n`.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "frit/creation.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/elementwise/plain_numbers.hpp"
#include "tensor/devices.hpp"
#include "tensor/history.hpp"

namespace frit::ops {
namespace {

DType dtype_of_operand(const Operand& operand) {
  return operand.tensor() != nullptr ? operand.tensor()->dtype() : operand.scalar().held_as();
}

/// `where` of two numbers in float32, which all devices have, whatever the default dtype is.
Tensor either(const Tensor& condition, double a, double b) {
  return where(condition, full({}, a, {float32, condition.device()}), b);
}

Tensor side_of_number(double number, const Tensor& integers) {
  const DType dtype = integers.dtype();
  const Scalar nearest = fits(number, dtype) ? decode(encode(number, dtype), dtype)
                         : number < 0        ? lowest_of(dtype)
                                             : highest_of(dtype);
  const double rest = fits(number, dtype) ? number - std::trunc(number) : number;
  const double unit = std::isnan(number) ? number : 1;
  return where(integers == nearest, rest == 0 ? 0 : std::copysign(unit, rest),
               either(integers < nearest, unit, -unit));
}

Tensor side_of_floats(const Tensor& given, const Tensor& integers) {
  const DType dtype = integers.dtype();
  const Tensor floats = astype(tensor::detached(given), widened(given.dtype()));
  const Tensor rounded = astype(integers, floats.dtype());
  if (size_of(dtype) < size_of(floats.dtype())) return floats - rounded;
  // Rounding keeps the order, so it can only have made a false tie. The float is then whole.
  const Tensor whole = astype(floats, dtype);
  const double past_highest =
      std::ldexp(1.0, bit_width(dtype) - (is_signed_integer(dtype) ? 1 : 0));
  const Tensor at_tie =
      where(whole > integers || floats == past_highest, 1.0, either(whole < integers, -1, 0));
  return where(floats == rounded, at_tie, floats - rounded);
}

Tensor on_plain_numbers(const ElementwiseOp& op, std::span<const Operand> operands) {
  const Device host = tensor::Internals::handle(tensor::host_device());
  std::vector<Tensor> exact;
  for (const Operand& each : operands)
    exact.push_back(asarray(each.scalar(), {dtype_of_operand(each), host}));
  return asarray(op.call(std::vector<Operand>(exact.begin(), exact.end())).item<bool>());
}

}  // namespace

Tensor compare_exactly(const ElementwiseOp& op, std::span<const Operand> operands) {
  if (std::ranges::none_of(operands, &Operand::tensor)) return on_plain_numbers(op, operands);
  if (operands.size() != 2) return {};
  const std::size_t place = is_floating(dtype_of_operand(operands[0])) ? 0 : 1;
  const Operand& floats = operands[place];
  const Tensor* integers = operands[1 - place].tensor();
  if (integers == nullptr || !is_integer(integers->dtype()) ||
      !is_floating(dtype_of_operand(floats)))
    return {};
  const Tensor side = is_number(floats) ? side_of_number(number_of(floats).as<double>(), *integers)
                                        : side_of_floats(*floats.tensor(), *integers);
  std::array<Operand, 2> replaced{0, 0};
  replaced[place] = side;
  return op.call(replaced);
}

}  // namespace frit::ops
