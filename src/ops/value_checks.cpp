#include "ops/value_checks.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "ops/primitive.hpp"

namespace frit::ops {
namespace {

/// Kernels cannot throw, so this looks at their result on the host.
class PositionCheck final : public Primitive {
 public:
  PositionCheck(const char* subject, std::string_view message)
      : Primitive(key_of(message), {.is_launch = false, .checks_values = true}),
        subject_(subject),
        message_(message) {}

  std::string name() const override { return fmt::format("check of {}", subject_); }

  std::vector<TensorType> output_types(const Tensors& positions) const override {
    return {{int64, positions[0].shape()}};
  }

  Tensors batch(std::span<const MaybeBatched> positions, std::int64_t,
                runtime::Device&) const override {
    return apply({positions[0].tensor});
  }

 private:
  static Key key_of(std::string_view message) {
    Key words;
    append(words, message);
    return words;
  }

  void run(const Tensors& inputs, const Tensors& outputs) const override {
    const std::span positions(address_of<const std::int64_t>(inputs[0]),
                              static_cast<std::size_t>(inputs[0].size()));
    const auto bad = std::ranges::find_if(positions, [](std::int64_t each) { return each < 0; });
    if (bad != positions.end()) {
      fail<ValueError>(
          "{}", fmt::format(fmt::runtime(message_), bad - positions.begin(), positions.size()));
    }
    std::ranges::copy(positions, address_of<std::int64_t>(outputs[0]));
  }

  const char* subject_;
  std::string message_;
};

}  // namespace

Tensor checked_positions(const Tensor& positions, const char* subject, std::string_view message) {
  return Ref<PositionCheck>::make(subject, message)->apply({positions})[0];
}

Tensor required(const Tensor& x, const Tensor& holds, const char* subject,
                std::string_view message) {
  return where(checked_positions(where(all(holds), 0, -1), subject, message) == 0, x, false);
}

}  // namespace frit::ops
