#include "accuracy/sweep.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "accuracy/vectorised.hpp"
#include "frit/frit.hpp"

namespace frit::accuracy {
namespace {

// A run's inputs and results stay in the second cache.
constexpr int kRun = 1 << 15;
constexpr std::int64_t kRuns = (std::int64_t{1} << 32) / kRun;

// MPFR sees the worst input of this many runs.
constexpr int kRunsPerPart = 32;

struct Candidate {
  double error = -1;
  float input = 0;
  float result = 0;
};

Tensor run_from(std::uint32_t first) {
  return fill_from({kRun}, float32, [first](std::span<std::byte> bytes) {
    vectorised([first, inputs = reinterpret_cast<float*>(bytes.data())] {
      for (std::uint32_t i = 0; i < kRun; ++i) inputs[i] = std::bit_cast<float>(first + i);
    });
  });
}

// Most batches pass this cheap test, and their errors are below that of any misrounded result.
bool are_correctly_rounded(const float* results, const Batch& exact) {
  return vectorised([results, &exact] {
    const auto bits = [](float x) { return std::isnan(x) ? -1 : std::bit_cast<std::int32_t>(x); };
    std::int32_t differences = 0;
    for (int i = 0; i < Batch::kSize; ++i)
      differences |= bits(results[i]) ^ bits(static_cast<float>(exact.lanes[i]));
    return differences == 0;
  });
}

void check_batch(const Formula& formula, const UlpMeasure<double>& measure, const float* inputs,
                 const float* results, Candidate& worst) {
  Batch x;
  vectorised([&x, inputs] { std::copy_n(inputs, Batch::kSize, x.lanes.begin()); });
  const Batch exact = formula.batch(x);
  if (worst.error >= 0 && are_correctly_rounded(results, exact)) return;
  // Errors are never negative, so their bits are in their order, and integers' maxima vectorise.
  std::array<std::int64_t, Batch::kSize> errors;
  const std::int64_t largest = vectorised([&errors, &exact, measure, results] {
    std::int64_t most = 0;
    for (int i = 0; i < Batch::kSize; ++i) {
      errors[i] = std::bit_cast<std::int64_t>(measure(results[i], exact.lanes[i]));
      most = std::max(most, errors[i]);
    }
    return most;
  });
  if (std::bit_cast<double>(largest) <= worst.error) return;
  const auto i = std::ranges::find(errors, largest) - errors.begin();
  worst = {std::bit_cast<double>(largest), inputs[i], results[i]};
}

void check_run(const Subject& subject, std::int64_t run, Candidate& worst) {
  const auto first = static_cast<std::uint32_t>(run * kRun);
  const UlpMeasure<double> measure(subject.format,
                                   subject.reference.floor(std::bit_cast<float>(first)));
  const std::array operands{run_from(first)};
  const Memory results = compact_memory_of(subject.call(operands));
  const Memory inputs = compact_memory_of(operands[0]);
  for (int i = 0; i < kRun; i += Batch::kSize) {
    check_batch(subject.reference.formula, measure, static_cast<const float*>(inputs.data) + i,
                static_cast<const float*>(results.data) + i, worst);
  }
}

}  // namespace

Worst sweep_float32(const Subject& subject, int stride) {
  const std::int64_t span = std::int64_t{kRunsPerPart} * stride;
  return worst_of((kRuns + span - 1) / span, [&](std::int64_t part) {
    Candidate candidate;
    std::int64_t count = 0;
    for (auto run = part * span; run < std::min(kRuns, (part + 1) * span); run += stride) {
      check_run(subject, run, candidate);
      count += kRun;
    }
    Worst worst = subject.confirm({candidate.input, 0}, candidate.result, candidate.error);
    worst.count = count;
    return worst;
  });
}

}  // namespace frit::accuracy
