#include "fusion/epilogue.hpp"

#include <algorithm>
#include <utility>

namespace frit::fusion {
namespace {

/// The node that a group gives tile by tile, if any.
NodeId product_of(const PlanGraph& nodes, const Group& group) {
  const PlanNode& first = nodes[group.roots[0]];
  if (!first.device->is_host()) return kNoNode;
  if (group.matmul) return group.roots[0];
  return first.implementation && first.implementation->abilities.epilogue ? group.roots[1]
                                                                          : kNoNode;
}

/// The kernel over some axes of rows and then the product's columns, if it reads the product at
/// each point's own position.
std::optional<FusedKernel> over_rows(const FusedKernel& kernel, NodeId product,
                                     const Shape& matrix) {
  constexpr std::int64_t kLeastRowsPerLaunch = 16;
  const Layout own = contiguous_layout(kernel.shape);
  const auto is_elsewhere = [&](const Access& access) {
    return access.node == product && access.layout != own;
  };
  const auto looks_up = [&](const Operation& each) {
    return each.op == ir::Op::kGather && kernel.accesses[each.immediate].node == product;
  };
  if (element_count(kernel.shape) != element_count(matrix) ||
      std::ranges::any_of(kernel.accesses, is_elsewhere) ||
      std::ranges::any_of(kernel.operations, looks_up))
    return std::nullopt;
  const Shape leading = with_extent(kernel.shape, kernel.shape.size() - 1, matrix[1]);
  for (const Shape& shape : {matrix, leading}) {
    if (element_count(shape) != element_count(matrix) ||
        (shape.size() > 2 && shape[shape.size() - 2] < kLeastRowsPerLaunch))
      continue;
    FusedKernel reshaped = kernel;
    reshaped.shape = shape;
    reshaped.reduced = kernel.reduced == 0 ? 0 : axis_bit(shape.size() - 1);
    bool fits = true;
    const auto carry_over = [&](Layout& layout) {
      const std::optional<Layout> moved =
          compose(shape, contiguous_layout(shape), kernel.shape, layout);
      fits &= moved.has_value();
      layout = moved.value_or(layout);
    };
    for (Access& access : reshaped.accesses) carry_over(access.layout);
    for (FusedKernel::Result& result : reshaped.results) carry_over(result.layout);
    if (!fits) continue;
    // A tile's pitch comes with each launch. Any but the product's own keeps the axes apart.
    for (Access& access : reshaped.accesses) {
      if (access.node == product)
        access.layout = contiguous_layout(with_extent(shape, shape.size() - 1, matrix[1] + 1));
    }
    return reshaped;
  }
  return std::nullopt;
}

class EpilogueFinder {
 public:
  EpilogueFinder(const PlanGraph& nodes, std::vector<Group>& groups)
      : nodes_(nodes), groups_(groups), places_(static_cast<std::size_t>(nodes.size()), -1) {}

  void run() {
    for (std::ptrdiff_t place = 0; place < std::ssize(groups_); ++place) {
      const Group& group = groups_[place];
      note_place(place);
      if (!nodes_[group.roots[0]].device->is_host()) continue;
      if (group.matmul) {
        try_second_matmul(place);
      } else if (!stands_alone(nodes_[group.roots[0]].kind) && group.kernels.size() == 1) {
        try_kernel(place);
      }
    }
    std::erase_if(groups_, [](const Group& group) { return group.roots.empty(); });
  }

 private:
  static constexpr std::int64_t kLongestK = 256;

  /// A result that is large, and quick to compute, would take longer to write and to read back.
  bool is_bound_by_memory(const PlanNode& product, const Group& group) const {
    constexpr std::int64_t kLeastBytes = std::int64_t{512} << 10;
    if (!group.matmul) return nodes_[group.roots[0]].implementation->abilities.is_bound_by_memory;
    return group.matmul->k <= kLongestK && product.bytes() >= kLeastBytes;
  }

  static void for_parts(const Group& group, const auto& body) {
    body(group);
    for (const Group& part : group.epilogue) body(part);
  }

  void note_place(std::ptrdiff_t place) {
    for_parts(groups_[place], [&](const Group& part) {
      for (const NodeId id : part.roots) places_[id] = place;
    });
  }

  void try_kernel(std::ptrdiff_t place) {
    FusedKernel& kernel = groups_[place].kernels[0];
    std::ptrdiff_t source = -1;
    for (const Access& read : groups_[place].reads) {
      const std::ptrdiff_t other = places_[read.node];
      if (other > source && product_of(nodes_, groups_[other]) == read.node) source = other;
    }
    if (source < 0 || !groups_[source].epilogue.empty()) return;
    const NodeId product = product_of(nodes_, groups_[source]);
    const Shape matrix = stacked_rows(nodes_[product].shape);
    if (matrix[1] == 1) return;
    if (kernel.reduced != 0 &&
        (kernel.reduced != axis_bit(kernel.shape.size() - 1) || kernel.shape.back() != matrix[1] ||
         !is_bound_by_memory(nodes_[product], groups_[source])))
      return;
    // An optimiser's several streams, a short run of each at a time, defeat the prefetcher.
    constexpr std::size_t kMostResults = 2;
    const std::optional<runtime::Matmul>& matmul = groups_[source].matmul;
    if (kernel.reduced == 0 && kernel.results.size() > kMostResults && matmul &&
        matmul->k > kLongestK)
      return;
    std::optional<FusedKernel> reshaped = over_rows(kernel, product, matrix);
    if (!reshaped) return;
    const std::ptrdiff_t target = meeting_place(source, place);
    if (target < 0) return;
    kernel = std::move(*reshaped);
    attach(source, place, target);
  }

