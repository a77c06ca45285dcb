#include "ops/convolution/convolve.hpp"

#include "frit/creation.hpp"
#include "frit/views.hpp"
#include "graph/product_routine.hpp"
#include "runtime/settings.hpp"
#include "tensor/history.hpp"

namespace frit::ops {
namespace {

using Part = Convolution::Part;

/// The part with its channels split by group: (batch, groups, inputs, height, width), (groups,
/// outputs, inputs, height, width) or (batch, groups, outputs, height, width).
std::array<std::int64_t Convolution::*, 3> leading_axes(Part part) {
  if (part == Part::kWeight)
    return {&Convolution::groups, &Convolution::outputs, &Convolution::inputs};
  return {&Convolution::batch, &Convolution::groups,
          part == Part::kInput ? &Convolution::inputs : &Convolution::outputs};
}

/// Many examples make one larger convolution: they are folded into an axis that the result has,
/// and an operand that they all share lacks.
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

  Tensor fold(Part part, const Tensor& examples) const {
    const auto [before, after] = split(part);
    return reshape(transpose(reshape(examples, {count_, before, after}), 0, 1), all.shape_of(part));
  }

  Tensor unfold(Part part, const Tensor& folded) const {
    const auto [before, after] = split(part);
    Shape shape{count_};
    for (const std::int64_t extent : one_.shape_of(part)) shape.push_back(extent);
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

class LibraryCall final : public graph::ProductRoutine {
 public:
  LibraryCall(const Convolution& convolution, std::string_view library)
      : convolution_(convolution), library_(library) {}

  std::string describe() const override {
    constexpr std::array kNames{"transposed convolution", "gradient of a convolution's weight",
                                "convolution"};
    return fmt::format("{} by {}", kNames[static_cast<std::size_t>(convolution_.result)], library_);
  }

  void run(runtime::Device& device, std::span<const std::byte* const> inputs,
           std::byte* result) const override {
    device.convolve(convolution_, inputs[0], inputs[1], result);
  }

  Ref<graph::Node> batched(const graph::Inputs& inputs,
                           std::array<bool, graph::kMaxInputs> is_batched,
                           std::int64_t count) const override {
    const std::array<Part, 2> parts = convolution_.operands();
    std::optional<Part> shared;
    for (std::size_t i = 0; i < 2; ++i) {
      if (!is_batched[i]) shared = parts[i];
    }
    const Folding folding(convolution_, shared, count);
    const auto operand = [&](std::size_t i) {
      const Tensor given = tensor::Internals::make(inputs[i], nullptr);
      return is_batched[i] ? folding.fold(parts[i], given) : given;
    };
    const Tensor results = convolve(folding.all, operand(0), operand(1));
    return Ref(&tensor::node_of(folding.unfold(convolution_.result, results)));
  }

  // Folded into the axis that the result lacks, the examples are added up along with it.
  Ref<graph::Node> summed(graph::Node& a, graph::Node& b, std::int64_t count) const override {
    const Folding folding(convolution_, convolution_.result, count);
    const auto operand = [&](std::size_t i, graph::Node& node) {
      return folding.fold(convolution_.operands()[i], tensor::Internals::make(Ref(&node), nullptr));
    };
    return Ref(&tensor::node_of(convolve(folding.all, operand(0, a), operand(1, b))));
  }

 private:
  Convolution convolution_;
  std::string_view library_;
};

Tensor compute(const Convolution& convolution, const Tensor& a, const Tensor& b) {
  const Shape shape = convolution.shape_of(convolution.result);
  if (a.size() == 0 || b.size() == 0 || element_count(shape) == 0)
    return zeros(shape, {convolution.dtype, a.device()});
  if (!has_library(convolution, a))
    return convolve_by_matmul(convolution, tensor::detached(a), tensor::detached(b));
  graph::Node& first = tensor::node_of(a);
  return tensor::wrap(graph::make_call(
      Ref<LibraryCall>::make(convolution, first.device.convolution_library(convolution)),
      convolution.dtype, shape, {Ref(&first), Ref(&tensor::node_of(b))}));
}

}  // namespace

bool has_library(const Convolution& convolution, const Tensor& operand) {
  return runtime::settings().libraries &&
         !tensor::node_of(operand).device.convolution_library(convolution).empty();
}

Tensor convolve(const Convolution& convolution, const Tensor& a, const Tensor& b) {
  // The cotangent takes the result's part, and the operand in question becomes the result.
  return tensor::recorded(
      compute(convolution, a, b), {&a, &b},
      [convolution](tensor::AutogradNode& record, std::size_t input, const Tensor& cotangent) {
        Convolution adjoint = convolution;
        adjoint.result = convolution.operands()[input];
        const Tensor other = record.input(1 - input);
        return adjoint.operands()[0] == convolution.result ? convolve(adjoint, cotangent, other)
                                                           : convolve(adjoint, other, cotangent);
      },
      tensor::Reads::kInputs);
}

}  // namespace frit::ops
