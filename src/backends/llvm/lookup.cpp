// Table lookups. A gather takes a cycle or more per lane, so small tables use register permutes.

#include <bit>

#include "backends/llvm/code.hpp"

namespace frit::llvm_backend {
namespace {

using runtime::VectorUnit;

constexpr std::size_t kMostPermutes = 4;

std::size_t entries_per_permute(VectorUnit unit) {
  return unit == VectorUnit::kAvx512 ? 32 : unit == VectorUnit::kAvx2 ? 8 : 0;
}

/// Looks up the low 32 bits of the entries, for one register of indices.
Value permute(const Code& code, std::span<const Bits> entries, Value index) {
  const unsigned lanes = code.register_lanes();
  if (entries.size() > entries_per_permute(code.unit())) {
    const std::size_t half = entries.size() / 2;
    const auto to_sign = static_cast<Bits>(31 - std::countr_zero(half));
    Value bit = LLVMBuildShl(code, index, code.constant(int32, to_sign, lanes), "");
    Value is_upper = LLVMBuildICmp(code, LLVMIntSLT, bit, code.constant(int32, 0, lanes), "");
    Value lower = permute(code, entries.first(half), index);
    return code.select(is_upper, permute(code, entries.last(half), index), lower);
  }
  const auto part = [&](unsigned first) {
    return code.constants(float32, lanes, [&](unsigned lane) {
      return static_cast<std::uint32_t>(entries[(first + lane) % entries.size()]);
    });
  };
  if (code.unit() == VectorUnit::kAvx2) {
    // On AMD's processors, a permute is four times as fast if it stays within 128 bits.
    return code.call(
        entries.size() <= 4 ? "llvm.x86.avx.vpermilvar.ps.256" : "llvm.x86.avx2.permps", {},
        {part(0), index});
  }
  if (entries.size() <= lanes)
    return code.call("llvm.x86.avx512.permvar.sf.512", {}, {part(0), index});
  return code.call("llvm.x86.avx512.vpermi2var.ps.512", {}, {part(0), index, part(lanes)});
}

/// Looks up 64-bit entries, of which two AVX-512 registers hold all, for one register of results.
Value permute_wide(const Code& code, const std::vector<Bits>& entries, Value index) {
  const unsigned lanes = Code::lanes_of(index);
  const auto part = [&](unsigned first) {
    return code.constants(float64, lanes,
                          [&](unsigned lane) { return entries[(first + lane) % entries.size()]; });
  };
  Value wide = LLVMBuildZExt(code, index, code.type(int64, lanes), "");
  if (entries.size() <= lanes)
    return code.call("llvm.x86.avx512.permvar.df.512", {}, {part(0), wide});
  return code.call("llvm.x86.avx512.vpermi2var.pd.512", {}, {part(0), wide, part(lanes)});
}

/// Other 64-bit entries are looked up as two halves, which are then interleaved.
Value permute_table(const Code& code, const ir::Table& table, Value index) {
  const unsigned lanes = code.register_lanes();
  if (size_of(table.type) == 8 && code.unit() == VectorUnit::kAvx512 &&
      table.entries.size() <= lanes) {
    Value lower = permute_wide(code, table.entries, code.slice(index, 0, lanes / 2));
    Value upper = permute_wide(code, table.entries, code.slice(index, lanes / 2, lanes / 2));
    return code.concatenate({lower, upper});
  }
  if (size_of(table.type) == 4) return permute(code, table.entries, index);
  // Interleaving is cheap only within 128 bits. So the indices are put in the order that suits it,
  // which is done once for all the tables that share them.
  const auto lane_at = [&](unsigned place) {
    return place / 4 * 2 + place % 2 + place % 4 / 2 * (lanes / 2);
  };
  const auto place_of = [&](unsigned lane) {
    return lane % (lanes / 2) / 2 * 4 + lane % 2 + lane / (lanes / 2) * 2;
  };
  Value reordered = code.shuffle(index, index, lanes, lane_at);
  std::vector<Bits> upper = table.entries;
  for (Bits& entry : upper) entry >>= 32;
  return code.shuffle(permute(code, table.entries, reordered), permute(code, upper, reordered),
                      2 * lanes,
                      [&](unsigned word) { return place_of(word / 2) + word % 2 * lanes; });
}

Value load_entries(const Code& code, const ir::Table& table, Value index) {
  const unsigned lanes = Code::lanes_of(index);
  const auto size = static_cast<unsigned>(size_of(table.type));
  Value wrapped =
      LLVMBuildAnd(code, index, code.constant(int32, table.entries.size() - 1, lanes), "");
  Value address = code.element(table.type, code.global_array(table), wrapped);
  if (lanes == 0) return code.load(code.memory_type(table.type), address, size);
  return code.load_masked(table.type, address, code.constant(bool_, 1, lanes));
}

}  // namespace

Value emit_lookup(const Code& code, const ir::Table& table, Value index) {
  const unsigned lanes = Code::lanes_of(index);
  if (lanes == 0 || size_of(table.type) < 4 ||
      table.entries.size() > kMostPermutes * entries_per_permute(code.unit())) {
    return code.from_memory(load_entries(code, table, index), table.type);
  }
  std::vector<Value> parts;
  for (unsigned first = 0; first < lanes; first += code.register_lanes()) {
    Value bits = permute_table(code, table, code.slice(index, first, code.register_lanes()));
    parts.push_back(LLVMBuildBitCast(code, bits, code.type(table.type, code.register_lanes()), ""));
  }
  return code.concatenate(parts);
}

}  // namespace frit::llvm_backend
