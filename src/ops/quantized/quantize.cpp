#include <algorithm>
#include <array>

#include "base/half.hpp"
#include "frit/autodiff.hpp"
#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "ops/primitive.hpp"
#include "ops/quantized/block_fitting.hpp"
#include "ops/quantized/quantized.hpp"
#include "ops/shared.hpp"
#include "runtime/parallel.hpp"

namespace frit {
namespace ops {
namespace {

/// It takes the half types as they are, so that a large weight is not first doubled in size.
class Quantize final : public Primitive {
 public:
  explicit Quantize(const BlockFormat& format)
      : Primitive({number_of(format)}, {.checks_values = true}), format_(format) {}

  std::string name() const override { return fmt::format("quantize to {}", format_.name); }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    Shape shape = inputs[0].shape();
    shape.back() = format_.bytes_for(shape.back());
    return {{uint8, shape}};
  }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t /*count*/,
                runtime::Device& /*device*/) const override {
    return apply({inputs[0].tensor});
  }

 private:
  using Values = std::array<float, kLargestBlock>;

  void run(const Tensors& inputs, const Tensors& outputs) const override {
    constexpr double kNanosecondsPerElement = 15;
    const Tensor& x = inputs[0];
    const BlockFitter fitter(format_);
    auto* const bytes = address_of<std::uint8_t>(outputs[0]);
    const double time = kNanosecondsPerElement * static_cast<double>(x.size());
    runtime::share_out(x.size() / format_.size, 1, time, [&](std::int64_t begin, std::int64_t end) {
      Values values{};
      for (std::int64_t block = begin; block < end; ++block) {
        read(x, block * format_.size, values);
        if (!fitter.fit(values.data(), bytes + block * format_.bytes)) refuse(values);
      }
    });
  }

  void read(const Tensor& x, std::int64_t first, Values& values) const {
    if (x.dtype() == float32) {
      std::copy_n(address_of<float>(x) + first, format_.size, values.begin());
      return;
    }
    const std::uint16_t* halves = address_of<std::uint16_t>(x) + first;
    const bool is_brain = x.dtype() == bfloat16;
    for (int i = 0; i < format_.size; ++i)
      values[i] = is_brain ? widen_bfloat16(halves[i]) : widen_float16(halves[i]);
  }

  [[noreturn]] void refuse(const Values& values) const {
    const auto magnitude = [](float x) { return std::bit_cast<std::uint32_t>(x) << 1; };
    fail<ValueError>("quantize: {} cannot hold the value {}.", format_.name,
                     std::ranges::max(values, {}, magnitude));
  }

  const BlockFormat& format_;
};

}  // namespace
}  // namespace ops

QuantizedTensor quantize(const Tensor& x, std::string_view format) {
  constexpr std::string_view kOp = "quantize";
  const BlockFormat& own = ops::block_format(kOp, format);
  if (!is_floating(x.dtype())) ops::reject_dtype(kOp, x.dtype(), is_floating);
  if (x.ndim() == 0 || x.shape().back() % own.size != 0) {
    fail<ValueError>(
        "quantize: {} has blocks of {}, which do not divide the last axis of shape {}. {}", format,
        own.size, x.shape(),
        own.size > 32 ? "Pad it, or use a format with blocks of 32, such as q4_0." : "Pad it.");
  }
  const auto primitive = Ref<ops::Quantize>::make(own);
  if (x.size() == 0)
    return {zeros(primitive->output_types({x})[0].shape, {uint8, x.device()}), format};
  const Tensor values = stop_gradient(x);
  return {primitive->apply({x.dtype() == float64 ? astype(values, float32) : values})[0], format};
}

}  // namespace frit
