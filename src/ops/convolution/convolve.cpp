#include "ops/convolution/convolve.hpp"

#include <algorithm>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "ops/primitive.hpp"

namespace frit::ops {
namespace {

using Part = Convolution::Part;

/// The part with its channels split by group: (batch, groups, inputs, ...), (groups, outputs,
/// inputs, ...) or (batch, groups, outputs, ...).
std::array<std::int64_t Convolution::*, 3> leading_axes(Part part) {
  if (part == Part::kWeight)
    return {&Convolution::groups, &Convolution::outputs, &Convolution::inputs};
  return {&Convolution::batch, &Convolution::groups,
          part == Part::kInput ? &Convolution::inputs : &Convolution::outputs};
}

/// A batch of convolutions is one larger convolution. The batch is folded into the axis that the
/// `shared` part lacks, or into the groups if no part is shared.
class Folding {
 public:
  Folding(const Convolution& one, std::optional<Part> shared, std::int64_t count)
      : all(one),
        one_(one),
        count_(count),
        axis_(!shared                    ? &Convolution::groups
              : *shared == Part::kWeight ? &Convolution::batch
              : *shared == Part::kInput  ? &Convolution::outputs
                                         : &Convolution::inputs) {
    all.*axis_ *= count;
  }

  Tensor fold(Part part, const Tensor& batch) const {
    const auto [before, after] = split(part);
    return reshape(transpose(reshape(batch, {count_, before, after}), 0, 1), all.shape_of(part));
  }

  Tensor unfold(Part part, const Tensor& folded) const {
    const auto [before, after] = split(part);
    const Shape shape = replace_axes(one_.shape_of(part), 0, 0, {count_});
    return reshape(transpose(reshape(folded, {before, count_, after}), 0, 1), shape);
  }

  Convolution all;

 private:
  /// The number of positions along the axes before the folded one, and along the rest.
  std::array<std::int64_t, 2> split(Part part) const {
    std::int64_t before = 1;
    for (const auto axis : leading_axes(part)) {
      if (axis == axis_) break;
      before *= one_.*axis;
    }
    return {before, element_count(one_.shape_of(part)) / before};
  }

  Convolution one_;
  std::int64_t count_;
  std::int64_t Convolution::* axis_;
};

class Convolve final : public BilinearPrimitive {
 public:
  explicit Convolve(const Convolution& convolution)
      : BilinearPrimitive(convolution.key()), convolution_(convolution) {}

  std::string name() const override {
    constexpr std::array kNames{"transposed convolution", "gradient of a convolution's weight",
                                "convolution"};
    return kNames[static_cast<std::size_t>(convolution_.result)];
  }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    Shape shape = convolution_.shape_of(convolution_.result);
    if (convolution_.channels_last) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return {{inputs[0].dtype(), shape}};
  }

  // The cotangent takes the result's part, and the operand in question becomes the result.
  Tensor pull_back(const Backward& call, std::size_t input) const override {
    Convolution adjoint = convolution_;
    adjoint.result = convolution_.operands()[input];
    const Tensor &other = call.inputs[1 - input], &cotangent = call.cotangents[0];
    return adjoint.operands()[0] == convolution_.result ? convolve(adjoint, cotangent, other)
                                                        : convolve(adjoint, other, cotangent);
  }
  tensor::Reads reads() const override { return tensor::Reads::kInputs; }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device&) const override {
    const std::array<Part, 2> parts = convolution_.operands();
    std::optional<Part> shared;
    for (std::size_t i = 0; i < 2; ++i) {
      if (!inputs[i].is_batched) shared = parts[i];
    }
    const Folding folding(convolution_, shared, count);
    const auto operand = [&](std::size_t i) {
      return inputs[i].is_batched ? folding.fold(parts[i], inputs[i].tensor) : inputs[i].tensor;
    };
    return {folding.unfold(convolution_.result, convolve(folding.all, operand(0), operand(1)))};
  }

