#pragma once

// Compiles a Fourier transform's kernels for one unit.

#include "backends/cpu/fft/complex_lanes.hpp"

namespace frit::cpu {

/// Calls `f(first, count)` for each vector of columns. The last overlaps the one before it.
template <std::int64_t kLanes>
[[gnu::always_inline]] inline void for_vectors(std::int64_t columns, const auto& f) {
  const std::int64_t count = std::min(columns, kLanes);
  for (std::int64_t next = 0; next < columns; next += kLanes)
    f(std::min(next, columns - count), count);
}

template <typename Unit, typename T>
struct ColumnKernel {
  template <Spacing kSpacing>
  using Access = ComplexLanes<Unit, T, kSpacing>;
  using Shared = Access<Spacing::kShared>;
  using Vector = typename Shared::Vector;
  using Number = typename Shared::Number;
  static constexpr std::int64_t kSize = Shared::kSize, kLanes = Shared::kCount;

  [[gnu::always_inline]] static void run(const ColumnTransforms& given) {
    const ColumnTransforms job = given;
    for_vectors<kLanes>(job.columns, [&](std::int64_t first,
                                         std::int64_t count) __attribute__((always_inline)) {
      with_access(job.input, first, count,
                  [&](const auto& input) __attribute__((always_inline)) { read(job, input); });
      std::int64_t span = job.pass->length;
      for (const int radix : job.pass->radices) {
        span /= radix;
        fft_steps::with_radix(radix, [&](auto constant) __attribute__((always_inline)) {
          span > 1 ? stage<constant, true>(job, radix, span)
                   : stage<constant, false>(job, radix, 1);
        });
      }
      const auto turn_by = [&](const auto& twiddles)
                               __attribute__((always_inline)) { turn(job, twiddles); };
      if (job.pass->rest > 1) {
        job.twiddles.column_stride == 0 ? turn_by(Shared(job.twiddles, 0, count))
                                        : with_access(job.twiddles, first, count, turn_by);
      }
      with_access(job.output, first, count,
                  [&](const auto& output) __attribute__((always_inline)) { write(job, output); });
    });
  }

 private:
  template <bool kHasTwiddles>
  struct Legs {
    using Number = ColumnKernel::Number;
    using Index = std::int64_t;
    static constexpr bool has_twiddles = kHasTwiddles;

    [[gnu::always_inline]] Number load(Index p) const { return first[p * span]; }
    [[gnu::always_inline]] void store(Index k, const Number& z) const { first[k * span] = z; }
    [[gnu::always_inline]] Number root(Index t) const {
      return Shared::shared(roots + t * root_step);
    }
    [[gnu::always_inline]] Number twiddle(Index k) const {
      return Shared::shared(roots + k * twiddle_step);
    }
    [[gnu::always_inline]] Index advance(Index t, Index k) const {
      return t + k >= radix ? t + k - radix : t + k;
    }
    [[gnu::always_inline]] static void for_each(int last, const auto& f) {
#pragma GCC unroll 3
      for (int k = 1; k <= last; ++k) f(k);
    }

    Number* first;
    const std::byte* roots;
    std::int64_t radix, span, root_step, twiddle_step;
  };

  [[gnu::always_inline]] static Number* work_of(const ColumnTransforms& job) {
    return reinterpret_cast<Number*>(job.work);
  }

  [[gnu::always_inline]] static void with_access(const ComplexColumns& all, std::int64_t first,
                                                 std::int64_t count, const auto& f) {
    all.column_stride == kSize&& count == kLanes ? f(Access<Spacing::kAscending>(all, first, count))
                                                 : f(Access<Spacing::kAny>(all, first, count));
  }

