#include "backends/llvm/code.hpp"

namespace frit::llvm_backend {
namespace {

using ir::Op;

LLVMAtomicRMWBinOp operation_for(Op combine, DType dtype) {
  if (combine == Op::kAdd)
    return is_floating(dtype) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd;
  if (is_signed_integer(dtype))
    return combine == Op::kMin ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpMax;
  return combine == Op::kMin ? LLVMAtomicRMWBinOpUMin : LLVMAtomicRMWBinOpUMax;
}

}  // namespace

void emit_atomic(const Code& code, const ir::Instruction& atomic, DType dtype, Value addresses,
                 Value chosen, Value values) {
  const auto combine = static_cast<Op>(atomic.immediate);
  // In memory, a lane can be picked by a number that is only known at run time.
  Value all_addresses = code.new_cell(addresses);
  Value all_chosen = code.new_cell(code.to_memory(chosen, bool_));
  Value all_values = code.new_cell(values);
  Value counter = code.new_cell(code.position(0));
  LLVMBasicBlockRef header = code.new_block();
  LLVMBasicBlockRef after = code.new_block();
  code.jump(header);
  Value lane = LLVMBuildLoad2(code, code.type(int64), counter, "");
  Value count = code.position(Code::lanes_of(values));
  code.continue_if(LLVMBuildICmp(code, LLVMIntSLT, lane, count, ""), after);
  LLVMBuildStore(code, LLVMBuildAdd(code, lane, code.position(1), ""), counter);
  const auto pick = [&](Type type, Value memory) {
    return LLVMBuildLoad2(code, type, LLVMBuildGEP2(code, type, memory, &lane, 1, ""), "");
  };
  code.continue_if(code.from_memory(pick(code.type(uint8), all_chosen), bool_), header);
  Value address = pick(code.pointer_type(), all_addresses);
  Value value = pick(code.type(dtype), all_values);
  if ((atomic.immediate & ir::kUncontended) != 0) {
    Value before = LLVMBuildLoad2(code, code.type(dtype), address, "");
    LLVMBuildStore(code, emit_arithmetic(code, combine, dtype, dtype, {before, value}), address);
  } else {
    LLVMBuildAtomicRMW(code, operation_for(combine, dtype), address, value,
                       LLVMAtomicOrderingMonotonic, 0);
  }
  code.jump(header, after);
}

}  // namespace frit::llvm_backend
