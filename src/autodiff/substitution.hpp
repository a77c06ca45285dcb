#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "autodiff/batching.hpp"
#include "ops/random/vmap_scope.hpp"
#include "tensor/history.hpp"

namespace frit::autodiff {

/// Tracers with the values that they stand for. It turns a graph on the first into one on the
/// second. No tensor here has history.
class Substitution final : public Counted {
 public:
  /// Without a batch size, nothing is batched.
  Substitution(std::string_view transform, std::optional<std::int64_t> batch_size,
               std::uint64_t own_serial = tensor::next_serial());
  /// Goes on from an earlier one, with tracers of the same serial.
  explicit Substitution(Ref<Substitution> earlier);

  /// A tracer for one element of `actual`.
  Tensor tracer_for(const MaybeBatched& actual);

  /// To be held while users' code runs on the tracers, so that each element has its own draws.
  std::optional<ops::VmapScope> open_scope();

  /// Makes later replays use this value for the node, instead of doing its work again.
  void remember(graph::Node& node, const MaybeBatched& value);

  /// The values of the roots. With `remember_saved`, it remembers each node that history holds.
  std::vector<MaybeBatched> replay(std::span<graph::Node* const> roots, bool remember_saved);
  /// The same, but it hands over each root's number and value as soon as that is made.
  void replay(std::span<graph::Node* const> roots, bool remember_saved,
              const std::function<void(std::size_t, MaybeBatched)>& deliver);

  /// For messages.
  const std::string_view op;
  const std::optional<std::int64_t> count;
  /// That of its tracers. It is lower than that of any autograd node made from them.
  const std::uint64_t serial;

 private:
  struct Known {
    Ref<graph::Node> node;
    tensor::Saved value;
    bool is_batched;
  };
  /// What a replay holds for a node until its last user has had it.
  struct Slot {
    MaybeBatched value{};
    std::int64_t uses = 0;
  };
  using Slots = std::unordered_map<const graph::Node*, Slot>;

  /// A node's value if no work is needed for it, and otherwise a tensor that holds nothing.
  MaybeBatched at_hand(graph::Node& node) const;
  /// Fills the slots of all that the roots need, and lists the work to redo, inputs first.
  std::vector<graph::Node*> list_work(std::span<graph::Node* const> roots, Slots& slots) const;

  Ref<Substitution> earlier_;
  std::unordered_map<const graph::Node*, Known> known_;
};

}  // namespace frit::autodiff
