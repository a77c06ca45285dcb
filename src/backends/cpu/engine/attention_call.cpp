#include <algorithm>
#include <cmath>

#include "backends/cpu/device.hpp"
#include "backends/cpu/engine/attention.hpp"
#include "backends/cpu/engine/pieces.hpp"
#include "runtime/device.hpp"

namespace frit::cpu {
namespace {

using runtime::Attention;
using Softmax = runtime::SoftmaxKernel;

/// The arguments of one launch of the softmax's kernel.
class SoftmaxArguments {
 public:
  explicit SoftmaxArguments(const Attention& problem) : problem_(problem) {
    const auto give = [&](Softmax::Scalar scalar, double value, DType dtype) {
      words_[Softmax::kFirstScalar + scalar] = encode(value, dtype);
    };
    give(Softmax::kScale, problem.scale, problem.dtype);
    give(Softmax::kDropout, problem.dropout, float32);
    give(Softmax::kKeptFactor, problem.kept_factor(), problem.dtype);
  }

  void set_seed(std::int64_t seed) {
    words_[Softmax::kFirstScalar + Softmax::kSeed] = to_bits(seed);
  }

  /// The stride is from one row to the next, in elements.
  void set(Softmax::Operand operand, auto base, std::int64_t stride) {
    words_[2 + 3 * operand] = to_bits(base);
    words_[3 + 3 * operand] = to_bits(stride);
    words_[4 + 3 * operand] = Softmax::is_per_row(operand) ? 0 : 1;
  }

  void launch(std::int64_t rows, std::int64_t keys) {
    words_[0] = to_bits(rows);
    words_[1] = to_bits(keys);
    problem_.softmax->launch(words_);
  }

