#pragma once

// Loops whose body is traced once, on tracers, which have a shape but no value: to read one throws
// `ValueError`. Carries, inputs and outputs are trees, as in frit/autodiff.hpp, and `std::tuple()`
// is the tree without tensors. A carry keeps its structure, shapes and dtypes from step to step.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "frit/detail/transforms.hpp"
#include "frit/elementwise.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of `scan`.
struct ScanOptions {
  /// The number of steps. It may be left out if `xs` holds a tensor.
  std::optional<std::int64_t> length{};
  /// Whether to go from the last slice to the first. Each `y` still lands beside its `x`.
  bool reverse = false;
};

namespace detail {

/// What a message calls the carry's tensor with this number.
using CarryNames = std::function<std::string(std::size_t)>;
/// From the carries and the slices to the next carries and the outputs.
using FlatStep = std::function<std::pair<Tensors, Tensors>(const Tensors&, const Tensors&)>;
using FlatCountedStep = std::function<Tensors(const Tensor& index, const Tensors&)>;
using FlatCondition = std::function<Tensor(const Tensors&)>;

std::pair<Tensors, Tensors> flat_scan(const FlatStep& f, const Tensors& init, const Tensors& xs,
                                      const ScanOptions& options, const CarryNames& names = {});
Tensors flat_fori_loop(const Operand& lower, const Operand& upper, const FlatCountedStep& body,
                       const Tensors& init, const CarryNames& names = {});
Tensors flat_while_loop(const FlatCondition& condition, const FlatFunction& body,
                        const Tensors& init, const CarryNames& names = {});

/// Runs the code, and throws if it has assigned to a `Tensor` that outlives it.
void refuse_assignments(std::string_view op, const std::function<void()>& code);

/// Calls `f(leading..., carry)`, with these tensors in the model's structure, and gives the next.
template <typename Function, typename Carry, typename... Leading>
Tensors next_carry(std::string_view op, Function& f, const Carry& model, const Tensors& carries,
                   const Leading&... leading) {
  static_assert(kIsTree<Carry>, "The carry must be a Tensor, or vectors, tuples or dicts of them.");
  Tensors next;
  refuse_assignments(op, [&] {
    next = tensors_like<Carry>(op, f(leading..., with_tensors(model, carries)), model);
  });
  return next;
}

}  // namespace detail

/// Runs `f(carry, x)`, which returns a pair of the next carry and a `y`, for each slice `x` along
/// the first axis of `xs`. Returns the last carry, and the `y`s stacked along a new first axis.
template <typename Function, typename Carry, typename Inputs>
auto scan(Function f, const Carry& init, const Inputs& xs, const ScanOptions& options = {}) {
  using Output = std::decay_t<
      std::tuple_element_t<1, std::decay_t<std::invoke_result_t<Function&, Carry, Inputs>>>>;
  static_assert(detail::kIsTree<Carry> && detail::kIsTree<Inputs> && detail::kIsTree<Output>,
                "The carry, xs and y must each be a Tensor, or vectors, tuples or dicts of them.");
  std::optional<Output> hollow;
  const auto step = [&](const detail::Tensors& carries, const detail::Tensors& slices) {
    std::pair<detail::Tensors, detail::Tensors> results;
    detail::refuse_assignments("scan", [&] {
      const auto [next, y] =
          f(detail::with_tensors(init, carries), detail::with_tensors(xs, slices));
      results = {detail::tensors_like<Carry>("scan", next, init), detail::tensors_in(y)};
      hollow.emplace(detail::with_tensors(y, detail::Tensors(results.second.size())));
    });
    return results;
  };
  const auto [last, stacks] =
      detail::flat_scan(step, detail::tensors_in(init), detail::tensors_in(xs), options);
  return std::pair(detail::with_tensors(init, last), detail::with_tensors(hollow.value(), stacks));
}

/// Runs `carry = body(i, carry)` for each `i` from `lower` up to but not including `upper`, and
/// returns the last carry. `i` is an int64 tensor without axes. The bounds are integers, or tensors
/// that hold one. If either is a tracer, as under `vmap`, this is a `while_loop`.
template <typename Body, typename Carry>
Carry fori_loop(const Operand& lower, const Operand& upper, Body body, const Carry& init) {
  const auto step = [&](const Tensor& index, const detail::Tensors& carries) {
    return detail::next_carry("fori_loop", body, init, carries, index);
  };
  return detail::with_tensors(init,
                              detail::flat_fori_loop(lower, upper, step, detail::tensors_in(init)));
}

/// Runs `carry = body(carry)` for as long as `condition(carry)`, a bool tensor of one element, is
/// true, and returns the last carry. It has `jvp` and `vmap`, but no reverse derivative.
template <typename Condition, typename Body, typename Carry>
Carry while_loop(Condition condition, Body body, const Carry& init) {
  const auto goes_on = [&](const detail::Tensors& carries) {
    std::optional<Tensor> answer;
    detail::refuse_assignments(
        "while_loop", [&] { answer.emplace(condition(detail::with_tensors(init, carries))); });
    return answer.value();
  };
  const auto step = [&](const detail::Tensors& carries) {
    return detail::next_carry("while_loop", body, init, carries);
  };
  return detail::with_tensors(init,
                              detail::flat_while_loop(goes_on, step, detail::tensors_in(init)));
}

}  // namespace frit
#pragma GCC visibility pop