  void try_second_matmul(std::ptrdiff_t place) {
    constexpr std::int64_t kMostColumns = 128, kLeastRows = 24;
    const runtime::Matmul& matmul = *groups_[place].matmul;
    const Access &left = groups_[place].reads[0], &right = groups_[place].reads[1];
    const std::ptrdiff_t source = places_[left.node];
    if (source < 0 || places_[right.node] == source || groups_[source].epilogue.size() != 1) return;
    const Group& first = groups_[source];
    const PlanNode& product = nodes_[product_of(nodes_, first)];
    const Shape shape = replace_axes(matmul.batch, matmul.batch.size(), 0, {matmul.rows, matmul.k});
    // Each tile packs the right operand again, so that must be small beside it.
    if (left.node == first.roots[0] || !is_bound_by_memory(product, first) ||
        matmul.k != product.shape.back() || nodes_[left.node].size != product.size ||
        element_count(shape) != product.size || left.layout != contiguous_layout(shape) ||
        matmul.columns > std::min(kMostColumns, matmul.k) || matmul.rows < kLeastRows)
      return;
    if (const std::ptrdiff_t target = meeting_place(source, place); target >= 0)
      attach(source, place, target);
  }

  /// Where the two can run together: at the first's place, or failing that at the second's. Or -1.
  std::ptrdiff_t meeting_place(std::ptrdiff_t first, std::ptrdiff_t second) const {
    // To put a matmul off keeps its operands alive.
    constexpr std::ptrdiff_t kLongestDelay = 8;
    const auto is_ready = [&](const Access& read) { return places_[read.node] <= first; };
    if (std::ranges::all_of(groups_[second].reads, is_ready)) return first;
    if (second - first > kLongestDelay) return -1;
    bool can_wait = true;
    for (std::ptrdiff_t between = first + 1; between < second; ++between) {
      for_parts(groups_[between], [&](const Group& other) {
        for (const Access& read : other.reads) can_wait &= places_[read.node] != first;
        for_parts(groups_[first], [&](const Group& own) {
          can_wait &= std::ranges::count(own.reads, other.base, &Access::node) == 0;
        });
      });
    }
    return can_wait ? second : -1;
  }

  void attach(std::ptrdiff_t first, std::ptrdiff_t second, std::ptrdiff_t target) {
    Group joint = std::exchange(groups_[first], {});
    joint.epilogue.push_back(std::exchange(groups_[second], {}));
    groups_[target] = std::move(joint);
    note_place(target);
  }

  const PlanGraph& nodes_;
  std::vector<Group>& groups_;
  /// The group that computes each node, of those so far.
  std::vector<std::ptrdiff_t> places_;
};

std::vector<Epilogue::Operand> epilogue_operands(const PlanGraph& nodes, const BoundLaunch& kernel,
                                                 NodeId product, NodeId passed) {
  using Role = Epilogue::Operand::Role;
  const ir::Space& space = kernel.kernel->key.space;
  std::vector<Epilogue::Operand> operands(space.operands.size(), {Role::kOther, 1});
  for (const auto& [argument, node, offset] : kernel.addresses) {
    operands[(argument - space.rank()) / (space.rank() + 1)] = {
        node == product  ? Role::kProduct
        : node == passed ? Role::kPassed
                         : Role::kOther,
        element_bytes(real_of(nodes[node].dtype))};
  }
  return operands;
}

}  // namespace

void attach_epilogues(const PlanGraph& nodes, std::vector<Group>& groups) {
  if (groups.size() > 1) EpilogueFinder(nodes, groups).run();
}

Step join_steps(const PlanGraph& nodes, std::vector<Step> parts,
                const std::function<bool(NodeId)>& is_needed) {
  const NodeId product = parts[0].outputs[0].node;
  const NodeId passed = parts.size() > 2 ? parts[2].launches[0].addresses[0].node : kNoNode;
  Epilogue epilogue{.launches = parts.size() - 1,
                    .operands = epilogue_operands(nodes, parts[1].launches[0], product, passed),
                    .product = product,
                    .needs_whole_rows = passed != kNoNode ||
                                        parts[1].launches[0].kernel->key.space.reduced_rank > 0};
  Step joint{.kind = parts[0].kind, .device = parts[0].device, .call = std::move(parts[0].call)};
  for (Step& part : parts) {
    for (const Step::Output& output : part.outputs) {
      const bool is_read_here = output.node == product || output.node == passed;
      if (is_read_here) epilogue.spared_bytes += output.bytes;
      if (!is_read_here || is_needed(output.node)) {
        joint.outputs.push_back(output);
        continue;
      }
      epilogue.scratch_nodes.push_back(output.node);
      epilogue.spared_bytes += output.bytes;
    }
    std::ranges::copy_if(part.reads, std::back_inserter(joint.reads), [&](NodeId id) {
      return id != product && id != passed && std::ranges::count(joint.reads, id) == 0;
    });
    std::ranges::move(part.launches, std::back_inserter(joint.launches));
  }
  for (const Step::Output& output : joint.outputs) {
    if (nodes[output.node].size != nodes[product].size) continue;
    epilogue.output = output.node;
    epilogue.output_pitch = nodes[product].shape.back() * element_bytes(nodes[output.node].dtype);
  }
  epilogue.is_in_place = !epilogue.needs_whole_rows && joint.outputs.size() == 1 &&
                         epilogue.output != kNoNode &&
                         nodes[epilogue.output].dtype == nodes[product].dtype;
  joint.epilogue = std::move(epilogue);
  return joint;
}

}  // namespace frit::fusion
