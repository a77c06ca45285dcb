#pragma once

// Matrix products of float32 and float64. Thin ones go to oneDNN and CBLAS, the rest in blocks.

#include <optional>
#include <string>

#include "runtime/device.hpp"

namespace frit::cpu {

/// oneDNN's version, or nothing if frit was built without it.
std::optional<std::string> onednn_version();

/// Empty unless `multiply` takes this dtype.
std::string_view matmul_library(DType dtype);

void multiply(const runtime::Matmul& product, const std::byte* a, const std::byte* b,
              std::byte* result);

}  // namespace frit::cpu