 private:
  const Attention& problem_;
  std::array<Bits, Softmax::kFirstScalar + Softmax::kScalars> words_{};
};

}  // namespace

void add_attention(runtime::Registry& registry) {
  registry.add<Attention>(
      {.takes = [](const Attention& problem) { return problem.softmax != nullptr; },
       .run =
           [](const Attention& problem, const runtime::Addresses& at) {
             (problem.gradients ? find_attention_gradients : attend)({problem, at});
           },
       .abilities = {.strided = ~0U, .widened = ~0U}});
}

AttentionCall::AttentionCall(const Attention& own_problem, const runtime::Addresses& own_at)
    : problem(own_problem),
      at(own_at),
      kernels(microkernels_for(problem.dtype)),
      pairs(problem.batch * problem.groups),
      rows(problem.heads / problem.groups * problem.queries),
      earlier(at.numbers[0]),
      keys(at.numbers[1]) {}

std::int64_t AttentionCall::keys_seen(const Block& block) const {
  const std::int64_t last =
      std::min(block.first_row % problem.queries + block.rows, problem.queries);
  return problem.is_causal ? std::min(earlier + last, keys) : keys;
}

std::int64_t AttentionCall::first_row_to_see(const Block& block, std::int64_t key) const {
  const std::int64_t query = block.first_row % problem.queries;
  return problem.is_causal ? std::clamp<std::int64_t>(key - earlier - query, 0, block.rows - 1) : 0;
}

Matrix AttentionCall::input(std::size_t number, std::int64_t batch, std::int64_t head,
                            bool is_swapped) const {
  const Strides& strides = *at.strides[number];
  const std::int64_t size = element_bytes(at.dtypes[number]);
  return {at.inputs[number], at.dtypes[number], strides[is_swapped ? 1 : 2] * size,
          strides[3] * size, (batch * strides[0] + head * strides[is_swapped ? 2 : 1]) * size};
}

void AttentionCall::read_rows(std::size_t number, bool is_swapped, const Block& block,
                              std::int64_t width, Rows target) const {
  for_runs(block, [&](const Run& run) {
    copy_matrix(kernels, input(number, run.batch, run.head, is_swapped).at(run.query, 0), run.rows,
                width, target.at(run.row, 0));
  });
}

void AttentionCall::write_rows(Rows source, const Block& block, std::int64_t width,
                               std::byte* output) const {
  const std::int64_t bytes = width * kernels.size;
  for_runs(block, [&](const Run& run) {
    copy_matrix(kernels, Matrix::of(source.at(run.row, 0), problem.dtype), run.rows, width,
                {output + row_of(run) * bytes, problem.heads * bytes});
  });
}

void AttentionCall::apply_softmax(const Block& block, Rows scores, Rows cotangents) const {
  const std::int64_t size = kernels.size;
  const std::size_t last = at.inputs.size() - 1;
  const Borrowed<runtime::Scratch, SoftmaxArguments> scratch;
  const std::int64_t flag_bytes = scratch_pitch((block.keys + block.rows) * 4);
  const bool copies_mask = problem.mask && (is_half(at.dtypes[last]) ||
                                            (block.keys > 1 && at.strides[last]->back() != 1));
  std::byte* const flags =
      scratch->reserve(flag_bytes + (copies_mask ? block.rows * block.keys * size : 0));
  SoftmaxArguments arguments(problem);
  for_runs(block, [&](const Run& run) {
    // Each row reads the flags from one place further back, and so sees one key more.
    const std::int64_t count = block.keys + run.rows - 1;
    const std::int64_t seen =
        problem.is_causal ? earlier + run.query + run.rows - block.first_key : count;
    const std::int64_t ones = std::clamp<std::int64_t>(seen, 0, count) * 4;
    std::fill_n(std::fill_n(flags, ones, std::byte{1}), count * 4 - ones, std::byte{});
    arguments.set(Softmax::kFlags, flags + (run.rows - 1) * 4, -1);
    for (const Softmax::Operand operand : {Softmax::kScores, Softmax::kWeights})
      arguments.set(operand, scores.at(run.row, 0).data, scores.pitch / size);
    if (problem.gradients) {
      for (const Softmax::Operand operand : {Softmax::kByWeights, Softmax::kByScores})
        arguments.set(operand, cotangents.at(run.row, 0).data, cotangents.pitch / size);
      const auto per_row = [&](Softmax::Operand operand, std::size_t number, std::int64_t column) {
        const Matrix own = input(number, run.batch, run.head, true).at(run.query, column);
        arguments.set(operand, own.data(), own.row_stride / size);
      };
      per_row(Softmax::kLargest, Attention::kStatistics, 0);
      per_row(Softmax::kTotal, Attention::kStatistics, 1);
      per_row(Softmax::kMean, Attention::kMeans, 0);
    } else {
      arguments.set(Softmax::kLargest, at.outputs[1] + row_of(run) * 2 * size, 2 * problem.heads);
      arguments.set(Softmax::kTotal, at.outputs[1] + (row_of(run) * 2 + 1) * size,
                    2 * problem.heads);
    }
    if (problem.mask) {
      const Matrix mask = input(last, run.batch, run.head).at(run.query, block.first_key);
      const std::int64_t own = element_bytes(mask.dtype);
      arguments.set(Softmax::kMask, mask.data(), mask.row_stride / own);
      std::byte* const copy = flags + flag_bytes;
      if (is_half(mask.dtype)) {
        copy_matrix(kernels, mask, run.rows, block.keys, {copy, block.keys * size});
      } else if (copies_mask) {
        copy_contiguous(mask.data(), {run.rows, block.keys},
                        {mask.row_stride / own, mask.column_stride / own}, own, copy);
      }
      if (copies_mask) arguments.set(Softmax::kMask, copy, block.keys);
    }
    if (problem.dropout > 0) {
      Bits counter = 0;
      std::memcpy(&counter, input(problem.mask ? last - 1 : last, run.batch, 0).data(),
                  sizeof(counter));
      counter += to_bits((run.head * problem.queries + run.query) * problem.keys + block.first_key);
      arguments.set(Softmax::kCounter, counter, problem.keys);
      arguments.set_seed(at.numbers[2]);
    }
    arguments.launch(run.rows, block.keys);
  });
}

void AttentionCall::clear_non_finite(
    Rows matrix, std::int64_t height, std::int64_t width,
    FunctionRef<void(std::int64_t, std::int64_t, double)> body) const {
  for (std::int64_t row = 0; row < height; ++row) {
    if (kernels.are_finite(matrix.at(row, 0).data, width)) continue;
    for (std::int64_t column = 0; column < width; ++column) {
      std::byte* const element = matrix.at(row, column * kernels.size).data;
      const auto value = read_element(element, problem.dtype).as<double>();
      if (std::isfinite(value)) continue;
      body(row, column, value);
      std::fill_n(element, kernels.size, std::byte{});
    }
  }
}

double AttentionCall::time(double matmuls) const {
  constexpr double kTimePerScore = 0.7;
  const double all_keys = static_cast<double>(pairs) * static_cast<double>(keys);
  const double scores = all_keys * static_cast<double>(rows);
  const auto width = static_cast<double>(problem.width + problem.value_width);
  return kTimePerScore * scores +
         time_to_multiply(kernels, scores * width * matmuls / 2, all_keys * width);
}

void ScratchMatrices::allocate() {
  // A thread keeps its scratch memory, so that is only for a little.
  constexpr std::int64_t kMostKept = std::int64_t{8} << 20;
  std::byte* const memory = bytes_ <= kMostKept
                                ? scratch_->reserve(bytes_)
                                : large_.emplace(device().allocator(), bytes_).data();
  for (const auto& [rows, offset] : places_) rows->data = memory + offset;
}

}  // namespace frit::cpu
