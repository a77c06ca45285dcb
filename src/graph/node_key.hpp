#pragma once

// A node's part of the plan key.

#include <typeinfo>

#include "graph/node.hpp"

namespace frit::graph {

/// The structured binding stops compiling when `Attributes` gets a field that it lacks.
[[gnu::always_inline]] inline void write_key(KeyWriter& key, Kind kind,
                                             const Attributes& attributes) {
  const auto& [formula, layout, primitive, axes, outputs, combine, precision, distinct,
               may_read_base, placement] = attributes;
  key.add(reinterpret_cast<std::uintptr_t>(formula));
  key.add(to_bits(outputs) << 32 | to_bits(combine) << 16 | to_bits(precision) << 8 |
          to_bits(placement) << 3 | to_bits(distinct) << 2 | to_bits(may_read_base) << 1 |
          to_bits(axes != 0));
  if (axes != 0) key.add(axes);
  if (layout) {
    key.add_all(layout->strides);
    if (kind != Kind::kOverwrite || placement != Placement::kMoving)
      key.add(to_bits(layout->offset));
  }
  if (const Primitive* own = primitive.get()) {
    key.add(reinterpret_cast<std::uintptr_t>(&typeid(*own)));
    key.add(own->key().size());
    key.add_all(own->key());
  }
}

/// Writes all that a plan may depend on about a node of the current walk: everything but its
/// address and its value. `flags` are up to 4 bits of the caller's.
[[gnu::always_inline]] inline void write_key(KeyWriter& key, const Node& node,
                                             std::uint64_t flags) {
  const Kind kind = node.kind();
  const Strides* strides = kind == Kind::kBuffer ? node.storage().strides.get() : nullptr;
  key.add(flags | to_bits(kind) << 4 | to_bits(node.dtype) << 9 |
          to_bits(strides != nullptr) << 15 | node.shape.size() << 16 |
          to_bits(node.device.serial) << 24 | node.inputs().size() << 32);
  key.add_all(node.shape);
  if (strides != nullptr) key.add_all(*strides);
  // A computed node has no inputs, and whatever attributes it had mean nothing now.
  if (node.inputs().empty()) return;
  for (const Ref<Node>& input : node.inputs()) key.add(to_bits(input->walk_index));
  write_key(key, kind, node);
}

}  // namespace frit::graph
