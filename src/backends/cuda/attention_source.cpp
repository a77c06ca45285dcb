#include "backends/cuda/attention_source.hpp"

#include "backends/cuda/tensor_cores.hpp"
#include "backends/cuda/tile_products.hpp"
#include "backends/gpu/backends.hpp"

namespace frit::cuda {
namespace {

using Job = AttentionKernel::Job;

constexpr std::string_view kHelpers = R"(
constexpr float kLog2E = 1.44269504f;
constexpr int kRowsInStep = kWarpsInStep * kRowsPerWarp;

// Works on each tile while the next is on its way. The first must have been fetched.
template <typename Fetch, typename Work>
__device__ inline void for_each_tile(int begin, int end, Fetch fetch, Work work) {
  for (int first = begin, stage = 0; first < end; first += kTile, stage ^= 1) {
    finish_copies();
    publish_tiles();
    __syncthreads();
    if (first + kTile < end) fetch(stage ^ 1, first + kTile);
    work(stage, first);
  }
}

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

// Each weight has the draw that `random::uniform` gives at its place among the scores.
struct Dropping {
  unsigned long long first_counter, seed;
  int queries, keys;
  float share;

  // The first word of Philox4x32-10, as in math/random.cpp.
  __device__ unsigned draw(unsigned long long counter) const {
    unsigned a = (unsigned)counter, b = (unsigned)(counter >> 32), c = 0, d = 0;
    unrolled<10>([&](int round) {
      const unsigned long long first = a * 0xD2511F53ull, second = c * 0xCD9E8D57ull;
      a = (unsigned)(second >> 32) ^ b ^ ((unsigned)seed + round * 0x9E3779B9u);
      c = (unsigned)(first >> 32) ^ d ^ ((unsigned)(seed >> 32) + round * 0xBB67AE85u);
      b = (unsigned)second, d = (unsigned)first;
    });
    return a;
  }

  struct Kept {
    unsigned slabs[kSlabs];
    __device__ float or_zero(float x, int slab, int block, int i) const {
      return !kDrops || (slabs[slab] >> (4 * block + i) & 1) ? x : 0.0f;
    }
  };

