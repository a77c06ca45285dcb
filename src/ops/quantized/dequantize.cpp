#include <array>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "lang/blocks.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/primitive.hpp"
#include "ops/quantized/quantized.hpp"
#include "ops/shared.hpp"
#include "runtime/quantized.hpp"

namespace frit {
namespace ops {
namespace {

constexpr BareFormula kFromHalfBits("from_float16", [](Elements bits, DType result) {
  return math::Element{result, lang::half_from_bits(bits[0].re)};
});
constexpr BareFormula kFromExponent("power_of_two", [](Elements exponent, DType result) {
  return math::Element{result, lang::power_of_two_from_byte(exponent[0].re)};
});

/// For each element of the result, the block that it lies in. Gathers fuse with their users.
struct GatheredBlocks {
  Tensor byte(const Operand& position) const {
    return astype(gather_along(bytes, first + position, 1), int32);
  }
  Tensor bits(const BitField& field, const Tensor& item) const {
    const Tensor position = field.position(item);
    return byte(position >> 3) >> astype(position & 7, int32) & field.mask();
  }
  Tensor half(int at) const { return as_floats(kFromHalfBits, byte(at) | byte(at + 1) << 8); }
  Tensor power_of_two(int at) const { return as_floats(kFromExponent, byte(at)); }
  Tensor lookup(const CodeTable& table, const Tensor& code) const {
    // Eight entries fit a number.
    const auto words = std::bit_cast<std::array<std::int64_t, 2>>(table);
    const Tensor wide = astype(code, int64);
    const Tensor entries = where(wide < 8, full({}, words[0], {int64, code.device()}), words[1]);
    return astype(astype(entries >> (wide & 7) * 8, int8), int32);
  }
  static Tensor to_float(const Tensor& integers) { return astype(integers, float32); }
  static Tensor as_floats(const BareFormula& formula, const Tensor& x) {
    return apply_formula(formula, float32, x.shape(), x);
  }

  Tensor bytes, first;
};

class Dequantize final : public Primitive {
 public:
  explicit Dequantize(const BlockFormat& own) : Primitive({number_of(own)}), format(own) {}

  std::string name() const override { return fmt::format("dequantize {}", format.name); }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    Shape shape = inputs[0].shape();
    shape.back() = shape.back() / format.bytes * format.size;
    return {{float32, shape}};
  }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t /*count*/,
                runtime::Device& /*device*/) const override {
    return apply({inputs[0].tensor});
  }

  const BlockFormat& format;

 private:
  std::optional<runtime::Implementation> find_implementation(const Tensors& inputs) const override {
    const Shape matrix = stacked_rows(output_types(inputs)[0].shape);
    return device_of(inputs[0]).implementations.find(
        runtime::Dequantize{{&format, matrix[0], matrix[1]}});
  }

  Tensors decompose(const Tensors& inputs) const override {
    const Shape shape = output_types(inputs)[0].shape;
    const Tensor bytes = reshape(inputs[0], stacked_rows(inputs[0].shape()));
    const Tensor column = positions_along(bytes, 1, shape.back());
    const Tensor item = column & (format.size - 1);
    const GatheredBlocks blocks{bytes, (column >> BitField::log2(format.size)) * format.bytes};
    return {reshape(format.read(blocks, item, item >> BitField::log2(format.group)), shape)};
  }
};

}  // namespace

std::optional<PendingBlocks> blocks_under(const graph::Node& node) {
  if (node.kind() != graph::Kind::kOutput) return std::nullopt;
  const graph::Node& call = *node.inputs()[1];
  if (call.kind() != graph::Kind::kPrimitive) return std::nullopt;
  const auto* own = dynamic_cast<const Dequantize*>(call.primitive.get());
  if (own == nullptr) return std::nullopt;
  return PendingBlocks{call.operands()[0], &own->format};
}

}  // namespace ops

Tensor dequantize(const QuantizedTensor& q, DType dtype) {
  if (!is_floating(dtype)) ops::reject_dtype("dequantize", dtype, is_floating);
  if (q.nbytes() == 0) return zeros(q.shape(), {dtype, q.device()});
  const BlockFormat& format = ops::block_format("dequantize", q.format());
  return astype(Ref<ops::Dequantize>::make(format)->apply({q.bytes()})[0], dtype);
}

}  // namespace frit
