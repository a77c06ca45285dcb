#include "backends/cuda/attention_source.hpp"

#include "backends/cuda/tensor_cores.hpp"
#include "backends/gpu/backends.hpp"

namespace frit::cuda {
namespace {

using Job = AttentionKernel::Job;

constexpr std::string_view kHelpers = R"(
constexpr float kLog2E = 1.44269504f;
constexpr int kRowsPerWarp = 16 * kSlabs, kRowsPerWorkgroup = kThreads / 32 * kRowsPerWarp;

__device__ inline float never() { return bit_cast<float>(0xff800000u); }
__device__ inline float exponential(float x) { return rough_exp2(x * kLog2E); }
// What to subtract from the scores of a row with that maximum. It may have seen no key yet.
__device__ inline float shift_for(float largest) { return largest == never() ? 0.0f : largest; }
// A row that a mask leaves no key has no weights.
__device__ inline float inverse_of(float total) { return kMask && total == 0 ? 0.0f : 1 / total; }

// The four threads that share a row of a product.
__device__ inline float sum_over_row(float x) {
  x += __shfl_xor_sync(0xffffffffu, x, 1);
  return x + __shfl_xor_sync(0xffffffffu, x, 2);
}
__device__ inline float max_over_row(float x) {
  x = fmaxf(x, __shfl_xor_sync(0xffffffffu, x, 1));
  return fmaxf(x, __shfl_xor_sync(0xffffffffu, x, 2));
}

struct Scoring {
  Matrix<MaskElement, kHeads> mask;
  int earlier, real_keys;
  float scale;

  // The row sees no key from this one on.
  __device__ int end_of(int row) const {
    return kIsCausal ? least(row / kHeads + earlier + 1, real_keys) : real_keys;
  }

  // Turns products into scores. They are rows by keys, or the reverse.
  template <bool kByKey>
  __device__ void apply(float (&products)[kSlabs][kTile / 8][4], int first_row, int first_key) const {
    const int rows = kByKey ? kTile : kRowsPerWarp, keys = kByKey ? kRowsPerWarp : kTile;
    for_each_element(products, [&](float& x, int i, int j) {
      x *= scale;
      if (kMask == 0) return;
      const int key = least(first_key + (kByKey ? i : j), real_keys - 1);
      const MaskElement entry = mask.row(first_row + (kByKey ? j : i))[key * mask.column_stride];
      x = kMask == 1 ? (entry ? x : never()) : entry == never() ? never() : x + entry;
    });
    if (first_key + keys <= end_of(first_row) && first_row + rows <= mask.rows) return;
    for_each_element(products, [&](float& x, int i, int j) {
      const int row = first_row + (kByKey ? j : i);
      if (first_key + (kByKey ? i : j) >= end_of(row) || row >= mask.rows) x = never();
    });
  }
};

// What the gradients need to know of a row.
struct __attribute__((aligned(16))) RowFacts {
  float shift, inverse, shared, unused;
};

__device__ inline float weight_of(float score, const RowFacts& row) {
  return exponential(score - row.shift) * row.inverse;
}
)";

// Workgroups go over the groups fastest, and start with the tiles that have most to do.
constexpr std::string_view kLocate = R"(
  const int pairs = batch * groups, rows = queries * kHeads;
  const int pair = blockIdx.x % pairs, b = pair / groups, g = pair % groups;
  const int warp = threadIdx.x / 32;
#define ROWS_OF(x, type) Matrix<type, kHeads>{x + b * x##_0 + g * kHeads * x##_1, x##_2, x##_1, x##_3, rows}
#define KEYS_OF(x) Matrix<const Half, 1>{x + b * x##_0 + g * x##_1, x##_2, 0, x##_3, real_keys}
  const Scoring scoring{ROWS_OF(mask, MaskElement), earlier, real_keys, scale};
  // Where a row is among those of all groups in an output.
  const auto place_of = [&](int row) {
    return (((long long)b * queries + row / kHeads) * groups + g) * kHeads + row % kHeads;
  };
  __shared__ Tile tiles[2][2];
)";

