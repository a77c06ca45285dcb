#include "fusion/draft.hpp"

#include <algorithm>
#include <utility>

namespace frit::fusion {
namespace {

using graph::Kind;
using ir::Id;
using ir::kNone;
using ir::Op;

/// Work that costs more is not repeated for each row that it is broadcast to.
constexpr int kMostToRepeatPerRow = 8;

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

/// The space that the anchors' reductions share; with none, the shape with the most axes.
std::optional<Domain> common_domain(const Items& items, const std::vector<ItemId>& anchors) {
  std::optional<Domain> best;
  for (const ItemId id : anchors) {
    const Item& item = items[id];
    const bool reduces = item.kind == Kind::kReduce;
    const Domain own = reduces
                           ? Domain{items[item.inputs[0]].node->shape, item.node->axes}.squeezed()
                           : Domain{item.node->shape}.squeezed();
    const bool best_reduces = best && best->reduced != 0;
    if (reduces && best_reduces && own.squeezed(true) != best->squeezed(true)) return std::nullopt;
    if (!best || (reduces == best_reduces ? own.shape.size() > best->shape.size() : reduces))
      best = own;
  }
  return best;
}

/// A layout here maps a point of the iteration space to a row-major position in some item. Pushing
/// it down through views and broadcasts turns them all into the strides of the kernel's operands.
class Drafter {
 public:
  Drafter(const Items& items, const Domain& domain, std::span<const ItemId> anchors)
      : items_(items),
        anchors_(anchors),
        draft_{domain.shape, domain.reduced},
        size_(element_count(domain.shape)),
        whole_(contiguous_layout(domain.shape)),
        nowhere_{Strides::filled(domain.shape.size(), 0)} {
    Shape row_shape = domain.shape;
    for (std::size_t axis = 0; axis < row_shape.size(); ++axis) {
      if (has_axis(domain.reduced, axis)) row_shape[axis] = 1;
    }
    rows_ = element_count(row_shape);
    per_row_ = contiguous_layout(row_shape);
  }

  /// An anchor has a value for each point of the space or for each row, or it does not fit.
  const Layout* own_layout(ItemId id) const {
    const std::int64_t size = items_[id].node->size;
    return size == size_ ? &whole_ : size == rows_ ? &per_row_ : nullptr;
  }

  bool add_result(ItemId source, ItemId target, const Layout* layout) {
    const Layout* own = own_layout(source);
    const Id operation = own == nullptr ? kNone : visit({source, *own});
    if (operation != kNone)
      draft_.results.push_back({target, operation, layout != nullptr ? *layout : *own});
    return operation != kNone;
  }

  /// The value at each point of an item that has the space's size, or that broadcasts to `whole`,
  /// which has.
  Id add_value(ItemId id, const Shape& whole) {
    return visit({id, without_units(whole, broadcast_layout(items_[id].node->shape, whole))});
  }

  Draft& draft() { return draft_; }

  Attempt finish(bool succeeded) && {
    return succeeded ? Attempt{std::move(draft_)} : Attempt{.obstacle = obstacle_};
  }

 private:
  Id blocked_by(ItemId id) {
    obstacle_ = id;
    return kNone;
  }

  // The recursion is as deep as a kernel is long, which is bounded.
  Id visit(Access access) {
    access = follow_views(items_, draft_.shape, std::move(access));
    const Item& item = items_[access.item];
    if (item.kind == Kind::kConstant && !item.is_anchor) access.layout = nowhere_;
    for (const auto& [earlier, operation] : visited_) {
      if (earlier.item == access.item && earlier.layout == access.layout) return operation;
    }
    const Id operation = visit_new(access.item, access.layout);
    if (item.node->size == size_ && item.kind != Kind::kConstant)
      draft_.covered.push_back(access.item);
    visited_.emplace_back(std::move(access), operation);
    return operation;
  }

  Id visit_new(ItemId id, const Layout& layout) {
    const Item& item = items_[id];
    if (std::ranges::find(anchors_, id) != anchors_.end()) {
      const Layout* own = own_layout(id);
      return own != nullptr && layout == *own ? compute(id, layout) : kNone;
    }
    if (item.is_in_memory()) return draft_.read(id, item.node->dtype, layout);
    // Schedules compute once what does not change along the last axis, or within a row.
    const bool repeats = !layout.strides.empty() && layout.strides.back() != 0 &&
                         std::ranges::count(select_axes(layout.strides, ~draft_.reduced), 0) > 0;
    if (item.kind == Kind::kView || (repeats && item.inlined_cost > kMostToRepeatPerRow))
      return blocked_by(id);
    return compute(id, layout);
  }

