// Makes a fused kernel, by following its roots down to memory.

#include <algorithm>
#include <bit>
#include <utility>

#include "fusion/fused_kernel.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;
using ir::Id;
using ir::kNone;
using ir::Op;

struct Domain {
  Shape shape;
  AxisSet reduced = 0;

  void add_axis(std::int64_t extent, bool is_reduced) {
    if (is_reduced) reduced |= axis_bit(shape.size());
    shape.push_back(extent);
  }

  /// Without axes of extent 1, and if asked, with neighbours of one sort as one axis.
  Domain squeezed(bool merge = false) const {
    Domain result;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      const bool is_reduced = has_axis(reduced, axis);
      if (merge && !result.shape.empty() &&
          has_axis(result.reduced, result.shape.size() - 1) == is_reduced) {
        result.shape.back() *= shape[axis];
      } else {
        result.add_axis(shape[axis], is_reduced);
      }
    }
    return result;
  }

  friend bool operator==(const Domain&, const Domain&) = default;
};

/// The same map over the shape's axes that have more than one element.
Layout without_units(const Shape& shape, const Layout& layout) {
  Layout squeezed{.offset = layout.offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) squeezed.strides.push_back(layout.strides[axis]);
  }
  return squeezed;
}

/// The space that the roots' reductions share; with none, the shape with the most axes.
std::optional<Domain> common_domain(const PlanGraph& nodes, const std::vector<NodeId>& roots) {
  std::optional<Domain> best;
  for (const NodeId id : roots) {
    const PlanNode& node = nodes[id];
    const bool reduces = node.kind == Kind::kReduce;
    const Domain own = reduces ? Domain{nodes[node.inputs[0]].shape, node.axes}.squeezed()
                               : Domain{node.shape}.squeezed();
    const bool best_reduces = best && best->reduced != 0;
    if (reduces && best_reduces && own.squeezed(true) != best->squeezed(true)) return std::nullopt;
    if (!best || (reduces == best_reduces ? own.shape.size() > best->shape.size() : reduces))
      best = own;
  }
  return best;
}

/// With a matmul first among the roots, the space is (batch..., row, column, K). The others must
/// have one value for each of its own.
std::optional<Domain> matmul_domain(const PlanGraph& nodes, const std::vector<NodeId>& roots) {
  const PlanNode& matmul = nodes[roots[0]];
  for (const NodeId id : std::span(roots).subspan(1)) {
    const PlanNode& node = nodes[id];
    if (node.kind == Kind::kReduce || node.kind == Kind::kMatmul || node.size != matmul.size)
      return std::nullopt;
  }
  const MatmulShapes shapes = matmul_shapes(nodes, matmul);
  Domain domain{shapes.result};
  domain.add_axis(shapes.left.back(), true);
  return domain;
}

/// A layout here maps a point of the iteration space to a row-major position in some node. Pushing
/// it down through views and broadcasts turns them all into the strides of the kernel's operands.
class KernelFuser {
 public:
  KernelFuser(const PlanGraph& nodes, const Domain& domain)
      : KernelFuser(nodes, domain, Box::all_of(domain.shape), {}) {}
  KernelFuser(const PlanGraph& nodes, const Domain& domain, const Box& box,
              std::span<const NodeId> roots)
      : nodes_(nodes),
        roots_(roots),
        kernel_{box.extents, domain.reduced},
        size_(element_count(domain.shape)),
        whole_(box.within(contiguous_layout(domain.shape))),
        nowhere_{Strides::filled(domain.shape.size(), 0)} {
    Shape row_shape = domain.shape;
    for (std::size_t axis = 0; axis < row_shape.size(); ++axis) {
      if (has_axis(domain.reduced, axis)) row_shape[axis] = 1;
    }
    rows_ = element_count(row_shape);
    per_row_ = box.within(contiguous_layout(row_shape));
  }

  /// A fusion root has a value for each point of the space or for each row, or it does not fit.
  const Layout* own_layout(NodeId id) const {
    const std::int64_t size = nodes_[id].size;
    return size == size_ ? &whole_ : size == rows_ ? &per_row_ : nullptr;
  }

