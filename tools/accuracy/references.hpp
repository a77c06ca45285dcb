#pragma once

// What each function should give. Nothing here shares code or constants with the library.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accuracy/batch.hpp"
#include "accuracy/exact.hpp"
#include "accuracy/samplers.hpp"

namespace frit::accuracy {

/// One formula in three precisions. A function of one operand ignores the second.
struct Formula {
  /// For all float32 inputs. Empty for a function of two operands.
  std::function<Batch(const Batch&)> batch;
  /// For sampled inputs.
  std::function<long double(long double, long double)> extended;
  /// For the hard inputs, and the worst of the others.
  std::function<Exact(const Exact&, const Exact&)> exact;
};

/// An op of the table, or one use of it, with the way to check it.
struct Reference {
  std::string op;
  Formula formula;
  Domain domain{};
  /// A number for the op's second operand, which leaves a function of one.
  std::optional<double> parameter{};
  /// Errors in results smaller than this are counted in its last place. It is a function of the
  /// first operand, whose last place is the same throughout each of that operand's binades.
  double (*floor)(double) = [](double) { return 0.0; };

  bool is_unary() const { return formula.batch != nullptr; }
};

/// The references for the op with this name, if there are any.
std::vector<Reference> references_for(std::string_view op);

}  // namespace frit::accuracy
