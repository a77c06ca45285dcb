#include "ops/linalg/functions/small_formulas.hpp"

#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "frit/dtype_info.hpp"
#include "math/complex_parts.hpp"

namespace frit::ops::matrices::small {
namespace {

using lang::Value;

/// A real or a complex entry. Nothing is contracted to an FMA, so rows or columns that are equal
/// cancel exactly more often.
struct Number : math::Element {
  bool is_real() const { return !is_complex(dtype); }
  Number with(math::Complex z) const { return {{dtype, z.re, z.im}}; }
  Number with(Value x) const { return with({x, lang::constant(re.dtype(), 0)}); }

  /// As LAPACK measures a pivot.
  Value size() const { return is_real() ? abs(re) : abs(re) + abs(im); }
  Number conjugate() const { return is_real() ? *this : with({re, -im}); }

  Number operator-() const { return is_real() ? with(-re) : with({-re, -im}); }
  Number operator+(const Number& b) const {
    return is_real() ? with(re + b.re) : with({re + b.re, im + b.im});
  }
  Number operator-(const Number& b) const {
    return is_real() ? with(re - b.re) : with({re - b.re, im - b.im});
  }
  Number operator*(const Number& b) const {
    return is_real() ? with(re * b.re) : with(math::complex::operator*(complex(), b.complex()));
  }
  Number operator/(const Number& b) const {
    return is_real() ? with(re / b.re) : with(math::complex::divide(complex(), b.complex()));
  }
  Number operator/(Value b) const { return is_real() ? with(re / b) : with({re / b, im / b}); }
};

Number choose(Value condition, const Number& a, const Number& b) {
  return a.is_real() ? a.with(select(condition, a.re, b.re))
                     : a.with(math::complex::choose(condition, a.complex(), b.complex()));
}

void swap_if(Value condition, Number& a, Number& b) {
  const Number first = choose(condition, b, a);
  b = choose(condition, a, b);
  a = first;
}

/// A right side is one more column.
using Rows = std::vector<std::vector<Number>>;

Rows rows_in(std::span<const math::Element> operands) {
  const auto n = static_cast<std::size_t>(std::sqrt(static_cast<double>(operands.size())));
  Rows rows(n);
  for (std::size_t i = 0; i < operands.size(); ++i)
    rows[i < n * n ? i / n : i % n].push_back({operands[i]});
  return rows;
}

/// Under a pivot of zero there are only zeros, which stay. A subnormal one has no reciprocal.
Number over_pivot(const Number& x, const Number& pivot) {
  const Number divided = choose(pivot.size() == 0, x, x / pivot);
  if (!x.is_real()) return divided;
  const Value is_tiny = pivot.size() < finfo(x.dtype).smallest_normal;
  return x.with(select_rarely(is_tiny, divided.re, x.re * (1 / pivot.re)));
}

/// Leaves L and U, and returns whether it has swapped rows an odd number of times. Each entry loses
/// one whole sum, as in OpenBLAS, so rounding hides about the same singular matrices from both.
Value eliminate(Rows& rows) {
  const auto reduce = [&](std::size_t i, std::size_t j, std::size_t terms) {
    if (terms == 0) return;
    Number total = rows[i][0] * rows[0][j];
    for (std::size_t k = 1; k < terms; ++k) total = total + rows[i][k] * rows[k][j];
    rows[i][j] = rows[i][j] - total;
  };
  Value is_odd = lang::constant(bool_, false);
  for (std::size_t k = 0; k < rows.size(); ++k) {
    std::vector<Number>& top = rows[k];
    for (std::size_t i = k; i < rows.size(); ++i) reduce(i, k, k);
    for (std::size_t i = k + 1; i < rows.size(); ++i) {
      const Value swaps = rows[i][k].size() > top[k].size();
      for (std::size_t j = 0; j < top.size(); ++j) swap_if(swaps, top[j], rows[i][j]);
      is_odd = is_odd ^ swaps;
    }
    for (std::size_t j = k + 1; j < top.size(); ++j) reduce(k, j, k);
    for (std::size_t i = k + 1; i < rows.size(); ++i) rows[i][k] = over_pivot(rows[i][k], top[k]);
  }
  return is_odd;
}

math::Element substitute(Rows& rows, std::size_t row) {
  for (std::size_t i = rows.size(); i-- > row;) {
    Number& x = rows[i].back();
    for (std::size_t j = rows.size() - 1; j > i; --j) x = x - rows[i][j] * rows[j].back();
    x = x / rows[i][i];
  }
  return rows[row].back();
}

math::Element solve_for(Rows& rows, std::size_t row) {
  eliminate(rows);
  return substitute(rows, row);
}

std::vector<Number> signed_pivots(Rows& rows) {
  const Value is_odd = eliminate(rows);
  std::vector<Number> pivots{choose(is_odd, -rows[0][0], rows[0][0])};
  for (std::size_t i = 1; i < rows.size(); ++i) pivots.push_back(rows[i][i]);
  return pivots;
}

math::Element pivot_in(Rows& rows, std::size_t row) { return signed_pivots(rows)[row]; }

math::Element has_zero_pivot(Rows& rows, std::size_t /*number*/) {
  eliminate(rows);
  Value has_one = rows[0][0].size() == 0;
  for (std::size_t i = 1; i < rows.size(); ++i) has_one = has_one | (rows[i][i].size() == 0);
  return {bool_, has_one};
}

/// To stay in range, the largest pivot is multiplied by the smallest, and then by the one that
/// takes the product towards 1.
math::Element product_of_pivots(Rows& rows, std::size_t /*number*/) {
  std::vector<Number> p = signed_pivots(rows);
  const std::size_t last = p.size() - 1;
  const auto order = [&](std::size_t i, std::size_t j) {
    swap_if(p[i].size() > p[j].size(), p[i], p[j]);
  };
  for (std::size_t i = 1; last > 1 && i <= last; ++i) order(0, i);
  for (std::size_t i = 1; i < last; ++i) order(i, last);
  Number product = last == 0 ? p[0] : p[0] * p[last];
  if (last == 3) swap_if((p[1].size() > p[2].size()) == (product.size() >= 1), p[1], p[2]);
  for (std::size_t i = 1; i < last; ++i) product = product * p[i];
  product.re = product.re + 0;  // A singular matrix gives +0.
  return product;
}

/// Leaves the factor in the lower triangle, and returns whether a pivot was not positive.
Value factor_in_place(Rows& l) {
  Value has_failed = lang::constant(bool_, false);
  for (std::size_t j = 0; j < l.size(); ++j) {
    for (std::size_t i = j; i < l.size(); ++i) {
      for (std::size_t k = 0; k < j; ++k) l[i][j] = l[i][j] - l[i][k] * l[j][k].conjugate();
    }
    has_failed = has_failed | (l[j][j].re <= 0);
    l[j][j] = l[j][j].with(sqrt(l[j][j].re));
    for (std::size_t i = j + 1; i < l.size(); ++i) l[i][j] = l[i][j] / l[j][j].re;
  }
  return has_failed;
}

math::Element factor_entry(Rows& rows, std::size_t number) {
  factor_in_place(rows);
  return rows[number / kMostRows][number % kMostRows];
}

math::Element has_no_factor(Rows& rows, std::size_t /*number*/) {
  return {bool_, factor_in_place(rows)};
}

/// One of a family, which its number tells apart.
class MatrixFormula final : public graph::Formula {
 public:
  using Function = math::Element (*)(Rows& rows, std::size_t number);

