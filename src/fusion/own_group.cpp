// The group that an anchor starts with. For the kinds that stand alone, it is the last word.

#include <algorithm>
#include <utility>

#include "fusion/groups.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

bool is_read_by(const Draft& draft, const auto& matches) {
  return std::ranges::any_of(draft.accesses, [&](const Access& access) {
    return access.item != kNoItem && matches(access.item);
  });
}

class OwnGrouper {
 public:
  OwnGrouper(const Items& items, const PlanOptions& options) : items_(items), options_(options) {}

  GroupAttempt run(ItemId id) {
    const Item& item = items_[id];
    Group group{.anchors = {id}};
    switch (item.kind) {
      case Kind::kMatmul: plan_matmul(id, group); break;
      case Kind::kOverwrite:
      case Kind::kScatter: plan_update(id, group); break;
      case Kind::kScan: take(draft_scan(items_, id), group); break;
      case Kind::kCall:
      case Kind::kTransfer:
        for (const ItemId input : item.inputs) group.reads.push_back(locate_contiguous(input));
        break;
      default: take(draft_kernel(items_, group.anchors), group);
    }
    group.collect_reads();
    return {std::move(group), obstacle_};
  }

 private:
  void take(Attempt attempt, Group& group) {
    internal_check(attempt.draft || attempt.obstacle != kNoItem, "a lone anchor does not fit");
    if (attempt.draft) return group.drafts.push_back(std::move(*attempt.draft));
    obstacle_ = attempt.obstacle;
  }

  void plan_update(ItemId id, Group& group) {
    const Item& item = items_[id];
    const Shape& shape = item.node->shape;
    const bool has_base = item.inputs.size() > base_place(item.kind);
    if (has_base) take(draft_copy(items_, item.inputs.back(), id, contiguous_layout(shape)), group);
    take(item.kind == Kind::kScatter ? draft_scatter(items_, id)
                                     : draft_copy(items_, item.inputs[0], id, item.layout),
         group);
    if (!has_base || obstacle_ != kNoItem) return;
    const Access base = follow_views(items_, shape, {item.inputs.back(), contiguous_layout(shape)});
    if (!items_[base.item].is_in_memory() || base.layout != contiguous_layout(shape)) return;
    const auto is_base = [&](ItemId read) { return read == base.item; };
    const auto may_be_base = [&](ItemId read) {
      return is_base(read) || (item.node->may_read_base && items_[read].kind == Kind::kBuffer);
    };
    if (is_read_by(group.drafts[1], may_be_base)) compute_changes_first(item);
    if (!is_read_by(group.drafts[1], is_base)) group.base = base.item;
  }

  /// Copying a small change twice beats copying the whole base once.
  void compute_changes_first(const Item& update) {
    for (const ItemId input : std::span(update.inputs).first(base_place(update.kind))) {
      const Item& change = items_[input];
      if (!change.is_in_memory() && !change.inputs.empty() &&
          change.node->size <= update.node->size / 2)
        obstacle_ = input;
    }
  }

  /// The item's elements in row-major order. It must be copied first if they do not lie so.
  Access locate_contiguous(ItemId id) {
    const Shape& shape = items_[id].node->shape;
    Access found = follow_views(items_, shape, {id, contiguous_layout(shape)});
    if (!items_[found.item].is_in_memory()) {
      obstacle_ = found.item;
    } else if (!is_contiguous(shape, found.layout)) {
      obstacle_ = id;
    }
    return found;
  }

  /// A matmul's operand over the batch axes and its own last two. It must be copied first unless
  /// `suits(rows, columns, row stride, column stride)`.
  template <typename Suits>
  Access locate_operand(ItemId id, Shape shape, const Suits& suits) {
    const Shape& own = items_[id].node->shape;
    const std::size_t row_axis = shape.size() - 2;
    shape[row_axis] = own[own.size() - 2];
    shape.back() = own.back();
    Access found = follow_views(items_, shape, {id, broadcast_layout(own, shape)});
    const Strides& strides = found.layout.strides;
    if (!items_[found.item].is_in_memory()) {
      obstacle_ = found.item;
    } else if (found.item != id &&
               !suits(shape[row_axis], shape.back(), strides[row_axis], strides.back())) {
      obstacle_ = id;
    }
    return found;
  }

  void plan_matmul(ItemId id, Group& group) {
    const Item& item = items_[id];
    const Shape& shape = item.node->shape;
    const std::size_t row_axis = shape.size() - 2;
    const std::int64_t depth = items_[item.inputs[0]].node->shape.back();
    if (options_.libraries && !item.node->device.matmul_library(item.node->dtype).empty()) {
      const auto suits = [](auto... matrix) {
        return runtime::as_blas_matrix(matrix...).has_value();
      };
      for (const ItemId input : item.inputs)
        group.reads.push_back(locate_operand(input, shape, suits));
      group.product = {item.node->dtype,
                       select_axes(shape, first_axes(row_axis)),
                       shape[row_axis],
                       shape.back(),
                       depth,
                       group.reads[0].layout.strides,
                       group.reads[1].layout.strides};
      return;
    }
    // The generated kernel's space is (batch..., row, column, depth), and lanes follow the columns.
    Access a = locate_operand(item.inputs[0], shape, [](auto...) { return true; });
    Access b =
        locate_operand(item.inputs[1], shape, [&](auto, auto, auto, std::int64_t column_stride) {
          return column_stride == 0 || column_stride == 1 || shape[row_axis] == 1;
        });
    a.layout.strides.push_back(std::exchange(a.layout.strides.back(), 0));
    b.layout.strides.push_back(std::exchange(b.layout.strides[row_axis], 0));
    Draft draft{shape, axis_bit(shape.size())};
    draft.shape.push_back(depth);
    Layout result = contiguous_layout(shape);
    result.strides.push_back(0);
    const DType dtype = item.node->dtype;
    const ir::Id product =
        draft.append(ir::Op::kContract, dtype,
                     {draft.read(a.item, dtype, a.layout), draft.read(b.item, dtype, b.layout)});
    draft.results.push_back({id, product, result});
    group.drafts.push_back(std::move(draft));
  }

  const Items& items_;
  PlanOptions options_;
  ItemId obstacle_ = kNoItem;
};

}  // namespace

void Group::collect_reads() {
  for (const Draft& draft : drafts) {
    std::ranges::copy_if(draft.accesses, std::back_inserter(reads), [&](const Access& access) {
      return access.item != kNoItem && access.item != anchors[0];
    });
  }
}

GroupAttempt draft_own_group(const Items& items, ItemId id, const PlanOptions& options) {
  return OwnGrouper(items, options).run(id);
}

}  // namespace frit::fusion
