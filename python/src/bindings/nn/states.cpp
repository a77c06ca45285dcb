// What changes or stores a whole module. The GIL is kept while its tensors are read or written.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/files.hpp"
#include "bindings/nn/bindings.hpp"
#include "frit/nn/checkpoint.hpp"
#include "internal/mutation.hpp"

namespace frit::python {
namespace {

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

using ModuleObject = Hinted<"frit.nn.Module">;
using OptimizerObject = Hinted<"frit.optim.Optimizer">;
using BatchesObject = Hinted<"Batches">;

/// The C++ optimiser behind one of Python's, and the batches or null.
std::pair<nb::object, nn::Batches*> to_run(std::string_view op, nb::handle optimizer,
                                           nb::handle batches) {
  nn::Batches* position = nullptr;
  if (!nb::hasattr(optimizer, "_configured") ||
      !(batches.is_none() || nb::try_cast(batches, position))) {
    fail<TypeError>(
        "{}: expected an optimiser and nn.Batches or None, but got objects of the types {} and {}.",
        op, class_of(optimizer), class_of(batches));
  }
  return {optimizer.attr("_configured")(), position};
}

void save_all(PathLike path, ModuleObject model, OptimizerObject optimizer, BatchesObject batches,
              OptionalGenerator generator, Hinted<"Mapping[str, str]"> metadata) {
  constexpr std::string_view kOp = "save_checkpoint";
  const auto [core, position] = to_run(kOp, optimizer, batches);
  const KeepGil keep_gil;
  nn::save_checkpoint(to_path(kOp, path), Mirror(kOp, model), nb::cast<optim::Optimizer&>(core),
                      {position, to_generator(kOp, generator), to_metadata(kOp, metadata)});
}

std::map<std::string, std::string> load_all(PathLike path, ModuleObject model,
                                            OptimizerObject optimizer, BatchesObject batches,
                                            OptionalGenerator generator) {
  constexpr std::string_view kOp = "load_checkpoint";
  const auto [core, position] = to_run(kOp, optimizer, batches);
  auto& own = nb::cast<optim::Optimizer&>(core);
  const std::filesystem::path file = to_path(kOp, path);
  const nn::LoadCheckpointOptions options{position, to_generator(kOp, generator)};
  Mirror mirror(kOp, model);
  const KeepGil keep_gil;
  mirror.retire_values();
  for (const nn::Parameter& each : own.parameters()) retire(*each);
  Metadata metadata = nn::load_checkpoint(file, mirror, own, options);
  optimizer.object.attr("_take_options")();
  return metadata;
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
  module.def(
      "save_checkpoint", save_all, "path"_a, "model"_a, "optimizer"_a, nb::kw_only(),
      "batches"_a = nb::none(), "generator"_a = nb::none(), "metadata"_a = nb::none(),
      "Writes their state, and that of the given or default generator, as `frit.save` does.\n"
      "The optimiser's goes by the parameters' paths in the model, and has the values of\n"
      "those that the model lacks.");
  module.def(
      "load_checkpoint", load_all, "path"_a, "model"_a, "optimizer"_a, nb::kw_only(),
      "batches"_a = nb::none(), "generator"_a = nb::none(),
      "Restores all that `save_checkpoint` wrote, or after an error none of it. Returns the\n"
      "metadata.");
}

}  // namespace frit::python
