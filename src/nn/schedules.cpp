#include <algorithm>
#include <cmath>
#include <numbers>

#include "frit/optim.hpp"
#include "nn/shared.hpp"

namespace frit::optim {

double Rate::operator()(std::int64_t step) const {
  const double* constant = std::get_if<double>(this);
  return constant != nullptr ? *constant : std::get<Schedule>(*this)(step);
}

Schedule cosine(double peak, std::int64_t steps, double final) {
  nn::not_negative("cosine", "peak", peak);
  nn::not_negative("cosine", "final", final);
  nn::at_least("cosine", "steps", steps, 1);
  return [=](std::int64_t step) {
    const double done = std::min(static_cast<double>(step) / static_cast<double>(steps), 1.0);
    return final + (peak - final) * (1 + std::cos(std::numbers::pi * done)) / 2;
  };
}

Schedule warm_up(std::int64_t steps, Rate then) {
  nn::at_least("warm_up", "steps", steps, 0);
  return [steps, later = std::move(then)](std::int64_t step) {
    if (step >= steps) return later(step - steps);
    return later(0) * static_cast<double>(step + 1) / static_cast<double>(steps);
  };
}

}  // namespace frit::optim
