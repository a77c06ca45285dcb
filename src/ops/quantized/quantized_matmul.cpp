// Matmuls that read a weight's blocks where they lie.

#include <algorithm>
#include <mutex>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "internal/quantized.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/primitive.hpp"
#include "ops/quantized/quantized.hpp"
#include "ops/shared.hpp"
#include "runtime/quantized.hpp"

namespace frit {
namespace ops {
namespace {

struct MatmulForm {
  const BlockFormat* format;
  /// Whether it is `x @ W.T`, and not `x @ W`.
  bool is_transposed = true;
  /// Whether x is rounded to int8.
  bool is_integer = false;
  /// The dtype that the weight's values pass through.
  DType rounding = float32;
};

/// Where values must be written out, fewer than this at a time are not worth the launches.
constexpr std::int64_t kLeastDecoded = 1 << 18;

/// The product by way of the weight's values. Nothing else refers to those, so they are not kept.
Tensor multiply_decoded(const Tensor& x, const Tensor& bytes, const MatmulForm& form) {
  const Tensor values = astype(dequantize({bytes, form.format->name}, form.rounding), x.dtype());
  return multiply_matrices(x, form.is_transposed ? matrix_transpose(values) : values, float32);
}

/// The inputs are x, in float32 or float64, and a matrix's bytes.
class QuantizedMatmul final : public Primitive {
 public:
  explicit QuantizedMatmul(const MatmulForm& form)
      : Primitive({number_of(*form.format) << 16 | to_bits(form.rounding) << 8 |
                   to_bits(form.is_transposed) << 1 | to_bits(form.is_integer)}),
        form_(form) {}

  std::string name() const override {
    return fmt::format("{} matmul with {}", form_.is_integer ? "int8" : "float",
                       form_.format->name);
  }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    const runtime::QuantizedWeight weight = weight_of(inputs);
    Shape shape = inputs[0].shape();
    shape.back() = form_.is_transposed ? weight.rows : weight.columns;
    return {{inputs[0].dtype(), shape}};
  }

  // The rounding of x has the derivative 1, as a cast's has.
  Tensor pull_back(const Backward& call, std::size_t /*input*/) const override {
    const MatmulForm adjoint{form_.format, !form_.is_transposed, false, form_.rounding};
    return Ref<QuantizedMatmul>::make(adjoint)->apply({call.cotangents[0], call.inputs[1]})[0];
  }
  tensor::Reads reads() const override { return tensor::Reads::kNone; }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device& device) const override {
    if (inputs[1].is_batched) return Primitive::batch(inputs, count, device);
    return apply({inputs[0].tensor, inputs[1].tensor});
  }

 private:
  runtime::QuantizedWeight weight_of(const Tensors& inputs) const {
    const Shape& bytes = inputs[1].shape();
    return {form_.format, bytes[0], bytes[1] / form_.format->bytes * form_.format->size};
  }

  static bool is_empty(const Tensors& inputs) {
    return inputs[0].size() == 0 || inputs[1].size() == 0;
  }

  std::optional<runtime::Implementation> find_implementation(const Tensors& inputs) const override {
    if (is_empty(inputs) || inputs[0].dtype() != float32 || is_half(form_.rounding))
      return std::nullopt;
    const runtime::Registry& registry = device_of(inputs[0]).implementations;
    const runtime::QuantizedWeight weight = weight_of(inputs);
    const std::int64_t rows = stacked_rows(inputs[0].shape())[0];
    if (form_.is_integer) return registry.find(runtime::IntegerMatmul{weight, rows});
    return registry.find(runtime::DequantizingMatmul{weight, rows, form_.is_transposed});
  }

  // A strip of the result's columns needs only a strip of the weight.
  Tensors decompose(const Tensors& inputs) const override {
    constexpr std::int64_t kMostStrips = 16;
    const Tensor &x = inputs[0], &bytes = inputs[1];
    const Shape shape = output_types(inputs)[0].shape;
    if (is_empty(inputs)) return {zeros(shape, {x.dtype(), x.device()})};
    internal_check(!form_.is_integer, "this device has no integer matmul");
    const BlockFormat& format = *form_.format;
    const std::int64_t columns = shape.back();
    const std::int64_t wanted =
        std::max(divide_up(kLeastDecoded, x.shape().back()), divide_up(columns, kMostStrips));
    const std::int64_t width = divide_up(wanted, format.size) * format.size;
    Tensors strips;
    for (std::int64_t first = 0; first < columns; first += width) {
      const std::int64_t count = std::min(width, columns - first);
      const Tensor own = form_.is_transposed
                             ? narrow(bytes, 0, first, count)
                             : narrow(bytes, 1, format.bytes_for(first), format.bytes_for(count));
      strips.push_back(multiply_decoded(reshape(x, stacked_rows(x.shape())), own, form_));
    }
    return {reshape(concat(strips, {.axis = 1}), shape)};
  }

