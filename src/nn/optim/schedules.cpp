#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "frit/optim/schedules.hpp"
#include "nn/shared.hpp"

namespace frit::optim {
namespace {

/// The rate when that share of the way from one to the other is done. Past the end it stays.
double annealed(Annealing shape, double from, double to, double done) {
  if (!(done < 1)) return to;
  if (shape == Annealing::kLinear) return from + (to - from) * done;
  return to + (from - to) * (1 + std::cos(std::numbers::pi * done)) / 2;
}

}  // namespace

double Rate::operator()(std::int64_t step) const {
  const double* constant = std::get_if<double>(this);
  return constant != nullptr ? *constant : std::get<Schedule>(*this)(step);
}

Schedule cosine(double peak, std::int64_t steps, double final) {
  nn::not_negative("cosine", "peak", peak);
  nn::not_negative("cosine", "final", final);
  nn::at_least("cosine", "steps", steps, 1);
  return [=](std::int64_t step) {
    return annealed(Annealing::kCosine, peak, final,
                    static_cast<double>(step) / static_cast<double>(steps));
  };
}

Schedule warm_up(std::int64_t steps, Rate then) {
  nn::at_least("warm_up", "steps", steps, 0);
  return [steps, later = std::move(then)](std::int64_t step) {
    if (step >= steps) return later(step - steps);
    return later(0) * static_cast<double>(step + 1) / static_cast<double>(steps);
  };
}

Schedule step_decay(double lr, std::int64_t step_size, double gamma) {
  nn::not_negative("step_decay", "lr", lr);
  nn::not_negative("step_decay", "gamma", gamma);
  nn::at_least("step_decay", "step_size", step_size, 1);
  return [=](std::int64_t step) {
    const std::int64_t falls = step / step_size;
    return lr * std::pow(gamma, static_cast<double>(falls));
  };
}

Schedule exponential(double lr, double gamma) {
  return step_decay(nn::not_negative("exponential", "lr", lr), 1,
                    nn::not_negative("exponential", "gamma", gamma));
}

Schedule linear(double lr, const LinearScheduleOptions& options) {
  nn::not_negative("linear", "lr", lr);
  const double from = lr * nn::not_negative("linear", "start_factor", options.start_factor);
  const double to = lr * nn::not_negative("linear", "end_factor", options.end_factor);
  const auto steps =
      static_cast<double>(nn::at_least("linear", "total_iters", options.total_iters, 1));
  return [=](std::int64_t step) {
    return annealed(Annealing::kLinear, from, to, static_cast<double>(step) / steps);
  };
}

Schedule one_cycle(double max_lr, std::int64_t total_steps, const OneCycleOptions& options) {
  constexpr std::string_view kOp = "one_cycle";
  const auto steps = static_cast<double>(nn::at_least(kOp, "total_steps", total_steps, 1));
  const double first = nn::not_negative(kOp, "max_lr", max_lr) /
                       nn::above_zero(kOp, "div_factor", options.div_factor);
  const double last = first / nn::above_zero(kOp, "final_div_factor", options.final_div_factor);
  const double top = nn::fraction(kOp, "pct_start", options.pct_start) * steps - 1;
  struct Corner {
    double step, rate;
  };
  std::vector<Corner> corners{{0, first}, {top, max_lr}, {steps - 1, last}};
  if (options.three_phase) corners.insert(corners.end() - 1, {2 * top, first});
  return [corners, shape = options.anneal_strategy](std::int64_t step) {
    const auto now = static_cast<double>(step);
    const auto to = std::find_if(corners.begin() + 1, corners.end() - 1,
                                 [&](const Corner& each) { return now <= each.step; });
    return annealed(shape, to[-1].rate, to->rate, (now - to[-1].step) / (to->step - to[-1].step));
  };
}

}  // namespace frit::optim
