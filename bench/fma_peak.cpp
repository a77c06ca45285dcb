// Prints the float32 operations per second that all cores reach with nothing but FMAs.

#include <omp.h>

#include <algorithm>
#include <cstdio>

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif
using Floats = float __attribute__((vector_size(kBytes)));

int main() {
  constexpr int kChains = 12, kTurns = 50'000'000, kTries = 5;
  volatile float half = 0.5F;
  [[maybe_unused]] volatile float used = 0;
  double best = 0;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const double start = omp_get_wtime();
#pragma omp parallel
    {
      const Floats factor = Floats{} + half;
      Floats chains[kChains];
#pragma GCC unroll 12
      for (int i = 0; i < kChains; ++i) chains[i] = factor * static_cast<float>(i);
      for (int turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 12
        for (Floats& chain : chains) chain = chain * factor + factor;
      }
      Floats total{};
#pragma GCC unroll 12
      for (const Floats& chain : chains) total += chain;
      for (std::size_t lane = 0; lane < sizeof(Floats) / 4; ++lane) used = total[lane];
    }
    const double operations = 2.0 * kChains * kTurns * omp_get_max_threads() * sizeof(Floats) / 4;
    best = std::max(best, operations / (omp_get_wtime() - start));
  }
  std::printf("%g\n", best);
}
