#include "frit/nn/clipping.hpp"

#include "bindings/nn/bindings.hpp"
#include "frit/evaluation.hpp"
#include "internal/mutation.hpp"

namespace frit::python {
namespace {

/// Clipping by norm evaluates the CPU's gradients, and keeps the GIL. This lets other threads run
/// during the backward pass.
void evaluate_ahead(const Gradients& gradients, const std::vector<nn::Parameter>& parameters) {
  std::vector<Tensor> pending;
  for (const nn::Parameter& each : parameters) {
    if (each->device() != host() || !gradients.contains(each)) continue;
    if (Tensor gradient = gradients[each]; internal::has_value(gradient))
      pending.push_back(std::move(gradient));
  }
  without_gil([&] { eval(pending); });
}

}  // namespace

void bind_clipping(nb::module_& module) {
  module.def(
      "clip_grad_norm",
      [](Hinted<"Gradients"> gradients, ParameterList parameters, RealNumber max_norm) {
        constexpr std::string_view kOp = "clip_grad_norm";
        const std::vector<nn::Parameter> list = to_parameters(kOp, parameters);
        const double limit = to_double(kOp, max_norm);
        evaluate_ahead(to_gradients(kOp, gradients), list);
        const KeepGil keep_gil;
        return wrap(nn::clip_grad_norm(to_gradients(kOp, gradients), list, limit));
      },
      "gradients"_a, "parameters"_a, "max_norm"_a,
      "Scales the parameters' gradients so that the Euclidean norm of all together is at most\n"
      "`max_norm`. Returns the norm that they had.");
  module.def(
      "clip_grad_value",
      [](Hinted<"Gradients"> gradients, ParameterList parameters, RealNumber clip_value) {
        constexpr std::string_view kOp = "clip_grad_value";
        const KeepGil keep_gil;
        nn::clip_grad_value(to_gradients(kOp, gradients), to_parameters(kOp, parameters),
                            to_double(kOp, clip_value));
      },
      "gradients"_a, "parameters"_a, "clip_value"_a,
      "Brings each element of the parameters' gradients within `clip_value` of zero.");
  export_function(module, "clip_grad_norm");
  export_function(module, "clip_grad_value");
}

}  // namespace frit::python
