// The module `frit.random`.

#include "frit/random.hpp"

#include <new>

#include "conversion/arguments.hpp"

namespace frit::python {
namespace {

using random::Generator;

Returned<"tuple[int, int]"> state_of(const Generator& generator) {
  const random::State state = generator.state();
  return {nb::make_tuple(state.seed, state.counter)};
}

void set_state(Generator& generator, Integers state) {
  if (!is_sequence(state) || nb::len(state.object) != 2) {
    fail<TypeError>("Generator: a state is a pair (seed, counter), not {}.",
                    nb::repr(state.object).c_str());
  }
  const nb::tuple pair(state.object);
  generator.set_state({to_word("Generator", pair[0]), to_word("Generator", pair[1])});
}

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator", nb::is_final(),
                        "A stream of random numbers. Several threads may draw from one.")
      .def(
          "__init__",
          [](Generator* self, Integer seed) {
            new (self) Generator(seed.object.is_none() ? Generator()
                                                       : Generator(to_word("Generator", seed)));
          },
          "seed"_a = nb::none(),
          "Different seeds give independent streams. By default the operating system gives one.")
      .def_prop_rw(
          "state", state_of, set_state,
          "The seed, and how many elements have been drawn. Setting it makes the stream go\n"
          "on from there.")
      .def("__getstate__", state_of)
      .def("__setstate__", [](Generator* self, Integers state) {
        Generator restored(0);
        set_state(restored, state);
        new (self) Generator(restored);
      });
}

random::Options to_draw_options(std::string_view op, nb::handle dtype, nb::handle device,
                                nb::handle generator) {
  return {to_optional_dtype(op, dtype), to_optional_device(op, device),
          to_generator(op, generator)};
}

void bind_floats(nb::module_& module, const char* name,
                 Tensor (*draw)(const Shape&, const random::Options&), const char* summary) {
  module.def(
      name,
      [name, draw](Integers shape, DTypeLike dtype, DeviceLike device,
                   OptionalGenerator generator) {
        return wrap(draw(to_shape(name, shape), to_draw_options(name, dtype, device, generator)));
      },
      "shape"_a = nb::tuple(), nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
      "generator"_a = nb::none(), summary);
}

auto draw_integers(Integer low, Integer high, Integers shape, DTypeLike dtype, DeviceLike device,
                   OptionalGenerator generator, bool endpoint) {
  constexpr std::string_view kOp = "integers";
  const random::Options given = to_draw_options(kOp, dtype, device, generator);
  return wrap(random::integers(to_scalar(kOp, low), to_scalar(kOp, high), to_shape(kOp, shape),
                               {given.dtype, given.device, given.generator, endpoint}));
}

auto draw_permutation(Integer n, DTypeLike dtype, DeviceLike device, OptionalGenerator generator) {
  constexpr std::string_view kOp = "permutation";
  return wrap(
      random::permutation(to_integer(kOp, n), to_draw_options(kOp, dtype, device, generator)));
}

auto draw_categories(TensorLike logits, Integer axis, DTypeLike dtype, DeviceLike device,
                     OptionalGenerator generator) {
  constexpr std::string_view kOp = "categorical";
  const random::Options given = to_draw_options(kOp, dtype, device, generator);
  return wrap(
      random::categorical(*TensorArgument(kOp, logits, given.device),
                          {to_integer(kOp, axis), given.dtype, given.device, given.generator}));
}

}  // namespace

void bind_random() {
  nb::module_ module = new_module("frit.random");
  module.doc() =
      "Random numbers. Each is a function of a seed and a counter, so draws are lazy, fuse with\n"
      "their users, and are the same on every device. They are not fit for cryptography.";
  bind_generator(module);
  module.def(
      "default_generator", random::default_generator,
      "The generator of the draws that name none. Until `seed` is called, it differs from run\n"
      "to run. In each forked child it starts a stream of its own.");
  module.def(
      "seed", [](Integer value) { random::seed(to_word("seed", value)); },
      nb::sig("def seed(value: SupportsIndex, /) -> None"),
      "Starts the default generator afresh, as a new `Generator` with that seed starts.");
  bind_floats(module, "uniform", random::uniform, "Floats from 0 up to but never including 1.");
  bind_floats(module, "normal", random::normal,
              "Normally distributed floats with mean 0 and variance 1.");
  module.def("integers", draw_integers, "low"_a, "high"_a, "shape"_a = nb::tuple(), nb::kw_only(),
             "dtype"_a = nb::none(), "device"_a = nb::none(), "generator"_a = nb::none(),
             "endpoint"_a = false,
             "Equally likely integers from `low` up to `high`, which only `endpoint` includes.");
  module.def("permutation", draw_permutation, "n"_a, nb::kw_only(), "dtype"_a = nb::none(),
             "device"_a = nb::none(), "generator"_a = nb::none(),
             "The integers from 0 up to `n`, in a random order.");
  module.def("categorical", draw_categories, "logits"_a, "axis"_a = -1, nb::kw_only(),
             "dtype"_a = nb::none(), "device"_a = nb::none(), "generator"_a = nb::none(),
             "For each row, a position drawn with the probabilities softmax(logits). For several\n"
             "draws from one row, broadcast it. A row with a NaN, or with only -inf, is a\n"
             "`ValueError` when the result is evaluated.");
  bind_distributions(module);
}

}  // namespace frit::python
