// Within a step, all the parameters are one vector. Between steps, each has its own part of the
// state, so that a saved one finds it by name.

#include "frit/optim/lbfgs.hpp"

#include <cmath>

#include "frit/evaluation.hpp"
#include "frit/joining.hpp"
#include "frit/nn/layers.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "nn/optim/line_search.hpp"
#include "nn/optim/rule.hpp"

namespace frit::optim {
namespace {

// The first two have a row for each remembered move, and the others one row.
constexpr const char *kMoves = "old_stps", *kChanges = "old_dirs";
constexpr const char *kLastMove = "last_stp", *kLastGradient = "prev_grad";

double inner(const Tensor& a, const Tensor& b) { return sum(a * b).item<double>(); }
double largest_size(const Tensor& x) { return max(abs(x)).item<double>(); }

Tensor computed(Tensor x) {
  eval(x);
  return x;
}

/// The latest moves and the changes of gradient over them, which stand for the inverse Hessian.
struct Curvature {
  void remember(const Tensor& move, const Tensor& change, std::int64_t most) {
    constexpr double kLeastProduct = 1e-10;
    if (const double product = inner(move, change); product > kLeastProduct) {
      moves.push_back(move);
      changes.push_back(change);
      products.push_back(product);
    }
    while (std::ssize(moves) > most) {
      moves.erase(moves.begin());
      changes.erase(changes.begin());
      products.erase(products.begin());
    }
  }

  /// The two-loop recursion.
  Tensor direction(const Tensor& gradient) const {
    Tensor result = -gradient;
    std::vector<double> shares(moves.size());
    for (std::size_t i = moves.size(); i-- > 0;) {
      shares[i] = inner(moves[i], result) / products[i];
      result -= shares[i] * changes[i];
    }
    if (!moves.empty()) result *= products.back() / inner(changes.back(), changes.back());
    for (std::size_t i = 0; i < moves.size(); ++i)
      result += (shares[i] - inner(changes[i], result) / products[i]) * moves[i];
    return computed(result);
  }

  std::vector<Tensor> moves, changes;
  std::vector<double> products;
};

/// One step's moves.
class Descent {
 public:
  Descent(const LBFGSOptions& options, double lr, std::vector<nn::Parameter> parameters,
          const Optimizer::Closure& closure)
      : options_(options), lr_(lr), parameters_(std::move(parameters)), closure_(closure) {
    for (const nn::Parameter& each : parameters_) {
      const Tensor& first = parameters_[0];
      if ((each->dtype() != float32 && each->dtype() != float64) ||
          each->dtype() != first.dtype() || each->device() != first.device())
        fail<TypeError>("LBFGS: its parameters must all be float32 or all float64, on one device.");
    }
    position_ = joined([](const Tensor& each) { return stop_gradient(each); });
  }

  /// From each parameter's state. It starts afresh unless all have been through the same moves.
  void recall(const std::vector<TensorDict>& states) {
    const auto rows = [&](const char* name) {
      std::vector<Tensor> parts;
      for (const TensorDict& state : states) {
        if (!state.contains(name) || state.at(name).shape()[0] != states[0].at(name).shape()[0])
          return std::vector<Tensor>();
        const Tensor& own = state.at(name);
        parts.push_back(
            asarray(nn::flatten(expand_dims(own, -1), 1), {position_.dtype(), position_.device()}));
      }
      return unstack(computed(concat(parts, {.axis = 1})));
    };
    const std::vector<Tensor> moves = rows(kMoves), changes = rows(kChanges);
    const std::vector<Tensor> move = rows(kLastMove), gradient = rows(kLastGradient);
    if (moves.size() != changes.size() || move.size() != 1 || gradient.size() != 1) return;
    for (std::size_t i = 0; i < moves.size(); ++i)
      curvature_.remember(moves[i], changes[i], options_.history_size);
    last_move_ = move[0];
    last_gradient_ = gradient[0];
  }

  std::vector<TensorDict> states() const {
    std::vector<TensorDict> all(parameters_.size());
    const auto keep = [&](const char* name, const std::vector<Tensor>& rows) {
      if (rows.empty() || !rows[0].defined()) return;
      const std::vector<Tensor> parts = divided(computed(stack(rows)));
      for (std::size_t i = 0; i < all.size(); ++i) all[i].set(name, parts[i]);
    };
    keep(kMoves, curvature_.moves);
    keep(kChanges, curvature_.changes);
    keep(kLastMove, {last_move_});
    keep(kLastGradient, {last_gradient_});
    return all;
  }

  /// Returns the loss that it started from.
  Tensor run() {
    const std::int64_t most_calls =
        options_.max_eval.value_or(options_.max_iter + options_.max_iter / 4);
    LinePoint here = measure();
    for (std::int64_t moves = 1; !(largest_size(here.gradient) <= options_.tolerance_grad);
         ++moves) {
      const bool is_first = !last_move_.defined();
      if (!is_first)
        curvature_.remember(last_move_, computed(here.gradient - last_gradient_),
                            options_.history_size);
      const Tensor direction = curvature_.direction(here.gradient);
      last_gradient_ = here.gradient;
      last_move_ = zeros_like(direction);
      here.length = 0;
      here.derivative = inner(here.gradient, direction);
      if (here.derivative > -options_.tolerance_change) break;
      const double length =
          is_first ? lr_ * std::min(1.0, 1 / sum(abs(here.gradient)).item<double>()) : lr_;
      const bool is_last = moves == options_.max_iter;
      const double before = here.loss;
      here = move(here, direction, length, most_calls - calls_, is_last);
      if (is_last || calls_ >= most_calls ||
          largest_size(last_move_) <= options_.tolerance_change ||
          std::abs(here.loss - before) < options_.tolerance_change)
        break;
    }
    return first_loss_;
  }

