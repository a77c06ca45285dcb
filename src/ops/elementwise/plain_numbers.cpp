#include "ops/elementwise/plain_numbers.hpp"

#include <array>
#include <complex>
#include <vector>

#include "frit/creation.hpp"
#include "tensor/devices.hpp"

namespace frit::ops {
namespace {

class NumberFormula final : public graph::Formula {
 public:
  std::string_view name() const override { return "number"; }
  math::Element trace(std::span<const math::Element> operands, DType) const override {
    return operands[0];
  }
};

const NumberFormula kNumber;

DType double_precision_of(DType dtype) { return is_complex(dtype) ? complex128 : float64; }

}  // namespace

const graph::Formula* const kNumberFormula = &kNumber;

Scalar number_of(const Operand& operand) {
  if (operand.tensor() == nullptr) return operand.scalar();
  const graph::Node& node = tensor::node_of(*operand.tensor());
  return read_element(node.value.data(), double_precision_of(node.dtype));
}

Tensor as_number(const Tensor& result, const internal::ElementwiseOp& op,
                 std::span<const Operand> operands, std::size_t conditions) {
  // Not every device has float64.
  const Device host = tensor::Internals::handle(tensor::host_device());
  std::array<Tensor, kMaxArity> held;
  std::vector<Operand> wide;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Scalar number = number_of(operands[i]);
    held[i] =
        asarray(number, {i < conditions ? bool_ : double_precision_of(number.held_as()), host});
    wide.emplace_back(held[i]);
  }
  const auto value = op.call(wide).item<std::complex<double>>();
  graph::Node& narrow = tensor::node_of(result);
  Ref<graph::Node> node = graph::make_map(kNumber, narrow.dtype, {}, {Ref(&narrow)});
  node->value = to_parts(value, complex128);
  return tensor::wrap(std::move(node));
}

}  // namespace frit::ops
