#include "backends/cuda/tile_products.hpp"

#include <fmt/format.h>

#include <string_view>

namespace frit::cuda {
namespace {

constexpr std::string_view kByWarps = R"(
#ifdef __CUDA_ARCH__
template <bool kBfloat16>
__device__ inline void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#define FRIT_MMA(type)                                                                          \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, "          \
      "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                           \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                          \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if (kBfloat16) FRIT_MMA("bf16"); else FRIT_MMA("f16");
}
// Four blocks of 8 by 8. Each thread gives the address of one row.
template <bool kTransposed>
__device__ inline void load_blocks(unsigned (&to)[4], const void* row) {
#define FRIT_LDMATRIX(option)                                                                   \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0, %1, %2, %3}, [%4];"     \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                             \
               : "r"((unsigned)__cvta_generic_to_shared(row)))
  if (kTransposed) FRIT_LDMATRIX(".trans"); else FRIT_LDMATRIX("");
}
#endif

constexpr int kWarpsInStep = 1;

// The padding spreads the rows of a block over the banks.
struct Tile {
  static constexpr int kRows = kTile;
  __device__ Half* at(int row, int column) { return &elements[row][column]; }
  Half elements[kTile][kWidth + 8];
};

// In registers.
typedef unsigned OwnRows[kSlabs][kWidth / 16][4];
constexpr int kOwnBytes = 0;

template <typename Rows>
__device__ inline void take_own_rows(OwnRows& to, void*, const Rows& from, int first, int warp) {
  for_each_row([&](int slab, int half, int offset) {
    const Half* const row = from.row(first + warp * kRowsPerWarp + offset);
    unrolled<kWidth / 8>([&](int block) {
      const int column = column_of(block, 0);
      to[slab][block / 2][block % 2 * 2 + half] =
          kIsAligned ? *(const unsigned*)(row + column)
                     : row[column * from.column_stride] |
                           (unsigned)row[(column + 1) * from.column_stride] << 16;
    });
  });
}

__device__ inline void publish_tiles() {}
template <typename... Sums>
__device__ inline void await_products(Sums&...) {}

template <int kBlocks, int kSteps>
__device__ inline void add_two_blocks(float (&sums)[kSlabs][kBlocks][4], int j,
                                      const unsigned (&left)[kSlabs][kSteps][4], int step,
                                      const unsigned (&right)[4]) {
  unrolled<2 * kSlabs>([&](int i) {
    multiply_add<kIsBfloat16>(sums[i / 2][2 * j + i % 2], left[i / 2][step], right[i % 2 * 2],
                              right[i % 2 * 2 + 1]);
  });
}

__device__ inline void start_times_transposed(float (&sums)[kSlabs][kTile / 8][4], const OwnRows& left,
                                              Tile& tile) {
  const int lane = threadIdx.x % 32;
  for_each_element(sums, [](float& x, int, int) { x = 0; });
  unrolled<kWidth / 16>([&](int step) {
    unrolled<kTile / 16>([&](int j) {
      unsigned right[4];
      load_blocks<false>(right, tile.at(16 * j + lane % 8 + lane / 16 * 8, 16 * step + (lane & 8)));
      add_two_blocks(sums, j, left, step, right);
    });
  });
}

__device__ inline void start_adding_times(float (&sums)[kSlabs][kWidth / 8][4], Rounded& left, Tile& tile) {
  const int lane = threadIdx.x % 32;
  unrolled<kTile / 16>([&](int step) {
    unrolled<kWidth / 16>([&](int j) {
      unsigned right[4];
      load_blocks<true>(right, tile.at(16 * step + lane % 16, 16 * j + lane / 16 * 8));
      add_two_blocks(sums, j, left, step, right);
    });
  });
}
)";

// The instruction reads an operand in memory through a descriptor: its address, the 1,024 bytes
// from one group of eight rows to the next, and the swizzle.
constexpr std::string_view kWarpgroupInstructions = R"(
#ifdef __CUDA_ARCH__
__device__ inline unsigned long long tile_descriptor(const void* start) {
  return (__cvta_generic_to_shared(start) & 0x3ffff) >> 4 | 64ull << 16 | 64ull << 32 | 1ull << 62;
}
__device__ inline void fence_tiles() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
__device__ inline void begin_group() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void end_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
__device__ inline void await_groups() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }
// The compiler may move no use of the value across these.
__device__ inline void pin(float& x) { asm volatile("" : "+f"(x)::"memory"); }
__device__ inline void pin(unsigned& x) { asm volatile("" : "+r"(x)::"memory"); }
)";

