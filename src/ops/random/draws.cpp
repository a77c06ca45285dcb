#include "ops/random/draws.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "frit/creation.hpp"
#include "frit/device.hpp"
#include "frit/reduction.hpp"
#include "graph/tracing.hpp"
#include "ops/random/stream.hpp"
#include "ops/shared.hpp"
#include "tensor/devices.hpp"
#include "tensor/history.hpp"

namespace frit::random {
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
