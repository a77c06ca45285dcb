#pragma once

// The parts of the extension module, one per file.

#include <nanobind/nanobind.h>

namespace frit::python {

namespace nb = nanobind;
using namespace nb::literals;

/// A module that `import` finds from now on, although it has no file.
nb::module_ new_module(const char* name);

void bind_dtypes(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_assignment(nb::module_& module);
void bind_dtype_info(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_pickling(nb::module_& module);
void bind_creation(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_views(nb::module_& module);
void bind_indexing(nb::module_& module);
void bind_sorting(nb::module_& module);
void bind_convolution(nb::module_& module);
void bind_reductions(nb::module_& module);
void bind_contractions(nb::module_& module);
/// Makes the module `frit._linalg`, on which `frit.linalg` is written.
void bind_linalg();
void bind_quantized(nb::module_& module);
void bind_rearranging(nb::module_& module);
/// Makes the module `frit.fft`.
void bind_fft();
void bind_everyday(nb::module_& module);
/// Makes the module `frit.random`.
void bind_random();
void bind_distributions(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_autodiff(nb::module_& module);
void bind_loops(nb::module_& module);
void bind_evaluation(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_files(nb::module_& module);
// These two fill the module `frit._kernel_core`.
void bind_kernel_language(nb::module_& module);
void bind_kernel_launches(nb::module_& module);
// These fill the module `frit._nn`, on which `frit.nn` and `frit.optim` are written.
void bind_parameters(nb::module_& module);
void bind_model_changes(nb::module_& module);
void bind_states(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_activations(nb::module_& module);
void bind_spatial(nb::module_& module);
void bind_recurrent(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_losses(nb::module_& module);
void bind_initialisers(nb::module_& module);
void bind_batches(nb::module_& module);
void bind_optimizers(nb::module_& module);
void bind_clipping(nb::module_& module);
/// Makes the module `frit.distributed`.
void bind_distributed();
// These two come last, since they go through what the others have bound.
void bind_methods(nb::module_& module);
void give_hints(nb::module_& module);

}  // namespace frit::python
