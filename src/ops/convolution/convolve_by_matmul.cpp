// Convolutions for any device and dtype. The windows are copied out as the columns of a matrix, so
// each element of a result is one sum of a matmul.

#include <algorithm>
#include <numeric>
#include <vector>

#include "frit/creation.hpp"
#include "frit/linalg.hpp"
#include "frit/views.hpp"
#include "ops/convolution/convolve.hpp"
#include "ops/convolution/windows.hpp"
#include "ops/indexing/movement.hpp"

namespace frit::ops {
namespace {

using Part = Convolution::Part;

/// (batch, groups, a window's elements in all the group's channels, windows).
Tensor columns_of(const Tensor& images, std::int64_t groups, Windows windows) {
  const Tensor padded = pad_for(windows, images, 0);
  return reshape(patches_of(padded, windows),
                 {images.shape()[0], groups, -1, windows[0].output * windows[1].output});
}

Tensor output_of(const Convolution& convolution, const Tensor& input, const Tensor& weight) {
  return matmul(reshape(weight, {convolution.groups, convolution.outputs, -1}),
                columns_of(input, convolution.groups, convolution.windows));
}

Tensor weight_of(const Convolution& convolution, const Tensor& input, const Tensor& output) {
  const std::int64_t batch = convolution.batch, groups = convolution.groups;
  const Tensor columns = columns_of(input, groups, convolution.windows);
  const Tensor rows = reshape(output, {batch, groups, convolution.outputs, -1});
  const std::int64_t k = batch * rows.shape().back();
  return matmul(reshape(permute_dims(rows, {1, 2, 0, 3}), {groups, -1, k}),
                reshape(permute_dims(columns, {1, 0, 3, 2}), {groups, k, -1}));
}

/// With a stride, a position of the input is only ever under taps that are some period apart. They
/// form a phase, and each phase is a convolution of the output with stride 1 and its taps reversed.
/// This is a run of phases that have equally many taps.
struct Phases {
  /// The taps in the weight, with a position for each phase.
  Window in_weight;
  /// The convolution of the output.
  Window in_output;
  /// Where its results go in the padded input, with a tap for each phase.
  Window in_input;
};

std::vector<Phases> phases_of(const Window& window) {
  const std::int64_t common = std::gcd(window.stride, window.dilation);
  const std::int64_t period = window.stride / common, dilation = window.dilation / common;
  std::vector<Phases> runs;
  const auto add = [&](std::int64_t first, std::int64_t count, std::int64_t taps) {
    if (count == 0 || taps == 0) return;
    const std::int64_t reach = (taps - 1) * dilation, positions = window.output + reach;
    runs.push_back({.in_weight = {.kernel = taps,
                                  .output = count,
                                  .padding = -(first + (taps - 1) * period),
                                  .dilation = -period},
                    .in_output = {.input = window.output,
                                  .kernel = taps,
                                  .output = positions,
                                  .padding = reach,
                                  .dilation = dilation},
                    .in_input = {.kernel = count,
                                 .output = positions,
                                 .stride = window.stride,
                                 .padding = -first * window.dilation,
                                 .dilation = window.dilation}});
  };
  const std::int64_t longer = window.kernel % period;
  add(0, longer, window.kernel / period + 1);
  add(longer, period - longer, window.kernel / period);
  return runs;
}

Tensor input_of(const Convolution& convolution, const Tensor& weight, const Tensor& output) {
  const std::int64_t groups = convolution.groups;
  const auto& [rows, columns] = convolution.windows;
  Shape shape = convolution.shape_of(Part::kInput);
  shape[2] += rows.padding + std::max<std::int64_t>(rows.overhang(), 0);
  shape[3] += columns.padding + std::max<std::int64_t>(columns.overhang(), 0);
  Tensor padded = zeros(shape, {output.dtype(), output.device()});
  for (const Phases& down : phases_of(rows)) {
    for (const Phases& across : phases_of(columns)) {
      const std::int64_t taps = down.in_weight.kernel * across.in_weight.kernel;
      const Tensor by_phase = reshape(patches_of(weight, {down.in_weight, across.in_weight}),
                                      {groups, convolution.outputs, convolution.inputs, taps, -1});
      const Tensor sums = matmul(reshape(permute_dims(by_phase, {0, 2, 4, 1, 3}),
                                         {groups, -1, convolution.outputs * taps}),
                                 columns_of(output, groups, {down.in_output, across.in_output}));
      const Patches place(shape, {down.in_input, across.in_input});
      padded = overwrite(padded, reshape(sums, place.shape), place.layout);
    }
  }
  return narrow(narrow(padded, 2, rows.padding, rows.input), 3, columns.padding, columns.input);
}

}  // namespace

Tensor convolve_by_matmul(const Convolution& convolution, const Tensor& a, const Tensor& b) {
  const Part part = convolution.result;
  const auto compute = part == Part::kInput    ? input_of
                       : part == Part::kWeight ? weight_of
                                               : output_of;
  return reshape(compute(convolution, a, b), convolution.shape_of(part));
}

}  // namespace frit::ops
