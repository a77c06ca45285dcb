// The functions that the plain and spatial layers apply, and what those layers start with.

#include "frit/nn/layers.hpp"

#include "bindings/nn/bindings.hpp"
#include "bindings/random.hpp"
#include "frit/nn/spatial.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;

void bind_plain(nb::module_& module) {
  module.def(
      "linear",
      [](TensorLike x, TensorLike weight, TensorLike bias) {
        const TensorsAmong all("linear", {x, weight, bias});
        return wrap(nn::linear(all.required(x), all.required(weight), all.optional(bias)));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "`x @ weight.T + bias`.");
  module.def(
      "new_linear",
      [](Integer inputs, Integer outputs, bool bias, DTypeLike dtype, DeviceLike device) {
        constexpr std::string_view kOp = "Linear";
        const CreationOptions place = to_options(kOp, dtype, device);
        return members_of(nn::Linear(to_integer(kOp, inputs), to_integer(kOp, outputs),
                                     {bias, place.dtype, place.device}));
      },
      "inputs"_a, "outputs"_a, "bias"_a, "dtype"_a.none(), "device"_a.none());
  module.def(
      "embedding",
      [](TensorLike indices, TensorLike weight, Integer padding_idx) {
        constexpr std::string_view kOp = "embedding";
        const Tensor table = TensorsAmong(kOp, {indices, weight}).required(weight);
        return wrap(nn::embedding(to_indices(kOp, indices, table.device()), table,
                                  to_optional_integer(kOp, padding_idx)));
      },
      "indices"_a, "weight"_a, "padding_idx"_a = nb::none(),
      "The rows of `weight` that the indices name. A negative index is an `IndexError`. The row\n"
      "at `padding_idx` gets no gradient.");
  module.def(
      "new_embedding",
      [](Integer rows, Integer width, Integer padding_idx, DTypeLike dtype, DeviceLike device) {
        constexpr std::string_view kOp = "Embedding";
        const CreationOptions place = to_options(kOp, dtype, device);
        return members_of(
            nn::Embedding(to_integer(kOp, rows), to_integer(kOp, width),
                          {to_optional_integer(kOp, padding_idx), place.dtype, place.device}));
      },
      "rows"_a, "width"_a, "padding_idx"_a.none(), "dtype"_a.none(), "device"_a.none());
  module.def(
      "dropout",
      [](TensorLike x, RealNumber p, bool training, OptionalGenerator generator) {
        constexpr std::string_view kOp = "dropout";
        return wrap(nn::dropout(*TensorArgument(kOp, x), to_double(kOp, p),
                                {training, to_generator(kOp, generator)}));
      },
      "x"_a, "p"_a = 0.5, "training"_a = true, nb::kw_only(), "generator"_a = nb::none(),
      "Zeroes each element with probability `p`, and scales the others by 1 / (1 - p).");
  module.def(
      "flatten",
      [](TensorLike x, Integer start_dim, Integer end_dim) {
        constexpr std::string_view kOp = "flatten";
        return wrap(nn::flatten(*TensorArgument(kOp, x), to_integer(kOp, start_dim),
                                to_integer(kOp, end_dim)));
      },
      "x"_a, "start_dim"_a = 0, "end_dim"_a = -1,
      "Joins the axes from `start_dim` to `end_dim` into one.");
}

/// From the attributes of one of Python's layers.
nn::ConvLayerOptions conv_options(std::string_view op, nb::handle layer) {
  const nb::object padding = layer.attr("padding");
  return {.stride = to_shape(op, layer.attr("stride")),
          .padding = PyUnicode_Check(padding.ptr())
                         ? choose<std::optional<Spatial>>(op, "padding by name", padding,
                                                          {{"same", std::nullopt}, {"valid", 0}})
                         : Spatial(to_shape(op, padding)),
          .dilation = to_shape(op, layer.attr("dilation")),
          .groups = to_integer(op, layer.attr("groups")),
          .padding_mode = choose<PadMode>(op, "padding_mode", layer.attr("padding_mode"),
                                          {{"zeros", PadMode::kConstant},
                                           {"reflect", PadMode::kReflect},
                                           {"replicate", PadMode::kEdge},
                                           {"circular", PadMode::kWrap}})};
}

nn::ConvTransposeLayerOptions transpose_options(std::string_view op, nb::handle layer) {
  return {.stride = to_shape(op, layer.attr("stride")),
          .padding = to_shape(op, layer.attr("padding")),
          .output_padding = to_shape(op, layer.attr("output_padding")),
          .groups = to_integer(op, layer.attr("groups")),
          .dilation = to_shape(op, layer.attr("dilation"))};
}

template <template <std::size_t> typename Layer>
void bind_new_convolution(nb::module_& module, const char* name, auto options_of) {
  module.def(
      name,
      [options_of](nb::handle layer, int axes, bool bias, DTypeLike dtype, DeviceLike device) {
        const std::string_view op = class_of(layer);
        auto options = options_of(op, layer);
        options.bias = bias;
        options.dtype = to_optional_dtype(op, dtype);
        options.device = to_optional_device(op, device);
        const std::int64_t inputs = to_integer(op, layer.attr("in_channels"));
        const std::int64_t outputs = to_integer(op, layer.attr("out_channels"));
        const Shape kernel = to_shape(op, layer.attr("kernel_size"));
        return axes == 1 ? members_of(Layer<1>(inputs, outputs, kernel, options))
                         : members_of(Layer<2>(inputs, outputs, kernel, options));
      },
      "layer"_a, "axes"_a, "bias"_a, "dtype"_a.none(), "device"_a.none());
}

void bind_convolutions(nb::module_& module) {
  bind_new_convolution<nn::Conv>(module, "new_conv", conv_options);
  bind_new_convolution<nn::ConvTranspose>(module, "new_conv_transpose", transpose_options);
  module.def("convolve", [](nb::handle layer, TensorLike x) {
    const std::string_view op = class_of(layer);
    const nb::object weight = layer.attr("weight"), bias = layer.attr("bias");
    const TensorsAmong all(op, {x, weight, bias});
    return wrap(frit::detail::padded_convolution(all.required(x), all.required(weight),
                                                 all.optional(bias), conv_options(op, layer)));
  });
}

template <typename Layer>
void bind_pooling(nb::module_& module, const char* op) {
  module.def(
      op,
      [op](TensorLike x, Integers kernel_size, Integers stride, Integers padding, bool ceil_mode,
           bool count_include_pad) {
        const nn::PoolLayerOptions options{stride.object.is_none() ? Shape() : to_shape(op, stride),
                                           to_shape(op, padding), ceil_mode, count_include_pad};
        return wrap(Layer(to_shape(op, kernel_size), options)(*TensorArgument(op, x)));
      },
      "x"_a, "kernel_size"_a, "stride"_a.none(), "padding"_a, "ceil_mode"_a,
      "count_include_pad"_a = true);
}

}  // namespace

void bind_layers(nb::module_& module) {
  bind_plain(module);
  bind_convolutions(module);
  bind_pooling<nn::MaxPool1d>(module, "max_pool1d");
  bind_pooling<nn::MaxPool2d>(module, "max_pool2d");
  bind_pooling<nn::AvgPool1d>(module, "avg_pool1d");
  bind_pooling<nn::AvgPool2d>(module, "avg_pool2d");
  module.def(
      "adaptive_avg_pool2d",
      [](TensorLike x, Integers output_size) {
        constexpr std::string_view kOp = "adaptive_avg_pool2d";
        return wrap(nn::adaptive_avg_pool2d(*TensorArgument(kOp, x), to_shape(kOp, output_size)));
      },
      "x"_a, "output_size"_a,
      "Averages over windows that are chosen to give the last two axes that size.");
}

}  // namespace frit::python
