// These fix the order of a convolution's sums on every device. An output sums over (tap, input
// channel), and a weight's gradient over (image, pixel).

#include <algorithm>
#include <numeric>
#include <vector>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/linalg.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "ops/convolution/convolve.hpp"
#include "ops/convolution/windows.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/shared.hpp"

namespace frit::ops {
namespace {

using Part = Convolution::Part;

/// Where the elements of all windows lie in padded images, as a sum of small tables. A generated
/// matmul adds those as it loads its operand, so the windows are never copied out.
class WindowPositions {
 public:
  WindowPositions(const Convolution& convolution, const Tensor& images, const Windows& windows)
      : all_(positions_in(images, images.shape())) {
    const Patches patches(images.shape(), windows);
    check_shape("the windows of a convolution", patches.shape);
    const std::int64_t inputs = convolution.inputs, step = patches.layout.strides[1];
    shape_ = replace_axes(patches.shape, 1, 1, {convolution.groups, inputs});
    strides_ = replace_axes(patches.layout.strides, 1, 1,
                            {convolution.groups == 1 ? 0 : inputs * step, inputs == 1 ? 0 : step});
    first_ = patches.layout.offset;
  }

  Tensor groups() const { return along({1}); }
  Tensor images() const { return along({0}); }
  Tensor terms() const {
    return along(replace_axes(count_from(3, rank()), rank(), 0, {2}), first_);
  }
  Tensor pixels() const { return along(count_from(3 + rank(), rank())); }
  Tensor all_pixels() const {
    return along(replace_axes(count_from(3 + rank(), rank()), 0, 0, {0}));
  }

 private:
  std::int64_t rank() const { return (std::ssize(shape_) - 3) / 2; }

  Tensor along(const Shape& axes, std::int64_t first = 0) const {
    Shape shape;
    Layout layout{.offset = first};
    for (const std::int64_t axis : axes) {
      shape.push_back(shape_[axis]);
      layout.strides.push_back(strides_[axis]);
    }
    return reshape(tensor::wrap(graph::make_view(tensor::node_of(all_), shape, layout)), {-1});
  }

  Tensor all_;
  /// (image, group, channel, the kernel's axes, the output's axes).
  Shape shape_;
  Strides strides_;
  std::int64_t first_ = 0;
};

/// With a stride, a position of the input is only ever under taps that are some period apart. They
/// form a phase, and each phase is a convolution of the output with stride 1 and its taps reversed.
/// This is a run of phases that have equally many taps.
struct Phases {
  /// The taps in the weight, with a position for each phase.
  Window in_weight;
  /// The convolution of the output.
  Window in_output;
  /// Where its results go in the input, with a tap for each phase. Some may fall outside.
  Window in_input;
};

std::vector<Phases> phases_of(const Window& window) {
  const std::int64_t common = std::gcd(window.stride, window.dilation);
  const std::int64_t period = window.stride / common, dilation = window.dilation / common;
  std::vector<Phases> runs;
  const auto add = [&](std::int64_t first, std::int64_t count, std::int64_t taps) {
    if (count == 0 || taps == 0) return;
    const std::int64_t reach = (taps - 1) * dilation;
    const std::int64_t room = window.input - window.place_of(0, first);
    const std::int64_t begin =
        divide_up(std::max<std::int64_t>(-window.place_of(0, first + count - 1), 0), window.stride);
    const std::int64_t end =
        std::min(window.output + reach, divide_up(std::max<std::int64_t>(room, 0), window.stride));
    if (begin >= end) return;
    runs.push_back({.in_weight = {.kernel = taps,
                                  .output = count,
                                  .padding = -(first + (taps - 1) * period),
                                  .dilation = -period},
                    .in_output = {.input = window.output,
                                  .kernel = taps,
                                  .output = end - begin,
                                  .padding = reach - begin,
                                  .dilation = dilation},
                    .in_input = {.input = window.input,
                                 .kernel = count,
                                 .output = end - begin,
                                 .stride = window.stride,
                                 .padding = -window.place_of(begin, first),
                                 .dilation = window.dilation}});
  };
  const std::int64_t longer = window.kernel % period;
  add(0, longer, window.kernel / period + 1);
  add(longer, period - longer, window.kernel / period);
  return runs;
}

/// Gathers the phases' results in channels-last images, with a margin for those that fall outside.
class InputGradient {
 public:
  InputGradient(const Convolution& convolution, const Tensor& weight, const Tensor& output)
      : convolution_(convolution), weight_(weight), output_(output) {
    Shape shape{convolution.batch};
    for (const Window& window : convolution.windows) {
      std::int64_t before = 0, after = 0;
      for (const Phases& run : runs_.emplace_back(phases_of(window))) {
        before = std::max(before, run.in_input.padding);
        after = std::max(after, run.in_input.overhang());
      }
      margins_.push_back(before);
      shape.push_back(before + window.input + after);
    }
    shape.push_back(convolution.groups * convolution.inputs);
    check_shape("a transposed convolution", shape);
    canvas_ = zeros(shape, {output.dtype(), output.device()});
  }

