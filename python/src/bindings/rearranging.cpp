// The functions that cut, move, repeat, surround or mask a tensor's elements.

#include "frit/rearranging.hpp"

#include <array>
#include <utility>
#include <vector>

#include "bindings/calls.hpp"
#include "bindings/pad_mode.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

Returned<"list[Tensor]"> split_up(TensorLike object, Integers where, Integer axis) {
  constexpr std::string_view kOp = "split";
  const TensorArgument x(kOp, object);
  const SplitOptions options{.axis = to_integer(kOp, axis)};
  const auto parts = is_sequence(where) ? split(*x, to_shape(kOp, where), options)
                                        : split(*x, to_integer(kOp, where), options);
  return {make_result<"PartList">(to_list(parts))};
}

Returned<"tuple[Tensor, ...]"> take_apart(TensorLike x, Integer axis) {
  constexpr std::string_view kOp = "unstack";
  return {make_result<"PartTuple">(
      to_list(unstack(*TensorArgument(kOp, x), {.axis = to_integer(kOp, axis)})))};
}

auto repeat_each(TensorLike object, TensorLike repeats, Integer axis) {
  constexpr std::string_view kOp = "repeat";
  const Tensor x = to_tensor(kOp, object);
  const RepeatOptions options{.axis = to_optional_integer(kOp, axis)};
  if (is_plain_number(repeats)) return wrap(repeat(x, to_integer(kOp, repeats), options));
  const Tensor counts = to_indices(kOp, repeats, host());
  return wrap(without_gil([&] { return repeat(x, counts, options); }));
}

auto differences(TensorLike object, Integer n, Integer axis, TensorLike prepend,
                 TensorLike append) {
  constexpr std::string_view kOp = "diff";
  const Tensor x = to_tensor(kOp, object);
  const auto edge = [&](nb::handle given) -> std::optional<Tensor> {
    if (given.is_none()) return std::nullopt;
    if (!is_plain_number(given)) return to_tensor_among(kOp, given, std::array{object.object});
    return where(true, to_scalar(kOp, given, is_inexact(x.dtype())),
                 zeros({}, {x.dtype(), x.device()}));
  };
  return wrap(diff(x, {to_integer(kOp, axis), to_integer(kOp, n), edge(prepend), edge(append)}));
}

/// A value for both ends, or a sequence of one or two.
template <typename T, typename Convert>
std::pair<T, T> to_ends(const char* name, nb::handle object, const Convert& convert) {
  if (!is_sequence(object)) return {convert(object), convert(object)};
  const nb::tuple ends(object);
  if (ends.size() != 1 && ends.size() != 2) {
    fail<ValueError>("pad: {} has {} where it needs a pair, (before, after).", name,
                     nb::repr(object).c_str());
  }
  return {convert(ends[0]), convert(ends[ends.size() - 1])};
}

/// That for all axes, or a sequence of such sequences.
template <typename T, typename Convert>
PerSide<T> to_per_side(const char* name, nb::handle object, const Convert& convert) {
  std::vector<std::pair<T, T>> pairs;
  const nb::tuple items = is_sequence(object) ? nb::tuple(object) : nb::make_tuple(object);
  if (!items.empty() && !is_sequence(items[0])) {
    pairs.push_back(to_ends<T>(name, items, convert));
  } else {
    for (const nb::handle item : items) pairs.push_back(to_ends<T>(name, item, convert));
  }
  return pairs;
}

auto surround(TensorLike object, Hinted<"_Integers | Sequence[_Integers]"> widths, PadModeName mode,
              TensorLike constants) {
  const TensorArgument x("pad", object);
  const auto to_width = [](nb::handle each) { return to_integer("pad", each); };
  const auto to_constant = [&](nb::handle each) {
    return to_scalar("pad", each, is_inexact((*x).dtype()));
  };
  return wrap(
      pad(*x, to_per_side<std::int64_t>("pad_width", widths, to_width),
          {.mode = to_pad_mode("pad", "mode", mode),
           .constant_values = to_per_side<Scalar>("constant_values", constants, to_constant)}));
}

void bind_triangle(nb::module_& module, const char* name,
                   Tensor (*mask)(const Tensor&, const TriangleOptions&), const char* summary) {
  module.def(
      name,
      [name, mask](TensorLike x, Integer k) {
        return wrap(mask(*TensorArgument(name, x), {.k = to_diagonal(name, k)}));
      },
      nb::arg(), "k"_a = 0, summary);
}

}  // namespace

void bind_rearranging(nb::module_& module) {
  module.def("split", split_up, nb::arg(), "indices_or_sections"_a, "axis"_a = 0,
             "So many slices of one length, or the slices before, between and after the positions\n"
             "in a list.");
  module.def("unstack", take_apart, nb::arg(), "axis"_a = 0,
             "The slices at each position along an axis, which they lack.");
  bind_op(module, "copy", copy,
          "The same values, in contiguous memory of their own once they are computed.");
  bind_with_options<Axes>(module, "flip", flip, nb::arg(), "axis"_a = nb::none(),
                          "Reverses the given axes; by default, all.");
  bind_op(
      module, "roll",
      +[](const Tensor& x, const Shape& shift, const Axes& axis) { return roll(x, shift, {axis}); },
      nb::arg(), "shift"_a, "axis"_a = nb::none(),
      "Moves elements towards the end of each given axis, and those that leave it back to its\n"
      "start. With no axis, the tensor is rolled as if it were flat.");
  bind_op(module, "tile", tile, nb::arg(), "repetitions"_a,
          "The whole tensor, so many times along each axis.");
  module.def(
      "repeat", repeat_each, nb::arg(), "repeats"_a, "axis"_a = nb::none(),
      "Each element so many times in a row; with no axis, of the flattened tensor. There may\n"
      "be a count for each position. If those are a tensor, this evaluates it.");
  module.def(
      "diff", differences, nb::arg(), "n"_a = 1, "axis"_a = -1, nb::kw_only(),
      "prepend"_a = nb::none(), "append"_a = nb::none(),
      "Each element along an axis less the one before it, `n` times over. For bools, whether\n"
      "they differ. `prepend` and `append` are joined to the tensor first.");
  bind_triangle(module, "tril", tril, "The last two axes with zeros above diagonal `k`.");
  bind_triangle(module, "triu", triu, "The last two axes with zeros below diagonal `k`.");
  module.def(
      "pad", surround, nb::arg(), "pad_width"_a, "mode"_a = "constant", nb::kw_only(),
      "constant_values"_a = 0,
      "The tensor with more elements around it, as in NumPy. The widths, and the constants,\n"
      "are one number, one pair (before, after), or a pair for each axis.");
}

}  // namespace frit::python
