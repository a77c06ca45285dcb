#include "frit/autocast.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/dtype.hpp"
#include "base/error.hpp"
#include "frit/elementwise.hpp"
#include "internal/autocast.hpp"

namespace frit {
namespace {

thread_local const autocast* innermost_autocast = nullptr;

}  // namespace

autocast::autocast(std::optional<DType> dtype, std::string device_type)
    : dtype_(dtype), device_type_(std::move(device_type)), outer_(innermost_autocast) {
  constexpr std::array<std::string_view, 5> kKinds{"", "cpu", "cuda", "opencl", "metal"};
  if (dtype && !is_half(*dtype))
    fail<TypeError>("autocast: dtype must be float16 or bfloat16, not {}.", *dtype);
  if (std::ranges::count(kKinds, device_type_) == 0)
    fail<ValueError>("autocast: device_type must be 'cpu', 'cuda', 'opencl' or 'metal', not '{}'.",
                     device_type_);
  innermost_autocast = this;
}

autocast::~autocast() { innermost_autocast = outer_; }

std::optional<DType> detail::autocast_dtype(DType result, Device device) {
  if (result != float32 && !is_half(result)) return std::nullopt;
  for (const autocast* scope = innermost_autocast; scope != nullptr; scope = scope->outer_) {
    if (scope->device_type_.empty() || scope->device_type_ == device.kind()) return scope->dtype_;
  }
  return std::nullopt;
}

Tensor internal::autocast_operand(const Tensor& x, DType result) {
  const std::optional<DType> half = detail::autocast_dtype(result, x.device());
  return half && x.dtype() != *half ? astype(x, *half) : x;
}

}  // namespace frit
