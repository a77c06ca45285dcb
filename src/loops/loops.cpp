// `scan`, `fori_loop` and `while_loop`: their checks, and the tracing of their bodies.

#include "frit/loops.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "frit/creation.hpp"
#include "frit/views.hpp"
#include "graph/tracing.hpp"
#include "loops/derivative.hpp"
#include "ops/shared.hpp"
#include "tensor/assignment_watch.hpp"
#include "tensor/devices.hpp"

namespace frit::detail {
namespace {

using loops::LoopResults;
using loops::TracedLoop;
using tensor::node_of;

/// A body may close over anything that is being differentiated, so its work on the carries is
/// recorded unless nothing is.
TracedLoop begin_loop(std::string_view op, std::int64_t length = 0, bool reverse = false) {
  if (graph::KernelTrace::active() != nullptr)
    fail<ValueError>("{}: cannot run inside a kernel. Use kernel's loop or loop_while.", op);
  const bool is_muted = (tensor::muted_levels() | tensor::kLoopLevel) == ~tensor::Levels{0};
  return {op, tensor::next_serial(), length, reverse, tensor::gradient_origins > 0 && !is_muted};
}

Tensors add_carries(TracedLoop& loop, const Tensors& init) {
  Tensors tracers;
  for (const Tensor& each : init) tracers.push_back(loop.add_carry(each));
  return tracers;
}

void check_carries(std::string_view op, const Tensors& init, const Tensors& next,
                   const CarryNames& names) {
  if (next.size() != init.size()) {
    fail<ValueError>(
        "{}: the carry starts with {} tensors, but the body returns {}. It must keep its "
        "structure.",
        op, init.size(), next.size());
  }
  const auto name = [&](std::size_t i) {
    return names              ? names(i)
           : init.size() == 1 ? "the carry"
                              : fmt::format("tensor {} of the carry", i);
  };
  for (std::size_t i = 0; i < init.size(); ++i) {
    if (next[i].shape() != init[i].shape()) {
      fail<ValueError>(
          "{}: {} starts with shape {}, but the body returns shape {}. Start it with the shape "
          "that it will keep.",
          op, name(i), init[i].shape(), next[i].shape());
    }
    if (next[i].dtype() != init[i].dtype()) {
      fail<TypeError>("{}: {} starts as {}, but the body returns {}. Convert one with astype.", op,
                      name(i), init[i].dtype(), next[i].dtype());
    }
    if (next[i].device() != init[i].device()) {
      fail<DeviceError>(
          "{}: {} starts on {}, but the body returns it on {}. Move one with to_device.", op,
          name(i), node_of(init[i]).device.name, node_of(next[i]).device.name);
    }
  }
}

/// A carry that the body hands on unchanged, such as a model's weights, is no carry: a backward
/// pass would keep a copy of it for each step. Nor is any in a loop without steps.
LoopResults finish(TracedLoop loop) {
  const bool has_steps = loop.length > 0 || loop.condition.defined();
  const Tensors next = std::exchange(loop.next, {});
  Tensors last;
  for (loops::Argument& carry : std::exchange(loop.carries, {})) {
    const Tensor& own = next[last.size()];
    if (has_steps &&
        (&node_of(own) != &node_of(carry.tracer) ||
         tensor::Internals::history(own) != tensor::Internals::history(carry.tracer))) {
      last.emplace_back();
      loop.carries.push_back(std::move(carry));
      loop.next.push_back(own);
    } else {
      last.push_back(internal::unchanged(carry.value));
      loop.fixed.push_back(std::move(carry));
    }
  }
  auto [carries, stacks] = loops::results_of(loop);
  auto carry = carries.begin();
  for (Tensor& each : last) {
    if (!each.defined()) each = *carry++;
  }
  return {std::move(last), std::move(stacks)};
}

/// The first `count` of them. Any others are the loop's own.
Tensors first_carries(Tensors carries, std::size_t count) {
  carries.resize(count);
  return carries;
}

std::int64_t length_of(const Tensors& xs, std::optional<std::int64_t> length) {
  if (length && *length < 0) fail<ValueError>("scan: length must be at least 0, not {}.", *length);
  for (const Tensor& each : xs) {
    if (each.ndim() == 0) {
      fail<ValueError>(
          "scan: a tensor in xs has no axis to scan. Let the body close over it, or if xs is a "
          "list of numbers, make it one tensor with asarray.");
    }
    length = length.value_or(each.shape()[0]);
    if (each.shape()[0] == *length) continue;
    fail<ValueError>(
        "scan: there are {} steps, but a tensor in xs has shape {}. Each needs one slice for a "
        "step, along its first axis.",
        *length, each.shape());
  }
  if (!length) fail<ValueError>("scan: xs holds no tensor. Give a length.");
  return *length;
}

Tensors trace_while(std::string_view op, const FlatCondition& condition, const FlatFunction& body,
                    const Tensors& init, const CarryNames& names) {
  const auto make_step = [&](TracedLoop& loop) {
    const Tensors carries = add_carries(loop, init);
    const Tensor answer = condition(carries);
    if (answer.dtype() != bool_) {
      fail<TypeError>("{}: the condition must be bool, not {}. Compare it with something first.",
                      op, answer.dtype());
    }
    if (answer.size() != 1) {
      fail<ValueError>(
          "{}: the condition must have one element, not shape {}. Take its any or all.", op,
          answer.shape());
    }
    loop.condition = reshape(answer, {});
    loop.next = body(carries);
    check_carries(op, init, loop.next, names);
  };
  return first_carries(finish(trace_loop(begin_loop(op), make_step)).carries, init.size());
}

/// As an int64 tensor without axes.
Tensor to_bound(const Operand& bound, Device device) {
  const Tensor* given = bound.tensor();
  const DType dtype = given != nullptr ? given->dtype() : bound.scalar().held_as();
  if (!is_integer(dtype))
    fail<TypeError>("fori_loop: a bound must be an integer, not {}. Convert it first.", dtype);
  if (given == nullptr)
    return full({}, ops::checked("fori_loop", bound.scalar(), int64), {int64, device});
  if (given->size() != 1)
    fail<ValueError>("fori_loop: a bound must have one element, not shape {}.", given->shape());
  return astype(reshape(*given, {}), int64).to_device(device);
}

std::int64_t value_of_bound(const Operand& bound) {
  return bound.tensor() != nullptr ? bound.tensor()->item<std::int64_t>()
                                   : bound.scalar().as<std::int64_t>();
}

std::int64_t steps_between(std::int64_t lower, std::int64_t upper) {
  std::int64_t steps = 0;
  if (upper > lower && __builtin_sub_overflow(upper, lower, &steps))
    fail<ValueError>("fori_loop: there are too many steps from {} to {}.", lower, upper);
  return steps;
}

}  // namespace

std::pair<Tensors, Tensors> flat_scan(const FlatStep& f, const Tensors& init, const Tensors& xs,
                                      const ScanOptions& options, const CarryNames& names) {
  const auto make_step = [&](TracedLoop& loop) {
    const Tensors carries = add_carries(loop, init);
    Tensors slices;
    for (const Tensor& each : xs) slices.push_back(loop.add_slice(each));
    std::tie(loop.next, loop.outputs) = f(carries, slices);
    check_carries(loop.op, init, loop.next, names);
  };
  const std::int64_t length = length_of(xs, options.length);
  auto [last, stacks] = finish(trace_loop(begin_loop("scan", length, options.reverse), make_step));
  return {first_carries(std::move(last), init.size()), std::move(stacks)};
}

Tensors flat_fori_loop(const Operand& lower, const Operand& upper, const FlatCountedStep& body,
                       const Tensors& init, const CarryNames& names) {
  const Device device =
      init.empty() ? tensor::Internals::handle(tensor::default_device()) : init[0].device();
  const Tensor first = to_bound(lower, device), end = to_bound(upper, device);
  // The index is the last carry.
  Tensors start = init;
  start.push_back(first);
  const bool may_be_negative = !internal::has_value(first) || value_of_bound(lower) < 0;
  const auto step = [&](const Tensors& carries) {
    tensor::node_of(carries.back()).is_weak = true;
    // `pow` takes a bare tracer for an exponent that is never negative.
    const Tensor index = may_be_negative ? carries.back() + 0 : carries.back();
    Tensors next = body(index, first_carries(carries, init.size()));
    check_carries("fori_loop", init, next, names);
    next.push_back(carries.back() + 1);
    return next;
  };
  if (!internal::has_value(first) || !internal::has_value(end)) {
    const auto goes_on = [&](const Tensors& carries) { return carries.back() < end; };
    return first_carries(trace_while("fori_loop", goes_on, step, start, {}), init.size());
  }
  const std::int64_t length = steps_between(value_of_bound(lower), value_of_bound(upper));
  TracedLoop loop = trace_loop(begin_loop("fori_loop", length), [&](TracedLoop& made) {
    made.next = step(add_carries(made, start));
  });
  return first_carries(finish(std::move(loop)).carries, init.size());
}

Tensors flat_while_loop(const FlatCondition& condition, const FlatFunction& body,
                        const Tensors& init, const CarryNames& names) {
  return trace_while("while_loop", condition, body, init, names);
}

void refuse_assignments(std::string_view op, const std::function<void()>& code) {
  const tensor::AssignmentWatch watch;
  code();
  if (!watch.has_survivors()) return;
  fail<ValueError>(
      "{}: the body assigns to a Tensor from outside it, which C++ does once and not at each step. "
      "Put that tensor in the carry.",
      op);
}

}  // namespace frit::detail
