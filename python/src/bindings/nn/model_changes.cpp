// `quantize`, `add_lora` and `merge_lora`, which run on C++ layers that stand for a model's own.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/nn/bindings.hpp"
#include "bindings/quantized.hpp"
#include "frit/nn.hpp"

namespace frit::python {
namespace {

using ModelObject = Hinted<"frit.nn.Module">;
using Targets = Hinted<"str | Iterable[str]">;

/// A model's layers of the classes that those functions know, under their whole paths. They share
/// the parameters and buffers of the Python objects.
class KnownLayers : public nn::Module {
 public:
  KnownLayers(std::string_view op, nb::handle model) {
    check_is_module(op, model);
    const nb::object classes = nb::module_::import_("frit.nn");
    for (const nb::handle entry : model.attr("named_modules")()) {
      const nb::object name = entry[0], object = entry[1];
      const std::string path = nb::len(name) > 0 ? to_text(name) : class_of(object);
      if (nb::isinstance(object, classes.attr("Linear"))) {
        linears.emplace_back(object, &add_shared<nn::Linear>(path, object));
      } else if (nb::isinstance(object, classes.attr("Embedding"))) {
        add_shared<nn::Embedding>(path, object);
      } else if (nb::isinstance(object, classes.attr("MultiheadAttention"))) {
        add_shared<nn::MultiheadAttention>(path, object);
      }
    }
  }

  std::vector<std::pair<nb::object, nn::Linear*>> linears;

 private:
  template <typename Layer>
  Layer& add_shared(const std::string& path, nb::handle object) {
    Layer& layer = add(path, Layer(nn::Definition::Blank()));
    for (const auto& member : layer.members()) {
      const nb::object part = nb::getattr(object, member->name.c_str(), nb::none());
      if (Py_TYPE(part.ptr()) == parameter_class) {
        if (auto* own = std::get_if<nn::Parameter>(&member->part))
          *own = nn::Parameter(to_mutable_tensor(part).contents());
      } else if (Py_TYPE(part.ptr()) == buffer_class) {
        if (auto* own = std::get_if<nn::Buffer>(&member->part)) *own = to_buffer(path, part);
      }
    }
    return layer;
  }
};

/// `None` stands for all layers. An empty list must not, as it may be the result of a search.
std::vector<std::string> to_targets(std::string_view op, nb::handle given) {
  if (given.is_none()) return {};
  if (PyUnicode_Check(given.ptr())) return {to_text(given)};
  const auto refuse = [&](nb::handle found) {
    fail<TypeError>("{}: targets must be names of layers, but got an object of type {}.", op,
                    class_of(found));
  };
  if (!nb::isinstance<nb::iterable>(given)) refuse(given);
  std::vector<std::string> targets;
  for (const nb::handle each : given) {
    if (!PyUnicode_Check(each.ptr())) refuse(each);
    targets.push_back(to_text(each));
  }
  if (targets.empty()) fail<ValueError>("{}: targets is empty. For all layers, leave it out.", op);
  return targets;
}

std::vector<std::string> quantize_model(ModelObject model, Hinted<"str"> format, Targets targets) {
  constexpr std::string_view kOp = "quantize";
  const nn::QuantizeOptions options{to_targets(kOp, targets)};
  KnownLayers layers(kOp, model);
  const KeepGil keep_gil;
  for (const nn::Parameter& each : layers.parameters()) retire(*each);
  return nn::quantize(layers, to_format(kOp, format), options);
}

Returned<"list[Parameter]"> add_adapters(ModelObject model, Integer rank, RealNumber alpha,
                                         Targets targets) {
  constexpr std::string_view kOp = "add_lora";
  const nn::LoraOptions options{to_integer(kOp, rank), to_optional_double(kOp, alpha),
                                to_targets(kOp, targets)};
  KnownLayers layers(kOp, model);
  Mirror whole(kOp, model);
  {
    const KeepGil keep_gil;
    whole.retire_values();
    nn::add_lora(layers, options);
    whole.set_requires_grad(false);
  }
  for (const auto& [object, layer] : layers.linears) {
    if (!layer->lora_a.defined()) continue;
    object.attr("lora_a") = to_object(layer->lora_a);
    object.attr("lora_b") = to_object(layer->lora_b);
    object.attr("lora_scale") = to_object(layer->lora_scale);
    object.attr("lora_rank") = options.rank;
  }
  nb::list adapters;
  for (const nb::handle each : model.object.attr("parameters")()) {
    if (nb::cast<bool>(each.attr("requires_grad"))) adapters.append(each);
  }
  return {adapters};
}

/// Layer by layer, since each object holds its old weight until it is given the new one.
void merge_adapters(ModelObject model, bool requantize) {
  KnownLayers layers("merge_lora", model);
  std::erase_if(layers.linears, [](const auto& each) { return !each.second->lora_a.defined(); });
  if (layers.linears.empty()) return nn::merge_lora(layers);  // For its error.
  for (const auto& [object, layer] : layers.linears) {
    nn::merge_lora(*layer, {requantize});
    object.attr("weight") = to_object(layer->weight);
    for (const char* name : {"lora_a", "lora_b", "lora_scale", "lora_rank"})
      object.attr("__dict__").attr("pop")(name, nb::none());
  }
}

}  // namespace

void bind_model_changes(nb::module_& module) {
  module.def(
      "quantize", quantize_model, "model"_a, "format"_a, nb::kw_only(), "targets"_a = nb::none(),
      "Rounds the weights of the `Linear`, `Embedding` and `MultiheadAttention` layers to the\n"
      "format, in place, and freezes them. `targets` chooses layers by their paths or the\n"
      "endings of those. Returns the paths of the layers that stay as they were, since the\n"
      "format's blocks do not divide their rows. If that is all of them, it raises.");
  module.def(
      "add_lora", add_adapters, "model"_a, "rank"_a = nn::LoraOptions().rank,
      "alpha"_a = nb::none(), "targets"_a = nb::none(),
      "Freezes the model, and gives its `Linear` layers low-rank adapters, whose results are\n"
      "scaled by `alpha / rank`. By default `alpha` is the rank. `targets` chooses layers by\n"
      "their paths or the endings of those. Returns the new parameters, for an optimiser.");
  module.def(
      "merge_lora", merge_adapters, "model"_a, nb::kw_only(), "requantize"_a = false,
      "Adds each adapter to its layer's weight, and removes it. The sum is a new, frozen\n"
      "parameter in float32 or wider. With `requantize`, the weight keeps its format and dtype\n"
      "instead, and loses the changes that are small beside its step.");
  for (const char* name : {"quantize", "add_lora", "merge_lora"}) export_function(module, name);
}

}  // namespace frit::python
