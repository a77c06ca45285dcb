// A batch is cut into tiles, each of which goes through all the steps while it is in cache. Threads
// take tiles, or if there are too few, parts of each step.

#include "backends/cpu/fft/transform.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <vector>

#include "backends/cpu/fft/kernels.hpp"
#include "backends/cpu/host.hpp"
#include "backends/fft/steps.hpp"
#include "base/borrowed.hpp"
#include "base/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::cpu {
namespace {

using fft_steps::Batch;
using runtime::FftPass;

/// Whole vectors on every unit.
constexpr std::int64_t kColumnGrain = 16;
constexpr std::int64_t kTileBytes = 64 << 10;
/// Of a tile along the inner axis, so that it reads and writes several cache lines in a row.
constexpr std::int64_t kLeastRunBytes = 256;

const FftKernels& fft_kernels_for(DType dtype) {
#if defined(__x86_64__)
  const runtime::VectorUnit unit = vector_unit();
  if (unit == runtime::VectorUnit::kAvx512) return avx512_fft_kernels(dtype);
  if (unit == runtime::VectorUnit::kAvx2) return avx2_fft_kernels(dtype);
#endif
  return baseline_fft_kernels(dtype);
}

/// An axis of a pass's data, with strides in numbers.
struct PassAxis {
  std::int64_t extent, input, output, twiddles;
};

/// The axis along each column.
PassAxis row_axis(const FftPass& pass, const Batch& step) {
  return {pass.length, pass.rest * pass.done * step.input.stride, pass.done * step.output.stride,
          pass.rest};
}

/// Roughly, with the lanes along that axis.
double time_per_column(const PassAxis& axis, const PassAxis& rows, std::int64_t lanes) {
  constexpr int kButterflies = 5, kTransposing = 1, kGathering = 3;
  const auto moving = [&](std::int64_t column_stride, std::int64_t row_stride) {
    if (axis.extent < lanes) return kGathering;
    return column_stride == 1 ? 0 : row_stride == 1 ? kTransposing : kGathering;
  };
  const int time = kButterflies + moving(axis.input, rows.input) + moving(axis.output, rows.output);
  return static_cast<double>(divide_up(axis.extent, lanes) * time) /
         static_cast<double>(axis.extent);
}

/// The other axes. The first is the one for the lanes, and the rest go from the outermost inwards.
std::array<PassAxis, 4> column_axes(const FftPass& pass, const Batch& step, std::int64_t lanes) {
  const auto& [input, output, outer, inner] = step;
  PassAxis done{pass.done, input.stride, output.stride, 0}, innermost{inner, 1, 1, 0};
  if (input.stride == inner && output.stride == inner)
    innermost.extent *= std::exchange(done.extent, 1);
  std::array axes{
      PassAxis{outer, input.outer_stride, output.outer_stride, 0},
      PassAxis{pass.rest, pass.done * input.stride, pass.length * pass.done * output.stride, 1},
      done, innermost};
  const PassAxis rows = row_axis(pass, step);
  const auto best = std::ranges::min_element(
      axes, {}, [&](const PassAxis& axis) { return time_per_column(axis, rows, lanes); });
  std::rotate(axes.begin(), best, best + 1);
  return axes;
}

/// Two passes as one, with the same arithmetic. It moves the data half as often, but only a batch
/// can fill its lanes.
FftPass joined(const FftPass& first, const FftPass& second) {
  FftPass whole{first.length * second.length, 1, 1, {}, {}, 0};
  for (const std::uint16_t low : second.positions) {
    for (const std::uint16_t high : first.positions)
      whole.positions.push_back(static_cast<std::uint16_t>(high * second.length + low));
  }
  return whole;
}

class Transformer {
 public:
  Transformer(runtime::CachingAllocator& allocator, const runtime::Fft& fft, const std::byte* table)
      : allocator_(allocator),
        fft_(fft),
        kernels_(fft_kernels_for(fft.dtype)),
        size_(2 * element_bytes(fft.dtype)),
        table_(const_cast<std::byte*>(table)) {
    const std::vector<FftPass>& passes = fft.plan.passes;
    if (passes.size() == 2 && fft.plan.length < runtime::FftPlan::kLongestColumn &&
        std::max(fft.outer, fft.inner) >= kernels_.lanes)
      joined_.push_back(joined(passes[0], passes[1]));
  }

