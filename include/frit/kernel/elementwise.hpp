#pragma once

// Element functions: a function of values, as an operation on tensors.

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "frit/detail/transforms.hpp"
#include "frit/kernel/value.hpp"

#pragma GCC visibility push(default)
namespace frit {
namespace kernel::detail {

using frit::detail::FlatFunction;
using frit::detail::Tensors;

/// The traces of one element function. `slopes` may be null.
class ElementTraces {
 public:
  explicit ElementTraces(std::string name);

  /// The results' history keeps `owner`, for functions that do not keep alive what they call.
  Tensors call(const FlatFunction& f, const FlatFunction& slopes,
               const std::vector<Operand>& operands,
               const std::shared_ptr<const void>& owner = nullptr) const;
  std::string source(std::string_view language, const FlatFunction& f,
                     const std::vector<Operand>& operands) const;

 private:
  std::shared_ptr<class ElementTraceCache> cache_;
};

template <std::size_t>
using EachValue = const Value&;

template <typename Result>
constexpr std::size_t count_of() {
  if constexpr (std::is_base_of_v<Tensor, Result>) {
    return 1;
  } else {
    return std::tuple_size_v<Result>;
  }
}

template <typename Function, std::size_t... kAt>
FlatFunction flattened(std::shared_ptr<Function> f, std::index_sequence<kAt...>) {
  return [f = std::move(f)](const Tensors& values) {
    const std::array<Value, sizeof...(kAt)> operands{values[kAt]...};
    const auto result = (*f)(operands[kAt]...);
    if constexpr (std::is_base_of_v<Tensor, decltype(result)>) {
      return Tensors{result};
    } else {
      return std::apply([](const auto&... each) { return Tensors{each...}; }, result);
    }
  };
}

}  // namespace kernel::detail

/// The options of `elementwise`.
struct ElementwiseOptions {
  /// What errors and `explain` call it.
  std::string name = "elementwise";
};

/// What `elementwise` returns.
template <typename Function, typename Slopes = std::nullptr_t>
class ElementFunction {
 public:
  ElementFunction(Function f, Slopes slopes, const ElementwiseOptions& options)
      : f_(std::make_shared<Function>(std::move(f))),
        slopes_(std::make_shared<Slopes>(std::move(slopes))),
        traces_(options.name) {}

  /// Takes tensors, which broadcast and keep their dtypes, and numbers, which are run-time scalars.
  /// Gives a tensor, or an array of them if the function returns a pair, a tuple or an array.
  template <typename... Operands>
  auto operator()(const Operands&... operands) const {
    using Result = std::decay_t<
        std::invoke_result_t<Function&, kernel::detail::EachValue<sizeof(Operands)>...>>;
    constexpr std::size_t kResults = kernel::detail::count_of<Result>();
    detail::FlatFunction slopes;
    if constexpr (!std::is_null_pointer_v<Slopes>) {
      slopes = kernel::detail::flattened(
          slopes_, std::make_index_sequence<sizeof...(Operands) + kResults>());
    }
    const detail::Tensors results =
        traces_.call(kernel::detail::flattened(f_, std::index_sequence_for<Operands...>()), slopes,
                     {Operand(operands)...});
    if constexpr (std::is_base_of_v<Tensor, Result>) {
      return results[0];
    } else {
      return detail::with_tensors(std::array<Tensor, kResults>(), results);
    }
  }

  /// As `Kernel::source`, for the function alone on such operands.
  template <typename... Operands>
  std::string source(std::string_view language, const Operands&... operands) const {
    return traces_.source(language,
                          kernel::detail::flattened(f_, std::index_sequence_for<Operands...>()),
                          {Operand(operands)...});
  }

 private:
  std::shared_ptr<Function> f_;
  std::shared_ptr<Slopes> slopes_;
  kernel::detail::ElementTraces traces_;
};

/// Turns `f`, which takes and returns `kernel::Value`s and may branch and loop, into an operation
/// that broadcasts and fuses like frit's own. Unless `f` loops, it has derivatives of every order.
/// `f` is traced for each set of dtypes, with what it captures as constants. So capture by
/// value, and pass what changes as an operand.
template <typename Function>
ElementFunction<Function> elementwise(Function f, const ElementwiseOptions& options = {}) {
  return {std::move(f), nullptr, options};
}

/// The same with a derivative given by hand. `slopes` is an element function of the operands and
/// then the results. It returns each result's partial derivative by each operand, result by result.
template <typename Function, typename Slopes>
  requires(!std::is_same_v<Slopes, ElementwiseOptions>)
ElementFunction<Function, Slopes> elementwise(Function f, Slopes slopes,
                                              const ElementwiseOptions& options = {}) {
  return {std::move(f), std::move(slopes), options};
}

}  // namespace frit
#pragma GCC visibility pop
