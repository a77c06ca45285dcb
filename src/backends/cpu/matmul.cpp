#include "backends/cpu/matmul.hpp"

#include "backends/cpu/blocked_matmul.hpp"
#include "backends/cpu/cblas.hpp"
#include "base/shape.hpp"
#include "dependencies.hpp"
#include "runtime/exit.hpp"
#include "runtime/parallel.hpp"

#if FRIT_HAS_ONEDNN
#include "backends/cpu/onednn.hpp"
#endif

namespace frit::cpu {
namespace {

using runtime::Matmul;

/// A range of a batch's matmuls, for one thread or for the library's threads.
struct BatchRange {
  /// Calls `multiply_one(a, b, result)` for each.
  template <typename T>
  void for_each(const auto& multiply_one) const {
    for (std::int64_t i = begin; i < end; ++i) {
      multiply_one(reinterpret_cast<const T*>(a) + matmul.offset_of(i, matmul.a),
                   reinterpret_cast<const T*>(b) + matmul.offset_of(i, matmul.b),
                   reinterpret_cast<T*>(result) + i * matmul.rows * matmul.columns);
    }
  }

  const Matmul& matmul;
  const std::byte *a, *b;
  std::byte* result;
  std::int64_t begin, end;
};

#if FRIT_HAS_ONEDNN

constexpr bool kHasOnednn = true;

void multiply_with_onednn(const Matmul& matmul, const float* a, const float* b, float* result) {
  const runtime::BlasMatrix left = matmul.left(), right = matmul.right();
  onednn::guarded("matmul", [&] {
    dnnl::error::wrap_c_api(dnnl_sgemm(left.transposed ? 'T' : 'N', right.transposed ? 'T' : 'N',
                                       matmul.rows, matmul.columns, matmul.k, 1, a, left.leading, b,
                                       right.leading, 0, result, matmul.columns),
                            "sgemm refused its arguments");
  });
}

#else

constexpr bool kHasOnednn = false;

void multiply_with_onednn(const Matmul&, const float*, const float*, float*) {
  internal_error("frit was built without oneDNN");
}

#endif

/// With few rows or columns, a matmul is bound by memory, and packing would only add traffic.
bool goes_to_library(const Matmul& matmul) {
  return (matmul.rows < 4 || matmul.columns < 8) && !runtime::is_exiting() &&
         (matmul.dtype == float32 ? kHasOnednn : cblas_multiplies(matmul));
}

int threads_for(const Matmul& matmul, bool by_library) {
  constexpr double kTimePerMultiplication = 0.02;  // In nanoseconds, as are the next two.
  constexpr double kTimePerOperandElement = 0.2;
  // A library's threads take longer to get going than frit's.
  constexpr double kLeastTimeForLibrary = 30000;
  const double total_k =
      static_cast<double>(element_count(matmul.batch)) * static_cast<double>(matmul.k);
  const double time =
      total_k * (kTimePerMultiplication * static_cast<double>(matmul.rows * matmul.columns) +
                 kTimePerOperandElement * static_cast<double>(matmul.rows + matmul.columns));
  return by_library && time < kLeastTimeForLibrary ? 1 : runtime::threads_for(time);
}

}  // namespace

std::optional<std::string> onednn_version() {
#if FRIT_HAS_ONEDNN
  const dnnl_version_t* version = dnnl_version();
  return fmt::format("{}.{}.{}", version->major, version->minor, version->patch);
#else
  return std::nullopt;
#endif
}

std::string_view matmul_library(DType dtype) {
  return dtype == float32 || dtype == float64 ? "frit" : "";
}

void multiply(const Matmul& matmul, const std::byte* a, const std::byte* b, std::byte* result) {
  const bool by_library = goes_to_library(matmul);
  const int threads = threads_for(matmul, by_library);
  std::optional<runtime::SingleThreaded> alone;
  if (by_library && threads == 1) alone.emplace();
  // Splitting the batch is cheapest, if it balances the load. A library notices that it is in a
  // parallel region, and stays on the calling thread.
  const std::int64_t count = element_count(matmul.batch);
  const int parts = count % threads == 0 || count >= std::int64_t{8} * threads ? threads : 1;
  runtime::parallel_for(parts, [&](int part) {
    const BatchRange share{matmul,
                           a,
                           b,
                           result,
                           runtime::share_begin(count, 1, part, parts),
                           runtime::share_begin(count, 1, part + 1, parts)};
    const auto in_blocks = [&](auto... matrices) {
      multiply_in_blocks(matmul, matrices..., threads / parts);
    };
    if (!by_library)
      return matmul.dtype == float32 ? share.for_each<float>(in_blocks)
                                     : share.for_each<double>(in_blocks);
    if (matmul.dtype == float32)
      return share.for_each<float>(
          [&](auto... matrices) { multiply_with_onednn(matmul, matrices...); });
    share.for_each<double>([&](auto... matrices) { multiply_with_cblas(matmul, matrices...); });
  });
}

}  // namespace frit::cpu
