// How a matmul goes to a GPU's library: in half precision where it was asked for so, and with
// extents that suit tensor cores. A matrix-vector product does not go there at all. The CPU
// only widens small integers.

#include <algorithm>

#include "fusion/lowerer.hpp"

namespace frit::fusion {
namespace {

using graph::Node;
using graph::Nodes;

class Product final : public graph::Formula {
 public:
  std::string_view name() const override { return "multiply"; }
  math::Element trace(std::span<const math::Element> operands, DType result) const override {
    return {result, operands[0].re * operands[1].re};
  }
};

constexpr Product kProduct;

/// Tensor cores run several times slower unless consecutive axes are multiples of this.
constexpr std::int64_t kGrain = 8;
/// A copy of an operand pays if the other two extents are at least so large.
constexpr std::int64_t kLeastExtentToPad = 256;

/// The first rows and columns of a matrix of shape `whole`, or their transpose.
Layout corner_of(const Shape& whole, bool transposed = false) {
  return {transposed ? Strides{1, whole[1]} : Strides{whole[1], 1}};
}

}  // namespace

void Lowerer::lower_matmul(PlanNode& matmul) {
  if (matmul.device->is_host() && size_of(matmul.dtype) < 4) return multiply_in_32_bits(matmul);
  const DType dtype = is_half(matmul.precision) ? matmul.precision : matmul.dtype;
  if (!runtime::may_use_libraries() || matmul.device->matmul_library(dtype).empty()) return;
  const PlanNode &a = nodes[matmul.inputs[0]], &b = nodes[matmul.inputs[1]];
  const std::int64_t k = a.shape.back();
  const bool has_vector = b.size == k || (a.size == k && b.shape.size() == 2);
  if (has_vector) return multiply_by_reducing(matmul);
  if (dtype != matmul.dtype) multiply_halves(matmul);
}

// Integers wrap, so the low bits are the same.
void Lowerer::multiply_in_32_bits(PlanNode& matmul) {
  const NodeId product = splice(matmul.inputs, [&](const Nodes& x) {
    const Ref<Node> a = make_conversion(*x[0], int32), b = make_conversion(*x[1], int32);
    return make_conversion(*make_matmul(*a, *b, matmul.shape), matmul.dtype);
  });
  turn_into_view(matmul, product);
}

// It is bound by memory, so a reduction is as fast as the library, and fuses with its neighbours.
void Lowerer::multiply_by_reducing(PlanNode& matmul) {
  const NodeId sums = splice(matmul.inputs, [&](const Nodes& operands) {
    Node &a = *operands[0], &b = *operands[1];
    const Shape terms{matmul.size, a.shape.back()};
    const Layout by_rows = contiguous_layout(terms),
                 across = contiguous_layout({terms[1], terms[0]});
    const auto as_terms = [&](Node& operand, const Layout& layout) {
      const Shape vector{terms[1]};
      return operand.size == terms[1] ? make_view(operand, vector, contiguous_layout(vector))
                                      : make_view(operand, terms, layout);
    };
    const Ref<Node> products =
        make_map(kProduct, matmul.dtype, terms,
                 {as_terms(a, by_rows), as_terms(b, {{across.strides[1], across.strides[0]}})});
    return make_reduce(*products, ir::Op::kAdd, axis_bit(1), {matmul.size});
  });
  turn_into_view(matmul, sums);
}

void Lowerer::multiply_halves(PlanNode& matmul) {
  const auto convert = [&](NodeId id, DType dtype) {
    return splice({id}, [&](const Nodes& x) { return make_conversion(*x[0], dtype); });
  };
  const std::array halves{convert(matmul.inputs[0], matmul.precision),
                          convert(matmul.inputs[1], matmul.precision)};
  std::optional<NodeId> product = multiply_padded(halves, matmul.shape);
  if (!product) {
    product = splice({halves[0], halves[1]},
                     [&](const Nodes& x) { return make_matmul(*x[0], *x[1], matmul.shape); });
  }
  turn_into_view(matmul, convert(*product, float32));
  // What outlives it is its rounded result, which `skip_round_trip` stores at half the size.
  matmul.store &= !matmul.outlives;
}

/// For two large matrices, of which one or the result has an awkward consecutive axis, such as a
/// vocabulary of 50,257. That axis is filled up with zeros.
std::optional<NodeId> Lowerer::multiply_padded(const std::array<NodeId, 2>& operands,
                                               const Shape& shape) {
  if (nodes[operands[1]].shape.size() != 2) return {};
  const Shape tall = stacked_rows(nodes[operands[0]].shape);
  // Operand i has extents i and i + 1.
  const std::array extents{tall[0], tall[1], shape.back()};
  if (std::ranges::min(extents) < kLeastExtentToPad) return {};
  std::array larger = extents;
  const auto round_up = [&](std::size_t i) { larger[i] = divide_up(extents[i], kGrain) * kGrain; };
  round_up(2);
  std::array<Access, 2> stored;
  std::array<bool, 2> is_transposed{};
  for (std::size_t i = 0; i < 2; ++i) {
    const Shape matrix{extents[i], extents[i + 1]};
    stored[i] = under_views(operands[i], matrix);
    is_transposed[i] = stored[i].layout == corner_of({matrix[1], matrix[0]}, true);
    const bool is_whole = nodes[stored[i].node].size == element_count(matrix);
    if (!is_whole || (!is_transposed[i] && stored[i].layout != corner_of(matrix))) return {};
    round_up(is_transposed[i] ? i : i + 1);
  }
  if (larger == extents) return {};
  std::vector<NodeId> matrices;
  for (std::size_t i = 0; i < 2; ++i) {
    const std::size_t outer = is_transposed[i] ? i + 1 : i, inner = 2 * i + 1 - outer;
    const Shape whole{larger[outer], larger[inner]};
    matrices.push_back(add_view(padded(stored[i].node, {extents[outer], extents[inner]}, whole),
                                {larger[i], larger[i + 1]}, corner_of(whole, is_transposed[i])));
  }
  return splice(matrices, [&](const Nodes& x) {
    const Shape whole{larger[0], larger[2]};
    const Ref<Node> corner =
        make_view(*make_matmul(*x[0], *x[1], whole), {extents[0], extents[2]}, corner_of(whole));
    return make_view(*corner, shape, contiguous_layout(shape));
  });
}

/// The node, taken as a matrix of `shape`, in the corner of a larger one of zeros. A pending one is
/// computed straight into that. The matmuls of a backward pass share their copies.
NodeId Lowerer::padded(NodeId base, const Shape& shape, const Shape& larger) {
  if (shape == larger) return base;
  const auto [entry, is_new] =
      padded_.try_emplace({base, shape[0], shape[1], larger[0], larger[1]});
  if (!is_new) return entry->second;
  return entry->second = splice({base}, [&](const Nodes& x) {
           Ref<Node> whole = make_first_part(
               larger, *make_view(*x[0], shape, contiguous_layout(shape)), corner_of(larger));
           const auto fill = [&](const Shape& part, std::int64_t offset) {
             Layout place{corner_of(larger).strides, offset};
             for (std::size_t axis = 0; axis < 2; ++axis)
               place.strides[axis] *= part[axis] == 1 ? 0 : 1;
             whole = make_overwrite(
                 *whole, *graph::make_constant(whole->device, whole->dtype, part, 0), place);
           };
           fill({shape[0], larger[1] - shape[1]}, shape[1]);
           fill({larger[0] - shape[0], larger[1]}, shape[0] * larger[1]);
           return whole;
         });
}

}  // namespace frit::fusion
