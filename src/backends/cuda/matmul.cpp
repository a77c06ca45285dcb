#include "backends/cuda/matmul.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "runtime/settings.hpp"

namespace frit::cuda {
namespace {

/// Some of cuBLAS's kernels put the batch on an axis of the grid that ends at 65,535.
constexpr std::int64_t kMostMatricesPerCall = std::int64_t{1} << 15;

const auto& find_cublas() {
  return platform::open_once([] { return Cublas{open_toolkit_library("cublas")}; });
}

const Cublas& cublas() { return find_cublas().require(); }

void call_cublas(const Current& current, const auto& entry, auto... arguments) {
  const int status = entry(arguments...);
  if (status == kSuccess) return;
  const std::string text = fmt::format("{}: {} failed: {} ({}).", current.device().name, entry.name,
                                       cublas().error_text(status), cublas().error_name(status));
  if (status == Cublas::kOutOfMemory) fail<MemoryError>("{}", text);
  fail<DeviceError>("{}", text);
}

std::optional<int> cublas_type(DType dtype) {
  switch (dtype) {
    case float16: return Cublas::kFloat16;
    case bfloat16: return Cublas::kBfloat16;
    case float32: return Cublas::kFloat32;
    case float64: return Cublas::kFloat64;
    default: return std::nullopt;
  }
}

int precision(DType dtype) {
  if (dtype == float64) return Cublas::kInFloat64;
  return dtype == float32 && runtime::settings().tf32 ? Cublas::kInTf32 : Cublas::kInFloat32;
}

/// A count of matrices in each operand and the result, and the elements from one to the next.
struct BatchAxis {
  std::int64_t extent = 1;
  std::int64_t a = 0, b = 0, result = 0;
};

/// The batch's axes, innermost first, with neighbours merged where one stride serves both.
std::vector<BatchAxis> merged_axes(const runtime::Matmul& matmul) {
  std::vector<BatchAxis> axes;
  std::int64_t result = matmul.rows * matmul.columns;
  for (std::size_t i = matmul.batch.size(); i-- > 0; result *= matmul.batch[i]) {
    if (matmul.batch[i] == 1) continue;
    const BatchAxis axis{matmul.batch[i], matmul.a[i], matmul.b[i], result};
    BatchAxis* inner = axes.empty() ? nullptr : &axes.back();
    if (inner != nullptr && axis.a == inner->a * inner->extent &&
        axis.b == inner->b * inner->extent) {
      inner->extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

/// Removes the longest axis that cuBLAS can walk, which it does not promise to do backwards.
BatchAxis take_longest(std::vector<BatchAxis>& axes) {
  const auto length = [](const BatchAxis& axis) {
    return axis.a < 0 || axis.b < 0 ? 0 : axis.extent;
  };
  const auto longest = std::ranges::max_element(axes, {}, length);
  if (longest == axes.end() || length(*longest) == 0) return {};
  const BatchAxis taken = *longest;
  axes.erase(longest);
  return taken;
}

struct Matrices {
  const std::byte* a;
  const std::byte* b;
  std::byte* result;

  Matrices after(std::int64_t steps, const BatchAxis& axis, DType dtype) const {
    const std::int64_t bytes = steps * element_bytes(dtype);
    return {a + bytes * axis.a, b + bytes * axis.b, result + bytes * axis.result};
  }
};

/// cuBLAS is column-major, so it sees each matrix transposed, and is asked for B' A' = (A B)'.
void multiply_along(const Current& current, BlasHandle handle, const runtime::Matmul& matmul,
                    const BatchAxis& axis, const Matrices& first) {
  const runtime::BlasMatrix left = matmul.left(), right = matmul.right();
  const auto operation = [](const runtime::BlasMatrix& matrix) {
    return matrix.transposed ? Cublas::kTransposed : Cublas::kPlain;
  };
  const int type = *cublas_type(matmul.dtype);
  const auto factor = [&](int value) { return scaling_factor(matmul.dtype, value); };
  const auto run = [&](const auto& entry) {
    call_cublas(current, entry, handle, operation(right), operation(left), matmul.columns,
                matmul.rows, matmul.k, factor(1), first.b, type,
                std::max<std::int64_t>(right.leading, 1), axis.b, first.a, type,
                std::max<std::int64_t>(left.leading, 1), axis.a, factor(0), first.result, type,
                matmul.columns, axis.result, axis.extent, precision(matmul.dtype),
                Cublas::kAnyAlgorithm);
  };
  const std::int64_t largest =
      std::max({matmul.rows, matmul.columns, matmul.k, left.leading, right.leading});
  if (largest > std::numeric_limits<int>::max()) return run(cublas().multiply_huge);
  run(cublas().multiply);
}

}  // namespace

bool has_cublas() { return find_cublas().api.has_value(); }

bool cublas_multiplies(DType dtype, int architecture) {
  constexpr int kFirstWithBfloat16 = 80;
  return cublas_type(dtype) && (dtype != bfloat16 || architecture >= kFirstWithBfloat16) &&
         has_cublas();
}

std::string describe_cublas() {
  return has_cublas() ? fmt::format("cuBLAS: found ({})\n", cublas().library.path())
                      : fmt::format("cuBLAS: missing ({})\n", find_cublas().problem);
}

void Multiplier::start(const Current& current) {
  if (handle_ == nullptr) {
    BlasHandle created = nullptr;
    call_cublas(current, cublas().create, &created);
    handle_ = created;
  }
  call_cublas(current, cublas().set_stream, handle_, current.stream());
  // By default, the parts of a long sum of halves may be added up as halves.
  call_cublas(current, cublas().set_math_mode, handle_, Cublas::kNoNarrowReductions);
  is_started_ = true;
}

void Multiplier::multiply(const Current& current, const runtime::Matmul& matmul, const std::byte* a,
                          const std::byte* b, std::byte* result) {
  if (element_count(matmul.batch) == 0 || matmul.rows == 0 || matmul.columns == 0) return;
  const std::lock_guard lock(mutex_);
  if (!is_started_) start(current);
  std::vector<BatchAxis> others = merged_axes(matmul);
  const BatchAxis longest = take_longest(others);
  for (std::int64_t i = 0; i < element_count(matmul.batch) / longest.extent; ++i) {
    Matrices first{a, b, result};
    std::int64_t position = i;
    for (const BatchAxis& axis : others) {
      first = first.after(position % axis.extent, axis, matmul.dtype);
      position /= axis.extent;
    }
    for (std::int64_t done = 0; done < longest.extent; done += kMostMatricesPerCall) {
      BatchAxis piece = longest;
      piece.extent = std::min(longest.extent - done, kMostMatricesPerCall);
      multiply_along(current, handle_, matmul, piece, first.after(done, longest, matmul.dtype));
    }
  }
}

}  // namespace frit::cuda