constexpr std::string_view kOverKeys = R"(
  const int last_part = (rows - 1) / kRowsPerWorkgroup, split = blockIdx.x / pairs % splits;
  const int first_of_all = (last_part - blockIdx.x / pairs / splits) * kRowsPerWorkgroup;
  const int first_row = first_of_all + warp * kRowsPerWarp, begin = split * keys_per_split;
  const auto end_for = [&](int first, int count) {
    const int last_row = least(first + count, rows) - 1;
    return first > last_row ? 0 : least(scoring.end_of(last_row), begin + keys_per_split);
  };
  const int own_end = end_for(first_row, kRowsPerWarp);
  const auto fetch = [&](int stage, int first_key) {
    fetch_tile(tiles[stage][0], KEYS_OF(key), first_key);
    fetch_tile(tiles[stage][1], KEYS_OF(value), first_key);
  };
  const int end = end_for(first_of_all, kRowsPerWorkgroup);
  if (begin < end) fetch(0, begin);
  Fragments own_queries;
  load_fragments(own_queries, ROWS_OF(query, const Half), first_row);
  float sums[kSlabs][kWidth / 8][4] = {};
)";

constexpr std::string_view kForward = R"(
  float largest[kSlabs][2], totals[kSlabs][2] = {};
  for_each_row([&](int slab, int half, int) { largest[slab][half] = never(); });
  for_each_tile(begin, end, fetch, [&](int stage, int first_key) {
    if (first_key >= own_end) return;
    float scores[kSlabs][kTile / 8][4] = {};
    add_times_transposed(scores, own_queries, tiles[stage][0]);
    scoring.apply<false>(scores, first_row, first_key);
    for_each_row([&](int slab, int half, int) {
      const float before = largest[slab][half];
      float top = before;
      for_each_in_row(scores[slab], half, [&](float& x, int) { top = fmaxf(top, x); });
      const float shift = shift_for(largest[slab][half] = max_over_row(top));
      const float factor = exponential(before - shift);
      float total = totals[slab][half] * factor;
      for_each_in_row(scores[slab], half, [&](float& x, int) { total += x = exponential(x - shift); });
      totals[slab][half] = total;
      for_each_in_row(sums[slab], half, [&](float& x, int) { x *= factor; });
    });
    add_times(sums, scores, tiles[stage][1]);
  });
  for_each_row([&](int slab, int half, int offset) {
    const int row = first_row + offset;
    const float total = sum_over_row(totals[slab][half]);
    if (row >= rows) return;
    float* own = statistics + 2 * place_of(row);
    if (splits == 1) {
      store_row(result + kWidth * place_of(row), sums[slab], half, inverse_of(total));
    } else {
      own = scratch + (((long long)pair * rows + row) * splits + split) * (kWidth + 2);
      for_each_in_row(sums[slab], half, [&](float& x, int column) { own[2 + column] = x; });
    }
    if (threadIdx.x % 4 == 0) own[0] = largest[slab][half], own[1] = total;
  });
)";

constexpr std::string_view kJoin = R"(
  const int element = blockIdx.x / pairs * kThreads + threadIdx.x;
  const int row = element / kWidth, column = element % kWidth;
  if (row >= rows) return;
  const float* const parts = scratch + ((long long)pair * rows + row) * splits * (kWidth + 2);
  float largest = never(), total = 0, sum = 0;
#pragma unroll 8
  for (int i = 0; i < splits; ++i) largest = fmaxf(largest, parts[i * (kWidth + 2)]);
#pragma unroll 8
  for (int i = 0; i < splits; ++i) {
    const float* const part = parts + i * (kWidth + 2);
    const float factor = exponential(part[0] - shift_for(largest));
    total += factor * part[1];
    sum += factor * part[2 + column];
  }
  result[kWidth * place_of(row) + column] = (Half)pack(sum * inverse_of(total), 0.0f);
  if (column < 2) statistics[2 * place_of(row) + column] = column == 0 ? largest : total;
)";

