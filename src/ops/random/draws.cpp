#include "ops/random/draws.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "frit/creation.hpp"
#include "frit/device.hpp"
#include "frit/reduction.hpp"
#include "graph/tracing.hpp"
#include "ops/primitive.hpp"
#include "ops/random/stream.hpp"
#include "ops/shared.hpp"
#include "tensor/devices.hpp"
#include "tensor/history.hpp"

namespace frit::random {
namespace {

/// Kernels cannot throw, so this looks at their result on the host.
class PositionCheck final : public ops::Primitive {
 public:
  PositionCheck(const char* subject, const char* message)
      : Primitive({reinterpret_cast<std::uintptr_t>(message)},
                  {.is_launch = false, .checks_values = true}),
        subject_(subject),
        message_(message) {}

  std::string name() const override { return fmt::format("check of {}", subject_); }

  std::vector<ops::TensorType> output_types(const ops::Tensors& positions) const override {
    return {{int64, positions[0].shape()}};
  }

  ops::Tensors batch(std::span<const ops::MaybeBatched> positions, std::int64_t,
                     runtime::Device&) const override {
    return apply({positions[0].tensor});
  }

 private:
  void run(const ops::Tensors& inputs, const ops::Tensors& outputs) const override {
    const std::span positions(ops::address_of<const std::int64_t>(inputs[0]),
                              static_cast<std::size_t>(inputs[0].size()));
    const auto bad = std::ranges::find_if(positions, [](std::int64_t each) { return each < 0; });
    if (bad != positions.end()) {
      fail<ValueError>(
          "{}", fmt::format(fmt::runtime(message_), bad - positions.begin(), positions.size()));
    }
    std::ranges::copy(positions, ops::address_of<std::int64_t>(outputs[0]));
  }

  const char* subject_;
  const char* message_;
};

}  // namespace

Counters take_counters(std::string_view op, const Shape& shape, DType dtype,
                       const Options& options) {
  runtime::Device& device =
      options.device ? tensor::Internals::inside(*options.device) : tensor::default_device();
  check_shape(op, shape);
  if (graph::KernelTrace::active() != nullptr) {
    fail<ValueError>(
        "{}: a kernel or an element function is traced once, so a draw inside it would be one "
        "constant for all elements and calls, however the generator has changed since the first "
        "time. Draw outside, and pass it as an argument.",
        op);
  }
  ops::check_holds(op, device, dtype);
  const auto [first, seed] =
      ops::take_draws(options.generator ? *options.generator : default_generator(),
                      static_cast<std::uint64_t>(element_count(shape)), device);
  return {.counter = astype(tensor::wrap(graph::make_iota(device, shape)), uint64) + first,
          .seed = tensor::wrap(graph::make_constant(device, uint64, {}, seed))};
}

Tensor checked_positions(const Tensor& positions, const char* name, const char* message) {
  return Ref<PositionCheck>::make(name, message)->apply({positions})[0];
}

Tensor required(const Tensor& x, const Tensor& holds, const char* name, const char* message) {
  return where(checked_positions(where(all(holds), 0, -1), name, message) == 0, x, zeros_like(x));
}

// A loop's tracers all count as differentiated until it is known whether they are.
void refuse_gradient(std::string_view op, const Operand& parameter) {
  if (parameter.tensor() == nullptr ||
      (tensor::reasons_of(*parameter.tensor()).levels & ~tensor::kLoopLevel) == 0) {
    return;
  }
  fail<TypeError>(
      "{}: the draws are discrete, so no gradient can reach their parameter, which is being "
      "differentiated. Apply stop_gradient to it.",
      op);
}

Placement::Placement(std::string_view op, std::initializer_list<Operand> parameters,
                     const Shape& given, const Options& given_options)
    : floats(default_dtype()), options(given_options) {
  check_shape(op, given);
  const Tensor* first = nullptr;
  std::optional<DType> promoted;
  for (const Operand& parameter : parameters) {
    const Tensor* x = parameter.tensor();
    const DType dtype = x != nullptr ? x->dtype() : parameter.scalar().held_as();
    ops::check_real(op, dtype);
    if (x == nullptr) continue;
    if (first == nullptr) first = x;
    if (!options.device) ops::check_same_device(op, *first, *x);
    if (is_floating(dtype)) promoted = promote(op, promoted.value_or(dtype), dtype);
    shape = ops::common_shape(op, shape, x->shape());
  }
  if (!given.empty() && try_to_broadcast(shape, given) != given) {
    fail<ValueError>(
        "{}: parameters of shape {} do not broadcast to the shape {}, which is that of the whole "
        "result. End it with their axes, or leave it out.",
        op, shape, given);
  }
  if (!given.empty()) shape = given;
  floats = promoted.value_or(floats);
  if (!options.device) options.device = first != nullptr ? first->device() : default_device();
}

Tensor Placement::tensor_of(const Operand& parameter, DType dtype) const {
  const CreationOptions placed{dtype, options.device};
  return parameter.tensor() != nullptr ? asarray(*parameter.tensor(), placed)
                                       : asarray(parameter.scalar(), placed);
}

}  // namespace frit::random
