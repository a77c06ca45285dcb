#include "frit/nn/quantized.hpp"

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "internal/index_checks.hpp"
#include "internal/quantized.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

Tensor linear(const Tensor& x, const QuantizedTensor& weight, const Tensor& bias) {
  check_linear_shapes(x, weight.shape(), bias);
  const Tensor y = internal::integer_matmul(x, weight);
  return astype(bias.defined() ? y + bias : y, is_floating(x.dtype()) ? x.dtype() : float32);
}

Tensor embedding(const Tensor& indices, const QuantizedTensor& weight) {
  check_table_shape(weight.shape());
  return dequantize({internal::rows_at("embedding", weight.bytes(), indices), weight.format()});
}

}  // namespace frit::nn
