#include "frit/sorting.hpp"

#include <array>

#include "bindings/calls.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// An instance of the named tuple of that name in `frit._results`.
template <Literal kName, typename... Tensors>
Returned<kName> named_tuple(const Tensors&... members) {
  return {make_result<kName>(wrap(members)...)};
}

void bind_sort(nb::module_& module, const char* name,
               Tensor (*function)(const Tensor&, const SortOptions&), const char* summary) {
  bind_with_options<std::int64_t, bool, bool>(module, name, function, nb::arg(), "axis"_a = -1,
                                              nb::kw_only(), "descending"_a = false,
                                              "stable"_a = true, summary);
}

auto top(const Tensor& x, std::int64_t k, std::int64_t axis, bool largest) {
  const auto [values, indices] = topk(x, k, {axis, largest});
  return named_tuple<"TopkResult">(values, indices);
}

auto search(TensorLike haystack, TensorLike values, Hinted<"Literal['left', 'right']"> side,
            TensorLike sorter) {
  constexpr std::string_view kOp = "searchsorted";
  const std::array all{haystack.object, values.object, sorter.object};
  const TensorArgument sorted(kOp, haystack, all);
  const Device device = (*sorted).device();
  SearchsortedOptions options{
      .side = choose<Side>(kOp, "side", side, {{"left", Side::kLeft}, {"right", Side::kRight}})};
  if (!sorter.object.is_none()) options.sorter = to_indices(kOp, sorter, device);
  if (!is_plain_number(values))
    return wrap(searchsorted(*sorted, *TensorArgument(kOp, values, all), options));
  return wrap(
      searchsorted(*sorted, to_scalar(kOp, values, is_inexact((*sorted).dtype())), options));
}

auto is_in(TensorLike elements, TensorLike others, bool invert) {
  const OperandList both("isin", nb::make_tuple(elements.object, others.object));
  return wrap(without_gil([&] { return isin(both[0], both[1], {invert}); }));
}

/// Calls one of the functions that evaluate their input.
template <typename Result>
Result find_unique(std::string_view op, TensorLike object, Result (*function)(const Tensor&)) {
  const Tensor x = to_tensor(op, object);
  return without_gil([&] { return function(x); });
}

void bind_unique(nb::module_& module) {
  module.def(
      "unique_values",
      [](TensorLike x) { return wrap(find_unique("unique_values", x, unique_values)); },
      "The distinct elements in ascending order, along one axis. Every NaN is distinct, and of\n"
      "equal elements the first stands for all. This evaluates the tensor.");
  module.def(
      "unique_counts",
      [](TensorLike x) {
        const auto [values, counts] = find_unique("unique_counts", x, unique_counts);
        return named_tuple<"UniqueCountsResult">(values, counts);
      },
      "`unique_values`, and how often each occurs. This evaluates the tensor.");
  module.def(
      "unique_inverse",
      [](TensorLike x) {
        const auto [values, inverse] = find_unique("unique_inverse", x, unique_inverse);
        return named_tuple<"UniqueInverseResult">(values, inverse);
      },
      "`unique_values`, and the indices that make the tensor of them again. This evaluates it.");
  module.def(
      "unique_all",
      [](TensorLike x) {
        const auto [values, indices, inverse, counts] = find_unique("unique_all", x, unique_all);
        return named_tuple<"UniqueAllResult">(values, indices, inverse, counts);
      },
      "`unique_values`, where each first occurs, the inverse indices and the counts. This\n"
      "evaluates the tensor.");
}

}  // namespace

void bind_sorting(nb::module_& module) {
  bind_sort(module, "sort", sort,
            "The elements in order along an axis. NaN is above every number, the two zeros are\n"
            "equal, and equal elements keep their order whatever `stable` says.");
  bind_sort(module, "argsort", argsort,
            "The positions along the axis from which `sort` takes its elements.");
  bind_call(module, "topk", "topk", top, nb::arg(), "k"_a, "axis"_a = -1, nb::kw_only(),
            "largest"_a = true,
            "The `k` largest or smallest elements along an axis, the most extreme first, and\n"
            "their positions. They are the first `k` that `sort` would give.");
  module.def("searchsorted", search, nb::arg(), nb::arg(), "side"_a = "left",
             "sorter"_a = nb::none(),
             "For each value in the second argument, the position at which it would keep the\n"
             "first ascending. That has one axis, and is sorted unless `sorter` sorts it.");
  module.def("isin", is_in, nb::arg(), nb::arg(), nb::kw_only(), "invert"_a = false,
             "For each element of the first argument, whether it equals any of the second's.");
  bind_unique(module);
}

}  // namespace frit::python
