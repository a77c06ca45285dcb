// The kernels as plain loops. kernels_in_openmp.py builds and calls them.

#include <algorithm>
#include <cmath>
#include <cstdint>

#if defined(__AVX__)
#include <immintrin.h>
#endif

using Index = std::int64_t;

extern "C" void mandelbrot(const float* re, const float* im, Index rows, Index columns,
                           int most_steps, std::int32_t* out) {
#pragma omp parallel for schedule(dynamic)
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      float x = re[j], y = im[i];
      int steps = 0;
      for (; steps < most_steps && x * x + y * y <= 4; ++steps) {
        const float next = x * x - y * y + re[j];
        y = 2 * x * y + im[i];
        x = next;
      }
      out[i * columns + j] = steps;
    }
  }
}

extern "C" void heat(const float* __restrict u, Index rows, Index columns, float rate,
                     float* __restrict out) {
  std::copy_n(u, columns, out);
  std::copy_n(u + (rows - 1) * columns, columns, out + (rows - 1) * columns);
#pragma omp parallel for
  for (Index i = 1; i < rows - 1; ++i) {
    const Index first = i * columns, last = first + columns - 1;
    out[first] = u[first];
    for (Index k = first + 1; k < last; ++k)
      out[k] = u[k] + rate * (u[k - columns] + u[k + columns] + u[k - 1] + u[k + 1] - 4 * u[k]);
    out[last] = u[last];
  }
}

extern "C" void n_body(const float* positions, const float* masses, Index bodies, float softening,
                       float* forces) {
#pragma omp parallel for
  for (Index i = 0; i < bodies; ++i) {
    const float* const own = positions + 3 * i;
    float fx = 0, fy = 0, fz = 0;
    for (Index j = 0; j < bodies; ++j) {
      const float* const other = positions + 3 * j;
      const float dx = other[0] - own[0], dy = other[1] - own[1], dz = other[2] - own[2];
      const float squared = dx * dx + dy * dy + dz * dz + softening;
      const float scale = masses[j] / (squared * std::sqrt(squared));
      fx += dx * scale;
      fy += dy * scale;
      fz += dz * scale;
    }
    forces[3 * i] = masses[i] * fx;
    forces[3 * i + 1] = masses[i] * fy;
    forces[3 * i + 2] = masses[i] * fz;
  }
}

// Measures memory bandwidth. With `streams`, it stores past the caches where the processor can.
extern "C" void copy(const char* source, Index bytes, char* destination, bool streams) {
  constexpr Index kPiece = Index{1} << 20;
  const Index skipped = -reinterpret_cast<std::uintptr_t>(destination) % 64;
  std::copy_n(source, skipped, destination);
#pragma omp parallel for
  for (Index begin = skipped; begin < bytes; begin += kPiece) {
    const Index end = std::min(begin + kPiece, bytes);
    Index at = begin;
#if defined(__AVX__)
    for (; streams && at + 32 <= end; at += 32) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(destination + at),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source + at)));
    }
    _mm_sfence();
#endif
    std::copy(source + at, source + end, destination + at);
  }
}
