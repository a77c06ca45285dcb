#include "backends/llvm/code.hpp"

#include <algorithm>

namespace frit::llvm_backend {
namespace {

Type with_lanes(Type scalar, unsigned lanes) {
  return lanes == 0 ? scalar : LLVMVectorType(scalar, lanes);
}

void set_metadata(LLVMContextRef context, Value instruction, std::string_view kind,
                  std::vector<LLVMMetadataRef> entries) {
  LLVMSetMetadata(
      instruction,
      LLVMGetMDKindIDInContext(context, kind.data(), static_cast<unsigned>(kind.size())),
      LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, entries.data(), entries.size())));
}

}  // namespace

Code::Code(LLVMModuleRef module, const char* name, runtime::VectorUnit unit)
    : module_(module),
      context_(LLVMGetModuleContext(module)),
      builder_(LLVMCreateBuilderInContext(context_)),
      unit_(unit) {
  Type parameter = pointer_type();
  function_ = LLVMAddFunction(module, name,
                              LLVMFunctionType(LLVMVoidTypeInContext(context_), &parameter, 1, 0));
  const auto add_attribute = [&](LLVMAttributeIndex where, std::string_view attribute,
                                 std::uint64_t value = 0) {
    const unsigned kind = LLVMGetEnumAttributeKindForName(attribute.data(), attribute.size());
    LLVMAddAttributeAtIndex(function_, where, LLVMCreateEnumAttribute(context_, kind, value));
  };
  constexpr auto kFunction = static_cast<LLVMAttributeIndex>(LLVMAttributeFunctionIndex);
  add_attribute(kFunction, "nounwind");
  // The stack comes aligned to 16 bytes, and LLVM spills wider registers to it as it is. A spill
  // that straddles two pages would make a kernel several times slower for the life of the process.
  if (const std::uint64_t bytes = register_lanes() * sizeof(float); bytes > 16)
    add_attribute(kFunction, "alignstack", bytes);
  add_attribute(1, "noalias");
  LLVMAddTargetDependentFunctionAttr(function_, "prefer-vector-width", "512");
  LLVMPositionBuilderAtEnd(builder_, new_block());
  jump(new_block());  // The first block is kept for `allocate`.
}

Code::~Code() { LLVMDisposeBuilder(builder_); }

unsigned Code::register_lanes() const { return 4U << static_cast<unsigned>(unit_); }

unsigned Code::lanes_in_register(DType dtype) const {
  return static_cast<unsigned>(register_lanes() * sizeof(float) / size_of(dtype));
}

Type Code::type(DType dtype, unsigned lanes) const {
  if (dtype == float32) return with_lanes(LLVMFloatTypeInContext(context_), lanes);
  if (dtype == float64) return with_lanes(LLVMDoubleTypeInContext(context_), lanes);
  const auto bits = static_cast<unsigned>(dtype == bool_ ? 1 : bit_width(dtype));
  return with_lanes(LLVMIntTypeInContext(context_, bits), lanes);
}

Type Code::memory_type(DType dtype, unsigned lanes) const {
  return type(dtype == bool_ ? uint8 : dtype, lanes);
}

Type Code::pointer_type() const { return LLVMPointerTypeInContext(context_, 0); }

Value Code::to_memory(Value value, DType dtype) const {
  return dtype == bool_ ? LLVMBuildZExt(builder_, value, type(uint8, lanes_of(value)), "") : value;
}

Value Code::from_memory(Value value, DType dtype) const {
  return dtype == bool_ ? LLVMBuildIsNotNull(builder_, value, "") : value;
}

unsigned Code::lanes_of(Value value) {
  Type type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0;
}

Value Code::constant(DType dtype, Bits bits, unsigned lanes) const {
  if (lanes > 0) return constants(dtype, lanes, [&](unsigned) { return bits; });
  if (!is_floating(dtype)) return LLVMConstInt(type(dtype), bits, 0);
  return LLVMConstBitCast(constant(unsigned_of_size(size_of(dtype)), bits), type(dtype));
}

Value Code::position(std::int64_t value) const { return constant(int64, to_bits(value)); }

Value Code::constants(DType dtype, unsigned lanes,
                      const std::function<Bits(unsigned)>& bits) const {
  std::vector<Value> values(lanes);
  for (unsigned lane = 0; lane < lanes; ++lane) values[lane] = constant(dtype, bits(lane));
  return LLVMConstVector(values.data(), lanes);
}