  bool add_result(NodeId source, NodeId target, const Layout* layout) {
    const Layout* own = own_layout(source);
    const Id operation = own == nullptr ? kNone : visit({source, *own});
    if (operation != kNone)
      kernel_.results.push_back({target, operation, layout != nullptr ? *layout : *own});
    return operation != kNone;
  }

  /// The value at each point of a node that has the space's size, or that broadcasts to `whole`,
  /// which has.
  Id add_value(NodeId id, const Shape& whole) {
    return visit({id, without_units(whole, broadcast_layout(nodes_[id].shape, whole))});
  }

  FusedKernel& kernel() { return kernel_; }

  Attempt finish(bool succeeded) && {
    Attempt attempt{.obstacle = succeeded ? kNoNode : obstacle_};
    if (succeeded) attempt.kernels.push_back(std::move(kernel_));
    return attempt;
  }

  // After a failure.
  NodeId obstacle() const { return obstacle_; }
  /// If the obstacle is a join, a cut of the box that may get round it.
  std::optional<Split> split() const { return split_; }
  /// Whether the box lies where an unfinished join has no values yet.
  bool is_unspecified() const { return is_unspecified_; }

 private:
  Id blocked_by(NodeId id) {
    obstacle_ = id;
    return kNone;
  }

  // The recursion is as deep as a kernel is long, which is bounded.
  Id visit(Access access) {
    access = follow_views(nodes_, kernel_.shape, std::move(access));
    const PlanNode& node = nodes_[access.node];
    if (node.kind == Kind::kConstant && !node.is_root) access.layout = nowhere_;
    for (const auto& [earlier, operation] : visited_) {
      if (earlier.node == access.node && earlier.layout == access.layout) return operation;
    }
    const Id operation = visit_new(access.node, access.layout);
    if (node.size == size_ && node.kind != Kind::kConstant) kernel_.covered.push_back(access.node);
    visited_.emplace_back(std::move(access), operation);
    return operation;
  }

  Id visit_new(NodeId id, const Layout& layout) {
    const PlanNode& node = nodes_[id];
    if (std::ranges::find(roots_, id) != roots_.end()) {
      const Layout* own = own_layout(id);
      return own != nullptr && layout == *own ? compute(id, layout) : kNone;
    }
    if (node.is_in_memory()) return kernel_.read(id, node.dtype, layout);
    if (node.kind == Kind::kView || is_repeated_too_often(node, layout)) return blocked_by(id);
    return compute(id, layout);
  }

  bool is_repeated_too_often(const PlanNode& node, const Layout& layout) const {
    // Work that costs more is not repeated for each row that it is broadcast to. For very many
    // rows, even a second load is too much.
    constexpr int kMostCost = 8;
    constexpr std::int64_t kManyRows = 64, kManyElements = 1 << 15;
    // Schedules compute once what does not change along the last axis, or within a row.
    if (layout.strides.empty() || layout.strides.back() == 0) return false;
    std::int64_t rows = 1;
    for (std::size_t axis = 0; axis < layout.strides.size(); ++axis) {
      if (layout.strides[axis] == 0 && !has_axis(kernel_.reduced, axis))
        rows *= kernel_.shape[axis];
    }
    return (rows > 1 && node.inlined_cost > kMostCost) ||
           (rows >= kManyRows && size_ >= kManyElements && node.inlined_reads > 1 &&
            node.device->is_host());
  }