  Id compute(ItemId id, const Layout& layout) {
    const Item& item = items_[id];
    const graph::Node& node = *item.node;
    switch (item.kind) {
      case Kind::kConstant:
        for (std::size_t part = 0; part < parts_of(node.dtype); ++part)
          draft_.scalars.push_back({id, part});
        return draft_.append(Op::kArgument, node.dtype, {},
                             draft_.scalars.size() - parts_of(node.dtype));
      case Kind::kIota: return draft_.position(layout);
      case Kind::kView: return visit_input(id, layout, item.inputs[0], item.layout);
      case Kind::kReduce: {
        const Id input = visit({item.inputs[0], whole_});
        return input == kNone
                   ? kNone
                   : draft_.append(Op::kReduce, node.dtype, {input}, to_bits(node.combine));
      }
      case Kind::kMap: return apply_formula(id, layout);
      case Kind::kGather: return gather(id, layout);
      default: internal_error("this kind of node is no part of a fused kernel");
    }
  }

  /// Visits an input that item `id` reads through the map `inner`.
  Id visit_input(ItemId id, const Layout& layout, ItemId input, const Layout& inner) {
    std::optional<Layout> composed = compose(draft_.shape, layout, items_[id].node->shape, inner);
    return composed ? visit({input, std::move(*composed)}) : blocked_by(id);
  }

  Id visit_broadcast(ItemId id, const Layout& layout, ItemId input) {
    const graph::Node& node = *items_[id].node;
    const graph::Node& from = *items_[input].node;
    if (from.size == node.size) return visit({input, layout});
    if (from.size == 1) return visit({input, nowhere_});
    return visit_input(id, layout, input, broadcast_layout(from.shape, node.shape));
  }

  Id gather(ItemId id, const Layout& layout) {
    const Item& item = items_[id];
    const graph::Node& node = *item.node;
    const Id index = visit_broadcast(id, layout, item.inputs[1]);
    if (index == kNone) return kNone;
    const Shape& shape = items_[item.inputs[0]].node->shape;
    Access table = follow_views(items_, shape, {item.inputs[0], contiguous_layout(shape)});
    if (!items_[table.item].is_in_memory()) {
      return items_[table.item].kind == Kind::kConstant ? visit({table.item, nowhere_})
                                                        : blocked_by(table.item);
    }
    // Any of its elements may be needed at once, so it cannot be computed in this kernel.
    if (std::ranges::find(anchors_, table.item) != anchors_.end()) return kNone;
    const std::int64_t stride = std::exchange(table.layout.strides[node.axis()], 0);
    const std::optional<Layout> start = compose(draft_.shape, layout, node.shape, table.layout);
    if (!start) return blocked_by(id);
    draft_.cost += item.cost;
    const Id distance = draft_.distance(index, stride, node.dtype);
    return draft_.append(Op::kGather, node.dtype, {distance},
                         draft_.add_accesses(table.item, node.dtype, *start));
  }

  Id apply_formula(ItemId id, const Layout& layout) {
    const Item& item = items_[id];
    const graph::Node& node = *item.node;
    Operation operation{{.type = node.dtype}, node.formula};
    for (std::size_t i = 0; i < item.inputs.size(); ++i) {
      const Id operand = visit_broadcast(id, layout, item.inputs[i]);
      if (operand == kNone) return kNone;
      operation.instruction.operands[i] = operand;
    }
    draft_.cost += item.cost;
    draft_.operations.push_back(operation);
    return static_cast<Id>(draft_.operations.size() - 1);
  }

