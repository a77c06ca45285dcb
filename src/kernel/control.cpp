#include "frit/kernel/control.hpp"

#include <algorithm>
#include <iterator>

#include "kernel/trace.hpp"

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

std::vector<std::shared_ptr<Cell>> live_cells(Trace& trace) {
  std::erase_if(trace.cells, [](const std::weak_ptr<Cell>& cell) { return cell.expired(); });
  std::vector<std::shared_ptr<Cell>> cells;
  for (const std::weak_ptr<Cell>& each : trace.cells) {
    if (auto cell = each.lock(); cell != nullptr && trace.is_open(cell->block))
      cells.push_back(cell);
  }
  return cells;
}

/// Before paths part or join, what was written to a variable as a plain tensor becomes an
/// assignment.
void settle_variables(Trace& trace) {
  for (const std::shared_ptr<Cell>& cell : live_cells(trace)) {
    const Tensor& content = *cell->content;
    if (content.defined() && &tensor::node_of(content) != &tensor::node_of(cell->known))
      assign(trace, *cell, content);
  }
}

/// Where paths join, variables may hold other values than those last assigned.
void read_variables_again(Trace& trace) {
  for (const std::shared_ptr<Cell>& cell : live_cells(trace)) {
    Ids ids;
    for (const ir::Id variable : cell->variables)
      ids.push_back(trace.builder().emit(Op::kRead, {variable}));
    *cell->content = cell->known = trace.value_of(ids, cell->known.dtype(), cell->known.shape());
  }
}

std::uint64_t open_loop(Trace& trace) {
  if (trace.mode == Trace::Mode::kSelecting) {
    trace.reject<ValueError>(
        "it has a loop now, and had none when it was first recorded. It must do the same each "
        "time.");
  }
  settle_variables(trace);
  trace.builder().emit(Op::kLoop);
  trace.open(Block::Kind::kLoop);
  read_variables_again(trace);
  return trace.block().serial;
}

std::uint64_t begin_branch(Trace& trace, Block::Kind kind, const Tensor& condition) {
  settle_variables(trace);
  if (trace.mode == Trace::Mode::kBranching) {
    const ir::Id holds = trace.ids_of(condition)[0];
    trace.builder().emit(Op::kIf, {holds});
  }
  trace.open(kind, condition);
  return trace.block().serial;
}

}  // namespace

std::uint64_t detail::begin_when(const Operand& condition) {
  Trace& trace = Trace::current("when");
  return begin_branch(trace, Block::Kind::kWhen, as_condition(trace, condition, "when"));
}

std::uint64_t detail::begin_otherwise() {
  Trace& trace = Trace::current("otherwise");
  if (trace.block().last_when == nullptr) trace.reject<ValueError>("otherwise must follow a when.");
  return begin_branch(trace, Block::Kind::kOtherwise,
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
  Block closed = trace.close(block);
  if (trace.mode == Trace::Mode::kBranching) {
    if (closed.may_fault && !closed.has_barrier)
      trace.builder().emit(Op::kBreakIf, {trace.builder().emit(Op::kRead, {closed.has_faulted})});
    if (closed.counter != ir::kNone)
      trace.builder().emit(Op::kWrite, {closed.counter, closed.next_count});
    trace.builder().emit(Op::kEnd);
    read_variables_again(trace);
  }
  Block& outer = trace.block();
  if (closed.kind == Block::Kind::kOtherwise) {
    std::ranges::set_intersection(closed.fills, outer.last_when->fills,
                                  std::inserter(outer.fills, outer.fills.end()));
  }
  outer.last_when =
      closed.kind == Block::Kind::kWhen ? std::make_shared<Block>(std::move(closed)) : nullptr;
}

void when(const Operand& condition, const std::function<void()>& then,
          const std::function<void()>& otherwise) {
  std::uint64_t block = detail::begin_when(condition);
  if (then) then();
  detail::end_block(block);
  if (!otherwise) return;
  block = detail::begin_otherwise();
  otherwise();
  detail::end_block(block);
}

void loop(const Operand& begin, const Operand& end, const Operand& step,
          const std::function<void(const Value&)>& body) {
  const auto [block, counter] = detail::begin_counted_loop(begin, end, step);
  body(counter);
  detail::end_block(block);
}

void loop_while(const std::function<Value()>& condition, const std::function<void()>& body) {
  const std::uint64_t block = detail::begin_loop();
  break_if(logical_not(as_condition(Trace::current("loop_while"), condition(), "loop_while")));
  body();
  detail::end_block(block);
}

void break_if(const Operand& condition) {
  Trace& trace = Trace::current("break_if");
  if (trace.block().kind != Block::Kind::kLoop) {
    trace.reject<ValueError>(
        "break_if must be directly in a loop. In a branch, move it out and join the conditions "
        "with &.");
  }
  settle_variables(trace);
  const ir::Id holds = trace.ids_of(as_condition(trace, condition, "break_if"))[0];
  trace.builder().emit(Op::kBreakIf, {holds});
}

}  // namespace frit::kernel
