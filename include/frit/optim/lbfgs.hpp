#pragma once

#include <cstdint>
#include <optional>

#include "frit/optim/optimizer.hpp"

#pragma GCC visibility push(default)
namespace frit::optim {

/// How `LBFGS` chooses the length of a move.
enum class LineSearch : std::uint8_t { kNone, kStrongWolfe };

/// The options of `LBFGS`.
struct LBFGSOptions {
  /// The length of a move, or with a line search the first that is tried.
  Rate lr = 1.0;
  /// The most moves, and calls of the closure, in one step. Left out, that is a quarter more.
  std::int64_t max_iter = 20;
  std::optional<std::int64_t> max_eval{};
  /// A step ends once no gradient is larger than the first, or nothing changes by more than the
  /// second.
  double tolerance_grad = 1e-7, tolerance_change = 1e-9;
  /// How many moves it remembers. Each takes twice the parameters' memory.
  std::int64_t history_size = 100;
  LineSearch line_search_fn = LineSearch::kNone;
  bool maximize = false;

  /// Lists them for Python and for a saved state.
  nn::Arguments arguments() {
    const nn::Choice search(&line_search_fn,
                            {{"", LineSearch::kNone}, {"strong_wolfe", LineSearch::kStrongWolfe}});
    return {.optional = {{"lr", &lr},
                         {"max_iter", &max_iter},
                         {"max_eval", &max_eval},
                         {"tolerance_grad", &tolerance_grad},
                         {"tolerance_change", &tolerance_change},
                         {"history_size", &history_size},
                         {"line_search_fn", search}},
            .keyword_only = {{"maximize", &maximize}}};
  }
};
extern template class OptimizerWith<LBFGSOptions>;

/// Nocedal's limited-memory BFGS. Its `step` takes a closure, which it calls several times. It has
/// one group of `float32` or `float64` parameters, on one device. A step that throws changes
/// nothing.
class LBFGS final : public OptimizerWith<LBFGSOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  Tensor step_with(const Closure& closure) override;
};

}  // namespace frit::optim
#pragma GCC visibility pop