/// A function whose body is the instruction for 16 terms of the sums `c`, which have so many
/// columns. Its operands are those, then whether to add to them, and then the other `inputs`.
std::string warpgroup_function(std::string_view head, int columns, std::string_view operands,
                               std::string_view inputs) {
  std::string names, sums;
  for (int i = 0; i < columns / 2; ++i) {
    names += fmt::format("{}%{}", i == 0 ? "" : ", ", i);
    sums += fmt::format(R"({}"+f"(c[{}][{}]))", i == 0 ? "" : ", ", i / 4, i % 4);
  }
  std::string text = fmt::format("template <bool kBfloat16>\n__device__ inline void {} {{\n", head);
  for (const std::string_view type : {"bf16", "f16"}) {
    text += fmt::format(R"(  if constexpr (kBfloat16 == {0})
    asm volatile("{{ .reg .pred adds; setp.ne.b32 adds, %{1}, 0; "
                 "wgmma.mma_async.sync.aligned.m64n{2}k16.f32.{3}.{3} {{{4}}}, {5}; }}"
                 : {6} : {7});
)",
                        type == "bf16", columns / 2, columns, type, names, operands, sums, inputs);
  }
  return text + "}\n";
}

constexpr std::string_view kByWarpgroups = R"(#endif

constexpr int kWarpsInStep = 4;

// Panels of 64 columns. In each row, the pieces of 16 bytes are swizzled by the row's number.
template <int kCount>
struct Panels {
  static constexpr int kRows = kCount;
  __device__ Half* at(int row, int column) {
    return &panels[column / 64][row][(column % 64) ^ (row % 8 * 8)];
  }
  Half panels[kWidth / 64][kRows][64];
};
typedef Panels<kTile> Tile;

// In workgroup memory. The instruction could take them from registers too, but NVIDIA's assembler 13.0
// may then overwrite those inside the loop that still needs them.
struct OwnRows {
  Panels<kRowsPerWorkgroup>* all;
  int first;
};
constexpr int kOwnBytes = sizeof(Panels<kRowsPerWorkgroup>);
static_assert(kSlabs == 1);

template <typename Rows>
__device__ inline void take_own_rows(OwnRows& to, void* room, const Rows& from, int first, int warp) {
  to = {(Panels<kRowsPerWorkgroup>*)room, warp / 4 * 64};
  fetch_tile(*to.all, from, first);
}

__device__ inline void publish_tiles() { fence_tiles(); }

template <typename Element, int kCount>
__device__ inline void pin(Element (&values)[kCount]) {
  unrolled<kCount>([&](int i) { pin(values[i]); });
}

template <typename... Sums>
__device__ inline void await_products(Sums&... sums) {
  await_groups();
  (pin(sums), ...);
}

__device__ inline void start_times_transposed(float (&sums)[kSlabs][kTile / 8][4], const OwnRows& left,
                                              Tile& tile) {
  begin_group();
  unrolled<kWidth / 16>([&](int step) {
    start_scores<kIsBfloat16>(sums[0], left.all->at(left.first, 16 * step), tile.at(0, 16 * step), step > 0);
  });
  end_group();
}

__device__ inline void start_adding_times(float (&sums)[kSlabs][kWidth / 8][4], Rounded& left, Tile& tile) {
  pin(sums);
  pin(left);
  begin_group();
  unrolled<kTile / 16>([&](int step) {
    unrolled<kWidth / 64>([&](int panel) {
      start_sums<kIsBfloat16>(sums[0] + 8 * panel, left[0][step], tile.at(16 * step, 64 * panel));
    });
  });
  end_group();
}
)";

}  // namespace

std::string tile_products(bool by_warpgroups, int tile) {
  if (!by_warpgroups) return std::string(kByWarps);
  const std::string scores = warpgroup_function(
      "start_scores(float (&c)[kTile / 8][4], const void* a, const void* b, bool adds)", tile,
      fmt::format("%{}, %{}, adds, 1, 1, 0, 0", tile / 2 + 1, tile / 2 + 2),
      R"("r"((int)adds), "l"(tile_descriptor(a)), "l"(tile_descriptor(b)))");
  const std::string sums = warpgroup_function(
      "start_sums(float (*c)[4], const unsigned (&a)[4], const void* b)", 64,
      "{%33, %34, %35, %36}, %37, adds, 1, 1, 1",
      R"("r"(1), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(tile_descriptor(b)))");
  return fmt::format("{}{}{}{}", kWarpgroupInstructions, scores, sums, kByWarpgroups);
}

int tile_bytes(bool by_warpgroups, int rows, int width) {
  return 2 * rows * (by_warpgroups ? width : width + 8);
}

}  // namespace frit::cuda
