#pragma once

// For a kernel that makes the check of indices itself, as a loop's does.

#include <cstdint>
#include <optional>
#include <string>

#include "graph/primitive.hpp"
#include "lang/value.hpp"

namespace frit::ops {

struct IndexBounds {
  std::string op;
  std::int64_t extent;
  bool counts_from_end = true;
  /// An index that may be out of range, since nothing uses what it gives.
  std::optional<std::int64_t> ignored{};

  /// Traces whether an index of any integer dtype is to be rejected.
  lang::Value excludes(lang::Value index) const;
  [[noreturn]] void reject(Scalar index) const;
};

/// Null unless the primitive checks its input against bounds. Its output is then their extent.
const IndexBounds* bounds_checked_by(const graph::Primitive& primitive);

}  // namespace frit::ops