// Each weight's gradient loses their weighted mean, which a first pass over the keys finds. The dot
// product of the result and its cotangent is the same number, but the result has been rounded, and
// an offset that the values share would magnify that.
constexpr std::string_view kQueryGradient = R"(
  Fragments own_cotangents;
  load_fragments(own_cotangents, ROWS_OF(cotangent, const Half), first_row);
  RowFacts facts[kSlabs][2];
  for_each_row([&](int slab, int half, int offset) {
    const float* const given = ROWS_OF(statistics, const float).row(first_row + offset);
    facts[slab][half] = {shift_for(given[0]), inverse_of(given[statistics_3]), 0, 0};
  });
  const auto pass = [&](bool finds_means) {
    for_each_tile(begin, end, fetch, [&](int stage, int first_key) {
      if (first_key >= own_end) return;
      float scores[kSlabs][kTile / 8][4] = {}, changes[kSlabs][kTile / 8][4] = {};
      add_times_transposed(scores, own_queries, tiles[stage][0]);
      add_times_transposed(changes, own_cotangents, tiles[stage][1]);
      scoring.apply<false>(scores, first_row, first_key);
      for_each_index<kTile / 8>([&](int slab, int block, int i) {
        RowFacts& row = facts[slab][i / 2];
        const float weight = weight_of(scores[slab][block][i], row);
        float& change = changes[slab][block][i];
        if (finds_means) row.shared = fma(weight, change, row.shared);
        change = weight * (change - row.shared);
      });
      if (!finds_means) add_times(sums, changes, tiles[stage][0]);
    });
  };
  pass(true);
  __syncthreads();
  if (begin < end) fetch(0, begin);
  for_each_row([&](int slab, int half, int offset) {
    facts[slab][half].shared = sum_over_row(facts[slab][half].shared);
    if (first_row + offset < rows && threadIdx.x % 4 == 0)
      ((RowFacts*)scratch)[(long long)pair * rows + first_row + offset] = facts[slab][half];
  });
  pass(false);
  for_each_row([&](int slab, int half, int offset) {
    if (first_row + offset < rows)
      store_row(by_query + kWidth * place_of(first_row + offset), sums[slab], half, scale);
  });
)";

constexpr std::string_view kKeyGradients = R"(
  __shared__ RowFacts facts[2][kTile];
  const int first_of_all = blockIdx.x / pairs * kRowsPerWorkgroup;
  const int first_key = first_of_all + warp * kRowsPerWarp;
  // The first row that sees a key.
  const auto begin_for = [&](int position) {
    if (position >= real_keys) return rows;
    return kIsCausal && position > earlier ? least(position - earlier, queries) * kHeads : 0;
  };
  const auto fetch = [&](int stage, int first_row) {
    fetch_tile(tiles[stage][0], ROWS_OF(query, const Half), first_row);
    fetch_tile(tiles[stage][1], ROWS_OF(cotangent, const Half), first_row);
    const int row = first_row + threadIdx.x;
    if (threadIdx.x >= kTile) return;
    copy_soon(&facts[stage][threadIdx.x],
              (const RowFacts*)scratch + (long long)pair * rows + least(row, rows - 1), row < rows);
  };
  const int begin = begin_for(first_of_all), own_begin = begin_for(first_key);
  if (begin < rows) fetch(0, begin);
  Fragments own_keys, own_values;
  load_fragments(own_keys, KEYS_OF(key), first_key);
  load_fragments(own_values, KEYS_OF(value), first_key);
  float key_sums[kSlabs][kWidth / 8][4] = {}, value_sums[kSlabs][kWidth / 8][4] = {};
  for_each_tile(begin, rows, fetch, [&](int stage, int first_row) {
    if (first_row + kTile <= own_begin) return;
    float weights[kSlabs][kTile / 8][4] = {}, changes[kSlabs][kTile / 8][4] = {};
    add_times_transposed(weights, own_keys, tiles[stage][0]);
    add_times_transposed(changes, own_values, tiles[stage][1]);
    scoring.apply<true>(weights, first_row, first_key);
    for_each_index<kTile / 8>([&](int slab, int block, int i) {
      const RowFacts row = facts[stage][column_of(block, i)];
      const float weight = weights[slab][block][i] = weight_of(weights[slab][block][i], row);
      changes[slab][block][i] = weight * (changes[slab][block][i] - row.shared);
    });
    add_times(value_sums, weights, tiles[stage][1]);
    add_times(key_sums, changes, tiles[stage][0]);
  });
  for_each_row([&](int slab, int half, int offset) {
    if (first_key + offset >= keys) return;
    const long long place = (((long long)b * keys + first_key + offset) * groups + g) * kWidth;
    store_row(by_key + place, key_sums[slab], half, scale);
    store_row(by_value + place, value_sums[slab], half, 1.0f);
  });
)";

