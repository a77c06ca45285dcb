#include "module.hpp"

#include "conversion/errors.hpp"
#include "frit/evaluation.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// The class of such functions is frit's own, by NB_DOMAIN, but refuses to be assigned to.
void give_signatures(nb::handle function) {
  PyTypeObject* type = Py_TYPE(function.ptr());
  nb::borrow<nb::dict>(type->tp_dict)["__signature__"] =
      nb::builtins()["property"](nb::cpp_function([](nb::handle self) {
        return nb::module_::import_("frit._signatures").attr("signature_of")(self);
      }));
  PyType_Modified(type);
}

}  // namespace

nb::module_ new_module(const char* name) {
  return nb::borrow<nb::module_>(checked(Py_XNewRef(PyImport_AddModule(name))));
}

}  // namespace frit::python

NB_MODULE(_core, module) {
  using namespace frit::python;
  module.doc() = "The compiled part of frit. Import its names from frit itself.";
  // A tensor that is still alive when the interpreter exits is no fault, and is not worth a report.
  nb::set_leak_warnings(false);
  register_errors();
  join_evaluations();
  module.attr("__version__") = frit::version().c_str();

  bind_dtypes(module);
  bind_devices(module);
  bind_tensor(module);
  bind_assignment(module);
  bind_dtype_info(module);
  bind_dlpack(module);
  bind_pickling(module);
  bind_creation(module);
  bind_elementwise(module);
  bind_views(module);
  bind_indexing(module);
  bind_sorting(module);
  bind_convolution(module);
  bind_reductions(module);
  bind_contractions(module);
  bind_linalg();
  bind_quantized(module);
  bind_rearranging(module);
  bind_fft();
  bind_everyday(module);
  bind_random();
  bind_autodiff(module);
  bind_loops(module);
  bind_evaluation(module);
  bind_profile(module);
  bind_files(module);
  nb::module_ kernels = new_module("frit._kernel_core");
  bind_kernel_language(kernels);
  bind_kernel_launches(kernels);
  nb::module_ networks = new_module("frit._nn");
  // What generate_classes.py reads.
  for (const char* list : {"_functions", "_layers", "_optimizers"})
    networks.attr(list) = nb::list();
  for (const auto bind : {bind_parameters, bind_batches, bind_optimizers, bind_clipping,
                          bind_states, bind_layers, bind_spatial, bind_recurrent, bind_activations,
                          bind_attention, bind_losses, bind_initialisers, bind_model_changes})
    bind(networks);
  bind_distributed();
  bind_methods(module);
  give_hints(module);
  give_signatures(module.attr("asarray"));
}
