#pragma once

// A tracked tensor's history: the autograd nodes that it came from. They are separate from the
// pending graph, so they survive evaluation. Each op supplies its own rule.

#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tensor/internals.hpp"

namespace frit::tensor {

/// Who is differentiating, as bits: bit 0 is `track`, and bit n the transform nested n deep.
using Levels = std::uint64_t;
inline constexpr Levels kTrackLevel = 1;
/// The last is also that of the tracers of every loop, until its results get their real levels.
inline constexpr Levels kLoopLevel = Levels{1} << 63;

/// The levels for which this thread records nothing at present.
Levels& muted_levels();

/// Sets the muted levels until the end of the scope.
class Muting {
 public:
  explicit Muting(Levels levels) : before_(std::exchange(muted_levels(), levels)) {}
  ~Muting() { muted_levels() = before_; }
  Muting(const Muting&) = delete;
  Muting& operator=(const Muting&) = delete;

 private:
  Levels before_;
};

/// A number that increases with each call. It orders autograd nodes and tracers by creation.
std::uint64_t next_serial();

/// One call of a transform. After it ends, its level is ignored on tensors that outlive it.
struct Transform final : Counted {
  explicit Transform(Transform* enclosing)
      : outer(enclosing), level((enclosing != nullptr ? enclosing->level : kTrackLevel) << 1) {}

  const Ref<Transform> outer;
  const Levels level;
  std::atomic<bool> ended = false;
  /// Whether a backward pass may still be made at its level.
  std::atomic<bool> has_pullback = true;
};

/// The inner of two nested transforms; `a` may be null. Throws if they run on different threads,
/// since their levels could then clash.
Transform* inner_of(Transform* a, Transform& b);

/// Why a result is recorded: some levels, and the innermost transform among them.
struct Reasons {
  Levels levels = 0;
  Transform* transform = nullptr;

  Reasons& operator|=(const Reasons& other) {
    if (other.transform != nullptr && other.transform != transform)
      transform = inner_of(transform, *other.transform);
    levels |= other.levels;
    return *this;
  }
};

/// A tensor saved for a backward pass. Unlike a handle, it never forces a value to materialise.
class Saved {
 public:
  Saved(graph::Node& node, AutogradNode* history);
  Saved(Saved&&) noexcept = default;
  Saved& operator=(Saved&&) = delete;
  ~Saved();

  AutogradNode* history() const { return history_.get(); }
  graph::Node& node() const { return *node_; }
  const Shape& shape() const { return node_->shape; }
  DType dtype() const { return node_->dtype; }
  Tensor tensor() const { return Internals::make(node_, history()); }
  void replace_node(Ref<graph::Node> other);

 private:
  Ref<graph::Node> node_;
  Ref<AutogradNode> history_;
};

/// The autograd nodes that one backward pass visits.
struct TapeRange {
  Levels level = 0;
  /// Earlier nodes used the same level for another transform.
  std::uint64_t first_serial = 0;
  /// Nodes up to this serial are leaves, as are those without inputs.
  std::uint64_t last_leaf = 0;
  /// Whether this is `jvp`'s first pass, which is never computed, but only transposed.
  bool is_for_jvp = false;

  bool includes(const AutogradNode* node) const;
};

/// One term of an autograd node's cotangent.
struct Contribution {
  AutogradNode* node = nullptr;
  Tensor cotangent;
};

/// The rule of a call with several results, which are pulled back together.
class JointRule : public Counted {
 public:
  /// Maps the results' cotangents to the terms for the call's inputs, in the order in which to add
  /// them. A missing or undefined cotangent counts as zeros.
  virtual std::vector<Contribution> pull_back(const TapeRange& range,
                                              const std::vector<Tensor>& cotangents) const = 0;

  /// Whether to evaluate the inputs' cotangents at once, to free their intermediates.
  virtual bool saves_memory() const { return false; }
};

/// A parameter's identity, which the leaves of all its successive values share.
struct Identity final : Counted {
  /// Gradients are kept under it.
  const std::uint64_t key = next_serial();
  /// The leaves of its old values that are still alive. The tape's lock guards them.
  std::vector<AutogradNode*> former_leaves;
};

/// The part of an autograd node that tensor/tape owns. The tape's lock guards it.
struct TapeEntry {
  AutogradNode *earlier = nullptr, *later = nullptr;
  /// The generation of the latest backward pass through the node, or 0.
  std::uint64_t generation = 0;
  std::uint64_t visit = 0;
  std::int32_t pins = 0;
  bool is_listed = false, is_released = false;
  /// For a leaf: whether its parameter has another value by now.
  bool is_replaced = false;
};

class AutogradNode final : public Counted {
 public:
  /// Maps the result's cotangent to that of input number `input`, using ordinary operations.
  using Rule =
      std::function<Tensor(AutogradNode& self, std::size_t input, const Tensor& cotangent)>;

