#pragma once

#include "backends/llvm/code.hpp"

namespace frit::llvm_backend {

/// An access whose stride is -1 or small. Whole vectors and shuffles do it several times as fast as
/// a gather or a scatter. Nothing past the last lane's element is touched.
struct Spaced {
  bool can_load() const { return stride == -1 || (stride > 1 && stride < kFarApart); }
  /// Only AVX-512 has quick masked stores.
  bool can_store() const {
    return can_load() && (stride <= 2 || code.unit() == runtime::VectorUnit::kAvx512);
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

}  // namespace frit::llvm_backend
