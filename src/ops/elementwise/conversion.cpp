// From one dtype to another, and from tensors to C++ values.

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "internal/mutation.hpp"
#include "ops/elementwise/plain_numbers.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

const ops::BareFormula kBitcast("bitcast", [](ops::Elements x, DType result) {
  return math::reinterpret(x[0], result);
});

void check_convertible(std::string_view op, DType from, DType to) {
  if (!is_complex(from) || is_complex(to) || to == bool_) return;
  fail<TypeError>("{}: {} to {} would lose the imaginary part. Take real or abs first.", op, from,
                  to);
}

Tensor convert(const Tensor& x, DType dtype) {
  const auto back = [from = x.dtype()](const Tensor& cotangent, const Shape&) {
    return ops::as_cotangent_of(cotangent, from);
  };
  return tensor::recorded_linear(tensor::wrap(graph::make_conversion(tensor::node_of(x), dtype)), x,
                                 back);
}

}  // namespace

Tensor astype(const Tensor& x, DType dtype) {
  const graph::Node& node = tensor::node_of(x);
  // A weakly typed number needs a conversion even to its own dtype, to become an ordinary tensor.
  if (node.dtype == dtype && !ops::is_number(x) && !ops::is_loop_number(x))
    return internal::unchanged(x);
  check_convertible("astype", node.dtype, dtype);
  ops::check_holds("astype", node.device, dtype);
  if (ops::is_number(x) && real_of(dtype) == float64)
    return asarray(ops::number_of(x), {dtype, x.device()});
  return convert(x, dtype);
}

Tensor bitcast(const Tensor& x, DType dtype) {
  const graph::Node& node = tensor::node_of(x);
  if (node.dtype == dtype) return tensor::detached(astype(x, dtype));
  if (size_of(node.dtype) != size_of(dtype)) {
    fail<TypeError>("bitcast: {} has {} bits and {} has {}. To convert the values, use astype.",
                    node.dtype, 8 * size_of(node.dtype), dtype, 8 * size_of(dtype));
  }
  ops::check_holds("bitcast", node.device, dtype);
  return ops::apply_formula(kBitcast, dtype, node.shape, x);
}

Tensor ops::as_cotangent_of(const Tensor& cotangent, DType dtype) {
  return astype(is_complex(cotangent.dtype()) && !is_complex(dtype) ? real(cotangent) : cotangent,
                dtype);
}

void Tensor::read(DType as, void* destination) const {
  check_convertible("to_vector", dtype(), as);
  const Tensor on_host = tensor::computed_on_host(*this);
  if (as != dtype()) return convert(on_host, as).read(as, destination);
  const graph::Node& node = tensor::node_of(on_host);
  auto* const bytes = static_cast<std::byte*>(destination);
  copy_contiguous(node.data(), shape(), node.storage().layout(shape()).strides, size_of(as), bytes);
  if (as == bool_) normalize_bools({bytes, static_cast<std::size_t>(size())});
}

void Tensor::read_item(DType as, void* destination) const {
  if (size() != 1) {
    fail<ValueError>(
        "item: needs exactly one element, but shape {} has {}. Index or reduce it first.", shape(),
        size());
  }
  check_convertible("item", dtype(), as);
  Parts element{};
  read(dtype(), element.data());
  const Scalar value = read_element(element.data(), dtype());
  // Only a float that saturates needs the kernel.
  if (is_floating(dtype()) && !fits(value, as)) return read(as, destination);
  write_element(value, as, destination);
}

}  // namespace frit