/// In the order of `AttentionArguments`.
std::vector<gpu::Declaration> declare_parameters(const AttentionKernel& kernel) {
  std::vector<gpu::Declaration> all;
  const auto declare = [&](std::string name, DType type, bool is_buffer, bool is_written = false) {
    const gpu::Parameter parameter{all.size(), type, is_buffer, is_written};
    all.push_back({parameter, parameter_type(dialect(), parameter), std::move(name)});
  };
  const DType mask = kernel.mask == AttentionKernel::Mask::kFloat ? float32 : uint8;
  const auto declare_strided = [&](const char* name, DType type, bool is_written = false) {
    declare(name, type, true, is_written);
    for (int axis = 0; axis < 4; ++axis) declare(fmt::format("{}_{}", name, axis), int64, false);
  };
  for (const char* name : {"query", "key", "value", "cotangent"}) declare_strided(name, uint16);
  declare_strided("mask", mask);
  declare_strided("statistics", float32, true);
  for (const char* name : {"result", "by_query", "by_key", "by_value"})
    declare(name, uint16, true, true);
  declare("scratch", float32, true, true);
  for (const char* name :
       {"batch", "groups", "queries", "keys", "earlier", "real_keys", "splits", "keys_per_split"})
    declare(name, int32, false);
  declare("scale", float32, false);
  internal_check(all.size() * sizeof(Bits) == sizeof(AttentionArguments), "an argument is missing");
  return all;
}

}  // namespace

// Two slabs halve the reads of workgroup memory, where there are registers for them.
int AttentionKernel::slabs() const {
  return width <= 64 && job != Job::kKeyGradients && !has_few_rows ? 2 : 1;
}

int AttentionKernel::tile() const {
  return width > 64 || (job == Job::kQueryGradient && slabs() == 2) ? 32 : 64;
}

gpu::Source attention_source(const AttentionKernel& kernel) {
  const std::vector<gpu::Declaration> declarations = declare_parameters(kernel);
  gpu::Source source{.text = {}, .parameters = {}, .group_size = AttentionKernel::kThreads};
  for (const gpu::Declaration& each : declarations) source.parameters.push_back(each.parameter);
  const Job job = kernel.job;
  source.text = fmt::format(
      "{}constexpr int kThreads = {}, kWidth = {}, kHeads = {}, kSlabs = {}, kTile = {}, kMask = "
      "{};\n"
      "constexpr bool kIsBfloat16 = {}, kIsAligned = {}, kIsCausal = {};\n"
      "typedef const {} MaskElement;\n{}{}{}{}{}{}}}\n",
      dialect().prelude, source.group_size, kernel.width, kernel.heads_per_group, kernel.slabs(),
      kernel.tile(), static_cast<int>(kernel.mask), kernel.dtype == bfloat16, kernel.is_aligned,
      kernel.is_causal, kernel.mask == AttentionKernel::Mask::kFloat ? "float" : "unsigned char",
      kTensorCores, kHelpers, dialect().head(declarations, source.group_size), kLocate,
      job == Job::kForward || job == Job::kQueryGradient ? kOverKeys : "",
      std::array{kForward, kJoin, kQueryGradient, kKeyGradients}[static_cast<std::size_t>(job)]);
  return source;
}

}  // namespace frit::cuda
