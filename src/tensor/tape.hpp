#pragma once

// How long the history of tracked tensors lives. Reference counting is not enough: a loss kept in a
// list would keep its forward pass, with every activation and old weight, for ever. So the tape
// lists all autograd nodes of `track`, and releases those that no sound program uses again:
//
// - Nodes that a backward pass has visited, once another pass visits newer values of the same
//   parameters, or a few newer forward passes. Until then, losses may share a forward pass.
// - Nodes that used a parameter's value from several steps ago.
// - Nodes computed from either.
//
// A released node keeps no value and no input, and a backward pass that meets one throws.

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "tensor/history.hpp"

namespace frit::tensor {

/// While it is held, no node is released, and none may be created or destroyed.
[[nodiscard]] std::unique_lock<std::mutex> lock_tape();

/// Appends a complete node that has the level of `track` and is not a leaf.
void enter_on_tape(AutogradNode& node);
/// Called by the destructor of every node that has that level.
void leave_tape(AutogradNode& node) noexcept;

/// Notes that the leaf's parameter has taken another value.
void note_replaced(AutogradNode& leaf);

/// How many tracked leaves and running transforms there are, on all threads. While there are none,
/// no tensor has history that a backward pass could use.
inline std::atomic<std::int64_t> gradient_origins = 0;

/// Keeps nodes from being released. It does not own them, so the caller must keep them alive.
class Pins {
 public:
  Pins() = default;
  Pins(const Pins&) = delete;
  Pins& operator=(const Pins&) = delete;
  ~Pins();

  /// The tape must be locked.
  void add(AutogradNode& node);
  const std::vector<AutogradNode*>& nodes() const { return nodes_; }

 private:
  std::vector<AutogradNode*> nodes_;
};

/// Starts a backward pass: pins the loss's history, releases what this pass supersedes, and returns
/// the leaves, earliest first. Throws if part of that history has been released or is outdated.
std::vector<const AutogradNode*> begin_backward(AutogradNode& loss, Pins& pins);

}  // namespace frit::tensor