  constexpr MatrixFormula(std::string_view name, Function function, std::size_t number = 0)
      : name_(name), function_(function), number_(number) {}

  std::string_view name() const override { return name_; }
  math::Element trace(std::span<const math::Element> operands, DType) const override {
    Rows rows = rows_in(operands);
    return function_(rows, number_);
  }

 private:
  std::string_view name_;
  Function function_;
  std::size_t number_;
};

template <std::size_t... kNumbers>
constexpr auto family(std::string_view name, MatrixFormula::Function function,
                      std::index_sequence<kNumbers...> /*numbers*/) {
  return std::array{MatrixFormula(name, function, kNumbers)...};
}

constexpr std::make_index_sequence<kMostRows> kEachRow;
constexpr std::make_index_sequence<kMostRows * kMostRows> kEachEntry;

constexpr auto kSolutions = family("solve", solve_for, kEachRow);
constexpr auto kSubstitutions = family("solve_triangular", substitute, kEachRow);
constexpr auto kPivots = family("pivot", pivot_in, kEachRow);
constexpr auto kFactors = family("cholesky", factor_entry, kEachEntry);
constexpr MatrixFormula kIsSingular("is_singular", has_zero_pivot);
constexpr MatrixFormula kProductOfPivots("det", product_of_pivots);
constexpr MatrixFormula kIsIndefinite("is_indefinite", has_no_factor);

}  // namespace

const graph::Formula& solution_formula(std::size_t row) { return kSolutions.at(row); }
const graph::Formula& substitution_formula(std::size_t row) { return kSubstitutions.at(row); }
const graph::Formula& is_singular_formula() { return kIsSingular; }
const graph::Formula& pivot_formula(std::size_t row) { return kPivots.at(row); }
const graph::Formula& determinant_formula() { return kProductOfPivots; }
const graph::Formula& cholesky_formula(std::size_t row, std::size_t column) {
  return kFactors.at(row * kMostRows + column);
}
const graph::Formula& is_indefinite_formula() { return kIsIndefinite; }

}  // namespace frit::ops::matrices::small
