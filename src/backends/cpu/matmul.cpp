#include "backends/cpu/matmul.hpp"

#include "backends/cpu/cblas.hpp"
#include "backends/cpu/onednn.hpp"
#include "base/shape.hpp"
#include "dependencies.hpp"
#include "runtime/exit.hpp"
#include "runtime/parallel.hpp"

namespace frit::cpu {
namespace {

using runtime::Matmul;

/// With few rows or columns, a matmul is bound by memory, and packing would only add traffic.
bool goes_to_library(const Matmul& matmul) {
  return (matmul.rows < 4 || matmul.columns < 8) && !runtime::is_exiting() &&
         (matmul.dtype == float32 ? FRIT_HAS_ONEDNN != 0 : cblas_multiplies(matmul));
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

void multiply(const Matmul& matmul, const std::byte* a, const std::byte* b, std::byte* result) {
  const bool by_library = goes_to_library(matmul);
  const int threads = threads_for(matmul, by_library);
  std::optional<runtime::SingleThreaded> alone;
  if (by_library && threads == 1) alone.emplace();
  // Splitting the batch is cheapest, if it balances the load. A library notices that it is in a
  // parallel region, and stays on the calling thread.
  const std::int64_t count = element_count(matmul.batch);
  const int parts = count % threads == 0 || count >= std::int64_t{8} * threads ? threads : 1;
  const auto multiply_all =
      [&]<typename T>(void (*library)(const Matmul&, const T*, const T*, T*)) {
        runtime::share_out(count, 1, parts, false, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) {
            const T* left = reinterpret_cast<const T*>(a) + matmul.offset_of(i, matmul.a);
            const T* right = reinterpret_cast<const T*>(b) + matmul.offset_of(i, matmul.b);
            T* target = reinterpret_cast<T*>(result) + i * matmul.rows * matmul.columns;
            by_library ? library(matmul, left, right, target)
                       : multiply_in_blocks(matmul, left, right, target, threads / parts);
          }
        });
      };
  matmul.dtype == float32 ? multiply_all(multiply_with_onednn) : multiply_all(multiply_with_cblas);
}

}  // namespace frit::cpu
