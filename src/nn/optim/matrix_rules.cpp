// The rules that treat a parameter as a matrix.

#include <algorithm>
#include <cmath>

#include "frit/dtype_info.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "frit/optim/rules.hpp"
#include "frit/views.hpp"
#include "nn/optim/optimizer.hpp"
#include "nn/optim/rule.hpp"

namespace frit::optim {

template <>
struct Rule<AdafactorOptions> {
  static constexpr const char* kName = "Adafactor";
  static constexpr const char *kRows = "row_var", *kColumns = "col_var", *kWhole = "variance";

  static StateNames state_names() {
    const auto shape = [](std::string_view name, const Shape& parameter, const Shape& /*saved*/) {
      Shape own = parameter;
      if (name != kWhole && own.size() > 1) own[own.size() - (name == kRows ? 1 : 2)] = 1;
      return own;
    };
    return {{}, {kRows, kColumns, kWhole}, shape};
  }

  static void check(const AdafactorOptions& options) {
    if (!(options.beta2_decay <= 0))
      fail<ValueError>("Adafactor: beta2_decay must be 0 or less, not {}.", options.beta2_decay);
    nn::not_negative(kName, "eps", options.eps1.value_or(0));
    nn::not_negative(kName, "eps", options.eps2);
    if (!(options.d >= 1)) fail<ValueError>("Adafactor: d must be 1 or more, not {}.", options.d);
  }

  /// The running mean of the squares: a matrix's is the product of its rows' and its columns'.
  static Tensor power_of(Update& update, double share, double least) {
    const Tensor squares = square(update.gradient);
    if (squares.ndim() < 2) return move_towards(update, kWhole, squares, share);
    const Tensor rows = move_towards(update, kRows, mean(squares, {-1, true}), share);
    const Tensor columns = move_towards(update, kColumns, mean(squares, {-2, true}), share);
    return rows / maximum(mean(rows, {-2, true}), least) * columns;
  }

  static void apply(const AdafactorOptions& options, Update& update) {
    const auto root_mean_square = [](const Tensor& x) { return sqrt(mean(square(x))); };
    const auto steps = static_cast<double>(update.count);
    const double least = options.eps1.value_or(finfo(update.value.dtype()).eps);
    const Tensor rate = maximum(root_mean_square(update.value), options.eps2) *
                        std::min(update.lr, 1 / std::sqrt(steps));
    const Tensor power = power_of(update, std::pow(steps, options.beta2_decay), least);
    const Tensor direction = update.gradient / maximum(sqrt(power), least);
    shrink(update, options.weight_decay);
    update.value -= rate / maximum(root_mean_square(direction) / options.d, 1) * direction;
  }
};

template <>
struct Rule<MuonOptions> {
  static constexpr const char* kName = "Muon";
  static StateNames state_names() { return {{kVelocity}, {}}; }

  static void check(const MuonOptions& options) {
    constexpr std::int64_t kMostSteps = 99;
    nn::fraction(kName, "momentum", options.momentum);
    nn::not_negative(kName, "eps", options.eps);
    if (nn::at_least(kName, "ns_steps", options.ns_steps, 0) > kMostSteps)
      fail<ValueError>("Muon: ns_steps must be at most {}, not {}.", kMostSteps, options.ns_steps);
  }

  static void check_group(const Parameters& parameters, std::size_t /*group*/) {
    for (const auto& [name, parameter] : parameters.named) {
      if (!parameter.defined() || parameter->ndim() == 2) continue;
      fail<ValueError>(
          "Muon: it takes only matrices, but {} has shape {}. Give the others to AdamW.",
          name.empty() ? "a parameter" : "'" + name + "'", parameter->shape());
    }
  }

  /// Newton-Schulz steps, which bring all the singular values of a wide matrix near 1.
  static Tensor orthogonalized(const Tensor& matrix, const MuonOptions& options) {
    const auto [a, b, c] = options.ns_coefficients;
    Tensor x = matrix / maximum(linalg::vector_norm(matrix), options.eps);
    for (std::int64_t step = 0; step < options.ns_steps; ++step) {
      const Tensor gram = matmul(x, matrix_transpose(x));
      x = a * x + matmul(b * gram + c * matmul(gram, gram), x);
    }
    return x;
  }

  static void apply(const MuonOptions& options, Update& update) {
    if (update.value.size() == 0) return;
    const Tensor& gradient = update.gradient;
    const auto rows = static_cast<double>(gradient.shape()[0]);
    const auto columns = static_cast<double>(gradient.shape()[1]);
    const Tensor velocity = move_towards(update, kVelocity, gradient, 1 - options.momentum);
    const Tensor given =
        options.nesterov ? gradient + options.momentum * (velocity - gradient) : velocity;
    const Tensor direction =
        rows > columns ? matrix_transpose(orthogonalized(matrix_transpose(given), options))
                       : orthogonalized(given, options);
    const double gain = options.adjust_lr_fn == MuonScaling::kMatchRmsAdamW
                            ? 0.2 * std::sqrt(std::max(rows, columns))
                        : options.adjust_lr_fn == MuonScaling::kSpectralUnclamped
                            ? std::sqrt(rows / columns)
                            : std::sqrt(std::max(rows / columns, 1.0));
    shrink(update, options.weight_decay);
    update.value -= update.lr * gain * direction;
  }
};

template class OptimizerWith<AdafactorOptions>;
template class OptimizerWith<MuonOptions>;

}  // namespace frit::optim
