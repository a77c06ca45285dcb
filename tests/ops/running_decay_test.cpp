// The example of docs/adding-a-primitive.md, which quotes this file.

#include "frit/frit.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"

// Only the tests below need this.
#include "support/support.hpp"

namespace frit {
// Weak, so that the tests still link for a reader who adds it to the library.
[[gnu::weak]] Tensor running_decay(const Tensor& x, double rate);
}  // namespace frit

namespace frit {
namespace {

class RunningDecay final : public ops::Primitive {
 public:
  explicit RunningDecay(double rate) : Primitive({to_bits(rate)}), rate_(rate) {}

  std::string name() const override { return "running_decay"; }

  std::vector<ops::TensorType> output_types(const ops::Tensors& inputs) const override {
    return {{inputs[0].dtype(), inputs[0].shape()}};
  }

  // The transpose of the recurrence is the same recurrence, run backwards.
  Tensor pull_back(const ops::Backward& call, std::size_t /*input*/) const override {
    const auto reversed = [](const Tensor& x) { return flip(x, {.axis = -1}); };
    return reversed(apply({reversed(call.cotangents[0])})[0]);
  }
  tensor::Reads reads() const override { return tensor::Reads::kNone; }

  // A batch is only more rows.
  ops::Tensors batch(std::span<const ops::MaybeBatched> inputs, std::int64_t /*count*/,
                     runtime::Device& /*device*/) const override {
    return apply({inputs[0].tensor});
  }

 private:
  void run(const ops::Tensors& inputs, const ops::Tensors& outputs) const override {
    inputs[0].dtype() == float64 ? fill<double>(inputs[0], outputs[0])
                                 : fill<float>(inputs[0], outputs[0]);
  }

  template <typename T>
  void fill(const Tensor& input, const Tensor& output) const {
    const T* x = ops::address_of<T>(input);
    T* y = ops::address_of<T>(output);
    const std::int64_t size = input.size(), length = input.shape().back();
    for (std::int64_t i = 0; i < size; ++i)
      y[i] = i % length == 0 ? x[i] : static_cast<T>(rate_) * y[i - 1] + x[i];
  }

  double rate_;
};

}  // namespace

Tensor running_decay(const Tensor& x, double rate) {
  if (!is_floating(x.dtype())) ops::reject_dtype("running_decay", x.dtype(), is_floating);
  if (x.ndim() == 0) fail<ValueError>("running_decay: the tensor must have an axis.");
  const Tensor wide = astype(x, widened(x.dtype()));
  return astype(Ref<RunningDecay>::make(rate)->apply({wide})[0], x.dtype());
}

}  // namespace frit

namespace frit::testing {
namespace {

TEST(RunningDecay, WorksUnderEachTransform) {
  const auto decay = [](const Tensor& x) { return running_decay(x, 0.5); };
  const Tensor x = asarray({8.0F, 0.0F, 1.0F});
  expect_same(decay(x), asarray({8.0F, 4.0F, 3.0F}));
  expect_same(grad([&](const Tensor& each) { return decay(each)[2]; })(x),
              asarray({0.25F, 0.5F, 1.0F}));
  expect_same(vmap(decay)(stack({x, 2 * x}))[1], asarray({16.0F, 8.0F, 6.0F}));
}

}  // namespace
}  // namespace frit::testing
