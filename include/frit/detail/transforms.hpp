#pragma once

// What the templates in frit/autodiff.hpp are made of. They take arguments and results apart into
// flat lists of tensors, on which the library does the work. None of this is for users.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tensor_dict.hpp"

#pragma GCC visibility push(default)
namespace frit::detail {

using Tensors = std::vector<Tensor>;
using FlatFunction = std::function<Tensors(const Tensors&)>;
/// For each tensor, its batch axis, if it has one.
using AxisList = std::vector<std::optional<std::int64_t>>;
/// Gives its results, and where each is to have its batch axis.
using MappedFunction = std::function<std::pair<Tensors, AxisList>(const Tensors&)>;

std::pair<Tensors, FlatFunction> flat_vjp(const FlatFunction& f, const Tensors& primals);
std::pair<Tensors, Tensors> flat_jvp(const FlatFunction& f, const Tensors& primals,
                                     const Tensors& tangents);
Tensors flat_vmap(const MappedFunction& f, const Tensors& inputs, const AxisList& in_axes);
Tensors flat_checkpoint(const FlatFunction& f, const Tensors& inputs);

/// Gives a gradient for each input, from the inputs, the outputs and their cotangents.
using FlatBackward = std::function<Tensors(const Tensors&, const Tensors&, const Tensors&)>;
Tensors flat_custom_vjp(std::string_view name, const FlatFunction& forward,
                        const FlatBackward& backward, const Tensors& inputs);

/// An axis for each tensor in groups of these sizes, from one for all or one for each group.
AxisList spread_axes(const char* option, const AxisList& given,
                     const std::vector<std::size_t>& sizes);

void check_distinct(const std::vector<int>& argnums);
[[noreturn]] void throw_bad_argnum(int argnum, std::size_t arguments);
[[noreturn]] void throw_mixed_argnum(int argnum);
[[noreturn]] void throw_dict_not_differentiated(int argnum);
[[noreturn]] void throw_unmatched_name(std::string_view op, std::string_view name);

/// Whether the type is a tensor, a `TensorDict`, or a vector, array, pair, tuple or map by name of
/// such types.
template <typename T>
inline constexpr bool kIsTree = std::is_base_of_v<Tensor, T> || std::is_same_v<T, TensorDict>;
template <typename T, typename Compare>
inline constexpr bool kIsTree<std::map<std::string, T, Compare>> = kIsTree<T>;
template <typename T>
inline constexpr bool kIsTree<std::vector<T>> = kIsTree<T>;
template <typename T, std::size_t kSize>
inline constexpr bool kIsTree<std::array<T, kSize>> = kIsTree<T>;
template <typename First, typename Second>
inline constexpr bool kIsTree<std::pair<First, Second>> =
    std::conjunction_v<std::bool_constant<kIsTree<First>>, std::bool_constant<kIsTree<Second>>>;
template <typename... Parts>
inline constexpr bool kIsTree<std::tuple<Parts...>> =
    std::conjunction_v<std::bool_constant<kIsTree<Parts>>...>;

/// Whether it is a tree whose branches have names.
template <typename T>
concept NamedTree = kIsTree<T> && requires(const T& tree) { tree.contains(std::string()); };

/// Adds pointers to the tensors in a tree, and returns whether it is one.
template <typename T>
bool find_tensors(T& tree, std::vector<Tensor*>& found) {
  if constexpr (std::is_base_of_v<Tensor, T>) {
    found.push_back(&tree);
  } else if constexpr (std::is_same_v<T, TensorDict>) {
    // Its iterators are constant only to protect the names.
    for (const auto& entry : tree) found.push_back(const_cast<Tensor*>(&entry.second));
  } else if constexpr (NamedTree<T>) {
    for (auto& entry : tree) find_tensors(entry.second, found);
  } else if constexpr (kIsTree<T> && requires { tree.begin(); }) {
    for (auto& part : tree) find_tensors(part, found);
  } else if constexpr (kIsTree<T>) {
    std::apply([&](auto&... parts) { (find_tensors(parts, found), ...); }, tree);
  }
  return kIsTree<T>;
}

template <typename... Trees>
std::vector<Tensor*> places_in(Trees&... trees) {
  std::vector<Tensor*> places;
  (find_tensors(trees, places), ...);
  return places;
}

inline Tensors read(const std::vector<Tensor*>& places) {
  Tensors tensors;
  tensors.reserve(places.size());
  for (const Tensor* place : places) tensors.push_back(*place);
  return tensors;
}

inline void write(const std::vector<Tensor*>& places, const Tensors& tensors) {
  for (std::size_t i = 0; i < places.size(); ++i) *places[i] = tensors[i];
}

template <typename Tree>
Tensors tensors_in(Tree tree) {
  return read(places_in(tree));
}

template <typename T>
void find_tensors_like(std::string_view op, const T& tree, const T& model, Tensors& found) {
  if constexpr (std::is_base_of_v<Tensor, T>) {
    found.push_back(tree);
  } else if constexpr (NamedTree<T>) {
    for (const auto& [name, part] : tree) {
      if (!model.contains(name)) throw_unmatched_name(op, name);
    }
    for (const auto& [name, part] : model) {
      if (!tree.contains(name)) throw_unmatched_name(op, name);
      find_tensors_like(op, tree.at(name), part, found);
    }
  } else if constexpr (requires { tree.begin(); }) {
    // A wrong number of tensors is reported by the transform.
    for (std::size_t i = 0; i < tree.size(); ++i)
      find_tensors_like(op, tree[i], i < model.size() ? model[i] : tree[i], found);
  } else {
    [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      (find_tensors_like(op, std::get<kIndex>(tree), std::get<kIndex>(model), found), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  }
}

/// The tensors of a tangent or a cotangent, with named ones in the order that `model` has them.
template <typename Tree>
Tensors tensors_like(std::string_view op, const Tree& tree, const Tree& model) {
  Tensors found;
  find_tensors_like(op, tree, model, found);
  return found;
}

template <typename Tree>
Tree with_tensors(Tree tree, const Tensors& tensors) {
  write(places_in(tree), tensors);
  return tree;
}

/// Lets a constant closure call a function that changes its own state, as `std::function` does.
template <typename Function>
struct Held {
  mutable Function function;
};

/// A call of `f`, as a function of the tensors in its arguments.
template <typename Function, typename... Arguments>
class FlatCall {
 public:
  using Result = std::decay_t<std::invoke_result_t<Function&, Arguments&...>>;
  static_assert(kIsTree<Result>,
                "The function must return a Tensor, or vectors, tuples or dicts of them.");

  FlatCall(Function& f, Arguments&... arguments)
      : f_(f), arguments_(arguments...), places_(places_in(arguments...)) {}

  Tensors inputs() const { return read(places_); }

  Tensors operator()(const Tensors& inputs) {
    write(places_, inputs);
    return tensors_in(result_.emplace(std::apply(f_, arguments_)));
  }

  /// These tensors, in the structure of what `f` returned.
  Result as_result(const Tensors& tensors) const { return with_tensors(result_.value(), tensors); }

 private:
  Function& f_;
  std::tuple<Arguments&...> arguments_;
  std::vector<Tensor*> places_;
  std::optional<Result> result_;  // A kernel's Value cannot be assigned to.
};

}  // namespace frit::detail
#pragma GCC visibility pop
