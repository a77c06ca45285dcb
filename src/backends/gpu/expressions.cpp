#include "backends/gpu/expressions.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace frit::gpu {
namespace {

using ir::Op;

// In these patterns, {a}, {b} and {c} are the operands and {T} is the result's type. {U} is an
// unsigned type that C does not widen, {mask} is one less than the width, and {zero} is the
// dialect's hidden zero, or a plain one.

std::string_view pattern_for_floats(Op op) {
  switch (op) {
    case Op::kAdd: return "{a} + {b}";
    case Op::kSubtract: return "{a} - {b}";
    case Op::kMultiply: return "{a} * {b}";
    case Op::kNegate: return "-{a}";
    case Op::kAbs: return "fabs({a})";
    case Op::kDivide: return "{a} / {b}";
    case Op::kRemainder: return "fmod({a}, {b})";
    case Op::kFma: return "fma({a}, {b}, {c})";
    case Op::kSqrt: return "sqrt({a})";
    case Op::kFloor: return "floor({a})";
    case Op::kCeil: return "ceil({a})";
    case Op::kTrunc: return "trunc({a})";
    case Op::kRoundEven: return "rint({a})";
    default: internal_error("floats do not have this operation");
  }
}

std::string_view pattern_for_integers(Op op, DType type) {
  const bool is_signed = is_signed_integer(type);
  switch (op) {
    case Op::kAdd: return "({T})(({U}){a} + ({U}){b})";
    case Op::kSubtract: return "({T})(({U}){a} - ({U}){b})";
    case Op::kMultiply: return "({T})(({U}){a} * ({U}){b})";
    case Op::kNegate: return "({T})({zero} - ({U}){a})";
    case Op::kAbs: return "{a} > 0 ? {a} : ({T})({zero} - ({U}){a})";
    case Op::kDivide:
      return is_signed ? "({T})({b} == 0 ? 0 : {b} == -1 ? ({T})({zero} - ({U}){a}) : {a} / {b})"
                       : "({T})({b} == 0 ? 0 : {a} / {b})";
    case Op::kRemainder:
      return is_signed ? "({T})({b} == 0 || {b} == -1 ? 0 : {a} % {b})"
                       : "({T})({b} == 0 ? 0 : {a} % {b})";
    case Op::kAnd: return "({T})({a} & {b})";
    case Op::kOr: return "({T})({a} | {b})";
    case Op::kXor: return "({T})({a} ^ {b})";
    case Op::kNot: return type == bool_ ? "!{a}" : "({T})~{a}";
    case Op::kShiftLeft: return "({T})(({U}){a} << ({b} & {mask}))";
    case Op::kShiftRight: return "({T})({a} >> ({b} & {mask}))";
    default: internal_error("integers do not have this operation");
  }
}

std::string_view pattern(Op op, DType type) {
  switch (op) {
    case Op::kMin: return "{a} < {b} ? {a} : {b}";
    case Op::kMax: return "{a} > {b} ? {a} : {b}";
    case Op::kEqual: return "{a} == {b}";
    case Op::kNotEqual: return "{a} != {b}";
    case Op::kLess: return "{a} < {b}";
    case Op::kLessEqual: return "{a} <= {b}";
    case Op::kSelect: return "{a} ? {b} : {c}";
    case Op::kCast: return type == bool_ ? "{a} != 0" : "({T}){a}";
    case Op::kFromFloat16: return "from_float16({a})";
    case Op::kToFloat16: return "to_float16({a})";
    default: return is_floating(type) ? pattern_for_floats(op) : pattern_for_integers(op, type);
  }
}

std::string bits_literal(Bits bits, DType type) {
  return fmt::format("{:#x}u{}", bits, size_of(type) == 8 ? "l" : "");
}

std::string bitcast(const Dialect& dialect, DType type, const std::string& value) {
  return fmt::format(fmt::runtime(dialect.bitcast), value_type(dialect, type), value);
}

/// The value whose bits an unsigned integer of its size holds.
std::string from_unsigned(const Dialect& dialect, DType type, const std::string& bits) {
  if (is_floating(type)) return bitcast(dialect, type, bits);
  return fmt::format("({}){}", value_type(dialect, type), bits);
}

// It leaves no rounding to the compiler. fmt's own would take its point from the locale.
std::string hexadecimal(double value) {
  std::array<char, 32> digits{};
  const auto written =
      std::to_chars(digits.begin(), digits.end(), std::abs(value), std::chars_format::hex);
  return (std::signbit(value) ? "-0x" : "0x") + std::string(digits.data(), written.ptr);
}

std::string literal(const Dialect& dialect, DType type, Bits bits) {
  constexpr double kLargestPlainInteger = 1e9;
  const auto value = decode(bits, type).as<double>();
  if (is_floating(type) && std::isfinite(value))
    return hexadecimal(value) + (type == float32 ? "f" : "");
  if (std::abs(value) <= kLargestPlainInteger) return fmt::format("{}", static_cast<int>(value));
  return from_unsigned(dialect, type, bits_literal(bits, type));
}

std::string_view arithmetic_type(const Dialect& dialect, DType type) {
  return dialect.type_name(size_of(type) == 8 ? uint64 : uint32);
}

/// Each instruction has its own, so that two do not cancel.
std::string zero_for(const Dialect& dialect, ir::Id id) {
  return dialect.hidden_zero.empty() ? "0" : fmt::format(fmt::runtime(dialect.hidden_zero), id);
}

/// Whether a compiler could make a negation of it, as of `0 - x`, `x * -1` or `~x + 1`.
bool may_become_negation(const ir::Program& program, ir::Id id) {
  const auto& [op, type, varying, operands, immediate] = program[id];
  if (!is_integer(type)) return false;
  if (op == Op::kConstant) {
    const Bits all_ones = ~Bits{0} >> (64 - bit_width(type));
    return is_signed_integer(type) ? (immediate & all_ones) > all_ones / 2 : immediate == all_ones;
  }
  return op == Op::kNot || (op == Op::kSubtract && program[operands[1]].op != Op::kConstant);
}

std::string round_to_bfloat16(const Dialect& dialect, const std::string& value) {
  if (!dialect.round_to_bfloat16.empty())
    return fmt::format(fmt::runtime(dialect.round_to_bfloat16), value);
  return bitcast(
      dialect, float32,
      fmt::format("({0} != {0} ? {1} | 0x400000u : {1} + 0x7fffu + ({1} >> 16 & 1u)) & 0xffff0000u",
                  value, bitcast(dialect, uint32, value)));
}

std::string table_entry(const ir::Program& program, std::size_t number, const std::string& index) {
  const ir::Table& table = program.tables[number];
  std::size_t start = 0;
  for (const ir::Table& earlier : std::span(program.tables).first(number))
    start += earlier.type == table.type ? earlier.entries.size() : 0;
  return fmt::format("(tables_{} + {})[{} & {}]", table.type, start, index,
                     table.entries.size() - 1);
}

std::string plain_expression(const Dialect& dialect, const ir::Program& program, ir::Id id) {
  const auto& [op, type, varying, operands, immediate] = program[id];
  const std::string a = variable(operands[0]);
  if (op == Op::kConstant) return literal(dialect, type, immediate);
  if (op == Op::kBitcast) return bitcast(dialect, type, a);
  if (op == Op::kRoundToBfloat16) return round_to_bfloat16(dialect, a);
  if (op == Op::kLookup) return from_unsigned(dialect, type, table_entry(program, immediate, a));
  return fmt::format(
      fmt::runtime(pattern(op, type)), fmt::arg("a", a), fmt::arg("b", variable(operands[1])),
      fmt::arg("c", variable(operands[2])), fmt::arg("T", value_type(dialect, type)),
      fmt::arg("U", arithmetic_type(dialect, type)), fmt::arg("mask", bit_width(type) - 1),
      fmt::arg("zero", zero_for(dialect, id)));
}

}  // namespace