  AutogradNode(const Reasons& reasons, std::vector<Saved> own_inputs, graph::Node& result,
               Rule own_rule);
  ~AutogradNode() override;

  /// Its reasons, without the transforms that have ended.
  Reasons live_reasons() const;
  /// Whether a transform may still go back through it.
  bool has_pullback() const;

  /// Everything that the node keeps alive.
  struct Payload {
    std::vector<Saved> inputs;
    Rule rule;
    Ref<const JointRule> joint;
    std::optional<Saved> result;
  };
  /// Moves that into `payload`, and leaves the node with neither inputs nor a result.
  void take_payload(Payload& payload) noexcept;

  Tensor input(std::size_t number) const { return inputs[number].tensor(); }
  Tensor result() { return Internals::make(Ref(&result_node()), this); }
  graph::Node& result_node() const { return result_.node(); }

  /// The levels whose leaves the result depends on.
  const Levels levels;
  /// Higher than that of any node that it refers to.
  const std::uint64_t serial;
  /// Empty for a result of `track`.
  std::vector<Saved> inputs;
  Rule rule;

  // A call with several results has one node with a `joint` rule. Each result has a node without a
  // rule, whose only input is the call's node. Both fields are set before the node is shared.
  Ref<const JointRule> joint;
  std::size_t result_number = 0;
  /// Set only for a result of `track` or a parameter's value. A frozen parameter has no levels.
  Ref<Identity> identity;

  TapeEntry on_tape;

 private:
  Ref<Transform> transform_;
  Saved result_;
};

/// Why an operation on this tensor is to be recorded, if it is.
inline Reasons reasons_of(const Tensor& x) {
  const AutogradNode* history = Internals::history(x);
  if (history == nullptr) return {};
  const Reasons live = history->live_reasons();
  return {live.levels & ~muted_levels(), live.transform};
}
Reasons reasons_of(std::span<const Tensor> tensors);

/// The floating-point values that a rule reads. Its autograd node keeps only the shapes of the
/// others, so that their memory is freed long before the backward pass.
enum class Reads : std::uint8_t {
  kAll,
  kNone,
  kInputs,
  kResult,
  kOtherFactor,  ///< For each of two inputs, the other one.
  kDivisor,      ///< For the first of two inputs, the second. For the second, all.
};

/// Gives `result` a new autograd node.
void attach_node(Tensor& result, const Reasons& reasons, std::vector<Saved> inputs,
                 AutogradNode::Rule rule, Reads reads = Reads::kAll);

/// Gives an autograd node to each result of a call that has reasons for one. At least one must.
void attach_joint_nodes(std::vector<Tensor>& results, const std::vector<Reasons>& reasons,
                        std::vector<Saved> inputs, Ref<const JointRule> rule);

/// The value as a leaf with that identity, and with no history.
Tensor make_leaf(const Tensor& value, Ref<Identity> identity, bool is_tracked);

inline Saved save(const Tensor& x) { return {node_of(x), Internals::history(x)}; }
std::vector<Saved> save_all(std::span<const Tensor> tensors);
std::vector<Tensor> tensors_of(const std::vector<Saved>& saved);

/// Returns `result`, with an autograd node if it is inexact and any input is being differentiated.
template <typename Rule>
Tensor recorded(Tensor result, std::initializer_list<const Tensor*> inputs, Rule&& rule,
                Reads reads = Reads::kAll) {
  Reasons reasons;
  for (const Tensor* input : inputs) reasons |= reasons_of(*input);
  if (reasons.levels == 0 || !is_inexact(result.dtype())) return result;
  std::vector<Saved> saved;
  saved.reserve(inputs.size());
  for (const Tensor* input : inputs) saved.push_back(save(*input));
  attach_node(result, reasons, std::move(saved), std::forward<Rule>(rule), reads);
  return result;
}

/// The same for a linear function of `x`. Its rule is `transpose(cotangent, x.shape())`.
template <typename Transpose>
Tensor recorded_linear(Tensor&& result, const Tensor& x, Transpose transpose) {
  auto rule = [own = std::move(transpose)](AutogradNode& self, std::size_t,
                                           const Tensor& cotangent) {
    return own(cotangent, self.inputs[0].shape());
  };
  return recorded(std::move(result), {&x}, std::move(rule), Reads::kNone);
}

/// The same value without history.
inline Tensor detached(const Tensor& x) { return Internals::make(Ref(&node_of(x)), nullptr); }

}  // namespace frit::tensor
