#include "backends/cpu/cblas.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "dependencies.hpp"
#include "platform/vendors.hpp"

namespace frit::cpu {
namespace {

// The standard fixes these values and the two signatures, so no vendor's header is needed.
constexpr int kRowMajor = 101, kPlain = 111, kTransposed = 112;

struct Cblas {
  platform::Library library;
  platform::Symbol<void(int, int, int, int, int, int, double, const double*, int, const double*,
                        int, double, double*, int)>
      gemm{library, "cblas_dgemm"};
  platform::Symbol<void(int, int, int, int, double, const double*, int, const double*, int, double,
                        double*, int)>
      gemv{library, "cblas_dgemv"};
};

const auto& find_cblas() {
  return platform::open_once([] {
    if (std::string_view(FRIT_CBLAS_LIBRARY).empty())
      fail<DeviceError>("frit was built without it");
    return Cblas{platform::open_cblas(FRIT_CBLAS_LIBRARY)};
  });
}

const Cblas& cblas() { return find_cblas().require(); }

/// `matrix * vector`, where the matrix is `rows` by `k` once it is transposed as it says.
void multiply_vector(const runtime::BlasMatrix& layout, std::int64_t rows, std::int64_t k,
                     const double* matrix, const double* vector, std::int64_t step,
                     double* result) {
  // Some versions scale what is there by zero, which would keep a NaN.
  std::fill_n(result, rows, 0);
  const bool flipped = layout.transposed;
  cblas().gemv(kRowMajor, flipped ? kTransposed : kPlain, flipped ? k : rows, flipped ? rows : k, 1,
               matrix, layout.leading, vector, step, 1, result, 1);
}

}  // namespace

bool cblas_multiplies(const runtime::Matmul& matmul) {
  const std::int64_t largest = std::max(
      {matmul.rows, matmul.columns, matmul.k, matmul.left().leading, matmul.right().leading});
  return largest <= std::numeric_limits<int>::max() && find_cblas().api;
}

std::string describe_cblas() {
  if (find_cblas().api) return fmt::format("found ({})", cblas().library.path());
  return fmt::format("missing ({}; float64 matrix-vector products are slower)",
                     find_cblas().problem);
}

void multiply_with_cblas(const runtime::Matmul& matmul, const double* a, const double* b,
                         double* result) {
  const runtime::BlasMatrix left = matmul.left(), right = matmul.right();
  // A general matmul would first copy the whole matrix, to use each element once.
  if (matmul.columns == 1) {
    multiply_vector(left, matmul.rows, matmul.k, a, b, right.transposed ? 1 : right.leading,
                    result);
  } else if (matmul.rows == 1) {
    multiply_vector({!right.transposed, right.leading}, matmul.columns, matmul.k, b, a,
                    left.transposed ? left.leading : 1, result);
  } else {
    cblas().gemm(kRowMajor, left.transposed ? kTransposed : kPlain,
                 right.transposed ? kTransposed : kPlain, matmul.rows, matmul.columns, matmul.k, 1,
                 a, left.leading, b, right.leading, 0, result, matmul.columns);
  }
}

}  // namespace frit::cpu
