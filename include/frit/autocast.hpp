#pragma once

// Mixed precision. See docs/mixed-precision.md.

#include <optional>
#include <string>

#include "frit/device.hpp"
#include "frit/dtype.hpp"

#pragma GCC visibility push(default)
namespace frit {
namespace detail {
/// The half type to which such an op rounds its operands, if it does.
std::optional<DType> autocast_dtype(DType result, Device device);
}  // namespace detail

/// While one is alive, this thread's matmuls, convolutions and attention round their `float32`
/// operands to a half type, and give that type. Other dtypes and other ops are left alone.
class [[nodiscard]] autocast {
 public:
  /// `float16` or `bfloat16`. With `std::nullopt`, it turns an enclosing one off. With a
  /// `device_type`, such as "cuda", it affects only such devices.
  explicit autocast(std::optional<DType> dtype = bfloat16, std::string device_type = {});
  ~autocast();
  autocast(const autocast&) = delete;
  autocast& operator=(const autocast&) = delete;

 private:
  std::optional<DType> dtype_;
  std::string device_type_;
  const autocast* outer_;

  friend std::optional<DType> detail::autocast_dtype(DType result, Device device);
};

}  // namespace frit
#pragma GCC visibility pop
