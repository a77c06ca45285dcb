#include "fusion/items.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "fusion/recipe.hpp"

namespace frit::fusion {
namespace {

using graph::Kind;

/// What a kernel takes on by computing an item.
struct Load {
  int cost = 0;
  int nodes = 0;
  int reads = 0;

  bool exceeds(const Load& limit) const {
    return cost > limit.cost || nodes > limit.nodes || reads > limit.reads;
  }
};

// Being an anchor costs an item nothing unless its users end up in another kernel, so both limits
// can be low.
/// Past this, computing an item once and reading it back beats computing it for each user.
constexpr Load kMostToRepeat{.cost = 24, .nodes = 12, .reads = 2};
/// This keeps the kernel of any one anchor well within the limits on a kernel's size.
constexpr Load kMostToInline{.cost = 300, .nodes = 32, .reads = 8};

template <typename T>
T& at(std::vector<T>& values, ItemId id) {
  return values[static_cast<std::size_t>(id)];
}

/// Calls `f` for each input, once even if it appears twice.
template <typename Function>
void for_distinct_inputs(const Item& item, const Function& f) {
  for (auto input = item.inputs.begin(); input != item.inputs.end(); ++input) {
    if (std::find(item.inputs.begin(), input, *input) == input) f(*input);
  }
}

}  // namespace

Items::Items(const Request& request, bool fuse) {
  const ItemId count = request.walk.size();
  for (ItemId id = 0; id < count; ++id) {
    const graph::Visit& visit = request.walk[id];
    Item item{.node = visit.node,
              .kind = visit.kind,
              .place = id,
              .store = request.demand(id).store,
              .outlives = request.demand(id).outlives};
    item.inputs.assign(visit.operands().begin(), visit.operands().end());
    if (item.kind == Kind::kView) item.layout = *item.node->layout;
    if (item.kind == Kind::kOverwrite) item.layout = {item.node->layout->strides};
    if (item.kind == Kind::kGather) item.cost = traits(ir::Op::kGather).cost;
    if (item.kind == Kind::kMap) {
      std::vector<DType> dtypes;
      for (const ItemId input : item.inputs) dtypes.push_back((*this)[input].node->dtype);
      item.cost = cost_of(*item.node->formula, dtypes, item.node->dtype);
    }
    items_.push_back(std::move(item));
  }
  for (ItemId id = 0; id < count; ++id) {
    Item& item = (*this)[id];
    if (item.kind != Kind::kBuffer || item.node->storage().strides == nullptr) continue;
    const Item memory = item;
    item.kind = Kind::kView;
    item.layout = {*item.node->storage().strides};
    item.inputs = {size()};
    items_.push_back(memory);
  }
  anchor_what_must_reach_memory(fuse);
  anchor_what_is_too_much_to_inline(count);
}

std::vector<ItemId> Items::in_running_order() const {
  std::vector<int> depths(items_.size());
  for (ItemId id = 0; id < size(); ++id) {
    for (const ItemId input : (*this)[id].inputs)
      at(depths, id) = std::max(at(depths, id), at(depths, input) + 1);
  }
  std::vector<ItemId> order;
  std::vector<char> is_done(items_.size());
  std::vector<ItemId> stack;
  for (ItemId id = size(); id-- > 0;) {
    if ((*this)[id].store) stack.push_back(id);
  }
  std::ranges::stable_sort(stack, std::greater(), [&](ItemId id) { return at(depths, id); });
  while (!stack.empty()) {
    const ItemId id = stack.back();
    ItemId next = kNoItem;
    for (const ItemId input : (*this)[id].inputs) {
      if (at(is_done, input) == 0 && (next == kNoItem || at(depths, input) > at(depths, next)))
        next = input;
    }
    if (next != kNoItem) {
      stack.push_back(next);
      continue;
    }
    stack.pop_back();
    if (std::exchange(at(is_done, id), 1) == 0) order.push_back(id);
  }
  return order;
}

ItemId Items::under_views(ItemId id) const {
  while ((*this)[id].kind == Kind::kView) id = (*this)[id].inputs[0];
  return id;
}

void Items::anchor_what_must_reach_memory(bool fuse) {
  const auto anchor = [&](Item& item) { item.is_anchor = item.kind != Kind::kBuffer; };
  for (Item& item : items_) {
    const bool always =
        item.kind == Kind::kReduce || stands_alone(item.kind) || (is_pointwise(item.kind) && !fuse);
    if (always || (item.store && item.kind != Kind::kView)) anchor(item);
    if (item.kind == Kind::kGather) {
      Item& table = (*this)[under_views(item.inputs[0])];
      if (table.kind != Kind::kConstant) anchor(table);
    }
    if (item.kind != Kind::kMatmul) continue;
    for (const ItemId input : item.inputs) anchor((*this)[under_views(input)]);
  }
  // A view that is asked for or sent away shares its base's memory, unless it is only a part of
  // work that nothing else needs whole, or one element of a large result, which can then be freed.
  const auto put_in_memory = [&](ItemId id) {
    Item& item = (*this)[id];
    Item& base = (*this)[under_views(id)];
    const bool is_element = item.kind == Kind::kView && base.kind != Kind::kBuffer &&
                            is_lone_element(*item.node, *base.node);
    const bool shares = base.is_in_memory() || item.node->size >= base.node->size;
    anchor(shares && !is_element ? base : item);
  };
  for (ItemId id = 0; id < size(); ++id) {
    const Item& item = (*this)[id];
    if (item.store && item.kind == Kind::kView) put_in_memory(id);
    if (item.kind != Kind::kTransfer && item.kind != Kind::kCall) continue;
    for (const ItemId input : item.inputs) put_in_memory(input);
  }
}

void Items::anchor_what_is_too_much_to_inline(ItemId count) {
  std::vector<int> users(items_.size());
  for (ItemId id = count; id-- > 0;) {
    const Item& item = (*this)[id];
    const int weight = item.kind == Kind::kView && at(users, id) > 1 ? 2 : 1;
    for_distinct_inputs(item, [&](ItemId input) { at(users, input) += weight; });
  }
  constexpr Load kRead{.nodes = 1, .reads = 1};
  std::vector<Load> loads(items_.size(), kRead);
  for (ItemId id = 0; id < count; ++id) {
    Item& item = (*this)[id];
    if (item.is_in_memory()) continue;
    Load load{.cost = item.cost,
              .nodes = item.kind == Kind::kView ? 0 : 1,
              .reads = item.kind == Kind::kIota ? 1 : 0};
    for_distinct_inputs(item, [&](ItemId input) {
      const Load& below = at(loads, input);
      load = {load.cost + below.cost, load.nodes + below.nodes, load.reads + below.reads};
    });
    item.inlined_cost = load.cost;
    item.is_anchor =
        is_pointwise(item.kind) && load.exceeds(at(users, id) > 1 ? kMostToRepeat : kMostToInline);
    if (!item.is_anchor) at(loads, id) = load;
  }
}

}  // namespace frit::fusion