  Id compute(NodeId id, const Layout& layout) {
    const PlanNode& node = nodes_[id];
    switch (node.kind) {
      case Kind::kConstant:
        for (std::size_t part = 0; part < parts_of(node.dtype); ++part)
          kernel_.scalars.push_back({id, part});
        return kernel_.append(
            {Op::kArgument, node.dtype, {}, kernel_.scalars.size() - parts_of(node.dtype)});
      case Kind::kIota: return kernel_.position(layout);
      case Kind::kView: return visit_input(id, layout, node.inputs[0], *node.layout);
      case Kind::kReduce: {
        if (!node.is_root) return unroll(id, layout);
        const Id input = visit({node.inputs[0], whole_});
        return input == kNone
                   ? kNone
                   : kernel_.append({Op::kReduce, node.dtype, {input}, to_bits(node.combine)});
      }
      case Kind::kMatmul: return contract(node);
      case Kind::kMap: return apply_formula(id, layout);
      case Kind::kGather: return gather(id, layout);
      case Kind::kOverwrite: return choose_part(id, layout);
      default: internal_error("this kind of node is no part of a fused kernel");
    }
  }

  /// Visits an input that node `id` reads through the map `inner`.
  Id visit_input(NodeId id, const Layout& layout, NodeId input, const Layout& inner) {
    std::optional<Layout> composed = compose(kernel_.shape, layout, nodes_[id].shape, inner);
    return composed ? visit({input, std::move(*composed)}) : blocked_by(id);
  }

  Id visit_broadcast(NodeId id, const Layout& layout, NodeId input) {
    const PlanNode& node = nodes_[id];
    const PlanNode& from = nodes_[input];
    if (from.size == node.size) return visit({input, layout});
    if (from.size == 1) return visit({input, nowhere_});
    return visit_input(id, layout, input, broadcast_layout(from.shape, node.shape));
  }

  /// The terms are folded as `Op::kReduce` folds its lanes, so the bits are the same.
  Id unroll(NodeId id, const Layout& layout) {
    const PlanNode& node = nodes_[id];
    const Shape& whole = nodes_[node.inputs[0]].shape;
    Layout inner = contiguous_layout(whole);
    const std::int64_t stride = std::exchange(inner.strides[node.axis()], 0);
    std::optional<Layout> at =
        compose(kernel_.shape, layout, with_extent(whole, node.axis(), 1), inner);
    if (!at) return blocked_by(id);
    std::vector<Id> terms;
    for (; std::ssize(terms) < whole[node.axis()]; at->offset += stride) {
      terms.push_back(visit({node.inputs[0], *at}));
      if (terms.back() == kNone) return kNone;
    }
    for (std::size_t half = std::bit_ceil(terms.size()) / 2; half > 0; half /= 2) {
      for (std::size_t i = half; i < terms.size(); ++i)
        terms[i - half] = kernel_.append({node.combine, node.dtype, {terms[i - half], terms[i]}});
      terms.resize(half);
    }
    return terms[0];
  }

  Id choose_part(NodeId join, const Layout& layout) {
    const Shape& whole = nodes_[join].shape;
    for (NodeId id = join;; id = nodes_[id].inputs[1]) {
      const PlanNode& link = nodes_[id];
      if (id != join && (link.is_root || !is_join(link))) return visit({id, layout});
      const Box part = box_of_part(nodes_, link).value();
      const Meeting meeting = meeting_of(kernel_.shape, layout, part, whole);
      if (meeting.kind == Meeting::Kind::kInside) {
        Layout inner = contiguous_layout(part.extents);
        inner.offset = -part.within(inner).offset;
        return visit_input(join, layout, link.inputs[0], inner);
      }
      split_ = meeting.split;
      is_unspecified_ = meeting.kind == Meeting::Kind::kOutside && link.inputs.size() == 1;
      if (meeting.kind == Meeting::Kind::kPartly || is_unspecified_) return blocked_by(join);
    }
  }

  Id contract(const PlanNode& matmul) {
    const std::size_t row_axis = kernel_.shape.size() - 3;
    // An operand has its own two axes, and a stride of 0 for the third.
    const auto operand = [&](NodeId id, const Shape& own, bool is_left) {
      const Shape matrix{own[own.size() - 2], own.back()};
      Layout layout = broadcast_layout(own, replace_axes(kernel_.shape, row_axis, 3, matrix));
      layout.strides.push_back(std::exchange(layout.strides[row_axis + (is_left ? 1 : 0)], 0));
      return visit({id, std::move(layout)});
    };
    const Shape& right = nodes_[matmul.inputs[1]].shape;
    const Id a = operand(matmul.inputs[0], matmul_shapes(nodes_, matmul).left, true);
    const Id b = a == kNone ? kNone : operand(matmul.inputs[1], right, false);
    return b == kNone ? kNone : kernel_.append({Op::kContract, matmul.dtype, {a, b}});
  }

