// Stands in for cuBLAS. It takes every liberty with precision that its caller leaves it.

#include <algorithm>

#include "emulation/cuda/elements.hpp"
#include "emulation/cuda/machine.hpp"

namespace frit::emulation::cuda {
namespace {

enum Status : int {
  kOk = 0,
  kNoHandle = 1,
  kAllocationFailed = 3,
  kBadValue = 7,
  kWrongArchitecture = 8,
  kExecutionFailed = 13,
  kUnsupported = 15,
};

constexpr int kInFloat32 = 68, kInFloat64 = 70, kInTf32 = 77;
constexpr int kTf32Mode = 3, kNoNarrowReductions = 16;

struct Handle {
  Gpu* gpu;
  Stream* stream;
  int mode = 0;
};

std::list<Handle>& handles() {
  static auto* const all = new std::list<Handle>;
  return *all;
}

void require(bool holds, Status failure) {
  if (!holds) throw Status{failure};
}

Status serve(const void* handle, const std::function<void(Handle&)>& body) {
  const std::lock_guard lock(machine().mutex);
  const auto found =
      std::ranges::find(handles(), handle, [](Handle& each) -> void* { return &each; });
  if (found == handles().end()) return kNoHandle;
  try {
    require(found->gpu == &current_gpu(), kExecutionFailed);
    body(*found);
    return kOk;
  } catch (const Status& failure) {
    return failure;
  } catch (const Result&) {
    return kExecutionFailed;
  }
}

/// One column-major matrix of a batch, as it takes part in the matmul.
class View {
 public:
  View(const Gpu& gpu, const Matmul::Matrix& matrix, std::int64_t number, std::int64_t rows,
       std::int64_t columns)
      : row_bytes_(size_of(matrix.type) * (matrix.transposed ? matrix.leading : 1)),
        column_bytes_(size_of(matrix.type) * (matrix.transposed ? 1 : matrix.leading)) {
    if (rows == 0 || columns == 0) return;
    const std::int64_t size = size_of(matrix.type);
    if (matrix.address % size != 0) throw Result{kMisalignedAddress};
    first_ =
        gpu.locate(matrix.address + number * matrix.stride * size,
                   (rows - 1) * row_bytes_ + (columns - 1) * column_bytes_ + size, kIllegalAddress);
  }

  std::byte* at(std::int64_t row, std::int64_t column) const {
    return first_ + row * row_bytes_ + column * column_bytes_;
  }

