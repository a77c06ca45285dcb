#pragma once

// Differentiation by `track` with `backward`, and the function transforms. All of them nest.
//
// A transform sees the tensors in those arguments and results that are trees: a `Tensor`, a
// `TensorDict`, or a `std::vector`, `std::array`, `std::pair`, `std::tuple` or `std::map` from
// strings of trees. Other arguments reach the function as they are.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "frit/detail/transforms.hpp"
#include "frit/elementwise.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// A new leaf with the value of the floating-point tensor `x` and no history. Results computed from
/// it record theirs, for `backward`.
Tensor track(const Tensor& x);

/// The value of `x`, through which no gradient flows.
Tensor stop_gradient(const Tensor& x);

class Gradients;

namespace detail {
/// `total += other`, but it leaves the tensors that it returns to be evaluated.
std::vector<Tensor> add_lazily(Gradients& total, const Gradients& other);
/// What each of `values` is kept under.
std::vector<std::uint64_t> keys_of(const Gradients& gradients);
}  // namespace detail

/// The gradients that `backward` found, for the leaves: parameters and results of `track`. A
/// parameter still finds its gradient after its value changes. They are constants to a later
/// `backward`; use `grad` for higher derivatives.
class Gradients {
 public:
  /// The gradient for a leaf, in its dtype and on its device: zeros if the loss does not depend on
  /// it. Throws `ValueError` for any other tensor.
  Tensor operator[](const Tensor& leaf) const;

  /// Whether the loss depends on this leaf.
  bool contains(const Tensor& leaf) const;

  /// The number of leaves that the loss depends on.
  std::size_t size() const { return by_leaf_.size(); }

  /// Replaces the gradient for a leaf with a tensor of its shape.
  void set(const Tensor& leaf, const Tensor& gradient);

  /// Takes a leaf's gradient out, so that a step leaves it alone. False if it had none.
  bool erase(const Tensor& leaf);

  /// All the gradients, in the order in which their leaves were made.
  std::vector<Tensor> values() const;

  /// Scales them all by a number or by a tensor without axes, in `float32` or wider.
  Gradients& operator*=(const Operand& factor);
  Gradients& operator/=(const Operand& divisor);
  friend Gradients operator*(Gradients gradients, const Operand& factor) {
    return std::move(gradients *= factor);
  }
  friend Gradients operator*(const Operand& factor, Gradients gradients) {
    return std::move(gradients *= factor);
  }
  friend Gradients operator/(Gradients gradients, const Operand& divisor) {
    return std::move(gradients /= divisor);
  }

  /// Adds those of another loss, such as that of another part of a batch, in `float32` or wider.
  /// The sums are evaluated, which frees what they are made from.
  Gradients& operator+=(const Gradients& other);

 private:
  friend Gradients backward(const Tensor& loss);
  friend std::vector<Tensor> detail::add_lazily(Gradients& total, const Gradients& other);
  friend std::vector<std::uint64_t> detail::keys_of(const Gradients& gradients);

  Gradients& scale(Tensor (*op)(const Operand&, const Operand&), const Operand& factor);

  /// Sorted, so that every training step has the same graph and hits the plan cache.
  std::map<std::uint64_t, Tensor> by_leaf_;
};

/// The gradients of a loss of one element with respect to the leaves that it comes from. Any number
/// of losses may share a forward pass. A `backward` through a later one releases its history, so
/// keeping a loss keeps only its value. Throws `ValueError` for a loss that needs such history.
Gradients backward(const Tensor& loss);

/// While one is alive, this thread records no history, except inside transforms started later.
class [[nodiscard]] no_grad {
 public:
  no_grad();
  ~no_grad();
  no_grad(const no_grad&) = delete;
  no_grad& operator=(const no_grad&) = delete;

 private:
  std::uint64_t muted_before_;
};

