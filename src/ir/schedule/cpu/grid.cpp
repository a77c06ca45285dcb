// On a CPU, the threads along a grid's last axis become lanes, and one core runs a whole workgroup.
// The program is split into regions at its barriers, and each region runs for all threads before
// the next starts. Values that live across regions are spilled to arrays.

#include <map>

#include "ir/core/grid.hpp"
#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"
#include "ir/schedule/cpu/spans.hpp"
#include "ir/schedule/lane_emitter.hpp"
#include "ir/schedule/loops.hpp"

namespace frit::ir {
namespace {

using Change = Spans::Change;

/// A span of this length or more starts with a short piece, so that the rest is stored in whole
/// cache lines if the output is shaped like the grid.
constexpr std::int64_t kLongSpan = 128;
constexpr std::int64_t kAlignedLanes = 16;
/// Without workgroups, so many threads with private arrays run at a time.
constexpr int kPrivateSlots = 64;

/// Makes each private array a shared one with a slot for each thread that runs at a time, numbered
/// by `kThread`. The threads' elements are interleaved, so one index for all is a vector access.
GridKernel share_private_arrays(GridKernel kernel) {
  const Program threads = std::move(kernel.program);
  const int slots =
      kernel.workgroup.empty() ? kPrivateSlots : static_cast<int>(element_count(kernel.workgroup));
  kernel.program = rewrite(threads, [&](Builder& builder, Id id, Instruction each) {
    if (each.op == Op::kPrivateArray)
      return emit_array(builder, Op::kSharedArray, each.type,
                        static_cast<int>(each.immediate) * slots);
    const Id memory = threads[id].operands[0];
    if (memory != kNone && threads[memory].op == Op::kPrivateArray) {
      const Id first = builder.multiply(each.operands[1], builder.position(slots));
      each.operands[1] = builder.add(first, builder.emit(Op::kThread, int64, {}));
    }
    return builder.append(each);
  });
  return kernel;
}

/// Marks the barriers, and the control flow around them, which all threads follow together.
PerInstruction<bool> find_cuts(const Program& program) {
  const PerInstruction<Id> enclosing = find_enclosing_blocks(program);
  PerInstruction<bool> cuts(program);
  for (Id id = program.size(); id-- > 0;) {
    if (program[id].op == Op::kBarrier) cuts[id] = true;
    if (cuts[id] && enclosing[id] != kNone) cuts[enclosing[id]] = true;
  }
  for (Id id = 0; id < program.size(); ++id) {
    if (program[id].op == Op::kEnd || program[id].op == Op::kBreakIf)
      cuts[id] = cuts[enclosing[id]];
  }
  return cuts;
}

Divergence divergence_among_lanes(const Program& program, const Spans& spans) {
  PerInstruction<std::optional<bool>> given(program);
  for (Id id = 0; id < program.size(); ++id) {
    if (spans.change(id) != Change::kArbitrary) given[id] = spans.change(id) == Change::kLinear;
  }
  return {program, given};
}

/// What usually holds throughout a span: that accesses are in bounds, and rare branches not taken.
std::map<Id, bool> find_usual_conditions(const Program& program, const Spans& spans) {
  std::map<Id, bool> usual;
  const PerInstruction<Id> ends = find_block_ends(program);
  for (Id id = 0; id < program.size(); ++id) {
    const Instruction& each = program[id];
    const bool is_rare = each.op == Op::kIf && each.immediate == 1;
    if (!is_rare && each.op != Op::kLoadIf && each.op != Op::kStoreIf) continue;
    const Id condition = each.operands[is_rare ? 0 : 2];
    if (spans.change(condition) == Change::kUniform) usual.emplace(condition, !is_rare);
    if (is_rare) id = ends[id];
  }
  return usual;
}

class GridScheduler {
 public:
  GridScheduler(const GridKernel& kernel, CpuGridProgram& result)
      : kernel_(kernel),
        threads_(kernel.program),
        result_(result),
        builder_(result.program),
        spans_(threads_, kernel.rank - 1),
        divergence_(divergence_among_lanes(threads_, spans_)),
        cuts_(find_cuts(threads_)),
        buffers_(threads_, kNone),
        carried_(threads_, kNone),
        reuses_slots_(kernel.workgroup.empty() && threads_.contains(Op::kThread)) {
    // Elsewhere a few tests cost too little to be worth a second copy of the code.
    if (kernel.workgroup.empty() && !threads_.contains(Op::kLoop))
      usual_ = find_usual_conditions(threads_, spans_);
  }

