#pragma once

// Matmuls of float32 and float64. Matrix-vector products and the like go to oneDNN and CBLAS.

#include <optional>
#include <string>

#include "runtime/device.hpp"

namespace frit::cpu {

/// oneDNN's version, or nothing if frit was built without it.
std::optional<std::string> onednn_version();

/// Empty unless `multiply` takes this dtype.
std::string_view matmul_library(DType dtype);

void multiply(const runtime::Matmul& matmul, const std::byte* a, const std::byte* b,
              std::byte* result);

}  // namespace frit::cpu
