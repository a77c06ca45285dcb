#include <algorithm>
#include <cstdlib>

#include "backends/llvm/code.hpp"
#include "ir/schedule/cpu/schedule.hpp"

namespace frit::llvm_backend {
namespace {

/// One vector's worth of consecutive memory, from `first` elements past lane 0's.
struct Piece {
  const Spaced& access;
  std::int64_t first;

  Value address(Value start) const {
    return access.code.element(access.dtype, start, access.code.position(first));
  }

  /// The lane that an element belongs to, or in a gap the one before.
  Bits lane_at(unsigned place) const { return (first + place) / access.stride; }
  bool is_gap(unsigned place) const { return (first + place) % access.stride != 0; }

  /// The elements that are some active lane's.
  Value mask() const {
    const auto& [code, dtype, stride, lanes, active] = access;
    Value own = code.constants(bool_, lanes, [&](unsigned place) { return !is_gap(place); });
    if (active == nullptr) return own;
    Value count = code.splat(LLVMBuildTrunc(code, active, code.type(int32), ""), lanes);
    Value owners = code.constants(int32, lanes, [&](unsigned place) { return lane_at(place); });
    return LLVMBuildAnd(code, own, LLVMBuildICmp(code, LLVMIntSLT, owners, count, ""), "");
  }
};

/// The last overlaps the one before, so that it ends with the last lane's element.
std::vector<Piece> pieces_of(const Spaced& access) {
  const std::int64_t lanes = access.lanes, last = (lanes - 1) * access.stride;
  if (access.stride < 0) return {{access, last}};
  std::vector<Piece> pieces;
  for (std::int64_t first = 0; first <= last; first += lanes)
    pieces.push_back({access, std::min(first, last + 1 - lanes)});
  return pieces;
}

}  // namespace

Value Spaced::load(Value address) const {
  // The schedule prefetches only consecutive lanes, since it does not know this stride.
  if (active == nullptr) {
    const std::int64_t ahead = stride < 0 ? -ir::kPrefetchBytes : ir::kPrefetchBytes;
    code.prefetch(code.element(uint8, address, code.position(ahead)),
                  lanes * std::abs(stride) * element_bytes(dtype), true);
  }
  Value result = LLVMGetPoison(code.memory_type(dtype, lanes));
  for (const Piece& piece : pieces_of(*this)) {
    Value whole = active == nullptr
                      ? code.load(LLVMTypeOf(result), piece.address(address), size_of(dtype))
                      : code.load_masked(dtype, piece.address(address), piece.mask());
    result = code.shuffle(result, whole, lanes, [&](unsigned lane) {
      const std::int64_t place = lane * stride - piece.first;
      return place >= 0 && place < lanes ? lanes + place : lane;
    });
  }
  return result;
}

Value Spaced::store(Value value, Value address) const {
  for (const Piece& piece : pieces_of(*this)) {
    Value spread =
        code.shuffle(value, value, lanes, [&](unsigned place) { return piece.lane_at(place); });
    code.store_masked(dtype, spread, piece.address(address), piece.mask());
  }
  return nullptr;
}

}  // namespace frit::llvm_backend