  // Folded into the axis that the result lacks, the batch is summed along with that axis.
  Tensor sum_over_batch(const Tensor& a, const Tensor& b) const override {
    const Folding folding(convolution_, convolution_.result, a.shape()[0]);
    const auto [first, second] = convolution_.operands();
    return convolve(folding.all, folding.fold(first, a), folding.fold(second, b));
  }

 private:
  static bool is_empty(const Tensors& inputs) {
    return inputs[0].size() == 0 || inputs[1].size() == 0;
  }

  static std::optional<runtime::Implementation> find_for(const Tensors& inputs,
                                                         const Convolution& problem) {
    if (is_empty(inputs)) return std::nullopt;
    return device_of(inputs[0]).implementations.find(problem);
  }

  /// The form in which the device takes it, if any. The half type comes first, where that was asked
  /// for.
  std::optional<Convolution> form_for(const Tensors& inputs) const {
    Convolution problem = convolution_;
    for (const DType dtype : {convolution_.dtype, inputs[0].dtype()}) {
      for (const bool channels_last : {true, false}) {
        problem.dtype = dtype;
        problem.channels_last = channels_last;
        if (find_for(inputs, problem)) return problem;
      }
    }
    return std::nullopt;
  }

  std::optional<runtime::Implementation> find_implementation(const Tensors& inputs) const override {
    if (convolution_.channels_last) return find_for(inputs, convolution_);
    const std::optional<Convolution> form = form_for(inputs);
    const bool is_as_given = form && !form->channels_last && form->dtype == inputs[0].dtype();
    return is_as_given ? find_for(inputs, *form) : std::nullopt;
  }

  Tensors decompose(const Tensors& inputs) const override {
    const Tensor &a = inputs[0], &b = inputs[1];
    if (is_empty(inputs)) return {zeros(output_types(inputs)[0].shape, {a.dtype(), a.device()})};
    if (size_of(a.dtype()) < 4) {
      Convolution wide = convolution_;
      wide.dtype = int32;
      return {astype(convolve(wide, astype(a, int32), astype(b, int32)), a.dtype())};
    }
    if (const std::optional<Convolution> form = form_for(inputs)) return {in_form(*form, a, b)};
    return {convolution_.result == Part::kInput ? convolve_by_phases(convolution_, a, b)
                                                : convolve_by_matmul(convolution_, a, b)};
  }

  static Tensor in_form(Convolution form, Tensor a, const Tensor& b) {
    const DType dtype = a.dtype();
    if (!form.channels_last)
      return astype(convolve(form, astype(a, form.dtype), astype(b, form.dtype)), dtype);
    a = moveaxis(astype(a, form.dtype), 1, -1);
    // On the CPU, a few outputs for each channel would leave most lanes empty. With its channels
    // repeated, the convolution is depthwise.
    constexpr std::int64_t kFewOutputs = 8;
    if (device_of(a).is_host() && form.groups > 1 && form.inputs == 1 && form.outputs > 1 &&
        form.outputs < kFewOutputs) {
      form.groups *= form.outputs;
      const Shape shape = a.shape();
      a = broadcast_to(expand_dims(a, -1), replace_axes(shape, shape.size(), 0, {form.outputs}));
      a = reshape(a, with_extent(shape, shape.size() - 1, form.groups));
      form.outputs = 1;
    }
    const Tensor result =
        astype(moveaxis(convolve(form, a, moveaxis(astype(b, form.dtype), 1, -1)), -1, 1), dtype);
    // An optimiser's step would otherwise turn the weight too.
    return form.result == Part::kWeight && device_of(a).is_host() ? copy(result) : result;
  }

  Convolution convolution_;
};

}  // namespace

Tensor convolve(const Convolution& convolution, const Tensor& a, const Tensor& b) {
  return Ref<Convolve>::make(convolution)->apply({a, b})[0];
}

}  // namespace frit::ops
