#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "frit/tensor.hpp"
#include "graph/formula.hpp"

namespace frit::ops {

/// A function's derivatives of all orders, from one formula that is traced for each order. The
/// derivative of each is the next.
class Derivatives {
 public:
  using Function = lang::Value (*)(int order, lang::Value x);

  /// Formulas must live as long as the process, so one is never destroyed.
  static const Derivatives& make(std::string_view name, Function function);

  /// For an order from 1 on, and an `x` of float32 or float64.
  Tensor operator()(int order, const Tensor& x) const;

 private:
  struct Order final : graph::Formula {
    Order(std::string_view family, Function own_function, int own_order);
    std::string_view name() const override { return label; }
    math::Element trace(std::span<const math::Element> operands, DType result) const override {
      return {result, function(order, operands[0].re)};
    }

    std::string label;
    Function function;
    int order;
  };

  std::string_view name_;
  std::deque<Order> orders_;
};

}  // namespace frit::ops