  Id gather(NodeId id, const Layout& layout) {
    const PlanNode& node = nodes_[id];
    const Id index = visit_broadcast(id, layout, node.inputs[1]);
    if (index == kNone) return kNone;
    const Shape& shape = nodes_[node.inputs[0]].shape;
    Access table = follow_views(nodes_, shape, {node.inputs[0], contiguous_layout(shape)});
    if (!nodes_[table.node].is_in_memory()) {
      return nodes_[table.node].kind == Kind::kConstant ? visit({table.node, nowhere_})
                                                        : blocked_by(table.node);
    }
    // Any of its elements may be needed at once, so it cannot be computed in this kernel.
    if (std::ranges::find(roots_, table.node) != roots_.end()) return kNone;
    const std::int64_t stride = std::exchange(table.layout.strides[node.axis()], 0);
    const std::optional<Layout> start = compose(kernel_.shape, layout, node.shape, table.layout);
    if (!start) return blocked_by(id);
    kernel_.cost += node.cost;
    const Id distance = kernel_.distance(index, stride, node.dtype);
    return kernel_.append({Op::kGather,
                           node.dtype,
                           {distance},
                           kernel_.add_accesses(table.node, node.dtype, *start)});
  }

  Id apply_formula(NodeId id, const Layout& layout) {
    const PlanNode& node = nodes_[id];
    Operation operation{.type = node.dtype, .formula = node.formula};
    for (const NodeId input : node.inputs) {
      operation.operands.push_back(visit_broadcast(id, layout, input));
      if (operation.operands.back() == kNone) return kNone;
    }
    kernel_.cost += node.cost;
    return kernel_.append(std::move(operation));
  }

  const PlanGraph& nodes_;
  std::span<const NodeId> roots_;
  FusedKernel kernel_;
  std::int64_t size_;
  std::int64_t rows_;
  Layout whole_, nowhere_, per_row_;
  std::vector<std::pair<Access, Id>> visited_;
  NodeId obstacle_ = kNoNode;
  std::optional<Split> split_;
  bool is_unspecified_ = false;
};

/// A sum's order rules out a cut along a reduced axis. And one through many short rows would leave
/// every operand strided.
bool is_worth_cutting(const Domain& domain, const Box& box, Split split) {
  constexpr std::int64_t kShortRow = 32, kFewElements = 1024;
  const bool is_through_rows = split.axis + 1 == domain.shape.size();
  return !has_axis(domain.reduced, split.axis) &&
         !(is_through_rows && domain.shape.back() < kShortRow &&
           element_count(box.extents) > kFewElements);
}

Attempt fuse_in_boxes(const PlanGraph& nodes, const Domain& domain,
                      const std::vector<NodeId>& roots) {
  // A periodic stencil in three dimensions has 27. A GPU's launches cost more than its copies.
  const PlanNode& first = nodes[roots[0]];
  const std::size_t most = first.kind == Kind::kMatmul ? 1 : first.device->is_host() ? 32 : 4;
  Attempt attempt;
  NodeId cause = kNoNode;
  for (std::vector<Box> waiting{Box::all_of(domain.shape)}; !waiting.empty();) {
    const Box box = std::move(waiting.back());
    waiting.pop_back();
    KernelFuser fuser(nodes, domain, box, roots);
    if (std::ranges::all_of(roots, [&](NodeId id) { return fuser.add_result(id, id, nullptr); })) {
      attempt.kernels.push_back(std::move(fuser.kernel()));
      continue;
    }
    const std::optional<Split> split = fuser.split();
    if (!is_join(first) || fuser.obstacle() != roots[0]) {
      cause = fuser.obstacle();
      if (!split || !is_worth_cutting(domain, box, *split)) return {.obstacle = cause};
    } else if (fuser.is_unspecified()) {
      continue;
    }
    if (cause != kNoNode && attempt.kernels.size() + waiting.size() + 2 > most)
      return {.obstacle = cause};
    auto [before, after] = box.cut(split.value());
    waiting.insert(waiting.end(), {std::move(after), std::move(before)});
  }
  return attempt;
}

}  // namespace

