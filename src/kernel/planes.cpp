#include "frit/kernel/planes.hpp"

#include "frit/elementwise.hpp"
#include "kernel/grid_query.hpp"

namespace frit::kernel {
namespace {

class Plane {
 public:
  explicit Plane(std::string_view what) : query_(what) {
    const std::int64_t size = element_count(query_.workgroup());
    if (size % kPlaneSize == 0) return;
    query_.trace.reject<ValueError>("{} needs whole planes of {} threads, but a workgroup has {}.",
                                    what, kPlaneSize, size);
  }

  Tensor index() const { return query_.trace.value_of({(thread() & kLast).id()}, int64); }

  Tensor shuffle(const Tensor& x, const Operand& index) const {
    Trace& trace = query_.trace;
    const lang::Value wanted = lang::Value::of(trace.ids_of(trace.as_index(index, query_.what))[0]);
    Ids ids = trace.ids_of(x);
    const lang::Value own = thread(), source = (own & ~kLast) | (wanted & kLast);
    for (ir::Id& id : ids) {
      const ir::Id scratch = query_.scratch(trace.builder().type(id)).memory;
      id = trace.builder().emit(ir::Op::kShuffle, {id, source.id(), own.id(), scratch});
    }
    query_.note_meeting();
    return trace.value_of(ids, x.dtype(), x.shape());
  }

  /// The combination does not depend on its operands' order, so all threads get the same bits.
  Tensor fold(const Tensor& x, Tensor (*combine)(const Operand&, const Operand&)) const {
    Tensor all = astype(x, widened(x.dtype()));
    for (std::int64_t half = kPlaneSize / 2; half > 0; half /= 2)
      all = combine(all, shuffle(all, index() ^ half));
    return astype(all, x.dtype());
  }

  Tensor inclusive_sum(const Tensor& x) const {
    Tensor sum = astype(checked_number(x), widened(x.dtype()));
    for (std::int64_t back = 1; back < kPlaneSize; back *= 2)
      sum = where(index() >= back, shuffle(sum, index() - back) + sum, sum);
    return astype(sum, x.dtype());
  }

  Tensor checked_number(const Tensor& x) const {
    if (x.dtype() != bool_) return x;
    query_.trace.reject<TypeError>("{} needs a number, not a bool. Convert it with astype.",
                                   query_.what);
  }

  Tensor checked_bool(const Tensor& x) const {
    if (x.dtype() == bool_) return x;
    query_.trace.reject<TypeError>("{} needs a bool, not {}. Compare it with something.",
                                   query_.what, x.dtype());
  }

 private:
  static constexpr std::int64_t kLast = kPlaneSize - 1;

  lang::Value thread() const { return query_.thread(); }

  GridQuery query_;
};

}  // namespace

Value plane_index() { return Plane("plane_index").index(); }

Value plane_shuffle(const Value& x, const Operand& index) {
  return Plane("plane_shuffle").shuffle(x, index);
}

Value plane_sum(const Value& x) {
  const Plane plane("plane_sum");
  return plane.fold(plane.checked_number(x), add);
}

Value plane_min(const Value& x) { return Plane("plane_min").fold(x, minimum); }
Value plane_max(const Value& x) { return Plane("plane_max").fold(x, maximum); }

Value plane_inclusive_sum(const Value& x) { return Plane("plane_inclusive_sum").inclusive_sum(x); }

Value plane_exclusive_sum(const Value& x) {
  const Plane plane("plane_exclusive_sum");
  const Tensor before = plane.shuffle(plane.inclusive_sum(x), plane.index() - 1);
  return where(plane.index() == 0, 0, before);
}

Value plane_ballot(const Value& condition) {
  const Plane plane("plane_ballot");
  const Tensor bit = astype(plane.checked_bool(condition), uint32) << astype(plane.index(), uint32);
  return plane.fold(bit, bitwise_or);
}

Value plane_any(const Value& condition) {
  const Plane plane("plane_any");
  return plane.fold(plane.checked_bool(condition), logical_or);
}

Value plane_all(const Value& condition) {
  const Plane plane("plane_all");
  return plane.fold(plane.checked_bool(condition), logical_and);
}

}  // namespace frit::kernel
