#pragma once

// Counts, weighted means and covariances.

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "frit/reduction.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of `bincount`.
struct BincountOptions {
  /// What each element adds, in place of 1.
  std::optional<Tensor> weights{};
  std::int64_t minlength = 0;
  /// The result's length, which all elements must be below. With it, nothing is evaluated.
  std::optional<std::int64_t> length{};
};

/// How often each of 0, 1, 2 and so on occurs in a vector of integers that are not negative. The
/// result's length depends on the largest, so this evaluates `x`.
Tensor bincount(const Tensor& x, const BincountOptions& options = {});

/// The options of `histogram`.
struct HistogramOptions {
  /// A number of equal bins, or a vector of ascending edges.
  std::variant<std::int64_t, Tensor> bins = 10;
  /// What equal bins span; by default, from the least element to the greatest.
  std::optional<std::array<double, 2>> range{};
  /// Whether to scale the counts so that their integral over the bins is 1.
  bool density = false;
  /// What each element adds, in place of 1.
  std::optional<Tensor> weights{};
};

/// What `histogram` gives.
struct HistogramResult {
  Tensor hist;
  /// One more than there are bins.
  Tensor bin_edges;
};

/// How many elements lie in each bin. A bin includes its lower edge, and the last its upper one
/// too.
HistogramResult histogram(const Tensor& x, const HistogramOptions& options = {});

/// The options of `average`.
struct AverageOptions {
  Axes axis{};
  /// It has the shape of `x`, or of the axes that are reduced.
  std::optional<Tensor> weights{};
  bool keepdims = false;
};

/// The weighted mean. Weights that add up to 0 are a `ValueError` when it is evaluated.
Tensor average(const Tensor& x, const AverageOptions& options = {});

/// The options of `cov`.
struct CovOptions {
  /// More variables, laid out as the first are.
  std::optional<Tensor> y{};
  /// Whether a variable is a row, and an observation a column.
  bool rowvar = true;
  /// Whether `ddof` is 0 by default, and not 1.
  bool bias = false;
  /// Is taken from the number of observations to give the divisor.
  std::optional<std::int64_t> ddof{};
  /// How often each observation was made, and how much it counts.
  std::optional<Tensor> fweights{}, aweights{};
  std::optional<DType> dtype{};
};

/// The covariance of each pair of variables. For one variable, the result has no axes.
Tensor cov(const Tensor& x, const CovOptions& options = {});

/// The options of `corrcoef`, which are as for `cov`.
struct CorrcoefOptions {
  std::optional<Tensor> y{};
  bool rowvar = true;
  std::optional<DType> dtype{};
};

/// Pearson's correlation of each pair of variables.
Tensor corrcoef(const Tensor& x, const CorrcoefOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