namespace detail {

/// Calls `f(inputs)`, which must return one floating-point element, and returns that with its
/// gradient for each input. `grad` and `value_and_grad` are written on this. Calls may nest.
std::pair<Tensor, std::vector<Tensor>> differentiate(
    const std::function<Tensor(const std::vector<Tensor>&)>& f, const std::vector<Tensor>& inputs);

/// Differentiates `f(arguments...)` with respect to the arguments that `argnums` names.
template <typename Function, typename... Arguments>
std::pair<Tensor, std::vector<Tensor>> differentiate_at(Function& f,
                                                        const std::vector<int>& argnums,
                                                        Arguments... arguments) {
  check_distinct(argnums);
  std::vector<Tensor*> places;
  for (const int argnum : argnums) {
    int position = 0;
    if (!((position++ == argnum && find_tensors(arguments, places)) || ...)) {
      throw_bad_argnum(argnum, sizeof...(Arguments));
    }
  }
  const auto call = [&](const std::vector<Tensor>& traced) -> Tensor {
    write(places, traced);
    return f(arguments...);
  };
  return differentiate(call, read(places));
}

}  // namespace detail

/// Turns `f` into a function that returns the pair of its value and its gradient with respect to
/// argument `argnums`. If the first argument is a vector of tensors, so is the gradient. If it is
/// a `TensorDict` or a map, the gradient is one with the same names, and `argnums` must be 0.
template <typename Function>
auto value_and_grad(Function f, int argnums = 0) {
  return [held = detail::Held<Function>{std::move(f)}, argnums]<typename First>(
             const First& first, const auto&... rest) {
    if (detail::NamedTree<First> && argnums != 0) detail::throw_dict_not_differentiated(argnums);
    auto result = detail::differentiate_at(held.function, {argnums}, first, rest...);
    if constexpr (std::is_same_v<First, std::vector<Tensor>>) {
      return result;
    } else if constexpr (detail::NamedTree<First>) {
      return std::pair(std::move(result.first), detail::with_tensors(first, result.second));
    } else {
      if (result.second.size() != 1) detail::throw_mixed_argnum(argnums);
      return std::pair<Tensor, Tensor>(std::move(result.first), std::move(result.second[0]));
    }
  };
}

/// As above for several arguments, as in `value_and_grad(f, {0, 2})`. The gradient is one vector,
/// with an entry for each tensor in those arguments.
template <typename Function>
auto value_and_grad(Function f, std::initializer_list<int> argnums) {
  return [held = detail::Held<Function>{std::move(f)},
          list = std::vector<int>(argnums)](const auto&... arguments) {
    return detail::differentiate_at(held.function, list, arguments...);
  };
}

/// `value_and_grad` without the value.
template <typename Function>
auto grad(Function f, int argnums = 0) {
  return [both = value_and_grad(std::move(f), argnums)](const auto&... arguments) {
    return both(arguments...).second;
  };
}

/// `value_and_grad` for several arguments, without the value.
template <typename Function>
auto grad(Function f, std::initializer_list<int> argnums) {
  return [both = value_and_grad(std::move(f), argnums)](const auto&... arguments) {
    return both(arguments...).second;
  };
}

/// Returns `f(primals...)` and its pullback. That takes a cotangent, which is like the result in
/// structure, shapes and dtypes, and gives a tuple with the cotangent of each primal. It may be
/// called any number of times, and keeps what `f` computed for as long as it lives.
template <typename Function, typename... Primals>
auto vjp(Function f, Primals... primals) {
  static_assert((detail::kIsTree<Primals> && ...), "Each primal must be a tensor or a tree.");
  detail::FlatCall call(f, primals...);
  const detail::Tensors inputs = call.inputs();
  auto flat = detail::flat_vjp(std::ref(call), inputs);
  auto result = call.as_result(flat.first);
  auto hollow =
      detail::with_tensors(std::tuple<Primals...>(primals...), detail::Tensors(inputs.size()));
  auto structure = call.as_result(detail::Tensors(flat.first.size()));
  auto pullback = [pull = std::move(flat.second), hollow,
                   structure](const decltype(result)& cotangent) {
    return detail::with_tensors(hollow, pull(detail::tensors_like("vjp", cotangent, structure)));
  };
  return std::pair(std::move(result), std::move(pullback));
}

