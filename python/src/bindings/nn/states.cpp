// What changes or stores a whole module. The GIL is kept while places are read or written.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/files.hpp"
#include "bindings/nn/bindings.hpp"
#include "bindings/random.hpp"
#include "frit/nn/checkpoint.hpp"
#include "internal/mutation.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;

auto load_state(nb::handle module, TensorMapping state, bool strict) {
  constexpr std::string_view kOp = "load_state_dict";
  const TensorDict given = to_tensor_dict(kOp, state);
  Mirror mirror(kOp, module);
  const KeepGil keep_gil;
  mirror.retire_values();
  nn::IncompatibleKeys keys = mirror.load_state_dict(given, {strict});
  return std::pair(std::move(keys.missing_keys), std::move(keys.unexpected_keys));
}

void convert(nb::handle module, DTypeLike dtype, DeviceLike device) {
  const CreationOptions options = to_options("to", dtype, device);
  Mirror mirror("to", module);
  const KeepGil keep_gil;
  mirror.retire_values();
  mirror.to(options);
}

void save_all(PathLike path, nb::handle model, const optim::Optimizer& optimizer,
              const nn::Batches* batches, OptionalGenerator generator,
              Hinted<"Mapping[str, str]"> metadata) {
  constexpr std::string_view kOp = "save_checkpoint";
  const KeepGil keep_gil;
  nn::save_checkpoint(to_path(kOp, path), Mirror(kOp, model), optimizer,
                      {batches, to_generator(kOp, generator), to_metadata(kOp, metadata)});
}

Metadata load_all(PathLike path, nb::handle model, optim::Optimizer& optimizer,
                  nn::Batches* batches, OptionalGenerator generator) {
  constexpr std::string_view kOp = "load_checkpoint";
  const std::filesystem::path file = to_path(kOp, path);
  const nn::LoadCheckpointOptions options{batches, to_generator(kOp, generator)};
  Mirror mirror(kOp, model);
  const KeepGil keep_gil;
  mirror.retire_values();
  for (const nn::Parameter& each : optimizer.parameters()) retire(*each);
  return nn::load_checkpoint(file, mirror, optimizer, options);
}

/// For a layer with `inplace`. Unlike `x[...] = value`, it adds no work to the graph.
void overwrite(Tensor& x, const Tensor& value) {
  retire(std::exchange(x, frit::internal::in_place_of(x, value)));
}

}  // namespace

void bind_states(nb::module_& module) {
  module.def("load_state", load_state, "module"_a, "state"_a.none(), "strict"_a);
  module.def("overwrite", overwrite, "x"_a, "value"_a);
  module.def("convert", convert, "module"_a, "dtype"_a.none(), "device"_a.none());
  module.def("save_checkpoint", save_all, "path"_a, "model"_a, "optimizer"_a, "batches"_a.none(),
             "generator"_a.none(), "metadata"_a.none());
  module.def("load_checkpoint", load_all, "path"_a, "model"_a, "optimizer"_a, "batches"_a.none(),
             "generator"_a.none());
}

}  // namespace frit::python