 private:
  std::int64_t row_bytes_, column_bytes_;
  std::byte* first_ = nullptr;
};

void multiply_one(const Gpu& gpu, const Matmul& matmul, std::int64_t number, int mode) {
  const int type = matmul.c.type;
  const bool in_tf32 =
      type == kFloat32 && (matmul.precision == kInTf32 || mode % kNoNarrowReductions == kTf32Mode);
  const bool narrows_sums = size_of(type) == 2 && (mode & kNoNarrowReductions) == 0;
  const auto factor = [&](const std::byte* place) {
    return in_tf32 ? shorten(read<float>(place), 13) : load(place, type);
  };
  const View a(gpu, matmul.a, number, matmul.m, matmul.k);
  const View b(gpu, matmul.b, number, matmul.k, matmul.n);
  const View c(gpu, matmul.c, number, matmul.m, matmul.n);
  for (std::int64_t column = 0; column < matmul.n; ++column) {
    for (std::int64_t row = 0; row < matmul.m; ++row) {
      double sum = 0;
      for (std::int64_t i = 0; i < matmul.k; ++i) {
        sum += factor(a.at(row, i)) * factor(b.at(i, column));
        if (type != kFloat64) sum = static_cast<float>(sum);
        if (!narrows_sums) continue;
        store(c.at(row, column), type, sum);
        sum = load(c.at(row, column), type);
      }
      store(c.at(row, column), type, sum);
    }
  }
}

void validate(const Gpu& gpu, const Matmul& matmul, const void* alpha, const void* beta) {
  const auto& [a, b, c, m, n, k, count, precision] = matmul;
  const auto holds = [](const Matmul::Matrix& matrix, std::int64_t rows, std::int64_t columns) {
    return matrix.leading >= std::max<std::int64_t>(1, matrix.transposed ? columns : rows);
  };
  require(std::min({m, n, k, count}) >= 0 && holds(a, m, k) && holds(b, k, n) && holds(c, m, n) &&
              alpha != nullptr && beta != nullptr,
          kBadValue);
  require(a.type == c.type && b.type == c.type, kUnsupported);
  require(c.type == kFloat64 ? precision == kInFloat64
          : c.type == kFloat32
              ? precision == kInFloat32 || precision == kInTf32
              : precision == kInFloat32 && (c.type == kFloat16 || c.type == kBfloat16),
          kUnsupported);
  require(c.type != kBfloat16 || gpu.architecture >= 80, kWrongArchitecture);
  // What follows is either not promised to work or not emulated.
  require(a.stride >= 0 && b.stride >= 0 && (count <= 1 || c.stride >= m * n) && count <= 65535,
          kUnsupported);
  const auto value = [&](const void* factor) {
    return matmul.precision == kInFloat64 ? read<double>(factor) : read<float>(factor);
  };
  require(value(alpha) == 1 && value(beta) == 0, kUnsupported);
}

}  // namespace

extern "C" {

const char* cublasGetStatusName(int status) {
  switch (status) {
    case kOk: return "CUBLAS_STATUS_SUCCESS";
    case kNoHandle: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case kAllocationFailed: return "CUBLAS_STATUS_ALLOC_FAILED";
    case kBadValue: return "CUBLAS_STATUS_INVALID_VALUE";
    case kWrongArchitecture: return "CUBLAS_STATUS_ARCH_MISMATCH";
    case kExecutionFailed: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case kUnsupported: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "<unknown>";
  }
}

const char* cublasGetStatusString(int status) {
  return status == kOk ? "success" : "the emulated cuBLAS refused";
}

int cublasCreate_v2(void** handle) {
  const std::lock_guard lock(machine().mutex);
  try {
    *handle = &handles().emplace_back(Handle{&current_gpu(), &current_gpu().default_stream});
    return kOk;
  } catch (const Result&) {
    return kNoHandle;
  }
}

int cublasSetStream_v2(void* handle, void* stream) {
  return serve(handle, [&](Handle& own) { own.stream = &own.gpu->stream(stream); });
}

int cublasSetMathMode(void* handle, int mode) {
  return serve(handle, [&](Handle& own) {
    require(mode >= 0 && (mode & ~kNoNarrowReductions) <= kTf32Mode, kBadValue);
    own.mode = mode;
  });
}

int cublasGemmStridedBatchedEx_64(void* handle, int a_operation, int b_operation, std::int64_t m,
                                  std::int64_t n, std::int64_t k, const void* alpha, Address a,
                                  int a_type, std::int64_t a_leading, long long a_stride, Address b,
                                  int b_type, std::int64_t b_leading, long long b_stride,
                                  const void* beta, Address c, int c_type, std::int64_t c_leading,
                                  long long c_stride, std::int64_t count, int precision,
                                  int algorithm) {
  const Matmul matmul{{a, a_type, a_leading, a_stride, a_operation != 0},
                      {b, b_type, b_leading, b_stride, b_operation != 0},
                      {c, c_type, c_leading, c_stride, false},
                      m,
                      n,
                      k,
                      count,
                      precision};
  return serve(handle, [&](Handle& own) {
    require(std::min(a_operation, b_operation) >= 0 && std::max(a_operation, b_operation) <= 2,
            kBadValue);
    require(algorithm == -1, kUnsupported);
    validate(*own.gpu, matmul, alpha, beta);
    ++machine().matmuls;
    machine().last_matmul = matmul;
    require(machine().matmul_failure == kOk, static_cast<Status>(machine().matmul_failure));
    own.stream->enqueue([own, matmul] {
      for (std::int64_t i = 0; i < matmul.count; ++i) multiply_one(*own.gpu, matmul, i, own.mode);
    });
  });
}

int cublasGemmStridedBatchedEx(void* handle, int a_operation, int b_operation, int m, int n, int k,
                               const void* alpha, Address a, int a_type, int a_leading,
                               long long a_stride, Address b, int b_type, int b_leading,
                               long long b_stride, const void* beta, Address c, int c_type,
                               int c_leading, long long c_stride, int count, int precision,
                               int algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, a_operation, b_operation, m, n, k, alpha, a, a_type,
                                       a_leading, a_stride, b, b_type, b_leading, b_stride, beta, c,
                                       c_type, c_leading, c_stride, count, precision, algorithm);
}

}  // extern "C"
}  // namespace frit::emulation::cuda