Value Code::global_array(const ir::Table& table) const {
  std::vector<Value> values;
  values.reserve(table.entries.size());
  for (const Bits bits : table.entries)
    values.push_back(to_memory(constant(table.type, bits), table.type));
  Value array = LLVMConstArray2(memory_type(table.type), values.data(), values.size());
  for (Value each = LLVMGetFirstGlobal(module_); each != nullptr; each = LLVMGetNextGlobal(each)) {
    if (LLVMGetInitializer(each) == array) return each;
  }
  Value global = LLVMAddGlobal(module_, LLVMTypeOf(array), "");
  LLVMSetInitializer(global, array);
  LLVMSetGlobalConstant(global, 1);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  return global;
}

Value Code::splat(Value value, unsigned lanes) const {
  if (lanes == 0 || lanes_of(value) != 0) return value;
  Value empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
  Value first = LLVMBuildInsertElement(builder_, empty, value, position(0), "");
  return shuffle(first, empty, lanes, [](unsigned) { return 0; });
}

Value Code::shuffle(Value a, Value b, unsigned lanes,
                    const std::function<Bits(unsigned)>& pick) const {
  return LLVMBuildShuffleVector(builder_, a, b, constants(int32, lanes, pick), "");
}

Value Code::slice(Value vector, unsigned first, unsigned lanes) const {
  if (lanes == lanes_of(vector)) return vector;
  return shuffle(vector, vector, lanes, [&](unsigned lane) { return first + lane; });
}

Value Code::concatenate(std::vector<Value> parts) const {
  for (; parts.size() > 1; parts.resize(parts.size() / 2)) {
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      parts[i / 2] = shuffle(parts[i], parts[i + 1], 2 * lanes_of(parts[i]),
                             [](unsigned lane) { return lane; });
    }
  }
  return parts[0];
}

Value Code::call(std::string_view intrinsic, std::vector<Type> overloads,
                 std::vector<Value> operands) const {
  const unsigned id = LLVMLookupIntrinsicID(intrinsic.data(), intrinsic.size());
  internal_check(id != 0, "LLVM lacks an intrinsic");
  Value callee = LLVMGetIntrinsicDeclaration(module_, id, overloads.data(), overloads.size());
  return LLVMBuildCall2(builder_, LLVMGlobalGetValueType(callee), callee, operands.data(),
                        static_cast<unsigned>(operands.size()), "");
}

Value Code::select(Value condition, Value a, Value b) const {
  return LLVMBuildSelect(builder_, condition, a, b, "");
}

Value Code::any(Value condition, DType beside) const {
  if (unit_ == runtime::VectorUnit::kAvx512)  // It has registers of bits.
    return call("llvm.vector.reduce.or", {LLVMTypeOf(condition)}, {condition});
  const unsigned lanes = lanes_of(condition), each = std::min(lanes, lanes_in_register(beside));
  Value words =
      LLVMBuildSExt(builder_, condition, type(signed_of_size(size_of(beside)), lanes), "");
  Value joined = slice(words, 0, each);
  for (unsigned first = each; first < lanes; first += each)
    joined = LLVMBuildOr(builder_, joined, slice(words, first, each), "");
  return call("llvm.vector.reduce.or", {type(bool_, each)}, {is_negative(joined)});
}

Value Code::splat_condition(Value condition, DType beside, unsigned lanes) const {
  Value word = LLVMBuildSExt(builder_, condition, type(signed_of_size(size_of(beside))), "");
  return is_negative(splat(word, lanes));
}

Value Code::is_negative(Value x) const {
  return LLVMBuildICmp(builder_, LLVMIntSLT, x, LLVMConstNull(LLVMTypeOf(x)), "");
}

Value Code::element(DType dtype, Value base, Value index) const {
  return LLVMBuildGEP2(builder_, memory_type(dtype), base, &index, 1, "");
}

Value Code::load(Type type, Value address, unsigned alignment) const {
  Value value = LLVMBuildLoad2(builder_, type, address, "");
  LLVMSetAlignment(value, alignment);
  return value;
}

Value Code::store(Value value, Value address, unsigned alignment) const {
  Value instruction = LLVMBuildStore(builder_, value, address);
  LLVMSetAlignment(instruction, alignment);
  return instruction;
}