/// Returns `f(primals...)` and its derivative in the direction of the tangents, which have the
/// primals' shapes and dtypes: `jvp(f, std::tuple(x, y), std::tuple(dx, dy))`.
template <typename Function, typename... Primals>
auto jvp(Function f, std::tuple<Primals...> primals, const std::tuple<Primals...>& tangents) {
  static_assert((detail::kIsTree<Primals> && ...), "Each primal must be a tensor or a tree.");
  auto call = std::apply([&](Primals&... each) { return detail::FlatCall(f, each...); }, primals);
  const auto flat = detail::flat_jvp(std::ref(call), call.inputs(),
                                     detail::tensors_like("jvp", tangents, primals));
  return std::pair(call.as_result(flat.first), call.as_result(flat.second));
}

/// `jvp` for a function of one argument: `jvp(f, x, dx)`.
template <typename Function, typename Primal>
auto jvp(Function f, const Primal& primal, const Primal& tangent) {
  return jvp(std::move(f), std::tuple<Primal>(primal), std::tuple<Primal>(tangent));
}

/// The batch axis: one for all, or a braced list. `std::nullopt` means not batched.
struct MappedAxes {
  MappedAxes(int axis) : list{axis} {}
  MappedAxes(std::initializer_list<std::optional<std::int64_t>> axes) : list(axes) {}

  std::vector<std::optional<std::int64_t>> list;
};

/// The options of `vmap`.
struct VmapOptions {
  /// A list has an entry for each argument. One without an axis is shared by the whole batch.
  MappedAxes in_axes = 0;
  /// A list has an entry for each tensor in the result.
  MappedAxes out_axes = 0;
};

/// Turns `f`, written for one element of a batch, into a function of the whole batch. `f` is called
/// once, on tracers, which have that element's shape but no value: to read one throws `ValueError`.
template <typename Function>
auto vmap(Function f, const VmapOptions& options = {}) {
  return [held = detail::Held<Function>{std::move(f)}, options](auto... arguments) {
    detail::FlatCall call(held.function, arguments...);
    const auto mapped = [&](const detail::Tensors& inputs) {
      const detail::Tensors results = call(inputs);
      return std::pair(results, detail::spread_axes("out_axes", options.out_axes.list,
                                                    std::vector<std::size_t>(results.size(), 1)));
    };
    const detail::AxisList in_axes = detail::spread_axes("in_axes", options.in_axes.list,
                                                         {detail::places_in(arguments).size()...});
    return call.as_result(detail::flat_vmap(mapped, call.inputs(), in_axes));
  };
}

/// Turns `f` into a function that saves no intermediate values: the backward pass recomputes them.
/// `f` is called once, on tracers, which have no value.
template <typename Function>
auto checkpoint(Function f) {
  return [held = detail::Held<Function>{std::move(f)}](auto... arguments) {
    detail::FlatCall call(held.function, arguments...);
    return call.as_result(detail::flat_checkpoint(std::ref(call), call.inputs()));
  };
}

/// Turns `forward` into a function with another gradient. `backward(inputs, output, cotangent)`
/// gets the tensors in the arguments as one vector, the result, and a cotangent of the same
/// structure. It returns a tensor or a tree, with a gradient for each input. `Tensor()` stands for
/// zeros, and a gradient that is broadcast from its input's shape is summed. `jvp` and higher
/// derivatives come from differentiating `backward`, which must be linear in the cotangent.
template <typename Forward, typename Backward>
auto custom_vjp(Forward forward, Backward backward) {
  return [held = detail::Held<Forward>{std::move(forward)},
          rule = std::make_shared<Backward>(std::move(backward))](auto... arguments) {
    detail::FlatCall call(held.function, arguments...);
    using Result = typename decltype(call)::Result;
    const auto hollow = std::make_shared<std::optional<Result>>();
    const detail::Tensors results = detail::flat_custom_vjp(
        "custom_vjp", std::ref(call),
        [rule, hollow](const detail::Tensors& inputs, const detail::Tensors& outputs,
                       const detail::Tensors& cotangents) {
          auto gradients = (*rule)(inputs, detail::with_tensors(hollow->value(), outputs),
                                   detail::with_tensors(hollow->value(), cotangents));
          static_assert(detail::kIsTree<decltype(gradients)>,
                        "backward must return a Tensor, or a vector or tuple of them.");
          return detail::tensors_in(std::move(gradients));
        },
        call.inputs());
    hollow->emplace(call.as_result(detail::Tensors(results.size())));
    return call.as_result(results);
  };
}

}  // namespace frit
#pragma GCC visibility pop
