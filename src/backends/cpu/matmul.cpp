#include "backends/cpu/matmul.hpp"

#include "backends/cpu/blocked_matmul.hpp"
#include "backends/cpu/cblas.hpp"
#include "base/shape.hpp"
#include "runtime/exit.hpp"
#include "runtime/parallel.hpp"

#if FRIT_HAS_ONEDNN
#include "backends/cpu/onednn.hpp"

#endif

namespace frit::cpu {
namespace {

using runtime::Matmul;

/// Some of a batch's products, for one thread or for the library's own.
struct Share {
  /// Calls `multiply_one(a, b, result)` for each.
  template <typename T>
  void for_each(const auto& multiply_one) const {
    for (std::int64_t i = begin; i < end; ++i) {
      multiply_one(reinterpret_cast<const T*>(a) + product.offset_of(i, product.a),
                   reinterpret_cast<const T*>(b) + product.offset_of(i, product.b),
                   reinterpret_cast<T*>(result) + i * product.rows * product.columns);
    }
  }

  const Matmul& product;
  const std::byte *a, *b;
  std::byte* result;
  std::int64_t begin, end;
};

#if FRIT_HAS_ONEDNN

constexpr bool kHasOnednn = true;

void multiply_with_onednn(const Matmul& product, const float* a, const float* b, float* result) {
  const runtime::BlasMatrix left = product.left(), right = product.right();
  onednn::guarded("matmul", [&] {
    dnnl::error::wrap_c_api(dnnl_sgemm(left.transposed ? 'T' : 'N', right.transposed ? 'T' : 'N',
                                       product.rows, product.columns, product.depth, 1, a,
                                       left.leading, b, right.leading, 0, result, product.columns),
                            "sgemm refused its arguments");
  });
}

#else

constexpr bool kHasOnednn = false;

void multiply_with_onednn(const Matmul&, const float*, const float*, float*) {
  internal_error("frit was built without oneDNN");
}

#endif

/// A thin product is bound by memory, and packing an operand would only add to that.
bool goes_to_library(const Matmul& product) {
  return (product.rows < 4 || product.columns < 8) && !runtime::is_exiting() &&
         (product.dtype == float32 ? kHasOnednn : cblas_multiplies(product));
}

int threads_for(const Matmul& product, bool by_library) {
  constexpr double kTimePerMultiplication = 0.02;  // In nanoseconds, as are the next two.
  constexpr double kTimePerOperandElement = 0.2;
  // A library's threads take longer to get going than frit's.
  constexpr double kLeastTimeForLibrary = 30000;
  const double depths =
      static_cast<double>(element_count(product.batch)) * static_cast<double>(product.depth);
  const double time =
      depths * (kTimePerMultiplication * static_cast<double>(product.rows * product.columns) +
                kTimePerOperandElement * static_cast<double>(product.rows + product.columns));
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

void multiply(const Matmul& product, const std::byte* a, const std::byte* b, std::byte* result) {
  const bool by_library = goes_to_library(product);
  const int threads = threads_for(product, by_library);
  std::optional<runtime::SingleThreaded> alone;
  if (by_library && threads == 1) alone.emplace();
  // Whole products are the cheapest thing to share out, if they go round. A library notices that it
  // is in a parallel region, and stays on its thread.
  const std::int64_t count = element_count(product.batch);
  const int parts = count % threads == 0 || count >= std::int64_t{8} * threads ? threads : 1;
  runtime::parallel_for(parts, [&](int part) {
    const Share share{product,
                      a,
                      b,
                      result,
                      runtime::share_begin(count, 1, part, parts),
                      runtime::share_begin(count, 1, part + 1, parts)};
    const auto in_blocks = [&](auto... matrices) {
      multiply_in_blocks(product, matrices..., threads / parts);
    };
    if (!by_library)
      return product.dtype == float32 ? share.for_each<float>(in_blocks)
                                      : share.for_each<double>(in_blocks);
    if (product.dtype == float32)
      return share.for_each<float>(
          [&](auto... matrices) { multiply_with_onednn(product, matrices...); });
    share.for_each<double>([&](auto... matrices) { multiply_with_cblas(product, matrices...); });
  });
}

}  // namespace frit::cpu
