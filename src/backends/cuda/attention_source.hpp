#pragma once

// The CUDA source of attention on tensor cores, after Dao's FlashAttention-2. Scores stay in
// registers, so memory is linear in the lengths. Each element of each result is summed by one warp,
// in one order, so a run gives the bits of the last.

#include <array>
#include <compare>
#include <cstdint>

#include "backends/gpu/source.hpp"

namespace frit::cuda {

/// All that a source depends on. The *rows* of a group are its queries, each once for every head.
struct AttentionKernel {
  enum class Job : std::uint8_t {
    /// A workgroup takes some rows, and all their keys or one split of them.
    kForward,
    /// A thread takes an element of the result, and joins the splits' parts of it.
    kJoin,
    /// A workgroup takes some rows. It also leaves what the next needs to know of each.
    kQueryGradient,
    /// A workgroup takes some keys, with their values.
    kKeyGradients,
  };
  enum class Mask : std::uint8_t { kNone, kBool, kFloat };

  int threads() const;
  /// See `gpu::Workgroups`.
  int resident() const;
  /// A warp has so many slabs of 16 rows or keys, and meets the others so many at a time.
  int slabs() const;
  int tile() const;
  int per_workgroup() const { return threads() / 32 * 16 * slabs(); }

  Job job = Job::kForward;
  DType dtype = bfloat16;
  std::int64_t width = 0, heads_per_group = 1;
  bool is_causal = false, drops = false;
  Mask mask = Mask::kNone;
  /// Whether all rows of all inputs are consecutive, and start at multiples of 16 bytes.
  bool is_aligned = true;
  bool has_few_rows = false;
  /// See tile_products.hpp.
  bool by_warpgroups = false;

  friend auto operator<=>(const AttentionKernel&, const AttentionKernel&) = default;
};

/// A launch's arguments. Each job takes them all, and uses some.
struct AttentionArguments {
  /// Over the batch, the heads, the positions, and the features or for the mask the keys.
  struct Strided {
    Bits address = 0;
    std::array<Bits, 4> strides{};
  };

  Strided query, key, value, cotangent, mask;
  /// Forwards it is an output, whose strides are not used.
  Strided statistics;
  Bits result = 0, by_query = 0, by_key = 0, by_value = 0;
  /// Forwards, `width + 2` floats for each split and row. Backwards, four for each row.
  Bits scratch = 0;
  Bits batch = 0, groups = 0, queries = 0, keys = 0, earlier = 0, real_keys = 0;
  Bits splits = 1, keys_per_split = 0;
  /// In float32.
  Bits scale = 0, dropout = 0, kept_factor = 0;
  Bits counters = 0, counter_stride = 0, seed = 0;
};

gpu::Source attention_source(const AttentionKernel& kernel);

}  // namespace frit::cuda