  void run() {
    const Id begin = builder_.emit(Op::kArgument, int64, {}, kernel_.arguments);
    const Id end = builder_.emit(Op::kArgument, int64, {}, kernel_.arguments + 1);
    const std::vector<Id> extents = emit_task_extents(builder_, kernel_);
    declare_arrays();
    if (kernel_.workgroup.empty()) {
      return emit_for_segments(builder_, extents, begin, end, 0, [&](const Segment& row) {
        run_row({0, threads_.size()}, row.index, row.end,
                builder_.subtract(row.position, row.index.back()));
      });
    }
    emit_for(builder_, begin, end, 1, [&](Id task) {
      group_ = emit_unravel(builder_, task, extents);
      run_workgroup();
    });
  }

 private:
  struct Region {
    Id begin, end;
  };

  Id new_array(DType type, std::size_t count) {
    result_.array_bytes.push_back(count * size_of(type));
    return builder_.emit(Op::kBuffer, type, {}, kernel_.arguments + 1 + result_.array_bytes.size());
  }

  void declare_arrays() {
    const auto group_size = static_cast<std::size_t>(element_count(kernel_.workgroup));
    Id region_begin = 0;
    for (Id id = 0; id < threads_.size(); ++id) {
      const Instruction& each = threads_[id];
      if (each.op == Op::kBuffer) buffers_[id] = builder_.append(each);
      if (each.op == Op::kSharedArray) buffers_[id] = new_array(each.type, each.immediate);
      if (cuts_[id]) region_begin = id + 1;
      for (const Id operand : operands_of(each)) {
        const bool is_at_hand = buffers_[operand] != kNone ||
                                (spans_.change(operand) != Change::kArbitrary && !cuts_[id]);
        if (operand < region_begin && !is_at_hand && carried_[operand] == kNone)
          carried_[operand] = new_array(threads_[operand].type, group_size);
      }
    }
  }

  void run_workgroup() {
    Id begin = 0;
    for (Id id = 0; id <= threads_.size(); ++id) {
      if (id < threads_.size() && !cuts_[id]) continue;
      if (begin < id) run_region({begin, id});
      begin = id + 1;
      if (id == threads_.size() || threads_[id].op == Op::kBarrier) continue;
      Instruction control = threads_[id];
      if (Id& condition = control.operands[0]; condition != kNone)
        condition = builder_.emit(Op::kLoad, {carried_[condition], builder_.position(0)});
      builder_.append(control);
    }
  }

  void run_region(Region region) {
    std::vector<Id> sizes;
    for (const std::int64_t size : kernel_.workgroup) sizes.push_back(builder_.position(size));
    const Id threads = builder_.position(element_count(kernel_.workgroup));
    emit_for(builder_, builder_.position(0), threads, kernel_.workgroup.back(), [&](Id thread) {
      std::vector<Id> index = emit_unravel(builder_, thread, sizes);
      for (std::size_t axis = 0; axis < kernel_.rank; ++axis)
        index[axis] = builder_.add(index[axis], builder_.multiply(group_[axis], sizes[axis]));
      run_row(region, index, builder_.add(index.back(), sizes.back()),
              builder_.subtract(thread, index.back()));
    });
  }

  /// Runs the threads from `index` up to `end` along the last axis. Adding `to_thread` to an index
  /// on that axis gives the thread's number in its workgroup, or in the grid if it has none.
  void run_row(Region region, std::vector<Id> index, Id end, Id to_thread) {
    emit_while_below(builder_, index.back(), end, [&](Id first) {
      index.back() = first;
      const auto leaf = [&](const Instruction& each) {
        return (each.op == Op::kIndex ? index : group_)[each.immediate];
      };
      Id longest = builder_.subtract(end, first);
      if (reuses_slots_)
        longest = builder_.emit(Op::kMin, {longest, builder_.position(kPrivateSlots)});
      const Spans::Start start = spans_.emit_start(builder_, leaf, longest);
      const Id stop = builder_.add(first, start.length);
      const auto run_piece = [&](Id from, Id to, const std::map<Id, bool>& known) {
        emit_for_lanes(builder_, from, to, [&](Id at) {
          LaneEmitter lanes(threads_, divergence_, builder_);
          bind_known(lanes, start, builder_.subtract(at, first));
          for (const auto& [id, holds] : known) lanes.bind(id, builder_.constant(bool_, holds));
          run_lanes(lanes, region,
                    reuses_slots_ ? builder_.subtract(at, first) : builder_.add(at, to_thread));
        });
        return to;
      };
      if (usual_.empty()) return run_piece(first, stop, {});
      const Id is_usual = emit_is_usual(start);
      emit_if(builder_, is_usual, [&] {
        emit_while_below(builder_, first, stop, [&](Id from) {
          return run_piece(from, emit_piece_end(from, stop, to_thread), usual_);
        });
      });
      emit_if(builder_, builder_.emit(Op::kNot, {is_usual}), [&] { run_piece(first, stop, {}); });
      return stop;
    });
  }