  Tensor compute() {
    add_all({});
    Tensor inside = canvas_;
    for (std::size_t axis = 0; axis < runs_.size(); ++axis) {
      inside = narrow(inside, static_cast<std::int64_t>(1 + axis), margins_[axis],
                      convolution_.windows[axis].input);
    }
    return moveaxis(inside, -1, 1);
  }

 private:
  /// Each way to choose a run along the remaining axes.
  void add_all(std::vector<Phases> chosen) {
    if (chosen.size() == runs_.size()) return add(chosen);
    const std::vector<Phases>& runs = runs_[chosen.size()];
    chosen.emplace_back();
    for (const Phases& run : runs) {
      chosen.back() = run;
      add_all(chosen);
    }
  }

  void add(const std::vector<Phases>& chosen) {
    const std::int64_t groups = convolution_.groups, inputs = convolution_.inputs;
    Convolution forward = convolution_;
    forward.result = Part::kOutput;
    std::swap(forward.inputs, forward.outputs);
    Windows in_weight;
    std::int64_t taps = 1;
    for (std::size_t axis = 0; axis < chosen.size(); ++axis) {
      in_weight.push_back(chosen[axis].in_weight);
      forward.windows[axis] = chosen[axis].in_output;
      forward.outputs *= in_weight.back().output;
      taps *= in_weight.back().kernel;
    }
    const Tensor by_phase =
        reshape(patches_of(weight_, in_weight), {groups, forward.inputs, inputs, taps, -1});
    const Tensor filters =
        reshape(permute_dims(by_phase, {0, 4, 2, 1, 3}), forward.shape_of(Part::kWeight));
    // The results lie as (image, position..., group, phase..., channel).
    const Strides units = contiguous_layout(canvas_.shape()).strides;
    Shape shape;
    Layout place;
    const auto add_axis = [&](std::int64_t extent, std::int64_t step, std::int64_t unit) {
      shape.push_back(extent);
      place.strides.push_back(extent == 1 ? 0 : step * unit);
    };
    add_axis(convolution_.batch, 1, units[0]);
    for (std::size_t axis = 0; axis < chosen.size(); ++axis) {
      const Window& window = chosen[axis].in_input;
      add_axis(window.output, window.stride, units[1 + axis]);
      place.offset += (margins_[axis] - window.padding) * units[1 + axis];
    }
    add_axis(groups, inputs, 1);
    for (std::size_t axis = 0; axis < chosen.size(); ++axis)
      add_axis(chosen[axis].in_input.kernel, chosen[axis].in_input.dilation, units[1 + axis]);
    add_axis(inputs, 1, 1);
    const Tensor sums = moveaxis(convolve(forward, output_, filters), 1, -1);
    canvas_ = overwrite(canvas_, reshape(sums, shape), place);
  }

  const Convolution& convolution_;
  const Tensor &weight_, &output_;
  std::vector<std::vector<Phases>> runs_;
  Shape margins_;
  Tensor canvas_;
};

}  // namespace

Tensor convolve_by_phases(const Convolution& convolution, const Tensor& weight,
                          const Tensor& output) {
  return InputGradient(convolution, weight, output).compute();
}

Tensor convolve_by_matmul(const Convolution& convolution, const Tensor& input,
                          const Tensor& other) {
  const std::int64_t groups = convolution.groups, outputs = convolution.outputs;
  Windows windows = convolution.windows;
  const Tensor padded = pad_for(windows, input, 0);
  const WindowPositions at(convolution, padded, windows);
  const auto look_up = [&](const Tensor& positions) {
    return take_along(reshape(padded, {-1}), positions, 0);
  };
  const Tensor group = reshape(at.groups(), {groups, 1, 1});
  const Shape shape = convolution.shape_of(convolution.result);
  if (convolution.result == Part::kOutput) {
    const Tensor start = reshape(at.images(), {-1, 1, 1, 1}) + group;
    return reshape(plain_matmul(reshape(moveaxis(other, 1, -1), {groups, outputs, -1}),
                                look_up(start + expand_dims(at.terms(), 1) + at.pixels())),
                   shape);
  }
  const Tensor sums = plain_matmul(reshape(moveaxis(other, 1, 0), {groups, outputs, -1}),
                                   look_up(group + expand_dims(at.all_pixels(), 1) + at.terms()));
  return copy(reshape(matrix_transpose(reshape(sums, {shape[0], -1, shape[1]})), shape));
}

}  // namespace frit::ops
