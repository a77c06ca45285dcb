#pragma once

// Learning rates that change from step to step.

#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <variant>

#pragma GCC visibility push(default)
namespace frit::optim {

/// A learning rate as a function of the number of steps taken so far.
using Schedule = std::function<double(std::int64_t step)>;

/// A number or a schedule.
class Rate : public std::variant<double, Schedule> {
 public:
  Rate(double constant) : variant(constant) {}
  template <typename Function>
    requires std::is_invocable_r_v<double, Function, std::int64_t> &&
             (!std::is_same_v<Function, Rate>)
  Rate(Function schedule) : variant(Schedule(std::move(schedule))) {}

  /// The rate after that many steps.
  double operator()(std::int64_t step) const;
};

/// Falls from `peak` to `final` along half a cosine over that many steps, and then stays.
Schedule cosine(double peak, std::int64_t steps, double final = 0);

/// Rises in equal parts over that many steps to where `then` starts, and goes on as that does.
Schedule warm_up(std::int64_t steps, Rate then);

/// Starts at `lr`, and is multiplied by `gamma` after each `step_size` steps.
Schedule step_decay(double lr, std::int64_t step_size, double gamma = 0.1);

/// Starts at `lr`, and is multiplied by `gamma` after each step.
Schedule exponential(double lr, double gamma);

/// The options of `linear`.
struct LinearScheduleOptions {
  double start_factor = 1.0 / 3, end_factor = 1;
  std::int64_t total_iters = 5;
};

/// `lr` times a factor that goes in a straight line from its start to its end, and then stays.
Schedule linear(double lr, const LinearScheduleOptions& options = {});

/// The shape of each phase of `one_cycle`.
enum class Annealing : std::uint8_t { kCosine, kLinear };

/// The options of `one_cycle`.
struct OneCycleOptions {
  /// The share of the steps in which it rises.
  double pct_start = 0.3;
  Annealing anneal_strategy = Annealing::kCosine;
  /// It starts at `max_lr / div_factor`, and ends at that over `final_div_factor`.
  double div_factor = 25, final_div_factor = 1e4;
  /// Whether it first falls back to its start as fast as it rose.
  bool three_phase = false;
};

/// Smith's policy: it rises to `max_lr`, falls to far below its start, and then stays.
Schedule one_cycle(double max_lr, std::int64_t total_steps, const OneCycleOptions& options = {});

}  // namespace frit::optim
#pragma GCC visibility pop