  void run(const Batch& all) const {
    const std::int64_t fitting =
        std::max(kTileBytes / size_ / fft_.plan.length, joined_.empty() ? 0 : kColumnGrain);
    const std::int64_t inner = std::min(all.inner, in_grains(fitting, kLeastRunBytes / size_));
    const std::int64_t outer = std::min(all.outer, in_grains(fitting / inner, 1));
    const std::int64_t across = divide_up(all.inner, inner);
    const std::int64_t tiles = divide_up(all.outer, outer) * across;
    const auto run_tiles = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t tile = begin; tile < end; ++tile) {
        const std::int64_t top = tile / across * outer, left = tile % across * inner;
        const auto moved = [&](fft_steps::Signals signals) {
          signals.data += (top * signals.outer_stride + left) * size_;
          return signals;
        };
        run_tile({moved(all.input), moved(all.output), std::min(outer, all.outer - top),
                  std::min(inner, all.inner - left)});
      }
    };
    const int threads = runtime::thread_count();
    if (tiles % threads != 0 && tiles < 4 * std::int64_t{threads}) return run_tiles(0, tiles);
    runtime::share_out(tiles, 1, time_for(all, fft_.plan.length), run_tiles);
  }

 private:
  static std::int64_t in_grains(std::int64_t count, std::int64_t least) {
    return std::max(count < kColumnGrain ? count : count / kColumnGrain * kColumnGrain, least);
  }

  /// In nanoseconds, to transform the batch by columns of that length.
  double time_for(const Batch& batch, std::int64_t length) const {
    constexpr double kTimePerByteAndLevel = 0.012;
    const auto levels = std::bit_width(static_cast<std::uint64_t>(length)) + 2;
    return kTimePerByteAndLevel * levels *
           static_cast<double>(batch.outer * batch.inner * fft_.plan.length * size_);
  }

  void run_tile(const Batch& tile) const {
    fft_steps::run_steps(fft_, joined_.empty() ? fft_.plan.passes : joined_, tile, allocator_,
                         std::bind_front(&Transformer::run_pass, this),
                         std::bind_front(&Transformer::untangle, this));
  }

  void run_pass(const FftPass& pass, const Batch& step, double scale) const {
    const std::array<PassAxis, 4> axes = column_axes(pass, step, kernels_.lanes);
    const PassAxis rows = row_axis(pass, step);
    const std::int64_t grains = divide_up(axes[0].extent, kColumnGrain);
    const ColumnTransforms all{
        {step.input.data, axes[0].input * size_, rows.input * size_},
        {step.output.data, axes[0].output * size_, rows.output * size_},
        {table_ + pass.twiddles() * size_, axes[0].twiddles * size_, rows.twiddles * size_},
        0,
        &pass,
        joined_.empty() ? std::span(&pass, 1) : fft_.plan.passes,
        table_,
        fft_.is_inverse,
        scale,
        nullptr};
    const auto run_grains = [&](std::int64_t begin, std::int64_t end) {
      const Borrowed<runtime::Scratch, Transformer> scratch;
      std::byte* const work = scratch->reserve(pass.length * kernels_.lanes * size_);
      while (begin < end) {
        ColumnTransforms job = all;
        const auto move = [&](const PassAxis& axis, std::int64_t count) {
          job.input.data += count * axis.input * size_;
          job.output.data += count * axis.output * size_;
          job.twiddles.data += count * axis.twiddles * size_;
        };
        const std::int64_t first = begin % grains, count = std::min(grains - first, end - begin);
        move(axes[0], first * kColumnGrain);
        for (std::int64_t rest = begin / grains, i = 3; rest > 0; rest /= axes[i--].extent)
          move(axes[i], rest % axes[i].extent);
        job.columns = std::min(count * kColumnGrain, axes[0].extent - first * kColumnGrain);
        job.work = work;
        kernels_.transform(job);
        begin += count;
      }
    };
    runtime::share_out(grains * axes[1].extent * axes[2].extent * axes[3].extent, 1,
                       time_for(step, pass.length), run_grains);
  }

  /// `count` pairs from the `first` on, with the lanes along those or along the batch.
  void untangle_pairs(const Batch& step, std::int64_t first, std::int64_t count) const {
    const bool is_along_pairs = count >= std::min(kernels_.lanes, step.outer);
    const auto elements = [&](const fft_steps::Signals& signals, std::int64_t at, int direction) {
      ComplexColumns columns{signals.data + at * size_, direction * size_,
                             signals.outer_stride * size_};
      if (!is_along_pairs) std::swap(columns.column_stride, columns.row_stride);
      return columns;
    };
    // The transform of the pairs lacks the last element, which would equal its first.
    const std::int64_t last = fft_.plan.length - first, wrapped = last % fft_.plan.length;
    kernels_.untangle({elements(step.input, first, 1),
                       elements(step.input, fft_.is_inverse ? last : wrapped, -1),
                       elements(step.output, first, 1),
                       elements(step.output, fft_.is_inverse ? wrapped : last, -1),
                       elements({table_, 0, 1}, fft_.plan.real_twiddles + first, 1),
                       is_along_pairs ? step.outer : count, is_along_pairs ? count : step.outer,
                       fft_.is_inverse, fft_.is_inverse && first == 0});
  }

  void untangle(const Batch& step) const {
    untangle_pairs(step, 0, 1);
    runtime::share_out(fft_.plan.length / 2, kColumnGrain, time_for(step, 2),
                       [&](std::int64_t begin, std::int64_t end) {
                         untangle_pairs(step, begin + 1, end - begin);
                       });
  }

  runtime::CachingAllocator& allocator_;
  const runtime::Fft& fft_;
  const FftKernels& kernels_;
  /// The bytes of a complex number.
  std::int64_t size_;
  std::byte* table_;
  /// If the plan's passes are joined, the one that stands for them.
  std::vector<FftPass> joined_;
};

}  // namespace

void transform(runtime::CachingAllocator& allocator, const runtime::Fft& fft,
               const runtime::Addresses& at) {
  Transformer(allocator, fft, at.inputs[1])
      .run(fft_steps::whole_batch(fft, at.inputs[0], at.outputs[0]));
}

}  // namespace frit::cpu
