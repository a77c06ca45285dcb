#pragma once

// What a measurement is asked for, and what it finds.

#include <cstdint>
#include <string>
#include <vector>

#include "frit/dtype.hpp"
#include "internal/op_table.hpp"

namespace frit::accuracy {

using internal::ElementwiseOp;

/// How much to measure. Edge cases and all 16-bit inputs are checked in any case.
struct Effort {
  /// Seeded points for each function and dtype.
  std::int64_t samples = std::int64_t{1} << 22;
  /// The float32 sweep takes one in this many of its runs of neighbouring inputs.
  int sweep_stride = 1;
};

/// The largest error among some inputs.
struct Worst {
  /// Takes in what was found among other inputs. The order of the calls does not matter.
  void merge(const Worst& other);

  /// In units in the last place.
  double error = -1;
  /// The operands that gave it. A complex one is two numbers.
  std::vector<double> input{};
  /// The number of inputs.
  std::int64_t count = 0;
  /// The most by which a quick reference and MPFR differed on an error.
  double doubt = 0;
};

/// A row of the report: one function in one dtype.
struct Finding {
  /// Whether the error is below the bound, and the quick reference was good enough to tell.
  bool holds() const { return worst.error < bound && worst.doubt < bound / 4; }

  std::string function;
  DType dtype;
  /// From the op table.
  double bound;
  Worst worst;
};

}  // namespace frit::accuracy
