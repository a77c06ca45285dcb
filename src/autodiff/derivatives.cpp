// The transforms that differentiate: `grad`, `vjp` and `jvp`. Each calls the function under a new
// level, and then runs backward passes over the autograd nodes of that level.

#include <memory>
#include <set>

#include "autodiff/linearize.hpp"
#include "autodiff/reverse.hpp"
#include "frit/autodiff.hpp"
#include "frit/creation.hpp"
#include "internal/mutation.hpp"
#include "tensor/tape.hpp"

namespace frit {
namespace {

using detail::FlatFunction;
using detail::Tensors;
using tensor::AutogradNode;
using tensor::Internals;

/// A transform on this thread, from its start to its end.
class TransformScope {
 public:
  explicit TransformScope(std::string_view op)
      : transform_(Ref<tensor::Transform>::make(innermost)),
        unmute_(tensor::muted_levels() & ~transform_->level) {
    if (transform_->level == 0)
      fail<ValueError>("{}: transforms are nested too deeply; the limit is 63.", op);
    innermost = transform_.get();
    ++tensor::gradient_origins;
  }
  ~TransformScope() {
    --tensor::gradient_origins;
    transform_->ended = true;
    innermost = transform_->outer.get();
  }
  TransformScope(const TransformScope&) = delete;
  TransformScope& operator=(const TransformScope&) = delete;

  tensor::Reasons reasons() const { return {transform_->level, transform_.get()}; }

 private:
  static inline thread_local tensor::Transform* innermost = nullptr;
  Ref<tensor::Transform> transform_;
  tensor::Muting unmute_;
};

/// The same value as a leaf of a transform, through which enclosing ones still see `x`.
Tensor leaf_of(const Tensor& x, tensor::Reasons reasons) {
  Tensor leaf = tensor::detached(x);
  tensor::attach_node(
      leaf, reasons |= tensor::reasons_of(x), tensor::save_all({&x, 1}),
      [](AutogradNode&, std::size_t, const Tensor& cotangent) { return cotangent; });
  return leaf;
}

/// The history of one call. Its transform has ended before any backward pass runs, so such a pass
/// is recorded only for enclosing transforms.
class Pullback {
 public:
  /// Calls `f`, and returns its results and their pullback.
  static std::pair<Tensors, Pullback> of(std::string_view op, const FlatFunction& f,
                                         const Tensors& primals) {
    Pullback pullback;
    Tensors results = pullback.record(op, f, primals);
    for (Tensor& result : results) {
      pullback.results_.emplace_back(Internals::history(result));
      result = internal::unchanged(result);
    }
    return {std::move(results), std::move(pullback)};
  }

  Tensors operator()(const Tensors& cotangents) const {
    std::vector<tensor::Contribution> seeds;
    for (std::size_t i = 0; i < results_.size(); ++i)
      seeds.push_back({results_[i].get(), cotangents[i]});
    const autodiff::Cotangents reached = autodiff::propagate(range_, std::move(seeds));
    Tensors gradients;
    gradients.reserve(leaves_.size());
    for (const Ref<AutogradNode>& leaf : leaves_) {
      const auto found = reached.find(leaf->serial);
      gradients.push_back(found == reached.end() ? zeros_like(leaf->result())
                                                 : internal::unchanged(found->second));
    }
    return gradients;
  }

  void mark_for_jvp() { range_.is_for_jvp = true; }

 private:
  Tensors record(std::string_view op, const FlatFunction& f, const Tensors& primals) {
    const TransformScope scope(op);
    const Ref transform(scope.reasons().transform);
    claim_ = {nullptr, [transform](const void*) { transform->has_pullback = false; }};
    range_ = {.level = scope.reasons().levels, .first_serial = tensor::next_serial()};
    Tensors leaves;
    leaves.reserve(primals.size());
    leaves_.reserve(primals.size());
    for (const Tensor& primal : primals) {
      autodiff::check_floating(op, "an argument to differentiate by", primal);
      leaves.push_back(leaf_of(primal, scope.reasons()));
      leaves_.emplace_back(Internals::history(leaves.back()));
    }
    range_.last_leaf = tensor::next_serial();
    return f(leaves);
  }

