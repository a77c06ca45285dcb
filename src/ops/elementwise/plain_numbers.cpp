#include "ops/elementwise/plain_numbers.hpp"

#include <complex>
#include <vector>

#include "frit/creation.hpp"
#include "tensor/devices.hpp"

namespace frit::ops {
namespace {

DType double_precision_of(DType dtype) { return is_complex(dtype) ? complex128 : float64; }

}  // namespace

const BareFormula kNumberFormula("number", [](Elements x, DType) { return x[0]; });

Scalar number_of(const Operand& operand) {
  if (operand.tensor() == nullptr) return operand.scalar();
  const graph::Node& node = tensor::node_of(*operand.tensor());
  return read_element(node.value.data(), double_precision_of(node.dtype));
}

Tensor as_number(const Tensor& result, const internal::ElementwiseOp& op,
                 std::span<const Operand> operands, std::size_t conditions) {
  // Not every device has float64.
  const Device host = tensor::Internals::handle(tensor::host_device());
  std::vector<Tensor> wide;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Scalar number = number_of(operands[i]);
    wide.push_back(
        asarray(number, {i < conditions ? bool_ : double_precision_of(number.held_as()), host}));
  }
  const auto value =
      op.call(std::vector<Operand>(wide.begin(), wide.end())).item<std::complex<double>>();
  graph::Node& narrow = tensor::node_of(result);
  Ref<graph::Node> node = graph::make_map(kNumberFormula, narrow.dtype, {}, {Ref(&narrow)});
  node->value = to_parts(value, complex128);
  return tensor::wrap(std::move(node));
}

}  // namespace frit::ops
