#pragma once

// What frit asks of LAPACK, as pending tensors. Every operand and result is a batch of matrices: a
// list of values is one row, and a number is 1 x 1. The inputs have one rank, and no axis is empty.

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/primitive.hpp"

namespace frit::ops::lapack {

/// The axes before the last two.
inline Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

/// What became of one matrix.
enum class Outcome : std::uint8_t {
  kDone,
  kSingular,
  kIndefinite,
  kNotFinite,
  kUnconverged,
  kBadPivots,
};

/// Throws the `LinAlgError` for the matrix at that row-major position in a batch.
[[noreturn]] void reject(std::string_view op, Outcome outcome, const Shape& batch,
                         std::int64_t position);

/// Each routine reads only those that its comment names.
struct Options {
  bool lower = false, unit_diagonal = false, adjoint = false;
  double rcond = 0;

  /// For a primitive that has these and the op's name as its parameters.
  Key key(std::string_view op) const;
};

class Problem;

/// The work on one matrix.
struct Routine {
  /// Of LAPACK's main function, for `explain`.
  std::string_view name;
  Outcome (*run)(Problem&);
  /// Whether it has any outcome but `kDone`.
  bool may_fail = true;
  /// Whether it iterates. That takes several times the time and the memory, and finite input.
  bool is_spectral = false;
};

extern const Routine kLu;               ///< a -> lu, pivots
extern const Routine kLuSolve;          ///< lu, pivots, b -> x, with `adjoint`
extern const Routine kPermutation;      ///< pivots -> for each row of lu, its row in a
extern const Routine kTriangularSolve;  ///< a, b -> x, with `lower` and `unit_diagonal`
extern const Routine kInverse;          ///< a -> its inverse
extern const Routine kDeterminant;      ///< a -> the determinant, or its sign and logarithm
extern const Routine kCofactors;        ///< a -> its matrix of cofactors
extern const Routine kCholesky;         ///< a -> l
extern const Routine kQr;               ///< a -> q, r
extern const Routine kHermitianEigen;   ///< a -> values, and perhaps vectors
extern const Routine kEigen;            ///< a -> values, and perhaps vectors
extern const Routine kSvd;              ///< a -> values, and perhaps u and vh
extern const Routine kLeastSquares;     ///< a, b -> x, rank, singular values, with `rcond`

/// Throws unless the routine can count to the sizes of these tensors in LAPACK's integers.
void check_sizes(std::string_view op, const Routine& routine, const std::vector<TensorType>& types);

/// The routine's results, which have those types. They have no derivative.
Tensors apply(std::string_view op, const Routine& routine, const Tensors& inputs,
              std::vector<TensorType> outputs, const Options& options = {});

}  // namespace frit::ops::lapack
