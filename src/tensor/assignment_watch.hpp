#pragma once

// The body of a kernel's branch or loop runs once, while it is traced. If it assigns to a `Tensor`
// from outside, every thread sees the new value, whichever way it went. The compiler cannot refuse
// that, so each assignment marks its handle, and no marked handle may outlive the body.

#include "base/ref.hpp"

namespace frit::tensor {

/// While it is the innermost on its thread, each `Tensor` that is assigned to takes its mark.
class AssignmentWatch {
 public:
  AssignmentWatch();
  ~AssignmentWatch();
  AssignmentWatch(const AssignmentWatch&) = delete;
  AssignmentWatch& operator=(const AssignmentWatch&) = delete;

  /// Whether a handle with its mark is still alive.
  bool has_survivors() const { return mark_->references() > 1; }

 private:
  Ref<Counted> mark_ = Ref<Counted>::make();
  Counted* outer_mark_;
};

}  // namespace frit::tensor