  [[gnu::always_inline]] static void read(const ColumnTransforms& job, const auto& input) {
    const std::int64_t length = job.pass->length, swap = job.is_inverse ? 1 : 0;
    auto* const parts = reinterpret_cast<Vector*>(job.work);
    for (std::int64_t p = 0; p < length; ++p) {
      const Number z = input.load(p);
      parts[2 * p + swap] = z.re;
      parts[2 * p + 1 - swap] = z.im;
    }
  }

  template <int kRadix, bool kHasTwiddles>
  [[gnu::always_inline]] static void stage(const ColumnTransforms& job, int any_radix,
                                           std::int64_t span) {
    const int radix = kRadix > 0 ? kRadix : any_radix;
    const std::int64_t length = job.pass->length, blocks = length / radix / span;
    for (std::int64_t j = 0; j < span; ++j) {
      for (std::int64_t first = j; first < length; first += radix * span) {
        const Legs<kHasTwiddles> legs{work_of(job) + first,  job.roots,         radix, span,
                                      blocks * span * kSize, blocks * j * kSize};
        fft_steps::Butterfly(legs).template run<kRadix>(radix);
      }
    }
  }

  [[gnu::always_inline]] static void turn(const ColumnTransforms& job, const auto& twiddles) {
    const std::int64_t length = job.pass->length;
    const std::uint16_t* const positions = job.pass->positions.data();
    for (std::int64_t k = 1; k < length; ++k) {
      Number& own = work_of(job)[positions[k]];
      own = own * twiddles.load(k);
    }
  }

  [[gnu::always_inline]] static void write(const ColumnTransforms& job, const auto& output) {
    const std::int64_t length = job.pass->length, swap = job.is_inverse ? 1 : 0;
    const std::uint16_t* const positions = job.pass->positions.data();
    Vector scale;
    Unit::broadcast(scale, static_cast<T>(job.scale));
    for (std::int64_t k = 0; k < length; ++k) {
      const auto* const parts = reinterpret_cast<const Vector*>(work_of(job) + positions[k]);
      const Number z = Number{parts[swap], parts[1 - swap]}.scaled(scale).finished();
      output.store(k, z.re, z.im);
    }
  }
};

template <typename Unit, typename T>
struct UntangleKernel {
  template <Spacing kSpacing>
  using Access = ComplexLanes<Unit, T, kSpacing>;
  using Any = Access<Spacing::kAny>;

  [[gnu::always_inline]] static void run(const Untangling& given) {
    const Untangling job = given;
    if (job.columns < Any::kCount || job.high_input.column_stride != -Any::kSize)
      return run_with<Any, Any>(job);
    run_with<Access<Spacing::kAscending>, Access<Spacing::kDescending>>(job);
  }

 private:
  template <typename Low, typename High>
  [[gnu::always_inline]] static void run_with(const Untangling& job) {
    for (std::int64_t row = 0; row < job.rows; ++row) {
      for_vectors<Any::kCount>(
          job.columns, [&](std::int64_t first, std::int64_t count) __attribute__((always_inline)) {
            auto low = Low(job.low_input, first, count).load(row);
            auto high = High(job.high_input, first, count).load(row);
            auto twiddle = Low(job.twiddles, first, count).load(row);
            if (job.is_inverse) twiddle.im = -twiddle.im;
            if (job.inputs_are_real) low.im = high.im = typename Any::Vector{};
            const auto results = fft_steps::untangle(low, high, twiddle);
            High(job.high_output, first, count).store(row, results[1].re, results[1].im);
            Low(job.low_output, first, count).store(row, results[0].re, results[0].im);
          });
    }
  }
};

template <typename Unit, typename T>
inline constexpr FftKernels kFftKernels{Lanes<Unit, T>::kCount,
                                        Unit::template run<ColumnKernel<Unit, T>>,
                                        Unit::template run<UntangleKernel<Unit, T>>};

template <typename Unit>
const FftKernels& fft_kernels_of(DType dtype) {
  return dtype == float32 ? kFftKernels<Unit, float> : kFftKernels<Unit, double>;
}

}  // namespace frit::cpu
