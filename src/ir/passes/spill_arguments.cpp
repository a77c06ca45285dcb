// A GPU has as little as a kilobyte for a kernel's parameters. A kernel with more scalars and
// strides than that reads them from memory instead.

#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"

namespace frit::ir {

Program spill_arguments(const Program& program, std::size_t words_argument) {
  return rewrite(program, [&](Builder& builder, Id, const Instruction& instruction) {
    if (instruction.op != Op::kArgument) return builder.append(instruction);
    const Id word = builder.emit(Op::kLoad, {builder.emit(Op::kBuffer, uint64, {}, words_argument),
                                             builder.constant(int32, instruction.immediate)});
    const DType type = instruction.type;
    if (!is_floating(type)) return builder.emit(Op::kCast, type, {word});
    return builder.emit(Op::kBitcast, type,
                        {builder.emit(Op::kCast, unsigned_of_size(size_of(type)), {word})});
  });
}

}  // namespace frit::ir
