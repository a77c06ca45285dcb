#pragma once

// Whole kernels: a function that each thread of a grid runs.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "frit/kernel/array.hpp"

#pragma GCC visibility push(default)
namespace frit::kernel {

/// The options of a `Kernel`.
struct KernelOptions {
  /// A workgroup's extents, one for each axis of the grid. With them, the grid is rounded up to
  /// whole workgroups, so the kernel must test for threads past its end.
  Shape workgroup{};
  /// Without the checks, a bad index is undefined behaviour, and a launch never waits for a GPU.
  bool check_bounds = true;
  /// What errors call the parameters, in order.
  std::vector<std::string> names{};
};

/// What a launch needs besides its arguments.
struct Launch {
  /// A tensor for each output, with its shape, its dtype and the values that it starts from. These
  /// tensors do not change. `zeros` cost nothing where each thread stores at its own index.
  std::vector<Tensor> outputs;
  /// The threads along each axis; by default, one for each element of the first output.
  std::optional<Shape> grid{};
};

namespace detail {

/// What a parameter wants to be. With `kAny`, a tensor with axes is an array, and all else a value.
enum class Role : std::uint8_t { kAny, kArray, kValue, kConstant };
using Parameter = std::variant<Array, Value, Scalar>;

/// A kernel's function, for any number of parameters unless it has `roles`.
struct Body {
  std::function<void(const std::vector<Parameter>&)> function;
  std::optional<std::vector<Role>> roles{};
};

template <typename T>
constexpr Role role_of() {
  static_assert(std::is_same_v<T, Array> || std::is_base_of_v<T, Value> || std::is_arithmetic_v<T>,
                "A kernel's parameter is an Array, a Value, or a plain number for a constant.");
  return std::is_same_v<T, Array>      ? Role::kArray
         : std::is_base_of_v<T, Value> ? Role::kValue
                                       : Role::kConstant;
}

/// Throws unless the dtype holds the number, without its being truncated to an integer.
Scalar checked_constant(Scalar number, DType dtype);

template <typename T>
T parameter_as(const Parameter& parameter) {
  if constexpr (std::is_arithmetic_v<T>) {
    return checked_constant(std::get<Scalar>(parameter), dtype_of<T>()).template as<T>();
  } else {
    return std::get<std::conditional_t<std::is_same_v<T, Array>, Array, Value>>(parameter);
  }
}

template <typename... Parameters>
Body body_of(std::function<void(Parameters...)> f) {
  const auto call = [f = std::move(f)](const std::vector<Parameter>& given) {
    [&]<std::size_t... kAt>(std::index_sequence<kAt...>) {
      f(parameter_as<std::remove_cvref_t<Parameters>>(given[kAt])...);
    }(std::index_sequence_for<Parameters...>());
  };
  return {call, std::vector<Role>{role_of<std::remove_cvref_t<Parameters>>()...}};
}

}  // namespace detail

/// A function for one thread of a grid. It is traced once for each set of dtypes, ranks and
/// constants that it meets; sizes and run-time scalars change nothing. Copies share their traces.
class Kernel {
 public:
  /// `f` returns nothing. Its parameters are a launch's arguments, and then an `Array` for each
  /// output. An `Array` takes a tensor. A `Value` takes a number, which is a run-time scalar, or a
  /// tensor without axes. A plain `int`, `double` or `bool` takes a compile-time constant.
  template <typename Function>
  Kernel(std::string name, Function f, KernelOptions options = {})
      : Kernel(std::move(name), detail::body_of(std::function(std::move(f))), std::move(options)) {}
  /// For bindings to other languages. Not for users.
  Kernel(std::string name, detail::Body body, KernelOptions options = {});

  /// Returns the outputs of the grid, which runs on the arguments' device when one is needed. They
  /// have no derivative: `CustomOp` and `custom_vjp` add one.
  template <typename... Arguments>
  std::vector<Tensor> operator()(const Launch& launch, const Arguments&... arguments) const {
    return call(launch, {Operand(arguments)...});
  }
  /// The same for a list that is put together at run time.
  std::vector<Tensor> call(const Launch& launch, const std::vector<Operand>& arguments) const;

  /// The text of the kernel for such a launch, which needs no device and evaluates nothing.
  /// `language` is "ir" for one thread's program, "cpu" for that program on vector lanes, or
  /// "cuda", "opencl" or "metal" for the source that their compilers get.
  std::string source(std::string_view language, const Launch& launch,
                     const std::vector<Operand>& arguments) const;

 private:
  std::shared_ptr<class TraceCache> traces_;
};

}  // namespace frit::kernel
#pragma GCC visibility pop
