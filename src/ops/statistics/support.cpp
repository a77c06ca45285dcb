#include "ops/statistics/support.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "ops/primitive.hpp"

namespace frit::ops {
namespace {

/// Gives its input of bools, once it has seen that none holds. Kernels cannot throw.
class Refusal final : public Primitive {
 public:
  explicit Refusal(std::string message)
      : Primitive(key_of(message), {.is_launch = false, .checks_values = true}),
        message_(std::move(message)) {}

  std::string name() const override {
    return fmt::format("check of {}'s values", message_.substr(0, message_.find(':')));
  }

  std::vector<TensorType> output_types(const Tensors& flags) const override {
    return {{bool_, flags[0].shape()}};
  }

  Tensors batch(std::span<const MaybeBatched> flags, std::int64_t,
                runtime::Device&) const override {
    return apply({flags[0].tensor});
  }

 private:
  static Key key_of(std::string_view message) {
    Key words;
    append(words, message);
    return words;
  }

  void run(const Tensors& inputs, const Tensors& outputs) const override {
    const std::span flags(address_of<const bool>(inputs[0]),
                          static_cast<std::size_t>(inputs[0].size()));
    if (std::ranges::count(flags, true) > 0) fail<ValueError>("{}", message_);
    std::ranges::copy(flags, address_of<bool>(outputs[0]));
  }

  std::string message_;
};

}  // namespace

Tensor refusing(const Tensor& value, const Tensor& is_wrong, std::string message) {
  const Tensor never = Ref<Refusal>::make(std::move(message))->apply({any(is_wrong)})[0];
  return where(never, false, value);
}

Device precise_device(Device device) { return device.has_float64() ? device : Device("cpu"); }

Tensor in_double(const Tensor& x) {
  return astype(x.to_device(precise_device(x.device())),
                is_complex(x.dtype()) ? complex128 : float64);
}

}  // namespace frit::ops
