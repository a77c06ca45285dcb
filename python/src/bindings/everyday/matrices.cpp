#include "frit/matrices.hpp"

#include "bindings/everyday/bindings.hpp"

namespace frit::python {

void bind_matrices(nb::module_& module) {
  const auto bind_product = [&](const char* name, decltype(&dot) op, const char* summary) {
    bind_call(module, name, name, op, nb::arg(), nb::arg(), summary);
  };
  bind_product("dot", dot,
               "Sums products over the last axis of the first tensor and the last but one of the\n"
               "second, or its only one. A number scales the other.");
  bind_product("outer", outer, "result[i, j] = a[i] * b[j], after both are flattened.");
  bind_product("kron", kron,
               "The Kronecker product: for each element of the first tensor, a block that is the\n"
               "second times that element.");

  using Whole = std::int64_t;
  bind_with_options<Whole, Whole, Whole>(
      module, "diagonal", diagonal, nb::arg(), "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1,
      "A diagonal of each matrix, along a last axis that replaces the matrix's two. A positive\n"
      "offset is above the main diagonal.");
  bind_with_options<Whole, Whole, Whole, std::optional<DType>>(
      module, "trace", trace, nb::arg(), "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1,
      "dtype"_a = nb::none(), "The sum of each `diagonal`.");
  bind_with_options<Whole>(
      module, "diag", diag, nb::arg(), "k"_a = 0,
      "A matrix's diagonal `k`, or the square matrix that has a vector there and zeros elsewhere.");
}

}  // namespace frit::python
