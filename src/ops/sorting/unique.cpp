// Distinct elements, as the runs of equal ones in the sorted order.

#include "frit/creation.hpp"
#include "frit/indexing.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/sorting/ordering.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

using namespace ops;

Tensor order_of(const Tensor& x) {
  if (!is_complex(x.dtype())) return argsort(x);
  const Tensor by_imaginary_part = argsort(imag(x));
  return pick_from_rows(by_imaginary_part, argsort(real(pick_from_rows(x, by_imaginary_part))));
}

/// Whether each element differs from the one before it, or has none.
Tensor begins_run(const Tensor& sorted) {
  const Tensor own = positions_along_rows(sorted);
  return own == 0 || sorted != gather_along(sorted, maximum(own - 1, 0), 0);
}

class Runs {
 public:
  explicit Runs(const Tensor& x)
      : shape_(x.shape()),
        flat_(reshape(x, {x.size()})),
        order_(order_of(tensor::detached(flat_))),
        begins_(begins_run(pick_from_rows(tensor::detached(flat_), order_))),
        starts_(nonzero(begins_)[0]) {}

  Tensor indices() const { return pick_from_rows(order_, starts_); }
  Tensor values() const { return pick_from_rows(flat_, indices()); }

  Tensor counts() const {
    const Tensor next = positions_along_rows(starts_) + 1;
    const std::int64_t last = starts_.size() - 1;
    return where(next > last, flat_.size(), gather_along(starts_, minimum(next, last), 0)) -
           starts_;
  }

  Tensor inverse_indices() const {
    const Tensor run = scan(astype(begins_, int64), 0, addition()) - 1;
    return reshape(scatter_along(zeros_like(run), order_, run, 0, Repeats::kNever), shape_);
  }

 private:
  Shape shape_;
  Tensor flat_;
  Tensor order_;
  /// Over the sorted elements: whether a run begins there, and the positions where one does.
  Tensor begins_;
  Tensor starts_;
};

}  // namespace

Tensor unique_values(const Tensor& x) { return Runs(x).values(); }

UniqueCountsResult unique_counts(const Tensor& x) {
  const Runs runs(x);
  return {runs.values(), runs.counts()};
}

UniqueInverseResult unique_inverse(const Tensor& x) {
  const Runs runs(x);
  return {runs.values(), runs.inverse_indices()};
}

UniqueAllResult unique_all(const Tensor& x) {
  const Runs runs(x);
  return {runs.values(), runs.indices(), runs.inverse_indices(), runs.counts()};
}

}  // namespace frit
