#include "accuracy/measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "accuracy/complex.hpp"
#include "accuracy/screen.hpp"
#include "accuracy/sweep.hpp"

namespace frit::accuracy {
namespace {

bool is_inexact(const ElementwiseOp& op, DType dtype) {
  if (!op.takes(dtype) || !(is_floating(dtype) || is_complex(dtype))) return false;
  // All ops share one complex bound, even those such as add that only treat each part as a real.
  if (is_complex(dtype) && complex_reference_for(op.name()) == nullptr)
    return is_inexact(op, float64);
  return op.error_bound(dtype) > 0.5;
}

Worst worst_error(const Subject& subject, const Effort& effort) {
  const bool unary = subject.reference.is_unary();
  const DType dtype = subject.format.dtype;
  if (unary && size_of(dtype) == 2) return screen_all_patterns(subject);
  Worst worst = screen_edges(subject);
  const bool swept = unary && dtype == float32;
  if (swept) worst.merge(sweep_float32(subject, effort.sweep_stride));
  if (swept && effort.sweep_stride == 1) {
    worst.count = std::int64_t{1} << 32;  // The edge cases are among them.
  } else {
    worst.merge(screen_samples(subject, size_of(dtype) == 2 ? effort.samples / 4 : effort.samples));
  }
  return worst;
}

std::vector<Finding> measure_real(const ElementwiseOp& op, DType dtype, const Effort& effort) {
  std::vector<Finding> findings;
  for (const Reference& reference : references_for(op.name())) {
    findings.push_back({
        .function = reference.parameter ? fmt::format("{}(x, {})", op.name(), *reference.parameter)
                                        : reference.op,
        .dtype = dtype,
        .bound = op.error_bound(dtype),
        .worst = worst_error({op, reference, Format(dtype)}, effort),
    });
  }
  return findings;
}

}  // namespace

std::vector<const ElementwiseOp*> inexact_ops() {
  std::vector<const ElementwiseOp*> ops;
  for (const ElementwiseOp* op : internal::elementwise_ops()) {
    // Its result is a whole number, and the tests of the ops hold it to Python's.
    if (op->name() == "floor_divide") continue;
    if (std::ranges::any_of(all_dtypes(), [op](DType dtype) { return is_inexact(*op, dtype); }))
      ops.push_back(op);
  }
  return ops;
}

std::vector<Finding> measure(const ElementwiseOp& op, const Effort& effort) {
  std::vector<Finding> findings;
  for (const DType dtype : all_dtypes()) {
    if (!is_inexact(op, dtype)) continue;
    const std::vector<Finding> found =
        is_complex(dtype) ? measure_complex(op, dtype, effort) : measure_real(op, dtype, effort);
    if (found.empty()) {
      throw std::invalid_argument(fmt::format(
          "{} states a bound of {} ULP in {}, but tools/accuracy has no reference for it",
          op.name(), op.error_bound(dtype), name_of(dtype)));
    }
    findings.insert(findings.end(), found.begin(), found.end());
  }
  return findings;
}

}  // namespace frit::accuracy
