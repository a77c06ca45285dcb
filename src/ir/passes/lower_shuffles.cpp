// OpenCL 1.2 has no shuffles, Metal's have no fixed width, and on the CPU threads are lanes of
// vectors of any length. Workgroup memory gives the same values everywhere.

#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"

namespace frit::ir {

Program lower_shuffles(const Program& program) {
  return rewrite(program, [](Builder& builder, Id, const Instruction& each) {
    if (each.op != Op::kShuffle) return builder.append(each);
    const auto [value, source, own, memory] = each.operands;
    builder.emit(Op::kStore, {memory, own, value});
    builder.emit(Op::kBarrier);
    const Id result = builder.emit(Op::kLoad, {memory, source});
    builder.emit(Op::kBarrier);
    return result;
  });
}

}  // namespace frit::ir