  /// While any copy holds this, the tape releases none of the call's autograd nodes.
  std::shared_ptr<const void> claim_;
  tensor::TapeRange range_;
  std::vector<Ref<AutogradNode>> leaves_;
  std::vector<Ref<AutogradNode>> results_;
};

/// Checks tangents or cotangents, which `what` names, against the tensors that they belong to.
void check_alike(std::string_view op, std::string_view what, const Tensors& changes,
                 std::string_view whose, const Tensors& owners) {
  if (changes.size() != owners.size()) {
    fail<ValueError>("{}: there are {} {}s for {} {}s. Give one for each.", op, changes.size(),
                     what, owners.size(), whose);
  }
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const Tensor& change = changes[i];
    const Tensor& owner = owners[i];
    if (change.shape() != owner.shape()) {
      fail<ValueError>("{}: {} {} has shape {}, but it must have its {}'s, {}.", op, what, i,
                       change.shape(), whose, owner.shape());
    }
    if (!is_inexact(owner.dtype())) continue;
    if (change.dtype() != owner.dtype()) {
      fail<TypeError>("{}: {} {} is {}, but its {} is {}. Convert it with astype.", op, what, i,
                      change.dtype(), whose, owner.dtype());
    }
    if (change.device() != owner.device()) {
      fail<DeviceError>("{}: {} {} is on {}, but its {} is on {}. Move it with to_device.", op,
                        what, i, tensor::node_of(change).device.name, whose,
                        tensor::node_of(owner).device.name);
    }
  }
}

}  // namespace

std::pair<Tensor, std::vector<Tensor>> detail::differentiate(
    const std::function<Tensor(const std::vector<Tensor>&)>& f, const std::vector<Tensor>& inputs) {
  const auto [results, pullback] =
      Pullback::of("grad", [&](const Tensors& leaves) { return Tensors{f(leaves)}; }, inputs);
  autodiff::check_loss("grad", "the function's result", results[0]);
  return {results[0], pullback({ones_like(results[0])})};
}

std::pair<Tensors, FlatFunction> detail::flat_vjp(const FlatFunction& f, const Tensors& primals) {
  auto [results, pullback] = Pullback::of("vjp", f, primals);
  Tensors result_types;  // Constants, which take no memory.
  for (const Tensor& result : results) result_types.push_back(zeros_like(result));
  return {std::move(results),
          [result_types, pull = std::move(pullback)](const Tensors& cotangents) {
            check_alike("vjp", "cotangent", cotangents, "result", result_types);
            return pull(cotangents);
          }};
}

// A pullback is linear, so its own pullback is its transpose, whatever the point. The point is a
// tracer, so the first backward pass is never computed. For complex numbers, a pullback is the
// adjoint under the real inner product, and taking that twice leaves no conjugate.
std::pair<Tensors, FlatFunction> autodiff::linearize(std::string_view op, const FlatFunction& f,
                                                     const Tensors& primals) {
  auto [results, pullback] = Pullback::of(op, f, primals);
  pullback.mark_for_jvp();
  const std::uint64_t serial = tensor::next_serial();
  Tensors tracers, no_changes;
  for (const Tensor& result : results) {
    const graph::Node& node = tensor::node_of(result);
    const DType dtype = is_inexact(node.dtype) ? node.dtype : float32;
    tracers.push_back(tensor::wrap(graph::make_tracer(node.device, dtype, node.shape, serial)));
    no_changes.push_back(is_inexact(node.dtype) ? Tensor() : zeros_like(result));
  }
  Pullback transposed = Pullback::of(op, std::cref(pullback), tracers).second;
  // The first pullback keeps the function's history from being released.
  return {std::move(results), [no_changes, claim = std::move(pullback),
                               push = std::move(transposed)](const Tensors& tangents) {
            Tensors changes = push(tangents);
            for (std::size_t i = 0; i < changes.size(); ++i) {
              if (no_changes[i].defined()) changes[i] = no_changes[i];
            }
            return changes;
          }};
}

std::pair<Tensors, Tensors> detail::flat_jvp(const FlatFunction& f, const Tensors& primals,
                                             const Tensors& tangents) {
  check_alike("jvp", "tangent", tangents, "primal", primals);
  auto [results, push] = autodiff::linearize("jvp", f, primals);
  return {std::move(results), push(tangents)};
}

void detail::throw_bad_argnum(int argnum, std::size_t arguments) {
  fail<TypeError>(
      "grad: argnums names argument {}, but of the {} given, that one is no tensor or vector of "
      "tensors.",
      argnum, arguments);
}

void detail::check_distinct(const std::vector<int>& argnums) {
  if (std::set(argnums.begin(), argnums.end()).size() == argnums.size()) return;
  fail<ValueError>("grad: argnums {} names an argument twice.", Shape(argnums));
}

void detail::throw_mixed_argnum(int argnum) {
  fail<TypeError>(
      "grad: argument {} holds several tensors and the first is no vector. Pass argnums as a list, "
      "{{{}}}, to get a vector of gradients.",
      argnum, argnum);
}

void detail::throw_dict_not_differentiated(int argnum) {
  fail<TypeError>(
      "grad: the first argument is a dict, so argnums must be 0, not {}. Pass argnums as a list, "
      "{{{}}}, to get a vector of gradients.",
      argnum, argnum);
}

void detail::throw_unmatched_name(std::string_view op, std::string_view name) {
  fail<ValueError>("{}: the two dicts need the same names, but only one has '{}'.", op, name);
}

}  // namespace frit
