#include "accuracy/references.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "accuracy/generic.hpp"
#include "accuracy/special_references.hpp"

namespace frit::accuracy {

namespace {

// Times this, a factor that vanishes at minus infinity gives -0 there instead of NaN. Where it
// differs from `x`, those products are far too small for any dtype.
template <typename T>
T finite_below(const T& x) {
  return if_positive(x + 2000, x, T(-2000));
}

template <typename T>
T sigmoid(const T& x) {
  return 1 / (1 + exp(-x));
}

template <typename T>
T softplus(const T& x) {
  return if_positive(x, x, T(0)) + log1p(exp(-abs(x)));
}

// (1 + tanh(u)) / 2 = sigmoid(2 u), which does not cancel.
template <typename T>
T gelu_tanh(const T& x) {
  static const T kLinear = sqrt(8 / acos(T(-1)));
  static const T kCubic = kLinear * 44715 / 1000000;
  return finite_below(x) * sigmoid(x * (kLinear + kCubic * x * x));
}

template <typename T>
T elu(const T& x, const T& alpha) {
  return if_positive(x, x, alpha * expm1(x));
}

template <typename T>
T logaddexp(const T& a, const T& b) {
  const T distance = a == b ? T(0) : abs(a - b);  // Equal infinities are no distance apart.
  return (a > b ? a : b) + log1p(exp(-distance));
}

std::vector<Reference> elementary_references() {
  const Domain positive{.low = 0};
  const Domain unit{.low = -1, .high = 1};
  const Domain angles{.reach = 0x1p20, .hard = hard_angles()};
  // Where erf reaches 1, and where erfc turns subnormal and vanishes, in float32 and in float64.
  const Domain error_function{.reach = 28, .hard = {3.92, 5.92, 9.19, 10.05, 26.54, 27.23}};
  return {
      {"rsqrt", unary([](const auto& x) { return 1 / sqrt(x); }), positive},
      {"cbrt", unary([](const auto& x) { return cbrt(x); }), {.hard = {8, 27}}},
      {"exp", unary([](const auto& x) { return exp(x); })},
      {"exp2", unary([](const auto& x) { return exp2(x); }), {.reach = 1080}},
      {"expm1", unary([](const auto& x) { return expm1(x); })},
      {"log", unary([](const auto& x) { return log(x); }), positive},
      {"log2", unary([](const auto& x) { return log2(x); }), positive},
      {"log10",
       unary([](const auto& x) { return log10(x); }),
       {.low = 0, .hard = {10, 1e10, 1e22}}},
      {"log1p", unary([](const auto& x) { return log1p(x); }), {.low = -1}},
      {"sin", unary([](const auto& x) { return sin(x); }), angles},
      {"cos", unary([](const auto& x) { return cos(x); }), angles},
      {"tan", unary([](const auto& x) { return tan(x); }), angles},
      {"asin", unary([](const auto& x) { return asin(x); }), unit},
      {"acos", unary([](const auto& x) { return acos(x); }), unit},
      {"atan", unary([](const auto& x) { return atan(x); }), {.reach = 16}},
      {"sinh", unary([](const auto& x) { return sinh(x); })},
      {"cosh", unary([](const auto& x) { return cosh(x); })},
      {"tanh", unary([](const auto& x) { return tanh(x); }), {.reach = 20}},
      {"asinh", unary([](const auto& x) { return asinh(x); })},
      {"acosh", unary([](const auto& x) { return acosh(x); }), {.low = 1}},
      {"atanh", unary([](const auto& x) { return atanh(x); }), unit},
      {"erf",
       unary([](const auto& x) { return erf(x); }),
       {.reach = 6.5, .hard = error_function.hard}},
      {"erfc", unary([](const auto& x) { return erfc(x); }), error_function},
      {"erfinv", unary([](const auto& x) { return erfinv(x); }), unit},
      {"sigmoid", unary([](const auto& x) { return sigmoid(x); })},
      {"silu",
       unary([](const auto& x) { return finite_below(x) * sigmoid(x); }),
       {.reach = 760, .hard = {91.9, 108.7, 715, 751.8}}},
      {"softplus", unary([](const auto& x) { return softplus(x); })},
      {"gelu", unary([](const auto& x) { return finite_below(x) * ndtr(x); }), normal_domain()},
      {"gelu_tanh",
       unary([](const auto& x) { return gelu_tanh(x); }),
       {.reach = 22, .hard = {0.7525, 10.1, 10.8, 21.2, 21.6}}},
      {.op = "elu",
       .formula = unary([]<typename T>(const T& x) { return elu(x, T(1)); }),
       .domain = {.reach = 40},
       .parameter = 1},
      {"elu",
       binary([](const auto& x, const auto& alpha) { return elu(x, alpha); }),
       {.reach = 40, .hard_pair = with_moderate_factor}},
      {"atan2",
       binary([](const auto& y, const auto& x) { return atan2(y, x); }),
       {.hard_pair = on_extreme_circle}},
      {"hypot",
       binary([](const auto& a, const auto& b) { return hypot(a, b); }),
       {.hard_pair = on_extreme_circle}},
      {"pow",
       binary([](const auto& x, const auto& y) { return pow(x, y); }),
       {.reach = 32, .hard_pair = with_power_in_range}},
      {.op = "logaddexp",
       .formula = binary([](const auto& a, const auto& b) { return logaddexp(a, b); }),
       .domain = {.reach = 40, .hard_pair = logarithms_of_shares},
       .floor = [](double) { return 1.0; }},
  };
}

}  // namespace

std::vector<Reference> references_for(std::string_view op) {
  static const std::array kFamilies{elementary_references(), special_references()};
  std::vector<Reference> found;
  for (const std::vector<Reference>& family : kFamilies) {
    std::ranges::copy_if(family, std::back_inserter(found),
                         [op](const Reference& reference) { return reference.op == op; });
  }
  return found;
}

}  // namespace frit::accuracy
