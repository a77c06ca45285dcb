// A routine's run over a batch. Each of frit's threads takes whole matrices if there are enough of
// them. A few large ones go in turn to LAPACK's own threads.

#include "ops/linalg/lapack/routines.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <string>
#include <utility>

#include "frit/views.hpp"
#include "ops/linalg/lapack/problem.hpp"
#include "runtime/parallel.hpp"

namespace frit::ops::lapack {
namespace {

/// In nanoseconds. LAPACK's threads only slow down a matrix that takes less.
constexpr double kLeastTimeForThreads = 250'000;
/// OpenBLAS has buffers for only so many callers.
constexpr int kMostCallers = 64;

/// A rough time in nanoseconds for one matrix.
double time_for(const Routine& routine, const Tensors& inputs) {
  const Shape& shape = inputs[0].shape();
  const auto rows = static_cast<double>(shape[shape.size() - 2]);
  const auto columns = static_cast<double>(shape.back());
  const double depth = std::max(std::min(rows, columns),
                                inputs.size() > 1 ? inputs.back().shape().back() * 1.0 : 0.0);
  return (routine.is_spectral ? 10 : 1) * (200 + rows * columns * (3 + depth / 40));
}

class Call final : public Primitive {
 public:
  /// `outputs` are the transposes' types.
  Call(std::string_view op, const Routine& routine, std::vector<TensorType> outputs,
       const Options& options)
      : Primitive(key_for(op, routine, options),
                  {.checks_values = routine.may_fail, .takes_strides = true}),
        op_(op),
        routine_(routine),
        outputs_(std::move(outputs)),
        options_(options) {}

  std::string name() const override {
    return fmt::format("LAPACK's {} for {}", routine_.name, op_);
  }
  std::vector<TensorType> output_types(const Tensors&) const override { return outputs_; }

 private:
  static Key key_for(std::string_view op, const Routine& routine, const Options& options) {
    Key words = options.key(op);
    words.push_back(reinterpret_cast<std::uintptr_t>(&routine));
    return words;
  }

  void run(const Tensors& inputs, const Tensors& outputs) const override {
    require_library(op_);
    const Shape batch = batch_of(outputs[0].shape());
    const std::int64_t count = element_count(batch);
    const double each = time_for(routine_, inputs), all = each * static_cast<double>(count);
    const int callers = std::min(runtime::threads_for(all), kMostCallers);
    const bool goes_in_turn = each >= kLeastTimeForThreads && count <= callers / 2;
    const int own_threads = goes_in_turn ? runtime::thread_count() : 1;
    std::pair first_failure(count, Outcome::kDone);
    std::mutex mutex;
    const auto run_share = [&](std::int64_t begin, std::int64_t end) {
      const Threads threads(own_threads);
      Problem problem(inputs, outputs, options_);
      for (std::int64_t position = begin; position < end; ++position) {
        problem.move_to(position);
        const Outcome outcome = routine_.run(problem);
        if (outcome == Outcome::kDone) continue;
        const std::lock_guard lock(mutex);
        first_failure = std::min(first_failure, {position, outcome});
        return;
      }
    };
    const int threads = goes_in_turn ? 1 : callers;
    runtime::share_out(count, 1, threads, runtime::shares_for(all, threads), run_share);
    if (first_failure.first < count) reject(op_, first_failure.second, batch, first_failure.first);
  }

  std::string op_;
  const Routine& routine_;
  std::vector<TensorType> outputs_;
  Options options_;
};

std::string_view fault_in(Outcome outcome) {
  switch (outcome) {
    case Outcome::kSingular:
      return "is singular. Add a little to its diagonal, or use lstsq or pinv";
    case Outcome::kIndefinite:
      return "is not positive definite. If rounding is the cause, add a little to its diagonal, or "
             "use float64";
    case Outcome::kNotFinite: return "holds a NaN or an infinity. Look for what made it";
    case Outcome::kBadPivots:
      return "has pivots that are none of its rows. They count from 0, as lu_factor gives them";
    default: return "did not let the iteration converge. Scale it, or use float64";
  }
}

}  // namespace

void reject(std::string_view op, Outcome outcome, const Shape& batch, std::int64_t position) {
  Shape index = batch;
  for (std::size_t axis = batch.size(); axis-- > 0; position /= batch[axis])
    index[axis] = position % batch[axis];
  const std::string place = batch.empty() ? "" : fmt::format("at index {} of the batch ", index);
  fail<LinAlgError>("{}: the matrix {}{}.", op, place, fault_in(outcome));
}

Key Options::key(std::string_view op) const {
  Key words{to_bits(lower) << 2 | to_bits(unit_diagonal) << 1 | to_bits(adjoint), to_bits(rcond)};
  append(words, op);
  return words;
}

void check_sizes(std::string_view op, const Routine& routine,
                 const std::vector<TensorType>& types) {
  for (const auto& [dtype, shape] : types) {
    const auto rows = static_cast<double>(shape[shape.size() - 2]);
    const auto columns = static_cast<double>(shape.back()), least = std::min(rows, columns);
    const double count =
        routine.is_spectral ? 2 * rows * columns + 3 * least * least : rows * columns;
    if (count < std::numeric_limits<int>::max()) continue;
    fail<ValueError>("{}: a matrix of {} by {} is too large for LAPACK's 32-bit integers.", op,
                     shape[shape.size() - 2], shape.back());
  }
}

Tensors apply(std::string_view op, const Routine& routine, const Tensors& inputs,
              std::vector<TensorType> outputs, const Options& options) {
  for (auto& [dtype, shape] : outputs) std::swap(shape[shape.size() - 2], shape.back());
  Tensors results = Ref<Call>::make(op, routine, std::move(outputs), options)->apply(inputs);
  for (Tensor& each : results) each = matrix_transpose(each);
  return results;
}

}  // namespace frit::ops::lapack
