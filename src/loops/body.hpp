#pragma once

// From the graph that a function left on tracers to a `Body`, which stands by itself.

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "loops/loop.hpp"

namespace frit::loops {

/// That of the parameters of every `Body`. Their nodes never meet those of a trace.
inline constexpr std::uint64_t kBodySerial = 1;

using NodeSet = std::unordered_set<const graph::Node*>;

/// The nodes that the roots need, inputs first. It lists, but does not look under, the leaves and
/// the nodes that depend on no tracer with this serial.
std::vector<graph::Node*> nodes_under(std::span<const Ref<graph::Node>> roots, std::uint64_t serial,
                                      const NodeSet& leaves = {});

/// A node of the same kind, type and attributes, on other inputs.
Ref<graph::Node> with_inputs(const graph::Node& node, graph::Nodes inputs);

/// A node of a trace that stands for a tensor, or for each of its slices in turn.
struct Binding {
  Ref<graph::Node> node;
  Tensor value;
};

/// A loop's step, as a graph on tracers with one serial. It may read any other node too.
struct OpenLoop {
  /// For messages.
  std::string_view op;
  std::uint64_t serial = 0;
  /// The last are the same in each step.
  std::vector<Binding> carries{}, slices{}, fixed{};
  /// The next carries, and then one slice of each stacked output.
  graph::Nodes results{};
  Ref<graph::Node> condition{};
  std::int64_t length = 0;
  bool reverse = false;
};

struct ClosedLoop {
  Loop loop;
  ops::Tensors inputs;
  /// Whether a primitive in the body does.
  bool checks_values = false;
};

/// Copies the work that differs from step to step into a body. What is the same in each step stays
/// outside, and becomes a captured input. Every carry and result must have elements.
ClosedLoop close(const OpenLoop& open);

}  // namespace frit::loops
