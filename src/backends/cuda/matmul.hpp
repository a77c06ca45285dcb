#pragma once

// Matmuls by cuBLAS, which is opened on first need because it is half a gigabyte.

#include <mutex>
#include <string>

#include "backends/cuda/context.hpp"
#include "runtime/matmul.hpp"

namespace frit::cuda {

/// Opens it, if that has not been tried yet.
bool has_cublas();

/// Whether cuBLAS is there, and multiplies this dtype on this architecture.
bool cublas_multiplies(DType dtype, int architecture);

/// Its line for `frit::info`.
std::string describe_cublas();

/// One device's cuBLAS handle. Several threads may use it at once.
class Multiplier {
 public:
  void multiply(const Current& current, const runtime::Matmul& matmul, const std::byte* a,
                const std::byte* b, std::byte* result);

 private:
  void start(const Current& current);

  std::mutex mutex_;
  BlasHandle handle_ = nullptr;
  bool is_started_ = false;
};

}  // namespace frit::cuda