  // For this thread's weights of a tile, which is rows by keys, or the reverse.
  template <bool kByKey>
  __device__ Kept kept(int first_row, int first_key) const {
    Kept found = {};
    if (!kDrops) return found;
    unrolled<kSlabs>([&](int slab) {
#pragma unroll 1
      for (int block = 0; block < kTile / 8; ++block) {
        unrolled<4>([&](int i) {
          const int own = row_of(slab, i / 2), other = column_of(block, i);
          const unsigned row = first_row + (kByKey ? other : own);
          const unsigned long long place = row % kHeads * queries + row / kHeads;
          const unsigned bits = draw(first_counter + place * (unsigned)keys + (unsigned)(first_key + (kByKey ? own : other)));
          found.slabs[slab] |= (unsigned)((int)(bits >> 8) * 0x1p-24f >= share) << (4 * block + i);
        });
      }
    });
    return found;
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
  // From a shuffle, the compiler knows that it is the same in the whole warp.
  const int warp = __shfl_sync(0xffffffffu, threadIdx.x / 32, 0);
#define ROWS_OF(x, type) Matrix<type, kHeads>{x + b * x##_0 + g * kHeads * x##_1, x##_2, x##_1, x##_3, rows}
#define KEYS_OF(x) Matrix<const Half, 1>{x + b * x##_0 + g * x##_1, x##_2, 0, x##_3, real_keys}
  const Scoring scoring{ROWS_OF(mask, MaskElement), earlier, real_keys, scale};
  const Dropping dropping{kDrops ? counters[b * counters_0] + 1ull * g * kHeads * queries * keys : 0,
                          seed, queries, keys, dropout};
  const float gain = kDrops ? kept_factor : 1.0f;
  // Where a row is among those of all groups in an output.
  const auto place_of = [&](int row) {
    return (((long long)b * queries + row / kHeads) * groups + g) * kHeads + row % kHeads;
  };
  Tile (*const tiles)[2] = (Tile (*)[2])extra_shared_memory();
  unsigned char* const room = (unsigned char*)(tiles + 2);
)";

constexpr std::string_view kOverKeys = R"(
  const int last_part = (rows - 1) / kRowsPerWorkgroup, split = blockIdx.x / pairs % splits;
  const int first_of_all = (last_part - blockIdx.x / pairs / splits) * kRowsPerWorkgroup;
  const int first_row = first_of_all + warp * kRowsPerWarp, begin = split * keys_per_split;
  const auto end_for = [&](int first, int count) {
    const int last_row = least(first + count, rows) - 1;
    return first > last_row ? 0 : least(scoring.end_of(last_row), begin + keys_per_split);
  };
  const int own_end = end_for(first_of_all + warp / kWarpsInStep * kRowsInStep, kRowsInStep);
  const auto fetch = [&](int stage, int first_key) {
    fetch_tile(tiles[stage][0], KEYS_OF(key), first_key);
    fetch_tile(tiles[stage][1], KEYS_OF(value), first_key);
  };
  const int end = end_for(first_of_all, kRowsPerWorkgroup);
  OwnRows own_queries;
  if (begin < end) {
    fetch(0, begin);
    take_own_rows(own_queries, room, ROWS_OF(query, const Half), first_of_all, warp);
  }
  float sums[kSlabs][kWidth / 8][4] = {};
)";

constexpr std::string_view kForward = R"(
  float largest[kSlabs][2], totals[kSlabs][2] = {};
  for_each_row([&](int slab, int half, int) { largest[slab][half] = never(); });
  for_each_tile(begin, end, fetch, [&](int stage, int first_key) {
    if (first_key >= own_end) return;
    const auto kept = dropping.kept<false>(first_row, first_key);
    float scores[kSlabs][kTile / 8][4];
    start_times_transposed(scores, own_queries, tiles[stage][0]);
    await_products(scores);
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
    for_each_index<kTile / 8>([&](int slab, int block, int i) {
      scores[slab][block][i] = kept.or_zero(scores[slab][block][i], slab, block, i);
    });
    Rounded weights;
    round_sums(weights, scores);
    start_adding_times(sums, weights, tiles[stage][1]);
    await_products(sums);
  });
  for_each_row([&](int slab, int half, int offset) {
    const int row = first_row + offset;
    const float total = sum_over_row(totals[slab][half]);
    if (row >= rows) return;
    float* own = statistics + 2 * place_of(row);
    if (splits == 1) {
      store_row(result + kWidth * place_of(row), sums[slab], half, gain * inverse_of(total));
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
  result[kWidth * place_of(row) + column] = (Half)pack(sum * (gain * inverse_of(total)), 0.0f);
  if (column < 2) statistics[2 * place_of(row) + column] = column == 0 ? largest : total;
)";

// Each weight's gradient loses their weighted mean, which a first pass over the keys finds. The dot
// product of the result and its cotangent is the same number, but the result has been rounded, and
// an offset that the values share would magnify that.
constexpr std::string_view kQueryGradient = R"(
  OwnRows own_cotangents;
  if (begin < end)
    take_own_rows(own_cotangents, room + kOwnBytes, ROWS_OF(cotangent, const Half), first_of_all, warp);
  RowFacts facts[kSlabs][2];
  for_each_row([&](int slab, int half, int offset) {
    const float* const given = ROWS_OF(statistics, const float).row(first_row + offset);
    facts[slab][half] = {shift_for(given[0]), inverse_of(given[statistics_3]), 0, 0};
  });
  const auto pass = [&](bool finds_means) {
    for_each_tile(begin, end, fetch, [&](int stage, int first_key) {
      if (first_key >= own_end) return;
      const auto kept = dropping.kept<false>(first_row, first_key);
      float scores[kSlabs][kTile / 8][4], changes[kSlabs][kTile / 8][4];
      start_times_transposed(scores, own_queries, tiles[stage][0]);
      start_times_transposed(changes, own_cotangents, tiles[stage][1]);
      await_products(scores, changes);
      scoring.apply<false>(scores, first_row, first_key);
      for_each_index<kTile / 8>([&](int slab, int block, int i) {
        RowFacts& row = facts[slab][i / 2];
        const float weight = weight_of(scores[slab][block][i], row);
        float& change = changes[slab][block][i];
        change = kept.or_zero(gain * change, slab, block, i);
        if (finds_means) row.shared = fma(weight, change, row.shared);
        change = weight * (change - row.shared);
      });
      if (finds_means) return;
      Rounded rounded;
      round_sums(rounded, changes);
      start_adding_times(sums, rounded, tiles[stage][0]);
      await_products(sums);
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
  RowFacts (*const facts)[kTile] = (RowFacts (*)[kTile])(room + 2 * kOwnBytes);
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
  const int begin = begin_for(first_of_all);
  const int own_begin = begin_for(first_of_all + warp / kWarpsInStep * kRowsInStep);
  OwnRows own_keys, own_values;
  if (begin < rows) {
    fetch(0, begin);
    take_own_rows(own_keys, room, KEYS_OF(key), first_of_all, warp);
    take_own_rows(own_values, room + kOwnBytes, KEYS_OF(value), first_of_all, warp);
  }
  float key_sums[kSlabs][kWidth / 8][4] = {}, value_sums[kSlabs][kWidth / 8][4] = {};
  for_each_tile(begin, rows, fetch, [&](int stage, int first_row) {
    if (first_row + kTile <= own_begin) return;
    const auto kept = dropping.kept<true>(first_row, first_key);
    float weights[kSlabs][kTile / 8][4], changes[kSlabs][kTile / 8][4];
    start_times_transposed(weights, own_keys, tiles[stage][0]);
    start_times_transposed(changes, own_values, tiles[stage][1]);
    await_products(weights, changes);
    scoring.apply<true>(weights, first_row, first_key);
    for_each_index<kTile / 8>([&](int slab, int block, int i) {
      const RowFacts row = facts[stage][column_of(block, i)];
      const float weight = weight_of(weights[slab][block][i], row);
      float& change = changes[slab][block][i];
      weights[slab][block][i] = kept.or_zero(weight, slab, block, i);
      change = weight * (kept.or_zero(gain * change, slab, block, i) - row.shared);
    });
    Rounded rounded_weights, rounded_changes;
    round_sums(rounded_weights, weights);
    round_sums(rounded_changes, changes);
    start_adding_times(value_sums, rounded_weights, tiles[stage][1]);
    start_adding_times(key_sums, rounded_changes, tiles[stage][0]);
    await_products(value_sums, key_sums);
  });
  for_each_row([&](int slab, int half, int offset) {
    if (first_key + offset >= keys) return;
    const long long place = (((long long)b * keys + first_key + offset) * groups + g) * kWidth;
    store_row(by_key + place, key_sums[slab], half, scale);
    store_row(by_value + place, value_sums[slab], half, gain);
  });
)";

/// Two stages of two tiles, the workgroup's own rows of one or two operands, and two tiles'
/// `RowFacts`.
int shared_bytes(const AttentionKernel& kernel) {
  constexpr int kFactBytes = 16;
  const int own = !kernel.by_warpgroups ? 0 : kernel.job == Job::kForward ? 1 : 2;
  return tile_bytes(kernel.by_warpgroups, 4 * kernel.tile() + own * kernel.per_workgroup(),
                    static_cast<int>(kernel.width)) +
         (kernel.job == Job::kKeyGradients ? 2 * kernel.tile() * kFactBytes : 0);
}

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
  for (const char* name : {"scale", "dropout", "kept_factor"}) declare(name, float32, false);
  declare("counters", uint64, true);
  declare("counters_0", int64, false);
  declare("seed", uint64, false);
  internal_check(all.size() * sizeof(Bits) == sizeof(AttentionArguments), "an argument is missing");
  return all;
}

}  // namespace

// These two were tuned on an H100. A second warpgroup shares the tiles, where registers allow.
int AttentionKernel::threads() const {
  return by_warpgroups && job == (width > 64 ? Job::kForward : Job::kQueryGradient) ? 256 : 128;
}

int AttentionKernel::resident() const {
  if (threads() == 256) return 2;
  return by_warpgroups && width <= 64 && job == Job::kKeyGradients ? 3 : 0;
}

// Two slabs halve the reads of workgroup memory, where there are registers for them.
int AttentionKernel::slabs() const {
  if (by_warpgroups) return 1;
  return width <= 64 && job != Job::kKeyGradients && !has_few_rows ? 2 : 1;
}

int AttentionKernel::tile() const {
  if (by_warpgroups) return 64;
  return width > 64 || (job == Job::kQueryGradient && slabs() == 2) ? 32 : 64;
}

gpu::Source attention_source(const AttentionKernel& kernel) {
  const std::vector<gpu::Declaration> declarations = declare_parameters(kernel);
  gpu::Source source{.text = {},
                     .parameters = {},
                     .workgroups = {kernel.threads(), kernel.resident()},
                     .is_for_one_architecture = kernel.by_warpgroups};
  source.extra_shared_bytes = shared_bytes(kernel);
  for (const gpu::Declaration& each : declarations) source.parameters.push_back(each.parameter);
  const Job job = kernel.job;
  source.text = fmt::format(
      "{}constexpr int kThreads = {}, kWidth = {}, kHeads = {}, kSlabs = {}, kTile = {}, kMask = "
      "{};\n"
      "constexpr bool kIsBfloat16 = {}, kIsAligned = {}, kIsCausal = {}, kDrops = {};\n"
      "typedef const {} MaskElement;\n{}{}{}{}{}{}{}}}\n",
      dialect().prelude, kernel.threads(), kernel.width, kernel.heads_per_group, kernel.slabs(),
      kernel.tile(), static_cast<int>(kernel.mask), kernel.dtype == bfloat16, kernel.is_aligned,
      kernel.is_causal, kernel.drops,
      kernel.mask == AttentionKernel::Mask::kFloat ? "float" : "unsigned char", kTensorCores,
      tile_products(kernel.by_warpgroups, kernel.tile()), kHelpers,
      dialect().head(declarations, source.workgroups), kLocate,
      job == Job::kForward || job == Job::kQueryGradient ? kOverKeys : "",
      std::array{kForward, kJoin, kQueryGradient, kKeyGradients}[static_cast<std::size_t>(job)]);
  return source;
}

}  // namespace frit::cuda
