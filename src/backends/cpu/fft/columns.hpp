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
  using L = Lanes<Unit, T>;
  using Vector = typename L::Vector;
  using Number = typename Shared::Number;
  static constexpr std::int64_t kSize = Shared::kSize, kLanes = Shared::kCount;
  static constexpr std::int64_t kPiece = Shared::kPiece, kPerPiece = Shared::kPerPiece;

  [[gnu::always_inline]] static void run(const ColumnTransforms& given) {
    const ColumnTransforms job = given;
    for_vectors<kLanes>(job.columns, [&](std::int64_t first,
                                         std::int64_t count) __attribute__((always_inline)) {
      if (job.input.row_stride == kSize && count == kLanes) {
        read_transposed(job, first);
      } else {
        with_access(job.input, first, count,
                    [&](const auto& input) __attribute__((always_inline)) { read(job, input); });
      }
      for (const runtime::FftPass& part : job.parts) {
        const std::int64_t width = &part == &job.parts.back() ? 1 : part.rest;
        std::int64_t span = part.length;
        for (const int radix : part.radices) {
          span /= radix;
          fft_steps::with_radix(radix, [&](auto constant) __attribute__((always_inline)) {
            span > 1 ? stage<constant, true>(job, part, width, radix, span)
                     : stage<constant, false>(job, part, width, radix, 1);
          });
        }
        if (width > 1) turn_between_parts(job, part);
      }
      const auto turn_by = [&](const auto& twiddles)
                               __attribute__((always_inline)) { turn(job, twiddles); };
      if (job.pass->rest > 1) {
        job.twiddles.column_stride == 0 ? turn_by(Shared(job.twiddles, 0, count))
                                        : with_access(job.twiddles, first, count, turn_by);
      }
      if (job.output.row_stride == kSize && count == kLanes) {
        write_transposed(job, first);
      } else {
        with_access(job.output, first, count,
                    [&](const auto& output) __attribute__((always_inline)) { write(job, output); });
      }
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

  /// For columns that are contiguous, 16 bytes of each at a time. The last may overlap.
  [[gnu::always_inline]] static void read_transposed(const ColumnTransforms& job,
                                                     std::int64_t first) {
    const std::int64_t length = job.pass->length, swap = job.is_inverse ? 1 : 0;
    const std::int64_t pitch = job.input.column_stride;
    auto* const parts = reinterpret_cast<Vector*>(job.work);
    for (std::int64_t next = 0; next < length; next += kPerPiece) {
      const std::int64_t p = std::min(next, length - kPerPiece);
      Vector vectors[L::kSide];
#pragma GCC unroll 4
      for (int i = 0; i < L::kSide; ++i) {
        L::load_pieces(vectors[i],
                       job.input.data + (first + Shared::column_of(i)) * pitch + p * kSize,
                       kPerPiece * pitch);
      }
      L::transpose_pieces(vectors);
#pragma GCC unroll 4
      for (int i = 0; i < L::kSide; ++i) parts[2 * p + (i ^ swap)] = vectors[i];
    }
  }

  /// The part has `width` columns side by side.
  template <int kRadix, bool kHasTwiddles>
  [[gnu::always_inline]] static void stage(const ColumnTransforms& job,
                                           const runtime::FftPass& part, std::int64_t width,
                                           int any_radix, std::int64_t span) {
    const int radix = kRadix > 0 ? kRadix : any_radix;
    const std::int64_t length = job.pass->length, stride = span * width;
    const std::int64_t step = part.length / radix / span * kSize;
    const std::byte* const roots = job.table + part.roots * kSize;
    for (std::int64_t j = 0; j < span; ++j) {
      for (std::int64_t top = j * width; top < (j + 1) * width; ++top) {
        for (std::int64_t first = top; first < length; first += radix * stride) {
          const Legs<kHasTwiddles> legs{work_of(job) + first, roots,   radix, stride,
                                        step * span,          step * j};
          fft_steps::Butterfly(legs).template run<kRadix>(radix);
        }
      }
    }
  }

  [[gnu::always_inline]] static void turn_between_parts(const ColumnTransforms& job,
                                                        const runtime::FftPass& first) {
    const std::int64_t rest = first.rest;
    for (std::int64_t k = 1; k < first.length; ++k) {
      Number* const row = work_of(job) + first.positions[k] * rest;
      const std::byte* const twiddles = job.table + (first.twiddles() + k * rest) * kSize;
      for (std::int64_t j = 0; j < rest; ++j)
        row[j] = row[j] * Shared::shared(twiddles + j * kSize);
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

  /// The columns' outputs, as they are written.
  class Results {
   public:
    [[gnu::always_inline]] explicit Results(const ColumnTransforms& job)
        : parts_(reinterpret_cast<const Vector*>(job.work)),
          positions_(job.pass->positions.data()),
          swap_(job.is_inverse ? 1 : 0) {
      Unit::broadcast(scale_, static_cast<T>(job.scale));
    }

    [[gnu::always_inline]] Number operator[](std::int64_t k) const {
      const Vector* const own = parts_ + 2 * std::int64_t{positions_[k]};
      return Number{own[swap_], own[1 - swap_]}.scaled(scale_).finished();
    }

   private:
    Vector scale_;
    const Vector* parts_;
    const std::uint16_t* positions_;
    std::int64_t swap_;
  };

  [[gnu::always_inline]] static void write(const ColumnTransforms& job, const auto& output) {
    const std::int64_t length = job.pass->length;
    const Results results(job);
    for (std::int64_t k = 0; k < length; ++k) output.store(k, results[k]);
  }

  [[gnu::always_inline]] static void write_transposed(const ColumnTransforms& job,
                                                      std::int64_t first) {
    const std::int64_t length = job.pass->length, pitch = job.output.column_stride;
    const Results results(job);
    for (std::int64_t next = 0; next < length; next += kPerPiece) {
      const std::int64_t k = std::min(next, length - kPerPiece);
      Vector vectors[L::kSide];
#pragma GCC unroll 2
      for (int i = 0; i < kPerPiece; ++i) {
        const Number z = results[k + i];
        vectors[2 * i] = z.re;
        vectors[2 * i + 1] = z.im;
      }
      L::transpose_pieces(vectors);
      std::byte* const row = job.output.data + first * pitch + k * kSize;
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto* const pieces = reinterpret_cast<const std::byte*>(&vectors[lane % L::kSide]);
        std::memcpy(row + Shared::column_of(lane) * pitch, pieces + lane / L::kSide * kPiece,
                    kPiece);
      }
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
            High(job.high_output, first, count).store(row, results[1]);
            Low(job.low_output, first, count).store(row, results[0]);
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
