#pragma once

// Takes the small tensors of a kernel apart into single elements. Views only pick elements, and a
// reduction or a matmul is unrolled in the order that it has on any tensor, so all that remains is
// formulas on elements.

#include <bit>
#include <cstddef>
#include <unordered_map>
#include <vector>

#include "graph/node.hpp"

namespace frit::kernel {

using TermId = std::size_t;
using TermIds = std::vector<TermId>;

/// One element: a formula on earlier ones, a constant, or a leaf that the kernel supplies.
struct Term {
  DType dtype;
  const graph::Formula* formula = nullptr;
  TermIds operands{};
  std::optional<Scalar> constant{};
};

/// Where the layout sends each index within the shape, in row-major order.
std::vector<std::size_t> positions(const Shape& shape, const Layout& layout);

/// What joins two elements in a reduction.
const graph::Formula& formula_to_combine(ir::Op combine);

/// Joins up to `ir::kReduceBlock` values in the order of `ir::Op::kReduce`.
template <typename Value>
Value reduce_block(std::vector<Value> row, const auto& combine) {
  constexpr std::size_t kLanes = ir::kReduceLanes;
  for (std::size_t i = kLanes; i < row.size(); ++i)
    row[i % kLanes] = combine(row[i % kLanes], row[i]);
  if (row.size() > kLanes) row.resize(kLanes);
  while (row.size() > 1) {
    const std::size_t half = std::bit_ceil(row.size()) / 2;
    for (std::size_t i = half; i < row.size(); ++i) row[i - half] = combine(row[i - half], row[i]);
    row.resize(half);
  }
  return row[0];
}

class Terms {
 public:
  /// Whether `add` can take a node of that kind.
  static bool takes(graph::Kind kind);

  /// Gives a tracer's elements new leaves.
  const TermIds& add_leaves(graph::Node& tracer);
  /// Takes a node whose traced inputs have been added.
  void add(graph::Node& node);

  /// A node's elements in row-major order. An ordinary tensor is evaluated, and gives constants.
  TermIds of(graph::Node& node);

  const std::vector<Term>& list() const { return list_; }

 private:
  struct Known {
    Ref<graph::Node> node;
    TermIds terms;
  };

  TermId append(Term term);
  /// An input's elements, broadcast to the shape.
  TermIds spread(graph::Node& input, const Shape& shape);
  TermIds take_apart(const graph::Node& node);
  TermIds map(const graph::Node& node);
  TermIds reduce(const graph::Node& node);
  TermIds multiply_matrices(const graph::Node& node);

  std::vector<Term> list_;
  std::unordered_map<const graph::Node*, Known> known_;
};

}  // namespace frit::kernel
