// Which device a tensor is on, and moving it to another.

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "internal/mutation.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

bool holds(const runtime::Device& device, DType dtype) {
  return device.has_float64 || real_of(dtype) != float64;
}

}  // namespace

void ops::check_holds(std::string_view op, const runtime::Device& device, DType dtype) {
  if (holds(device, dtype)) return;
  fail<TypeError>("{}: {} has no {}. Use {} there, or another device.", op, device.name, dtype,
                  is_complex(dtype) ? complex64 : float32);
}

void ops::reject_devices(std::string_view op, const runtime::Device& a, const runtime::Device& b) {
  fail<DeviceError>("{}: one operand is on {} and another on {}. Move one with to_device.", op,
                    a.name, b.name);
}

Tensor Tensor::to_device(Device target) const {
  if (target == device()) return internal::unchanged(*this);
  runtime::Device& inside = tensor::Internals::inside(target);
  ops::check_holds("to_device", inside, dtype());
  const auto back = [source = device()](const Tensor& cotangent, const Shape&) {
    return cotangent.to_device(source);
  };
  return tensor::recorded_linear(tensor::wrap(graph::make_transfer(*node_, inside)), *this, back);
}

// Conversions give the same bits on both devices, so copy the narrower dtype where possible.
Tensor asarray(const Tensor& x, const CreationOptions& options) {
  const DType dtype = options.dtype.value_or(x.dtype());
  const Device device = options.device.value_or(x.device());
  const runtime::Device& target = tensor::Internals::inside(device);
  ops::check_holds("asarray", target, dtype);
  const bool convert_first = !holds(target, x.dtype()) || (size_of(dtype) < size_of(x.dtype()) &&
                                                           holds(tensor::node_of(x).device, dtype));
  return convert_first ? astype(x, dtype).to_device(device) : astype(x.to_device(device), dtype);
}

}  // namespace frit
