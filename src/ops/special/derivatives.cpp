#include "ops/special/derivatives.hpp"

#include "ops/elementwise/definition.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit::ops {
namespace {

// Past this, the factorials in the formulas overflow float32.
constexpr int kHighestOrder = 24;

}  // namespace

Derivatives::Order::Order(std::string_view family, Function own_function, int own_order)
    : label(fmt::format("{}_{}", family, own_order)), function(own_function), order(own_order) {}

const Derivatives& Derivatives::make(std::string_view name, Function function) {
  auto* const family = new Derivatives();
  family->name_ = name;
  for (int order = 1; order <= kHighestOrder; ++order)
    family->orders_.emplace_back(name, function, order);
  return *family;
}

Tensor Derivatives::operator()(int order, const Tensor& x) const {
  if (order > kHighestOrder)
    fail<ValueError>("{}: has derivatives up to order {}, not {}.", name_, kHighestOrder, order);
  return tensor::recorded(
      apply_formula(orders_[order - 1], x.dtype(), x.shape(), x), {&x},
      [this, order](tensor::AutogradNode& self, std::size_t, const Tensor& cotangent) {
        return chain(cotangent, (*this)(order + 1, self.input(0)));
      },
      tensor::Reads::kInputs);
}

}  // namespace frit::ops
