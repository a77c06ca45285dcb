// The activation layers of `frit.nn`, and their functions that `frit` itself lacks.

#include "frit/nn/activations.hpp"

#include "bindings/nn/classes.hpp"

namespace frit::python {

void bind_activations(nb::module_& module) {
  bind_layer<nn::ReLU>(module, {"ReLU", "`frit.relu` as a layer.", "InPlace"});
  bind_layer<nn::ReLU6>(module, {"ReLU6", "`relu6` as a layer.", "InPlace"});
  bind_layer<nn::LeakyReLU>(module, {"LeakyReLU", "`frit.leaky_relu` as a layer.", "InPlace"});
  bind_layer<nn::PReLU>(module, {"PReLU", "`prelu` with a weight of shape (num_parameters,)."});
  bind_layer<nn::ELU>(module, {"ELU", "`frit.elu` as a layer.", "InPlace"});
  bind_layer<nn::SELU>(module, {"SELU", "`selu` as a layer.", "InPlace"});
  bind_layer<nn::GELU>(module, {"GELU", "`frit.gelu` or `frit.gelu_tanh` as a layer."});
  bind_layer<nn::SiLU>(module, {"SiLU", "`frit.silu` as a layer.", "InPlace"});
  bind_layer<nn::Mish>(module, {"Mish", "`mish` as a layer.", "InPlace"});
  bind_layer<nn::Hardswish>(module, {"Hardswish", "`hardswish` as a layer.", "InPlace"});
  bind_layer<nn::Hardsigmoid>(module, {"Hardsigmoid", "`hardsigmoid` as a layer.", "InPlace"});
  bind_layer<nn::Sigmoid>(module, {"Sigmoid", "`frit.sigmoid` as a layer."});
  bind_layer<nn::Tanh>(module, {"Tanh", "`frit.tanh` as a layer."});
  bind_layer<nn::Softplus>(
      module, {"Softplus", "`frit.softplus(beta * x) / beta`, or x where beta * x > threshold."});
  bind_layer<nn::GLU>(module, {"GLU", "`glu` as a layer."});
  bind_layer<nn::Softmax>(
      module,
      {"Softmax", "`frit.softmax` along `dim`. With None, that is 1, or 0 for 1 or 3 axes."});
  bind_layer<nn::LogSoftmax>(module, {"LogSoftmax", "`frit.log_softmax`, with `Softmax`'s `dim`."});

  bind_function(module, "relu6", nn::relu6, "x"_a, "`frit.relu`, but at most 6.");
  bind_function(module, "hardsigmoid", nn::hardsigmoid, "x"_a, "`relu6(x + 3) / 6`.");
  bind_function(module, "hardswish", nn::hardswish, "x"_a, "`x * hardsigmoid(x)`.");
  bind_function(module, "mish", nn::mish, "x"_a, "`x * tanh(softplus(x))`.");
  bind_function(module, "selu", nn::selu, "x"_a,
                "`frit.elu`, scaled so that a mean of 0 and a variance of 1 stay so.");
  bind_function(module, "glu", nn::glu, "x"_a, "dim"_a = -1,
                "The first half along `dim`, times the sigmoid of the second.");
  bind_function(module, "prelu", nn::prelu, "x"_a, "weight"_a,
                "`frit.leaky_relu` with one slope, or with one for each channel along axis 1.");
}

}  // namespace frit::python
