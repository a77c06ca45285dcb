#pragma once

#include <span>
#include <string_view>

#include "math/element.hpp"

namespace frit::graph {

/// What an element-wise node computes. Its address identifies it in cache keys, so it must live as
/// long as the process.
class Formula {
 public:
  virtual std::string_view name() const = 0;
  /// Traces the computation of one element of dtype `result`.
  virtual math::Element trace(std::span<const math::Element> operands, DType result) const = 0;

 protected:
  /// Trivial, so that threads can still use a static one as the process ends.
  ~Formula() = default;
};

/// Converts its one operand to the result's dtype.
class Conversion final : public Formula {
 public:
  std::string_view name() const override { return "astype"; }
  math::Element trace(std::span<const math::Element> operands, DType result) const override {
    return math::convert(operands[0], result);
  }
};

/// Gives its one operand. Its result is always stored in row-major order.
class Copy final : public Formula {
 public:
  std::string_view name() const override { return "copy"; }
  math::Element trace(std::span<const math::Element> operands, DType) const override {
    return operands[0];
  }
};

inline constexpr Conversion kConversion;
inline constexpr Copy kCopy;

}  // namespace frit::graph