std::string variable(ir::Id id) { return fmt::format("v{}", id); }

std::string_view short_type_name(DType type) {
  switch (type) {
    case int8: return "char";
    case int16: return "short";
    case int32: return "int";
    case int64: return "long";
    case uint8: return "uchar";
    case uint16: return "ushort";
    case uint32: return "uint";
    case uint64: return "ulong";
    case float32: return "float";
    default: return "double";
  }
}

std::string_view value_type(const Dialect& dialect, DType type) {
  return type == bool_ ? dialect.truth_type : dialect.type_name(type);
}

std::string_view element_type(const Dialect& dialect, DType type) {
  return dialect.type_name(type == bool_ ? uint8 : type);
}

std::string as_value(DType type, const std::string& element) {
  return type == bool_ ? element + " != 0" : element;
}

// Its entries are bits, since no dialect has a constant expression for every float. It starts at a
// cache line, so that a warp's lookups in a table of 32 floats are one access.
std::string tables_definition(const Dialect& dialect, const ir::Program& program, DType type) {
  std::string entries;
  for (const ir::Table& table : program.tables) {
    if (table.type != type) continue;
    for (const Bits entry : table.entries) entries += bits_literal(entry, type) + ", ";
  }
  return fmt::format("{}{} tables_{}[] __attribute__((aligned(128))) = {{{}}};\n",
                     dialect.constant_memory, dialect.type_name(unsigned_of_size(size_of(type))),
                     type, entries);
}

std::string expression(const Dialect& dialect, const ir::Program& program, ir::Id id) {
  std::string plain = plain_expression(dialect, program, id);
  if (dialect.hidden_zero.empty() || !may_become_negation(program, id)) return plain;
  const DType type = program[id].type;
  return fmt::format("({})(({}){} + {})", value_type(dialect, type), arithmetic_type(dialect, type),
                     plain, zero_for(dialect, id));
}

}  // namespace frit::gpu