Value Code::load_masked(DType dtype, Value from, Value mask) const {
  Type vector = memory_type(dtype, lanes_of(mask));
  return call(lanes_of(from) == 0 ? "llvm.masked.load" : "llvm.masked.gather",
              {vector, LLVMTypeOf(from)},
              {from, constant(int32, size_of(dtype)), mask, LLVMConstNull(vector)});
}

Value Code::store_masked(DType dtype, Value value, Value to, Value mask) const {
  return call(lanes_of(to) == 0 ? "llvm.masked.store" : "llvm.masked.scatter",
              {LLVMTypeOf(value), LLVMTypeOf(to)},
              {value, to, constant(int32, size_of(dtype)), mask});
}

void Code::mark_streaming(Value store) const {
  set_metadata(context_, store, "nontemporal", {LLVMValueAsMetadata(constant(int32, 1))});
}

void Code::prefetch(Value address, std::int64_t bytes, bool soon) const {
  constexpr Bits kForReading = 0, kOfData = 1;
  for (std::int64_t byte = 0; byte < bytes; byte += kCacheLine) {
    call("llvm.prefetch", {pointer_type()},
         {element(uint8, address, position(byte)), constant(int32, kForReading),
          constant(int32, soon ? 3 : 2), constant(int32, kOfData)});
  }
}

// With only sixteen registers, LLVM's scheduler finishes a formula for one of them before it starts
// on the next, and the processor waits for each result. An empty assembly statement pins the order.
void Code::keep_abreast(Value vector, DType dtype) const {
  constexpr unsigned kAbreast = 4;  // More would be spilled.
  const unsigned lanes = lanes_in_register(dtype);
  if (unit_ != runtime::VectorUnit::kAvx2 || lanes_of(vector) != kAbreast * lanes) return;
  constexpr std::string_view kInRegisters = "x,x,x,x";
  std::vector<Value> parts(kAbreast);
  for (unsigned i = 0; i < kAbreast; ++i) parts[i] = slice(vector, i * lanes, lanes);
  std::vector<Type> types(kAbreast, LLVMTypeOf(parts[0]));
  Type signature = LLVMFunctionType(LLVMVoidTypeInContext(context_), types.data(), kAbreast, 0);
  Value statement = LLVMGetInlineAsm(signature, "", 0, kInRegisters.data(), kInRegisters.size(),
                                     /*HasSideEffects=*/1, 0, LLVMInlineAsmDialectATT, 0);
  LLVMBuildCall2(builder_, signature, statement, parts.data(), kAbreast, "");
}

Value Code::allocate(Type type) const {
  LLVMBasicBlockRef current = LLVMGetInsertBlock(builder_);
  LLVMPositionBuilderBefore(builder_, LLVMGetLastInstruction(LLVMGetEntryBasicBlock(function_)));
  Value memory = LLVMBuildAlloca(builder_, type, "");
  LLVMPositionBuilderAtEnd(builder_, current);
  return memory;
}

Value Code::new_cell(Value initial) const {
  Value cell = allocate(LLVMTypeOf(initial));
  LLVMBuildStore(builder_, initial, cell);
  return cell;
}

LLVMBasicBlockRef Code::new_block() const {
  return LLVMAppendBasicBlockInContext(context_, function_, "");
}

void Code::jump(LLVMBasicBlockRef target, LLVMBasicBlockRef next) const {
  LLVMBuildBr(builder_, target);
  LLVMPositionBuilderAtEnd(builder_, next == nullptr ? target : next);
}

Value Code::continue_if(Value condition, LLVMBasicBlockRef otherwise) const {
  LLVMBasicBlockRef next = new_block();
  Value branch = LLVMBuildCondBr(builder_, condition, next, otherwise);
  LLVMPositionBuilderAtEnd(builder_, next);
  return branch;
}

void Code::mark_unlikely(Value branch) const {
  constexpr std::string_view kKind = "branch_weights";
  set_metadata(
      context_, branch, "prof",
      {LLVMMDStringInContext2(context_, kKind.data(), kKind.size()),
       LLVMValueAsMetadata(constant(int32, 1)), LLVMValueAsMetadata(constant(int32, 1000))});
}

}  // namespace frit::llvm_backend