  MatmulForm form_;
};

/// An operand whose matrices are whole rows of a pending `dequantize`.
struct QuantizedOperand {
  /// Of shape (batch..., rows, bytes), however the operand lies.
  Tensor bytes;
  MatmulForm form;
};

/// Looks through views and conversions.
std::optional<QuantizedOperand> as_quantized(const Tensor& operand) {
  using graph::Kind;
  const graph::Node* node = &tensor::node_of(operand);
  if (node->is_computed() || tensor::reasons_of(operand).levels != 0) return std::nullopt;
  std::unique_lock lock(graph::graph_mutex());
  const graph::Node* bottom = node;
  while (bottom->kind() == Kind::kView ||
         (bottom->kind() == Kind::kMap && bottom->formula == &graph::kConversion))
    bottom = bottom->inputs()[0].get();
  if (bottom->kind() != Kind::kOutput) return std::nullopt;  // Most operands end here.
  Shape shape = operand.shape();
  std::optional<Layout> layout = contiguous_layout(shape);
  DType rounding = float32;
  for (; layout; node = node->inputs()[0].get()) {
    if (node->kind() == Kind::kView) {
      layout = compose(shape, *layout, node->shape, *node->layout);
    } else if (node->kind() != Kind::kMap || node->formula != &graph::kConversion ||
               !is_floating(node->dtype) || (is_half(node->dtype) && is_half(rounding))) {
      break;
    } else if (is_half(node->dtype)) {
      rounding = node->dtype;
    }
  }
  const std::optional<PendingBlocks> blocks = layout ? blocks_under(*node) : std::nullopt;
  if (!blocks) return std::nullopt;
  const std::int64_t columns = node->shape.back();
  lock.unlock();

  const std::size_t last = shape.size() - 1;
  const bool is_transposed = layout->strides[last] != 1;
  if (is_transposed) {
    std::swap(shape[last], shape[last - 1]);
    std::swap(layout->strides[last], layout->strides[last - 1]);
  }
  if (shape[last] != columns || layout->strides[last] != 1 || layout->offset % columns != 0)
    return std::nullopt;
  const BlockFormat& format = *blocks->format;
  for (std::size_t axis = 0; axis < last; ++axis) {
    if (layout->strides[axis] % columns != 0) return std::nullopt;
    layout->strides[axis] = format.bytes_for(layout->strides[axis]);
  }
  layout->offset = format.bytes_for(layout->offset);
  shape[last] = format.bytes_for(columns);
  return QuantizedOperand{tensor::wrap(graph::make_view(*blocks->bytes, shape, *layout)),
                          {&format, is_transposed, false, rounding}};
}

/// A batch of weights is taken one by one, except that small ones are decoded many at a time.
Tensor multiply_blocks(const Tensor& x, const Tensor& bytes, const MatmulForm& form) {
  constexpr std::int64_t kLeastAlone = 1 << 14;
  if (bytes.ndim() == 2) return Ref<QuantizedMatmul>::make(form)->apply({x, bytes})[0];
  const std::int64_t axis = x.ndim() - bytes.ndim(), count = bytes.shape()[0];
  if (axis < 0) return multiply_blocks(expand_dims(x, 0), bytes, form);
  if (count == 1) return multiply_blocks(x, bytes[0], form);
  const std::int64_t each = bytes.size() / count;
  const std::int64_t matrix = bytes.shape().back() * bytes.shape()[bytes.ndim() - 2];
  const bool are_small = matrix < form.format->bytes_for(kLeastAlone);
  const std::int64_t step = are_small ? divide_up(form.format->bytes_for(kLeastDecoded), each) : 1;
  const auto multiply = step > 1 ? multiply_decoded : multiply_blocks;
  Tensors parts;
  for (std::int64_t first = 0; first < count; first += step) {
    const std::int64_t length = std::min(step, count - first);
    const Tensor own = x.shape()[axis] == 1 ? x : narrow(x, axis, first, length);
    parts.push_back(multiply(own, narrow(bytes, 0, first, length), form));
  }
  return concat(parts, {.axis = axis});
}

}  // namespace

Tensor try_dequantizing_matmul(const Tensor& a, const Tensor& b) {
  if (const std::optional<QuantizedOperand> right = as_quantized(b))
    return multiply_blocks(a, right->bytes, right->form);
  std::optional<QuantizedOperand> left = as_quantized(a);
  if (!left) return {};
  // A batch of rows, such as an embedding gives, meets a shared matrix only once.
  if (b.ndim() == 2 && !left->form.is_transposed)
    left->bytes = reshape(left->bytes, stacked_rows(left->bytes.shape()));
  left->form.is_transposed = !left->form.is_transposed;
  return matrix_transpose(multiply_blocks(matrix_transpose(b), left->bytes, left->form));
}

}  // namespace ops

Tensor internal::integer_matmul(const Tensor& x, const QuantizedTensor& weight) {
  constexpr std::string_view kOp = "linear";
  ops::check_same_device(kOp, x, weight.bytes());
  ops::check_real(kOp, x.dtype());
  const ops::MatmulForm form{&ops::block_format(kOp, weight.format()), true, true};
  return Ref<ops::QuantizedMatmul>::make(form)->apply({astype(x, float32), weight.bytes()})[0];
}

}  // namespace frit
