#pragma once

// Whole matrices of derivatives. The function is called once, on values.

#include <type_traits>
#include <utility>
#include <vector>

#include "frit/detail/transforms.hpp"
#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The options of `jacfwd`, `jacrev` and `hessian`.
struct JacobianOptions {
  /// The argument to differentiate by.
  int argnums = 0;
  /// A promise that the function is holomorphic. Its arguments and results must then be complex.
  bool holomorphic = false;
};

namespace detail {

enum class Mode : bool { kForward, kReverse };

/// For each result of `f`, its derivative by each input, with the result's axes first.
std::vector<Tensors> flat_jacobian(Mode mode, const FlatFunction& f, const Tensors& inputs,
                                   bool holomorphic);

[[noreturn]] void throw_bad_jacobian_argument(Mode mode, int argnum);

template <typename Function>
auto jacobian(Mode mode, Function f, const JacobianOptions& options) {
  return [mode, held = Held<Function>{std::move(f)}, options]<typename First>(First first,
                                                                              auto... rest) {
    constexpr bool kByTree = kIsTree<First> && !std::is_base_of_v<Tensor, First>;
    std::vector<Tensor*> places;
    int position = 0;
    const auto is_chosen = [&](auto& argument) {
      return position++ == options.argnums && find_tensors(argument, places);
    };
    const bool is_found = (is_chosen(first) || ... || is_chosen(rest));
    if (!is_found || (kByTree ? options.argnums != 0 : places.size() != 1))
      throw_bad_jacobian_argument(mode, options.argnums);
    FlatCall call(held.function, first, rest...);
    const auto flat = [&](const Tensors& traced) {
      write(places, traced);
      return call(call.inputs());
    };
    const std::vector<Tensors> blocks =
        flat_jacobian(mode, flat, read(places), options.holomorphic);
    if constexpr (!kByTree) {
      Tensors each;
      for (const Tensors& row : blocks) each.push_back(row[0]);
      return call.as_result(each);
    } else if constexpr (std::is_base_of_v<Tensor, typename decltype(call)::Result>) {
      return with_tensors(first, blocks[0]);
    } else {
      std::vector<First> each;
      for (const Tensors& row : blocks) each.push_back(with_tensors(first, row));
      return each;
    }
  };
}

}  // namespace detail

/// Turns `f` into a function that gives its Jacobian, by one batch of forward passes: one for each
/// element of the argument. The result's axes come first, and then the argument's.
///
/// If the result or the first argument is a tree, so is the Jacobian. If both are, it is a vector
/// with a tree like the argument for each tensor in the result.
template <typename Function>
auto jacfwd(Function f, const JacobianOptions& options = {}) {
  return detail::jacobian(detail::Mode::kForward, std::move(f), options);
}

/// The same by a backward pass for each element of the result, which is better if those are fewer.
template <typename Function>
auto jacrev(Function f, const JacobianOptions& options = {}) {
  return detail::jacobian(detail::Mode::kReverse, std::move(f), options);
}

/// Turns `f` into a function that gives its second derivatives: `jacfwd(jacrev(f))`.
template <typename Function>
auto hessian(Function f, const JacobianOptions& options = {}) {
  return jacfwd(jacrev(std::move(f), options), options);
}

}  // namespace frit
#pragma GCC visibility pop
