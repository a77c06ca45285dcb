#include "backends/cpu/cblas.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <limits>

#include "backends/cpu/host.hpp"
#include "base/error.hpp"

namespace frit::cpu {
namespace {

// The standard fixes these values and the two signatures, so no vendor's header is needed.
constexpr int kRowMajor = 101, kPlain = 111, kTransposed = 112;

struct Cblas {
  void (*gemm)(int, int, int, int, int, int, double, const double*, int, const double*, int, double,
               double*, int) = nullptr;
  void (*gemv)(int, int, int, int, double, const double*, int, const double*, int, double, double*,
               int) = nullptr;
  std::string_view file{};
  /// Empty if it was found.
  std::string problem{};
};

constexpr std::string_view kFile = FRIT_CBLAS_LIBRARY;
constexpr std::string_view kBundledFile = "libfrit_cblas.so";

Cblas open_cblas() {
  if (kFile.empty()) return {.problem = "frit was built without it"};
  // A wheel brings its own copy.
  void* library = dlopen(beside_frit(kBundledFile).c_str(), RTLD_LAZY | RTLD_LOCAL);
  const std::string_view file = library != nullptr ? kBundledFile : kFile;
  if (library == nullptr) library = dlopen(FRIT_CBLAS_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return {.problem = dlerror()};
  Cblas api{reinterpret_cast<decltype(Cblas::gemm)>(dlsym(library, "cblas_dgemm")),
            reinterpret_cast<decltype(Cblas::gemv)>(dlsym(library, "cblas_dgemv")), file};
  if (api.gemm == nullptr || api.gemv == nullptr)
    api.problem = fmt::format("{} has no C interface", file);
  return api;
}

const Cblas& cblas() {
  static const auto* const api = new Cblas(open_cblas());
  return *api;
}

/// `matrix * vector`, where the matrix is `rows` by `depth` once it is transposed as it says.
void multiply_vector(const runtime::BlasMatrix& layout, std::int64_t rows, std::int64_t depth,
                     const double* matrix, const double* vector, std::int64_t step,
                     double* result) {
  // Some versions scale what is there by zero, which would keep a NaN.
  std::fill_n(result, rows, 0);
  const bool flipped = layout.transposed;
  cblas().gemv(kRowMajor, flipped ? kTransposed : kPlain, flipped ? depth : rows,
               flipped ? rows : depth, 1, matrix, layout.leading, vector, step, 1, result, 1);
}

}  // namespace

bool cblas_multiplies(const runtime::Matmul& product) {
  const std::int64_t largest = std::max({product.rows, product.columns, product.depth,
                                         product.left().leading, product.right().leading});
  return largest <= std::numeric_limits<int>::max() && cblas().problem.empty();
}

std::string describe_cblas() {
  if (cblas().problem.empty()) return fmt::format("found ({})", cblas().file);
  return fmt::format("missing ({}; thin float64 products are slower)", cblas().problem);
}

void multiply_with_cblas(const runtime::Matmul& product, const double* a, const double* b,
                         double* result) {
  const runtime::BlasMatrix left = product.left(), right = product.right();
  // A general product would first copy the whole matrix, to use each element once.
  if (product.columns == 1) {
    multiply_vector(left, product.rows, product.depth, a, b, right.transposed ? 1 : right.leading,
                    result);
  } else if (product.rows == 1) {
    multiply_vector({!right.transposed, right.leading}, product.columns, product.depth, b, a,
                    left.transposed ? left.leading : 1, result);
  } else {
    cblas().gemm(kRowMajor, left.transposed ? kTransposed : kPlain,
                 right.transposed ? kTransposed : kPlain, product.rows, product.columns,
                 product.depth, 1, a, left.leading, b, right.leading, 0, result, product.columns);
  }
}

}  // namespace frit::cpu
