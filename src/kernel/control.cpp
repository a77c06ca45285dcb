#include "frit/kernel/control.hpp"

#include <algorithm>
#include <iterator>

#include "kernel/trace.hpp"
#include "tensor/assignment_watch.hpp"

namespace frit::kernel {
namespace {

using ir::Op;

Tensor as_condition(const Trace& trace, const Operand& operand, std::string_view what) {
  const Tensor* value = operand.tensor();
  const DType dtype = value != nullptr ? value->dtype() : default_dtype(operand.scalar());
  if (dtype != bool_) {
    trace.reject<TypeError>(
        "the condition of {} must be bool, not {}. Compare it with something first.", what, dtype);
  }
  if (value != nullptr && value->ndim() > 0) {
    trace.reject<ValueError>(
        "the condition of {} must be one value, not a line. Apply any or all to it.", what);
  }
  return trace.converted(operand, bool_, what);
}

std::vector<std::shared_ptr<TracedVariable>> live_variables(Trace& trace) {
  std::erase_if(trace.variables,
                [](const std::weak_ptr<TracedVariable>& variable) { return variable.expired(); });
  std::vector<std::shared_ptr<TracedVariable>> variables;
  for (const std::weak_ptr<TracedVariable>& each : trace.variables) {
    if (auto variable = each.lock(); variable != nullptr && trace.is_open(variable->block))
      variables.push_back(variable);
  }
  return variables;
}

/// Before paths split or join, turns writes through a plain `Tensor&` into variables' assignments.
void settle_variables(Trace& trace) {
  for (const std::shared_ptr<TracedVariable>& variable : live_variables(trace)) {
    const Tensor& content = *variable->content;
    if (content.defined() && &tensor::node_of(content) != &tensor::node_of(variable->known))
      assign(trace, *variable, content);
  }
}

/// Where paths join, variables may hold other values than those last assigned.
void read_variables_again(Trace& trace) {
  for (const std::shared_ptr<TracedVariable>& variable : live_variables(trace)) {
    Ids ids;
    for (const ir::Id lane : variable->lanes)
      ids.push_back(trace.builder().emit(Op::kRead, {lane}));
    variable->hold(trace.value_of(ids, variable->known.dtype(), variable->known.shape()));
  }
}

std::uint64_t open_loop(Trace& trace) {
  if (trace.mode == Trace::Mode::kSelecting) {
    trace.reject<ValueError>(
        "it has a loop now, and had none when it was first traced. It must do the same each "
        "time.");
  }
  settle_variables(trace);
  trace.builder().emit(Op::kLoop);
  trace.open(TracedBlock::Kind::kLoop);
  read_variables_again(trace);
  return trace.block().serial;
}

std::uint64_t begin_branch(Trace& trace, TracedBlock::Kind kind, const Tensor& condition) {
  settle_variables(trace);
  if (trace.mode == Trace::Mode::kBranching) {
    const ir::Id holds = trace.ids_of(condition)[0];
    trace.builder().emit(Op::kIf, {holds});
  }
  trace.open(kind, condition);
  return trace.block().serial;
}

/// Traces the body of a block that has just begun, and ends the block.
void trace_body(std::uint64_t block, const std::function<void()>& body) {
  const tensor::AssignmentWatch watch;
  if (body) body();
  detail::end_block(block);
  // A function is traced with branches first, so a trace with selects has nothing new to find.
  const Trace& trace = Trace::current("when");
  if (trace.mode == Trace::Mode::kSelecting || !watch.has_survivors()) return;
  trace.reject<ValueError>(
      "a branch or a loop assigns to a Tensor from outside it, which C++ does once, for all "
      "threads. Make that a Variable.");
}

}  // namespace

std::uintptr_t detail::identity_of(const Tensor& x) {
  const graph::Node& node = tensor::node_of(x);
  const Trace& trace = Trace::current("when");
  const bool has_ended = graph::is_kernel_value(node) && !trace.is_open(node.tracer);
  // With selects, values do not end with their branch. As above, there is nothing new to find.
  if (has_ended || trace.mode == Trace::Mode::kSelecting) return 0;
  return reinterpret_cast<std::uintptr_t>(&node);
}

std::uint64_t detail::begin_when(const Operand& condition) {
  Trace& trace = Trace::current("when");
  return begin_branch(trace, TracedBlock::Kind::kWhen, as_condition(trace, condition, "when"));
}

std::uint64_t detail::begin_otherwise() {
  Trace& trace = Trace::current("otherwise");
  if (trace.block().last_when == nullptr) trace.reject<ValueError>("otherwise must follow a when.");
  return begin_branch(trace, TracedBlock::Kind::kOtherwise,
                      logical_not(trace.block().last_when->condition));
}

std::uint64_t detail::begin_loop() {
  Trace& trace = Trace::current("loop");
  const ir::Id never = trace.builder().constant(bool_, false);
  const ir::Id has_faulted = trace.builder().emit(Op::kVariable, {never});
  const std::uint64_t block = open_loop(trace);
  trace.block().has_faulted = has_faulted;
  return block;
}

std::pair<std::uint64_t, Value> detail::begin_counted_loop(const Operand& begin, const Operand& end,
                                                           const Operand& step) {
  Trace& trace = Trace::current("loop");
  const auto bound = [&](const Operand& operand, std::string_view what) {
    return lang::Value::of(trace.ids_of(trace.as_index(operand, what))[0]);
  };
  const lang::Value first = bound(begin, "a loop's start");
  const lang::Value last = bound(end, "a loop's end");
  const lang::Value stride = bound(step, "a loop's step");
  const bool is_plain = step.tensor() == nullptr;
  if (is_plain && step.scalar().as<double>() == 0)
    trace.reject<ValueError>("a loop's step cannot be 0.");
  const ir::Id counter = trace.builder().emit(Op::kVariable, {first.id()});
  const std::uint64_t block = open_loop(trace);
  const lang::Value i = lang::Value::of(trace.builder().emit(Op::kRead, {counter}));
  const lang::Value is_done = !is_plain                        ? (i >= last) | (stride <= 0)
                              : step.scalar().as<double>() > 0 ? i >= last
                                                               : i <= last;
  trace.builder().emit(Op::kBreakIf, {is_done.id()});
  trace.block().counter = counter;
  trace.block().next_count = (i + stride).id();
  return {block, trace.value_of({i.id()}, int64)};
}

void detail::end_block(std::uint64_t block) {
  Trace& trace = Trace::current("when");
  settle_variables(trace);
  TracedBlock closed = trace.close(block);
  if (trace.mode == Trace::Mode::kBranching) {
    if (closed.may_fault && !closed.has_barrier)
      trace.builder().emit(Op::kBreakIf, {trace.builder().emit(Op::kRead, {closed.has_faulted})});
    if (closed.counter != ir::kNone)
      trace.builder().emit(Op::kWrite, {closed.counter, closed.next_count});
    trace.builder().emit(Op::kEnd);
    read_variables_again(trace);
  }
  TracedBlock& outer = trace.block();
  if (closed.kind == TracedBlock::Kind::kOtherwise) {
    std::ranges::set_intersection(closed.fills, outer.last_when->fills,
                                  std::inserter(outer.fills, outer.fills.end()));
  }
  outer.last_when = closed.kind == TracedBlock::Kind::kWhen
                        ? std::make_shared<TracedBlock>(std::move(closed))
                        : nullptr;
}

void when(const Operand& condition, const std::function<void()>& then,
          const std::function<void()>& otherwise) {
  trace_body(detail::begin_when(condition), then);
  if (otherwise) trace_body(detail::begin_otherwise(), otherwise);
}

void loop(const Operand& begin, const Operand& end, const Operand& step,
          const std::function<void(const Value&)>& body) {
  const auto [block, counter] = detail::begin_counted_loop(begin, end, step);
  trace_body(block, [&, &i = counter] { body(i); });
}

void loop_while(const std::function<Value()>& condition, const std::function<void()>& body) {
  trace_body(detail::begin_loop(), [&] {
    break_if(logical_not(as_condition(Trace::current("loop_while"), condition(), "loop_while")));
    body();
  });
}

void break_if(const Operand& condition) {
  Trace& trace = Trace::current("break_if");
  if (trace.block().kind != TracedBlock::Kind::kLoop) {
    trace.reject<ValueError>(
        "break_if must be directly in a loop. In a branch, move it out and join the conditions "
        "with &.");
  }
  settle_variables(trace);
  const ir::Id holds = trace.ids_of(as_condition(trace, condition, "break_if"))[0];
  trace.builder().emit(Op::kBreakIf, {holds});
}

}  // namespace frit::kernel
