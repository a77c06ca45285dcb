#pragma once

// The inside of a `Tensor`, for the layers that build on it.

#include "frit/memory.hpp"
#include "frit/tensor.hpp"
#include "graph/node.hpp"

namespace frit::tensor {

class AutogradNode;

struct Internals {
  static graph::Node& node(const Tensor& x) {
    if (x.node_ == nullptr) throw_undefined();
    return *x.node_;
  }
  static AutogradNode* history(const Tensor& x) { return x.history_; }
  /// A handle on a node that exists already. The history may be null.
  static Tensor make(Ref<graph::Node> node, AutogradNode* history);
  static void set_history(Tensor& x, Ref<AutogradNode> history);
  /// See assignment_watch.hpp. The mark may be null.
  static void set_mark(Tensor& x, Counted* mark);

  static runtime::Device& inside(Device device) { return *device.device_; }
  static Device handle(runtime::Device& device) { return Device(device); }

 private:
  [[noreturn]] static void throw_undefined();
};

inline graph::Node& node_of(const Tensor& x) { return Internals::node(x); }

/// The tensor for a new node. It is evaluated at once if its pending graph exceeds the limit.
Tensor wrap(Ref<graph::Node> node);
/// The same for the outputs of a primitive.
std::vector<Tensor> wrap_outputs(graph::Nodes outputs);
/// To be called when the last handle on a node goes, if the node has a `watch_index`.
void stop_watching(graph::Node& node);
/// To be called after an evaluation. Steps that repeat then meet the limit at the same places.
void forget_last_walk();
/// Evaluates nodes that nobody asked for. One that fails a check of its values stays pending, so
/// that the error reaches whoever does ask.
void evaluate_to_free_memory(std::span<const Ref<graph::Node>> nodes);

/// Evaluates the tensor, and gives its value on the CPU, without history.
Tensor computed_on_host(const Tensor& x);
/// `share_from` for addresses of any device.
Tensor share_on(std::string_view op, runtime::Device& device, const Memory& memory);
/// A computed node's strides. Axes of extent 1 get contiguous ones, as other libraries expect.
Strides strides_for_others(const graph::Node& node);

}  // namespace frit::tensor