 private:
  Tensor joined(const auto& part_for) const {
    std::vector<Tensor> parts;
    for (const nn::Parameter& each : parameters_) parts.push_back(part_for(each));
    return computed(concat(parts, {.axis = std::nullopt}));
  }

  /// The last axis, as the parameters' shapes.
  std::vector<Tensor> divided(const Tensor& all) const {
    std::vector<Tensor> parts;
    for (std::int64_t start = 0; const nn::Parameter& each : parameters_) {
      Shape shape(all.shape().begin(), all.shape().end() - 1);
      for (const std::int64_t extent : each->shape()) shape.push_back(extent);
      parts.push_back(reshape(narrow(all, -1, start, each->size()), shape));
      start += each->size();
    }
    return parts;
  }

  void place_at(const Tensor& position) const {
    const std::vector<Tensor> values = divided(computed(position));
    for (std::size_t i = 0; i < values.size(); ++i) nn::put(parameters_[i], values[i]);
  }

  /// The loss and its gradient where the parameters are.
  LinePoint measure() {
    const Tensor loss = closure_();
    const Gradients gradients = backward(loss);
    if (std::ranges::none_of(parameters_,
                             [&](const Tensor& each) { return gradients.contains(each); }))
      fail<ValueError>("LBFGS: none of its parameters has a gradient. Compute the loss from them.");
    if (calls_++ == 0) first_loss_ = stop_gradient(loss);
    const double sign = options_.maximize ? -1 : 1;
    const Tensor gradient = joined([&](const Tensor& each) { return sign * gradients[each]; });
    return {.loss = sign * loss.item<double>(), .gradient = gradient};
  }

  LinePoint move(const LinePoint& from, const Tensor& direction, double length, std::int64_t tries,
                 bool is_last) {
    const auto evaluate = [&](double own_length) {
      place_at(position_ + own_length * direction);
      LinePoint point = measure();
      point.length = own_length;
      point.derivative = inner(point.gradient, direction);
      return point;
    };
    LinePoint to{.length = length};
    if (options_.line_search_fn == LineSearch::kStrongWolfe) {
      to = search_line(evaluate, from, length,
                       {tries, options_.tolerance_change / largest_size(direction)});
    } else if (!is_last) {
      to = evaluate(length);
    }
    last_move_ = to.length * direction;
    position_ = position_ + last_move_;
    place_at(position_);
    return to;
  }

  const LBFGSOptions options_;
  const double lr_;
  const std::vector<nn::Parameter> parameters_;
  const Optimizer::Closure& closure_;
  Curvature curvature_;
  Tensor position_, last_move_, last_gradient_, first_loss_;
  std::int64_t calls_ = 0;
};

}  // namespace

template <>
struct Rule<LBFGSOptions> {
  static constexpr const char* kName = "LBFGS";

  static StateNames state_names() {
    const auto shape = [](std::string_view /*name*/, const Shape& own, const Shape& saved) {
      Shape rows{saved.empty() ? 1 : saved[0]};
      for (const std::int64_t extent : own) rows.push_back(extent);
      return rows;
    };
    return {
        .optional = {kMoves, kChanges, kLastMove, kLastGradient}, .shape = shape, .is_joint = true};
  }

  static void check(const LBFGSOptions& options) {
    nn::at_least(kName, "max_iter", options.max_iter, 1);
    nn::at_least(kName, "max_eval", options.max_eval.value_or(1), 1);
    nn::at_least(kName, "history_size", options.history_size, 1);
    nn::not_negative(kName, "tolerance_grad", options.tolerance_grad);
    nn::not_negative(kName, "tolerance_change", options.tolerance_change);
  }

  static void check_group(const Parameters& /*parameters*/, std::size_t group) {
    if (group > 0) fail<ValueError>("LBFGS: it takes only one group of parameters.");
  }

  static void apply(const LBFGSOptions& /*options*/, Update& /*update*/) {
    fail<TypeError>("LBFGS: its step takes a closure that computes the loss, and not gradients.");
  }
};

template class OptimizerWith<LBFGSOptions>;

Tensor LBFGS::step_with(const Closure& closure) {
  const double lr = rate_now(0);
  std::vector<Entry*> trained;
  std::vector<nn::Parameter> moved;
  std::vector<Tensor> before;
  std::vector<TensorDict> states;
  for (Entry& entry : entries()) {
    if (!entry.parameter.requires_grad() || entry.parameter->size() == 0) continue;
    trained.push_back(&entry);
    moved.push_back(entry.parameter);
    before.push_back(stop_gradient(entry.parameter));
    states.push_back(entry.state);
  }
  if (trained.empty()) fail<ValueError>("LBFGS: all of its parameters are frozen or empty.");
  Descent descent(options(), lr, moved, closure);
  descent.recall(states);
  Tensor loss;
  try {
    loss = descent.run();
    states = descent.states();
  } catch (...) {
    for (std::size_t i = 0; i < moved.size(); ++i) nn::put(moved[i], before[i]);
    throw;
  }
  for (Entry& entry : entries()) entry.state = {};
  for (std::size_t i = 0; i < trained.size(); ++i) {
    trained[i]->state = std::move(states[i]);
    ++trained[i]->count;
  }
  count_step();
  return loss;
}

}  // namespace frit::optim
