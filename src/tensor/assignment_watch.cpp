#include "tensor/assignment_watch.hpp"

#include "internal/loops.hpp"
#include "tensor/internals.hpp"

namespace frit {
namespace {

/// On all threads. While there are none, an assignment need not look up its thread's.
std::atomic<int> live_watches = 0;
thread_local Counted* innermost_mark = nullptr;

}  // namespace

tensor::AssignmentWatch::AssignmentWatch()
    : outer_mark_(std::exchange(innermost_mark, mark_.get())) {
  ++live_watches;
}

tensor::AssignmentWatch::~AssignmentWatch() {
  --live_watches;
  innermost_mark = outer_mark_;
}

void Tensor::note_assignment() noexcept {
  if (live_watches.load(std::memory_order_relaxed) > 0 && node_ != nullptr)
    tensor::Internals::set_mark(*this, innermost_mark);
}

void internal::forget_assignment(Tensor& handle) { tensor::Internals::set_mark(handle, nullptr); }

void tensor::Internals::set_mark(Tensor& x, Counted* mark) {
  if (Counted* former = std::exchange(x.mark_, Ref(mark).leak())) former->release();
}

}  // namespace frit