  const Items& items_;
  std::span<const ItemId> anchors_;
  Draft draft_;
  std::int64_t size_;
  std::int64_t rows_;
  Layout whole_, nowhere_, per_row_;
  std::vector<std::pair<Access, Id>> visited_;
  ItemId obstacle_ = kNoItem;
};

}  // namespace

Id Draft::append(Op op, DType type, std::initializer_list<Id> operands, std::uint64_t immediate) {
  ir::Instruction instruction{.op = op, .type = type, .immediate = immediate};
  std::ranges::copy(operands, instruction.operands.begin());
  operations.push_back({instruction});
  return static_cast<Id>(operations.size() - 1);
}

std::size_t Draft::add_accesses(ItemId item, DType type, const Layout& layout) {
  const auto parts = static_cast<std::int64_t>(parts_of(type));
  Access access{item, {layout.strides, layout.offset * parts}, parts};
  for (std::int64_t& stride : access.layout.strides) stride *= parts;
  for (std::int64_t part = 0; part < parts; ++part, ++access.layout.offset)
    accesses.push_back(access);
  return accesses.size() - parts_of(type);
}

Id Draft::read(ItemId item, DType type, const Layout& layout) {
  return append(Op::kInput, type, {}, add_accesses(item, type, layout));
}

Id Draft::apply(const graph::Formula& formula, DType type, Id a, Id b) {
  const Id result = append(Op::kConstant, type, {a, b});
  operations.back().formula = &formula;
  return result;
}

Id Draft::position(const Layout& layout) {
  accesses.push_back({kNoItem, layout});
  return append(Op::kPosition, int64, {}, accesses.size() - 1);
}

Id Draft::distance(Id index, std::int64_t stride, DType type) {
  const auto parts = static_cast<std::int64_t>(parts_of(type));
  return append(Op::kMultiply, int64,
                {index, position({Strides::filled(shape.size(), 0), stride * parts})});
}

void Draft::write(const Result& result) {
  const DType type = operations[static_cast<std::size_t>(result.operation)].instruction.type;
  append(Op::kOutput, type, {result.operation}, add_accesses(result.item, type, result.layout));
}

Access follow_views(const Items& items, const Shape& shape, Access access) {
  for (;;) {
    const Item& item = items[access.item];
    if (item.kind != Kind::kView || item.is_anchor) return access;
    std::optional<Layout> below = compose(shape, access.layout, item.node->shape, item.layout);
    if (!below) return access;
    access = {item.inputs[0], std::move(*below)};
  }
}

Attempt draft_kernel(const Items& items, const std::vector<ItemId>& anchors) {
  const std::optional<Domain> domain = common_domain(items, anchors);
  if (!domain) return {};
  Drafter drafter(items, *domain, anchors);
  const bool fits =
      std::ranges::all_of(anchors, [&](ItemId id) { return drafter.add_result(id, id, nullptr); });
  return std::move(drafter).finish(fits);
}

Attempt draft_copy(const Items& items, ItemId source, ItemId target, const Layout& layout) {
  const Shape& shape = items[source].node->shape;
  const Layout squeezed = without_units(shape, layout);
  Drafter drafter(items, Domain{shape}.squeezed(), {});
  const bool fits = drafter.add_result(source, target, &squeezed);
  return std::move(drafter).finish(fits);
}

Attempt draft_scan(const Items& items, ItemId id) {
  const graph::Node& node = *items[id].node;
  Drafter drafter(items, Domain{node.shape, node.axes}.squeezed(), {});
  const Id element = drafter.add_value(items[id].inputs[0], node.shape);
  if (element == kNone) return std::move(drafter).finish(false);
  Draft& draft = drafter.draft();
  Layout along{Strides::filled(node.shape.size(), 0)};
  along.strides[node.axis()] = 1;
  const Id is_first = draft.append(
      Op::kEqual, bool_,
      {draft.position(without_units(node.shape, along)), draft.append(Op::kConstant, int64, {})});
  const std::size_t output = draft.add_accesses(id, node.dtype, contiguous_layout(draft.shape));
  const Id joined = draft.apply(*node.formula, node.dtype,
                                draft.append(Op::kPrevious, node.dtype, {}, output), element);
  const Id result = draft.append(Op::kSelect, node.dtype, {is_first, element, joined});
  draft.append(Op::kOutput, node.dtype, {result}, output);
  return std::move(drafter).finish(true);
}

Attempt draft_scatter(const Items& items, ItemId id) {
  const Item& item = items[id];
  const graph::Node& node = *item.node;
  const Shape& shape = items[item.inputs[0]].node->shape;
  Drafter drafter(items, Domain{shape, node.distinct ? 0 : node.axes}.squeezed(), {});
  Id value = drafter.add_value(item.inputs[0], shape);
  const Id index = value == kNone ? kNone : drafter.add_value(item.inputs[1], shape);
  if (index == kNone) return std::move(drafter).finish(false);
  Draft& draft = drafter.draft();
  Layout start = contiguous_layout(node.shape);
  const Id distance =
      draft.distance(index, std::exchange(start.strides[node.axis()], 0), node.dtype);
  const std::size_t output = draft.add_accesses(id, node.dtype, without_units(shape, start));
  if (node.formula != nullptr) {
    value = draft.apply(*node.formula, node.dtype,
                        draft.append(Op::kGather, node.dtype, {distance}, output), value);
  }
  draft.append(Op::kScatter, node.dtype, {value, distance}, output);
  return std::move(drafter).finish(true);
}

}  // namespace frit::fusion
