#pragma once

// Conveniences over LLVM's C API, for building one function.

#include <llvm-c/Core.h>

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "ir/core/program.hpp"
#include "runtime/settings.hpp"

namespace frit::llvm_backend {

using Value = LLVMValueRef;
using Type = LLVMTypeRef;

inline constexpr unsigned kCacheLine = 64;

class Code {
 public:
  /// Starts a function `void name(ptr arguments)` in the module.
  Code(LLVMModuleRef module, const char* name, runtime::VectorUnit unit);
  ~Code();
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  /// For the `LLVMBuild` functions.
  operator LLVMBuilderRef() const { return builder_; }
  Value arguments() const { return LLVMGetParam(function_, 0); }
  runtime::VectorUnit unit() const { return unit_; }
  /// The 32-bit lanes of one vector register.
  unsigned register_lanes() const;

  /// Bools are `i1` in registers and `i8` in memory. With no lanes, the type is a scalar.
  Type type(DType dtype, unsigned lanes = 0) const;
  Type memory_type(DType dtype, unsigned lanes = 0) const;
  Type pointer_type() const;
  Value to_memory(Value value, DType dtype) const;
  Value from_memory(Value value, DType dtype) const;
  static unsigned lanes_of(Value value);

  Value constant(DType dtype, Bits bits, unsigned lanes = 0) const;
  Value position(std::int64_t value) const;
  /// The vector whose lane `i` is `bits(i)`.
  Value constants(DType dtype, unsigned lanes, const std::function<Bits(unsigned)>& bits) const;
  Value global_array(const ir::Table& table) const;
  /// `value` on every lane, unless it is a vector already or there are no lanes.
  Value splat(Value value, unsigned lanes) const;
  /// Lane `i` is lane `pick(i)` of `a` followed by `b`.
  Value shuffle(Value a, Value b, unsigned lanes, const std::function<Bits(unsigned)>& pick) const;
  Value slice(Value vector, unsigned first, unsigned lanes) const;
  /// Joins vectors of one type, of which there are a power of two.
  Value concatenate(std::vector<Value> parts) const;

  Value call(std::string_view intrinsic, std::vector<Type> overloads,
             std::vector<Value> operands) const;
  Value select(Value condition, Value a, Value b) const;
  // LLVM packs a wide vector of bools into bytes, where processors keep a mask as wide as the
  // values that it compares or selects. These two take the dtype of those values, and avoid that.
  Value any(Value condition, DType beside) const;
  Value splat_condition(Value condition, DType beside, unsigned lanes) const;
  /// The address of `base[index]`, or a vector of them.
  Value element(DType dtype, Value base, Value index) const;
  Value load(Type type, Value address, unsigned alignment) const;
  Value store(Value value, Value address, unsigned alignment) const;
  // These two take lane 0's address, for consecutive lanes, or each lane's.
  Value load_masked(DType dtype, Value from, Value mask) const;
  Value store_masked(DType dtype, Value value, Value to, Value mask) const;
  /// Keeps the registers of a wide vector abreast: LLVM must compute all of them before it goes on.
  void keep_abreast(Value vector, DType dtype) const;
  void mark_streaming(Value store) const;
  /// Into the first level of cache if the bytes are needed `soon`, and otherwise into the second.
  void prefetch(Value address, std::int64_t bytes, bool soon) const;
  /// Stack memory, which later passes turn into registers where they can.
  Value allocate(Type type) const;
  Value new_cell(Value initial) const;

  LLVMBasicBlockRef new_block() const;
  /// Ends the current block with a jump, and goes on in `next`, or else in the jump's target.
  void jump(LLVMBasicBlockRef target, LLVMBasicBlockRef next = nullptr) const;
  /// Goes to `otherwise` unless the condition holds, and goes on in a new block where it does.
  Value continue_if(Value condition, LLVMBasicBlockRef otherwise) const;
  void mark_unlikely(Value branch) const;

 private:
  unsigned lanes_in_register(DType dtype) const;
  Value is_negative(Value x) const;

  LLVMModuleRef module_;
  LLVMContextRef context_;
  LLVMBuilderRef builder_;
  Value function_;
  runtime::VectorUnit unit_;
};

/// An access whose stride is -1 or small. Whole vectors and shuffles do it several times as fast as
/// a gather or a scatter. Nothing past the last lane's element is touched.
struct Spaced {
  bool can_load() const { return stride == -1 || (stride > 1 && stride < kFarApart); }
  /// Only AVX-512 has quick masked stores. A partial vector needs some in any case.
  bool can_store() const {
    const std::int64_t widest = active == nullptr ? 1 : 2;
    return can_load() && (stride <= widest || code.unit() == runtime::VectorUnit::kAvx512);
  }

  /// These take lane 0's address, and values as they are in memory.
  Value load(Value address) const;
  Value store(Value value, Value address) const;

  static constexpr std::int64_t kFarApart = 8;

  const Code& code;
  DType dtype;
  std::int64_t stride;
  unsigned lanes;
  /// How many of the first lanes take part, or null for all.
  Value active;
};

/// An arithmetic instruction on operands that are all scalars or all vectors. The last has the type
/// `from`, and the result the type `to`.
Value emit_arithmetic(const Code& code, ir::Op op, DType from, DType to,
                      const std::vector<Value>& operands);

/// `ir::mark_short_nans` explains the flag.
Value emit_round_to_bfloat16(const Code& code, Value x, bool has_short_nans);

Value emit_lookup(const Code& code, const ir::Table& table, Value index);

/// `Op::kAtomic` on values of that dtype, for one chosen lane after the other.
void emit_atomic(const Code& code, const ir::Instruction& atomic, DType dtype, Value addresses,
                 Value chosen, Value values);

/// Fills in the function with a scheduled program.
void emit_program(const Code& code, const ir::Program& program);

}  // namespace frit::llvm_backend
