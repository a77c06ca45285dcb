// What changes or stores a whole module. The GIL is kept while its tensors are read or written.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/files.hpp"
#include "bindings/nn/bindings.hpp"
#include "frit/nn/checkpoint.hpp"
#include "frit/nn/functional_call.hpp"
#include "internal/mutation.hpp"
#include "interpreter/exit.hpp"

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

/// Calls `function` while the module's parameters and buffers at those paths hold the tensors.
Returned<"Any"> call_with(nb::handle module, TensorMapping tensors,
                          Hinted<"Callable[[], object]"> function) {
  constexpr std::string_view kOp = "functional_call";
  const TensorDict given = to_tensor_dict(kOp, tensors);
  const Mirror mirror(kOp, module);
  const frit::detail::LentTensors lent(mirror, given);
  struct Retiring {
    ~Retiring() { own.retire_values(); }
    const Mirror& own;
  } const retiring{mirror};
  return {call_python(function)};
}

optim::GradScaler* to_scaler(std::string_view op, nb::handle scaler) {
  optim::GradScaler* core = nullptr;
  if (!scaler.is_none() &&
      (!nb::try_cast(nb::getattr(scaler, "_core", scaler), core) || core == nullptr))
    fail<TypeError>("{}: expected an optim.GradScaler or None, but got an object of type {}.", op,
                    class_of(scaler));
  return core;
}

using ScalerObject = Hinted<"frit.optim.GradScaler">;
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
              OptionalGenerator generator, Hinted<"Mapping[str, str]"> metadata,
              ScalerObject scaler) {
  constexpr std::string_view kOp = "save_checkpoint";
  const auto [core, position] = to_run(kOp, optimizer, batches);
  const KeepGil keep_gil;
  nn::save_checkpoint(
      to_path(kOp, path), Mirror(kOp, model), nb::cast<optim::Optimizer&>(core),
      {position, to_generator(kOp, generator), to_metadata(kOp, metadata), to_scaler(kOp, scaler)});
}

std::map<std::string, std::string> load_all(PathLike path, ModuleObject model,
                                            OptimizerObject optimizer, BatchesObject batches,
                                            OptionalGenerator generator, ScalerObject scaler) {
  constexpr std::string_view kOp = "load_checkpoint";
  const auto [core, position] = to_run(kOp, optimizer, batches);
  auto& own = nb::cast<optim::Optimizer&>(core);
  const std::filesystem::path file = to_path(kOp, path);
  const nn::LoadCheckpointOptions options{position, to_generator(kOp, generator),
                                          to_scaler(kOp, scaler)};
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
  module.def("call_with", call_with);
  module.def("overwrite", overwrite, "x"_a, "value"_a);
  module.def("convert", convert, "module"_a, "dtype"_a.none(), "device"_a.none());
  module.def(
      "save_checkpoint", save_all, "path"_a, "model"_a, "optimizer"_a, nb::kw_only(),
      "batches"_a = nb::none(), "generator"_a = nb::none(), "metadata"_a = nb::none(),
      "scaler"_a = nb::none(),
      "Writes their state, and that of the given or default generator, as `frit.save` does.\n"
      "The optimiser's goes by the parameters' paths in the model, and has the values of\n"
      "those that the model lacks. With a sharded optimiser, all ranks call it, and the first\n"
      "writes the whole state.");
  module.def(
      "load_checkpoint", load_all, "path"_a, "model"_a, "optimizer"_a, nb::kw_only(),
      "batches"_a = nb::none(), "generator"_a = nb::none(), "scaler"_a = nb::none(),
      "Restores all that `save_checkpoint` wrote, or after an error none of it. Returns the\n"
      "metadata.");
}

}  // namespace frit::python
