#pragma once

// The order of a Fourier transform's steps, and the memory between them, for every device.

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "base/dtype.hpp"
#include "runtime/buffer.hpp"
#include "runtime/fft.hpp"

namespace frit::fft_steps {

/// (outer, length, inner) complex numbers. Strides count those, and the last is 1.
struct Signals {
  std::byte* data;
  std::int64_t outer_stride, stride;
};

/// Some or all of the problem's transforms.
struct Batch {
  Signals input, output;
  std::int64_t outer, inner;
};

inline Batch whole_batch(const runtime::Fft& fft, const std::byte* input, std::byte* output) {
  const auto signals = [&](std::byte* data, bool is_spectrum) {
    const std::int64_t length = fft.plan.length + (fft.is_real && is_spectrum ? 1 : 0);
    return Signals{data, length * fft.inner, fft.inner};
  };
  return {signals(const_cast<std::byte*>(input), fft.is_inverse), signals(output, !fft.is_inverse),
          fft.outer, fft.inner};
}

/// Calls `run_pass(pass, step, scale)` and `untangle(step)`, where each `step` is the batch with
/// the input and the output of that step. No step works in place.
void run_steps(const runtime::Fft& fft, const std::vector<runtime::FftPass>& passes,
               const Batch& batch, runtime::CachingAllocator& allocator, const auto& run_pass,
               const auto& untangle) {
  const std::int64_t size = fft.plan.length * batch.inner;
  std::array<std::optional<runtime::Buffer>, 2> between;
  Batch step = batch;
  step.output = batch.input;
  std::size_t left = passes.size() + (fft.is_real ? 1 : 0);
  const auto next_step = [&]() -> const Batch& {
    step.input = step.output;
    step.output = batch.output;
    if (--left == 0) return step;
    std::optional<runtime::Buffer>& buffer = between[left % 2];
    if (!buffer) buffer.emplace(allocator, batch.outer * size * 2 * element_bytes(fft.dtype));
    step.output = {buffer->data(), size, batch.inner};
    return step;
  };
  const bool untangles_first = fft.is_real && fft.is_inverse;
  if (untangles_first) untangle(next_step());
  // The pairs are half as many as the points that the scale is meant for.
  const double scale = untangles_first ? 2 * fft.scale : fft.scale;
  for (const runtime::FftPass& pass : passes)
    run_pass(pass, next_step(), pass.rest > 1 ? 1 : scale);
  if (fft.is_real && !untangles_first) untangle(next_step());
}

}  // namespace frit::fft_steps