  Id emit_is_usual(const Spans::Start& start) {
    Id all = builder_.constant(bool_, true);
    for (const auto& [id, holds] : usual_) {
      const Id value = start.values[id];
      all = builder_.emit(Op::kAnd, {all, holds ? value : builder_.emit(Op::kNot, {value})});
    }
    return all;
  }

  Id emit_piece_end(Id from, Id stop, Id to_thread) {
    const Id zero = builder_.position(0);
    const Id head = builder_.emit(Op::kAnd, {builder_.subtract(zero, builder_.add(from, to_thread)),
                                             builder_.position(kAlignedLanes - 1)});
    const Id is_long = builder_.emit(Op::kLessEqual,
                                     {builder_.position(kLongSpan), builder_.subtract(stop, from)});
    const Id splits = builder_.emit(Op::kAnd, {is_long, builder_.emit(Op::kLess, {zero, head})});
    return builder_.emit(Op::kSelect, {splits, builder_.add(from, head), stop});
  }

  void bind_known(LaneEmitter& lanes, const Spans::Start& start, Id distance) {
    for (Id id = 0; id < threads_.size(); ++id) {
      if (buffers_[id] != kNone) lanes.bind(id, buffers_[id]);
      if (spans_.change(id) == Change::kUniform) lanes.bind(id, start.values[id]);
      if (spans_.change(id) != Change::kLinear) continue;
      const Id step = start.steps[id];
      lanes.bind_ramp(id, builder_.add(start.values[id], builder_.multiply(distance, step)), step);
    }
  }

  // All regions have the same spans, so a uniform value is uniform in each of them.
  void run_lanes(LaneEmitter& lanes, Region region, Id thread) {
    const Id one = builder_.position(1);
    PerInstruction<bool> changed(threads_);
    for (Id id = region.begin; id < region.end; ++id) {
      if (threads_[id].op == Op::kThread) lanes.bind_ramp(id, thread, one);
      changed[threads_[id].op == Op::kWrite ? threads_[id].operands[0] : id] = true;
      for (const Id operand : operands_of(threads_[id])) {
        if (operand >= region.begin || lanes.value(operand) != kNone) continue;
        const bool varies = divergence_.varies[operand];
        const Id value = varies ? builder_.emit(Op::kLoadLanes, {carried_[operand], thread, one})
                                : builder_.emit(Op::kLoad, {carried_[operand], thread});
        lanes.bind(operand, is_variable(operand)
                                ? builder_.emit(Op::kVariable, {value}, varies ? 1 : 0)
                                : value);
      }
    }
    lanes.emit(region.begin, region.end);
    for (Id id = 0; id < region.end; ++id) {
      if (!changed[id] || carried_[id] == kNone) continue;
      const Id value =
          is_variable(id) ? builder_.emit(Op::kRead, {lanes.value(id)}) : lanes.value(id);
      builder_.emit(Op::kStoreLanes, {carried_[id], thread, one, value});
    }
  }

  bool is_variable(Id id) const { return threads_[id].op == Op::kVariable; }

  const GridKernel& kernel_;
  const Program& threads_;
  CpuGridProgram& result_;
  Builder builder_;
  Spans spans_;
  Divergence divergence_;
  PerInstruction<bool> cuts_;
  PerInstruction<Id> buffers_;
  /// The array with an element for each thread, for what a later region needs.
  PerInstruction<Id> carried_;
  /// Whether each span's threads take over the private arrays of the span before.
  bool reuses_slots_;
  /// Spans on which these all hold have a lane loop of their own, without the tests.
  std::map<Id, bool> usual_;
  std::vector<Id> group_;
};

}  // namespace

CpuGridProgram schedule_grid_for_cpu(GridKernel kernel) {
  kernel.program = lower_shuffles(kernel.program);
  CpuGridProgram result;
  result.program.tables = kernel.program.tables;
  GridScheduler(share_private_arrays(kernel), result).run();
  result.program = simplify(result.program);
  verify(result.program, Stage::kLanes);
  return result;
}

}  // namespace frit::ir
