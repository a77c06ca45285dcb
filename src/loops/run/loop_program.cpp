#include "loops/run/loop_program.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ir/passes/passes.hpp"
#include "ir/schedule/body_emitter.hpp"
#include "ir/schedule/loops.hpp"

namespace frit::loops {
namespace {

using fusion::NodeId;
using ir::Id;
using ir::Op;

/// The emitter takes a kernel. All of this one's accesses are supplied, so they need no strides.
ir::Kernel as_kernel(const UnrolledStep& step) {
  ir::Kernel kernel{.space = {}, .body = step.body};
  kernel.space.operands.resize(step.kernel.accesses.size(), {ir::Stride::kZero});
  return kernel;
}

class LoopEmitter {
 public:
  LoopEmitter(const Loop& loop, const UnrolledStep& step, ir::Builder& builder)
      : loop_(loop),
        step_(step),
        body_(step.body),
        ports_(loop),
        arguments_(loop, step.kernel.shape),
        builder_(builder),
        kernel_(as_kernel(step)),
        emitter_(kernel_, builder) {}

  void run() {
    declare();
    hoist(outputs_, [&](NodeId port) { return is_carry(port) || is_slice(port); });
    const Id first_index = builder_.emit(Op::kArgument, int64, {}, arguments_.first_index);
    const Id steps = builder_.emit(Op::kArgument, int64, {}, arguments_.steps);
    const Id counter = builder_.emit(Op::kVariable, {builder_.position(0)});
    builder_.emit(Op::kLoop);
    const Id done = builder_.emit(Op::kRead, {counter});
    builder_.emit(Op::kBreakIf, {builder_.emit(Op::kLessEqual, {steps, done})});
    index_ = builder_.emit(loop_.reverse ? Op::kSubtract : Op::kAdd, {first_index, done});
    emit_step();
    builder_.emit(Op::kWrite, {counter, builder_.add(done, builder_.position(1))});
    builder_.emit(Op::kEnd);
    for (const auto& [home, cell] : cells_)
      store(*cell.access, builder_.emit(Op::kRead, {cell.variable}));
    if (!loop_.condition) return;
    emit_if(builder_, builder_.emit(Op::kRead, {goes_on_}),
            [&] { report(kUnfinishedWord, builder_.position(1)); });
  }

 private:
  /// One element of a carry in registers, or a part of a complex one.
  struct Cell {
    const fusion::Access* access;
    Id variable;
  };

  const fusion::Access& access_of(Id id) const {
    return step_.kernel.accesses[body_[id].immediate];
  }
  /// The number of a parameter or of a result.
  std::size_t number_of(NodeId port) const {
    return static_cast<std::size_t>(port < ports_.first_result ? port : port - ports_.first_result);
  }
  bool is_carry(NodeId port) const {
    return port < ports_.condition && number_of(port) < loop_.carries;
  }
  bool is_cell(NodeId port) const { return is_carry(port) && !step_.is_in_memory[number_of(port)]; }
  bool is_slice(NodeId port) const {
    return !is_carry(port) &&
           (port >= ports_.first_result || number_of(port) < loop_.carries + loop_.scanned);
  }
  Cell& cell_of(const fusion::Access& access) {
    return cells_[{number_of(access.node), access.layout.offset}];
  }

  void declare() {
    for (std::size_t axis = 0; axis < step_.kernel.shape.size(); ++axis)
      system_.push_back(builder_.emit(Op::kIndex, int64, {}, axis));
    status_ = builder_.emit(Op::kBuffer, int64, {}, arguments_.status);
    if (loop_.condition) goes_on_ = builder_.emit(Op::kVariable, {builder_.constant(bool_, true)});
    if (!step_.checks.empty())
      is_sound_ = builder_.emit(Op::kVariable, {builder_.constant(bool_, true)});
    for (Id id = 0; id < body_.size(); ++id) {
      const ir::Instruction& each = body_[id];
      if (each.op == Op::kArgument) {
        emitter_.supply(id, [this, each] {
          return builder_.emit(Op::kArgument, each.type, {}, arguments_.scalars + each.immediate);
        });
      } else if (each.op == Op::kPosition) {
        emitter_.supply(id, [this, id] { return emit_position(access_of(id).layout); });
      } else if (is_access(each.op)) {
        declare_access(id);
      }
    }
  }

  void declare_access(Id id) {
    const fusion::Access& access = access_of(id);
    const DType type = body_[id].type;
    if (access.node < ports_.condition) buffer_of(access.node, type);
    if (!is_output(body_[id].op)) return emitter_.supply(id, [this, id] { return load(id); });
    outputs_.push_back(id);
    if (!is_cell(access.node)) return;
    const Id before = buffer_of(access.node - ports_.first_result, type);
    const Id value = builder_.emit(Op::kLoad, {before, emit_position(access.layout)});
    cell_of(access) = {&access, builder_.emit(Op::kVariable, {value})};
  }

  /// The first call for a port declares it.
  Id buffer_of(NodeId port, DType type) {
    const bool is_output = port >= ports_.first_result || (is_carry(port) && !is_cell(port));
    const std::size_t argument =
        (is_output ? arguments_.outputs : arguments_.inputs) + number_of(port);
    const auto [entry, is_new] = buffers_.try_emplace(argument);
    if (is_new) entry->second = builder_.emit(Op::kBuffer, type, {}, argument);
    return entry->second;
  }

