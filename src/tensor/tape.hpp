#pragma once

// How long the history of tracked tensors lives. Counting references is not enough: a loss in a
// list would keep its forward pass, with every activation and old weight, for ever. So the tape
// lists all such records, and releases those that no sound program differentiates again:
//
// - What a backward pass has been through, once one goes through later values of its parameters,
//   or through a few later forward passes. Losses that share a forward pass come before that.
// - What used a parameter's value of several steps ago.
// - Whatever is computed from those.
//
// A released record keeps no value and no input, and a backward pass that meets one throws.

#include <mutex>
#include <vector>

#include "tensor/history.hpp"

namespace frit::tensor {

/// While it is held, no record is released. No record may be made or destroyed meanwhile.
[[nodiscard]] std::unique_lock<std::mutex> lock_tape();

/// Lists a finished record of the level of `track`, which is no leaf.
void enter_on_tape(AutogradNode& record);
/// For the destructor of any record of that level.
void leave_tape(AutogradNode& record) noexcept;

/// Notes that the leaf's parameter has taken another value.
void note_replaced(AutogradNode& leaf);

/// Keeps records from being released. Something else must keep them alive for as long.
class Pins {
 public:
  Pins() = default;
  Pins(const Pins&) = delete;
  Pins& operator=(const Pins&) = delete;
  ~Pins();

  /// The tape must be locked.
  void add(AutogradNode& record);
  const std::vector<AutogradNode*>& records() const { return records_; }

 private:
  std::vector<AutogradNode*> records_;
};

/// Starts a backward pass from the record: pins all that it comes from, releases what this pass
/// supersedes, and returns the leaves, earliest first. Throws if the pass cannot be made.
std::vector<const AutogradNode*> begin_backward(AutogradNode& loss, Pins& pins);

}  // namespace frit::tensor