Attempt fuse_kernel(const PlanGraph& nodes, const std::vector<NodeId>& roots) {
  const std::optional<Domain> domain = nodes[roots[0]].kind == Kind::kMatmul
                                           ? matmul_domain(nodes, roots)
                                           : common_domain(nodes, roots);
  return domain ? fuse_in_boxes(nodes, *domain, roots) : Attempt{};
}

Attempt fuse_copy(const PlanGraph& nodes, NodeId source, NodeId target, const Layout& layout) {
  const Shape& shape = nodes[source].shape;
  const Layout squeezed = without_units(shape, layout);
  KernelFuser fuser(nodes, Domain{shape}.squeezed());
  const bool fits = fuser.add_result(source, target, &squeezed);
  return std::move(fuser).finish(fits);
}

Attempt fuse_copy(const PlanGraph& nodes, NodeId source, NodeId target, const Box& box) {
  const Shape& shape = nodes[source].shape;
  const auto squeezed = [&](const Shape& each) { return without_units(shape, {each}).strides; };
  KernelFuser fuser(nodes, {squeezed(shape)}, {squeezed(box.start), squeezed(box.extents)}, {});
  const bool fits = fuser.add_result(source, target, nullptr);
  return std::move(fuser).finish(fits);
}

Attempt fuse_scan(const PlanGraph& nodes, NodeId id) {
  const PlanNode& node = nodes[id];
  KernelFuser fuser(nodes, Domain{node.shape, node.axes}.squeezed());
  const Id element = fuser.add_value(nodes[id].inputs[0], node.shape);
  if (element == kNone) return std::move(fuser).finish(false);
  FusedKernel& kernel = fuser.kernel();
  Layout along{Strides::filled(node.shape.size(), 0)};
  along.strides[node.axis()] = 1;
  const Id is_first = kernel.append({Op::kEqual,
                                     bool_,
                                     {kernel.position(without_units(node.shape, along)),
                                      kernel.append({Op::kConstant, int64, {}})}});
  const std::size_t output = kernel.add_accesses(id, node.dtype, contiguous_layout(kernel.shape));
  const Id joined =
      kernel.append({.type = node.dtype,
                     .operands = {kernel.append({Op::kPrevious, node.dtype, {}, output}), element},
                     .formula = node.formula});
  const Id result = kernel.append({Op::kSelect, node.dtype, {is_first, element, joined}});
  kernel.append({Op::kOutput, node.dtype, {result}, output});
  return std::move(fuser).finish(true);
}

Attempt fuse_scatter(const PlanGraph& nodes, NodeId id) {
  const PlanNode& node = nodes[id];
  const Shape& shape = nodes[node.inputs[0]].shape;
  KernelFuser fuser(nodes, Domain{shape, node.distinct ? 0 : node.axes}.squeezed());
  Id value = fuser.add_value(node.inputs[0], shape);
  const Id index = value == kNone ? kNone : fuser.add_value(node.inputs[1], shape);
  if (index == kNone) return std::move(fuser).finish(false);
  FusedKernel& kernel = fuser.kernel();
  Layout start = contiguous_layout(node.shape);
  const Id distance =
      kernel.distance(index, std::exchange(start.strides[node.axis()], 0), node.dtype);
  const std::size_t output = kernel.add_accesses(id, node.dtype, without_units(shape, start));
  if (node.formula != nullptr) {
    value = kernel.append(
        {.type = node.dtype,
         .operands = {kernel.append({Op::kGather, node.dtype, {distance}, output}), value},
         .formula = node.formula});
  }
  kernel.append({Op::kScatter, node.dtype, {value, distance}, output});
  return std::move(fuser).finish(true);
}

}  // namespace frit::fusion
