#include "ops/indexing/masks.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/indexing/movement.hpp"
#include "tensor/history.hpp"

namespace frit::ops {
namespace {

/// What a mask's buffer keeps. The positions refer to a copy of the mask, so there is no cycle.
struct KnownMask {
  std::uint64_t version;
  Shape shape;
  Layout layout;
  Tensor positions;
};

/// Null for memory that another library may change.
runtime::Buffer* own_buffer_of(const graph::Node& mask) {
  if (!mask.is_computed()) return nullptr;
  runtime::Buffer& buffer = *mask.storage().buffer;
  return buffer.may_change_unseen() ? nullptr : &buffer;
}

Tensor known_positions(const graph::Node& mask) {
  const runtime::Buffer* buffer = own_buffer_of(mask);
  if (buffer == nullptr) return {};
  const std::lock_guard lock(graph::graph_mutex());
  const auto* known = static_cast<const KnownMask*>(buffer->found_in_mask.get());
  const bool fits = known != nullptr && known->version == buffer->version &&
                    known->shape == mask.shape &&
                    known->layout == mask.storage().layout(mask.shape);
  return fits ? known->positions : Tensor();
}

/// Positions take eight times a mask's room, so only the latest few masks keep theirs.
void remember(runtime::Buffer& buffer, KnownMask mask) {
  static auto* const latest = new std::array<std::weak_ptr<KnownMask>, 4>();
  const auto known = std::make_shared<KnownMask>(std::move(mask));
  // These outlive the lock.
  std::shared_ptr<void> replaced;
  std::shared_ptr<KnownMask> oldest;
  Tensor forgotten;
  const std::lock_guard lock(graph::graph_mutex());
  replaced = std::exchange(buffer.found_in_mask, known);
  oldest = latest->front().lock();
  if (oldest) forgotten = std::move(oldest->positions);
  *std::shift_left(latest->begin(), latest->end(), 1) = known;
}

/// Redoes pending work on picked elements for all the elements.
class Unpicker {
 public:
  Unpicker(const graph::Node& positions, std::int64_t size) : positions_(positions), size_(size) {}

  /// Undefined if the node is no such work.
  Tensor on_all(graph::Node& node) {
    constexpr std::size_t kMostNodes = 64;
    if (node.size == 1 && node.shape.size() <= 1)
      return tensor::Internals::make(Ref(&node), nullptr);
    const auto [entry, is_new] = done_.try_emplace(&node);
    if (is_new && done_.size() <= kMostNodes) entry->second = {Ref(&node), redo(node)};
    return entry->second.second;
  }

 private:
  Tensor redo(graph::Node& node) {
    std::unique_lock lock(graph::graph_mutex());
    const graph::Kind kind = node.kind();
    // Another thread may compute the node, and so cut its edges.
    const std::vector inputs(node.inputs().begin(), node.inputs().end());
    lock.unlock();
    if (node.shape != positions_.shape) return {};
    if (kind == graph::Kind::kGather && inputs[1].get() == &positions_ && inputs[0]->size == size_)
      return tensor::Internals::make(inputs[0], nullptr);
    // A user's element function may loop for ever on the values that the mask leaves out.
    if (kind != graph::Kind::kMap || (node.formula != &graph::kConversion &&
                                      dynamic_cast<const Elementwise*>(node.formula) == nullptr))
      return {};
    graph::Nodes wider;
    for (const Ref<graph::Node>& input : inputs) {
      const Tensor each = on_all(*input);
      if (!each.defined()) return {};
      wider.push_back(Ref(&tensor::node_of(each)));
    }
    return tensor::wrap(graph::make_map(*node.formula, node.dtype, {size_}, std::move(wider)));
  }

  const graph::Node& positions_;
  std::int64_t size_;
  std::map<const graph::Node*, std::pair<Ref<graph::Node>, Tensor>> done_;
};

}  // namespace

Tensor positions_of_mask(const Tensor& mask) {
  const graph::Node& node = tensor::node_of(mask);
  if (Tensor known = known_positions(node); known.defined()) return known;
  Tensor positions = nonzero_positions(mask);
  if (runtime::Buffer* buffer = own_buffer_of(node))
    remember(*buffer, {buffer->version, node.shape, node.storage().layout(node.shape), positions});
  return positions;
}

std::optional<Tensor> try_assigning_by_where(const Tensor& x, const Tensor& mask,
                                             const Tensor& value) {
  constexpr std::int64_t kLeastShare = 8;
  const Tensor positions = known_positions(tensor::node_of(mask));
  if (!positions.defined() || positions.size() * kLeastShare < x.size() ||
      tensor::reasons_of(value).levels != 0)
    return std::nullopt;
  const Tensor all = Unpicker(tensor::node_of(positions), x.size()).on_all(tensor::node_of(value));
  if (!all.defined()) return std::nullopt;
  return where(mask, reshape(all, x.shape()), x);
}

}  // namespace frit::ops