  /// Emits all that the outputs need, but for what depends on a port for which `must_wait` holds.
  void hoist(const std::vector<Id>& outputs, const auto& must_wait) {
    const ir::PerInstruction<bool> needed = emitter_.needed(outputs);
    ir::PerInstruction<bool> waits(body_);
    std::vector<Id> ready;
    for (Id id = 0; id < body_.size(); ++id) {
      waits[id] = is_access(body_[id].op) && must_wait(access_of(id).node);
      for (const Id operand : operands_of(body_[id])) waits[id] |= waits[operand];
      if (needed[id] && !waits[id]) ready.push_back(id);
    }
    emitter_.hoist(ready, 0);
  }

  Id emit_position(const Layout& layout) {
    Id sum = builder_.position(layout.offset);
    for (std::size_t axis = 0; axis < system_.size(); ++axis) {
      const Id stride = builder_.position(layout.strides[axis]);
      sum = builder_.add(sum, builder_.multiply(system_[axis], stride));
    }
    return sum;
  }

  /// In the whole input or output. The distance may be `kNone`.
  Id emit_position(const fusion::Access& access, Id distance) {
    Id sum = emit_position(access.layout);
    if (is_slice(access.node)) {
      const graph::Nodes& slices =
          access.node < ports_.first_result ? loop_.body.parameters : loop_.body.results;
      const std::int64_t pitch = slices[number_of(access.node)]->size * access.unit_stride;
      sum = emit_ahead(builder_, sum, index_, pitch);
    }
    return distance == ir::kNone ? sum : builder_.add(sum, emitter_.value(distance));
  }

  Id load(Id id) {
    const fusion::Access& access = access_of(id);
    if (is_cell(access.node)) return builder_.emit(Op::kRead, {cell_of(access).variable});
    return builder_.emit(Op::kLoad, {buffer_of(access.node, body_[id].type),
                                     emit_position(access, body_[id].operands[0])});
  }

  /// Of the systems that share the element, the first stores it. A plain comparison of its index
  /// would have the CPU's schedule run that system by itself.
  void store(const fusion::Access& access, Id value, Id distance = ir::kNone) {
    const Id buffer = buffer_of(access.node, builder_.type(value));
    const Id position = emit_position(access, distance);
    const auto emit = [&] { builder_.emit(Op::kStore, {buffer, position, value}); };
    const Id zero = builder_.position(0);
    Id among_sharers = zero;
    for (std::size_t axis = 0; axis < system_.size(); ++axis) {
      if (access.layout.strides[axis] == 0 && step_.kernel.shape[axis] > 1)
        among_sharers = builder_.emit(Op::kOr, {among_sharers, system_[axis]});
    }
    among_sharers == zero
        ? emit()
        : emit_if(builder_, builder_.emit(Op::kEqual, {among_sharers, zero}), emit);
  }

  /// Nothing is written until all the parameters have been read.
  void emit_step() {
    std::vector<Id> writes;
    for (const Id id : outputs_) {
      const NodeId port = access_of(id).node;
      if (port < ports_.condition) {
        writes.push_back(id);
      } else if (const Id value = emitter_.value(body_[id].operands[0]); port > ports_.condition) {
        emit_check(static_cast<std::size_t>(port - ports_.first_check), value);
      } else {
        builder_.emit(Op::kWrite, {goes_on_, value});
        builder_.emit(Op::kBreakIf, {builder_.emit(Op::kNot, {value})});
      }
    }
    hoist(writes, [&](NodeId port) { return port >= ports_.first_result; });
    for (const Id id : writes) {
      const fusion::Access& access = access_of(id);
      const Id value = emitter_.value(body_[id].operands[0]);
      is_cell(access.node) ? void(builder_.emit(Op::kWrite, {cell_of(access).variable, value}))
                           : store(access, value, body_[id].operands[1]);
    }
  }

  /// Indices are clamped, so a system can safely go on. It reports only its first bad one.
  void emit_check(std::size_t check, Id index) {
    const lang::Value is_bad = step_.checks[check].bounds.excludes(lang::Value::of(index));
    const Id is_first =
        builder_.emit(Op::kAnd, {is_bad.id(), builder_.emit(Op::kRead, {is_sound_})});
    emit_if_rarely(builder_, is_first, [&] {
      report(word_of_check(check), builder_.position(1));
      report(word_of_check(check) + 1, builder_.emit(Op::kCast, int64, {index}));
      builder_.emit(Op::kWrite, {is_sound_, builder_.constant(bool_, false)});
    });
  }

  void report(std::size_t word, Id value) {
    builder_.emit(Op::kStore, {status_, builder_.position(static_cast<std::int64_t>(word)), value});
  }

  const Loop& loop_;
  const UnrolledStep& step_;
  const ir::Program& body_;
  Ports ports_;
  LoopArguments arguments_;
  ir::Builder& builder_;
  ir::Kernel kernel_;
  ir::BodyEmitter emitter_;
  /// The body's instructions that write.
  std::vector<Id> outputs_;
  /// By argument.
  std::map<std::size_t, Id> buffers_;
  /// By carry and position.
  std::map<std::pair<std::size_t, std::int64_t>, Cell> cells_;
  /// The system's index in the grid, and that of this step's slices.
  std::vector<Id> system_;
  Id index_ = ir::kNone;
  Id status_ = ir::kNone, goes_on_ = ir::kNone, is_sound_ = ir::kNone;
};

}  // namespace

ir::GridKernel make_loop_program(const Loop& loop, const UnrolledStep& step) {
  const Shape& grid = step.kernel.shape;
  ir::Program program;
  {
    const lang::Tracing tracing(program);
    LoopEmitter(loop, step, lang::Tracing::builder()).run();
  }
  program = ir::simplify(program);
  ir::verify(program, ir::Stage::kThreads);
  return {.program = std::move(program),
          .rank = grid.size(),
          .arguments = LoopArguments(loop, grid).scalars + step.kernel.scalars.size()};
}

}  // namespace frit::loops
