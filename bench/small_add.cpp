// Prints the seconds that `a + b` takes on the given number of elements, evaluated. costs.py builds
// it.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#if defined(USE_TORCH)
#include <ATen/TensorOperators.h>
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>
using at::ones;
static void eval(const at::Tensor& /*computed*/) {}
#else
#include <frit/frit.hpp>
using frit::ones;
#endif

int main(int count, char** arguments) {
#if defined(USE_TORCH)
  const c10::InferenceMode at_its_fastest;
#endif
  constexpr int kCalls = 50'000, kBatches = 40;
  const std::int64_t size = count > 1 ? std::stoll(arguments[1]) : 1;
  const auto a = ones({size}), b = ones({size});
  eval(a);
  eval(b);
  double best = 1;
  for (int batch = 0; batch < kBatches; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) eval(a + b);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count() / kCalls);
  }
  std::printf("%g\n", best);
}
