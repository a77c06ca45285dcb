#pragma once

// CUDA source for products of half-precision matrices on the tensor cores of sm_80 and later. A
// warp keeps `kSlabs` slabs of 16 rows in its registers, and its workgroup streams tiles of `kTile`
// other rows past them. All rows have `kWidth` elements.
//
// The PTX manual lays down which thread has which element. Of a block of 16 by 8 sums, thread t has
// columns 2 (t % 4) and the next, in rows t / 4 and 8 below that: its two *halves*.

#include <string_view>

namespace frit::cuda {

inline constexpr std::string_view kTensorCores = R"(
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
// Starts to copy 16 bytes to workgroup memory, or else zeros.
__device__ inline void copy_soon(void* to, const void* from, bool is_real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                   (unsigned)__cvta_generic_to_shared(to)), "l"(from), "r"(is_real ? 16 : 0) : "memory");
}
__device__ inline void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
__device__ inline float rough_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
template <bool kBfloat16>
__device__ inline unsigned narrow_pair(float low, float high) {
  unsigned bits;
  if (kBfloat16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}
#endif

typedef unsigned short Half;
// The padding spreads the rows of a block over the banks.
struct __attribute__((aligned(16))) Tile { Half at[kTile][kWidth + 8]; };
// A warp's rows as the left operand of a product.
typedef unsigned Fragments[kSlabs][kWidth / 16][4];

__device__ inline int least(int a, int b) { return a < b ? a : b; }
__device__ inline unsigned pack(float low, float high) { return narrow_pair<kIsBfloat16>(low, high); }

// Each of its outer rows stands for `kInner` rows. Past the last row, it gives that one again.
template <typename Element, int kInner>
struct Matrix {
  Element* first;
  long long outer_stride, inner_stride, column_stride;
  int rows;

  __device__ Element* row(int number) const {
    const unsigned own = least(number, rows - 1);
    return first + own / kInner * outer_stride + own % kInner * inner_stride;
  }
};

__device__ inline int row_of(int slab, int half) { return 16 * slab + 8 * half + threadIdx.x % 32 / 4; }
__device__ inline int column_of(int block, int i) { return 8 * block + threadIdx.x % 4 * 2 + i % 2; }

template <int kCount, typename Body>
__device__ inline void unrolled(Body body) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) body(i);
}

// These go over this thread's share of the warp's rows, or of its sums.
template <typename Body>
__device__ inline void for_each_row(Body body) {
  unrolled<2 * kSlabs>([&](int i) { body(i / 2, i % 2, row_of(i / 2, i % 2)); });
}
template <int kBlocks, typename Body>
__device__ inline void for_each_index(Body body) {
  unrolled<kBlocks>([&](int block) {
    unrolled<4 * kSlabs>([&](int i) { body(i / 4, block, i % 4); });
  });
}
template <int kBlocks, typename Body>
__device__ inline void for_each_element(float (&sums)[kSlabs][kBlocks][4], Body body) {
  for_each_index<kBlocks>([&](int slab, int block, int i) {
    body(sums[slab][block][i], row_of(slab, i / 2), column_of(block, i));
  });
}
template <int kBlocks, typename Body>
__device__ inline void for_each_in_row(float (&slab)[kBlocks][4], int half, Body body) {
  unrolled<2 * kBlocks>([&](int i) { body(slab[i / 2][2 * half + i % 2], column_of(i / 2, i)); });
}

template <typename Rows>
__device__ inline void load_fragments(Fragments& to, const Rows& from, int first) {
  for_each_row([&](int slab, int half, int offset) {
    const Half* const row = from.row(first + offset);
    unrolled<kWidth / 8>([&](int block) {
      const int column = column_of(block, 0);
      to[slab][block / 2][block % 2 * 2 + half] =
          kIsAligned ? *(const unsigned*)(row + column)
                     : row[column * from.column_stride] |
                           (unsigned)row[(column + 1) * from.column_stride] << 16;
    });
  });
}

__device__ inline void store_row(Half* row, const float (&slab)[kWidth / 8][4], int half, float factor) {
  unrolled<kWidth / 8>([&](int block) {
    *(unsigned*)(row + column_of(block, 0)) =
        pack(slab[block][2 * half] * factor, slab[block][2 * half + 1] * factor);
  });
}

// Rows past the last are zeros.
template <typename Rows>
__device__ inline void fetch_tile(Tile& to, const Rows& from, int first) {
  constexpr int kPieces = kTile * kWidth / 8;
  unrolled<(kPieces + kThreads - 1) / kThreads>([&](int turn) {
    const unsigned piece = turn * kThreads + threadIdx.x;
    if (kPieces % kThreads != 0 && piece >= kPieces) return;
    const int number = piece / (kWidth / 8), column = piece % (kWidth / 8) * 8;
    const bool is_real = first + number < from.rows;
    const Half* const row = from.row(first + number);
    if (kIsAligned) copy_soon(&to.at[number][column], row + column, is_real);
    for (int i = column; !kIsAligned && i < column + 8; ++i)
      to.at[number][i] = is_real ? row[i * from.column_stride] : 0;
  });
}

// Works on each tile while the next is on its way. The first must have been fetched.
template <typename Fetch, typename Work>
__device__ inline void for_each_tile(int begin, int end, Fetch fetch, Work work) {
  for (int first = begin, stage = 0; first < end; first += kTile, stage ^= 1) {
    finish_copies();
    __syncthreads();
    if (first + kTile < end) fetch(stage ^ 1, first + kTile);
    work(stage, first);
  }
}

// sums += left @ transpose(tile)
__device__ inline void add_times_transposed(float (&sums)[kSlabs][kTile / 8][4], const Fragments& left,
                                            const Tile& tile) {
  const int lane = threadIdx.x % 32;
  unrolled<kWidth / 16>([&](int step) {
    unrolled<kTile / 16>([&](int j) {
      unsigned right[4];
      load_blocks<false>(right, &tile.at[16 * j + lane % 8 + lane / 16 * 8][16 * step + (lane & 8)]);
      unrolled<2 * kSlabs>([&](int i) {
        multiply_add<kIsBfloat16>(sums[i / 2][2 * j + i % 2], left[i / 2][step], right[i % 2 * 2],
                                  right[i % 2 * 2 + 1]);
      });
    });
  });
}

// sums += left @ tile, after `left` is rounded to half precision
__device__ inline void add_times(float (&sums)[kSlabs][kWidth / 8][4],
                                 const float (&left)[kSlabs][kTile / 8][4], const Tile& tile) {
  const int lane = threadIdx.x % 32;
  unrolled<kTile / 16>([&](int step) {
    unsigned rounded[kSlabs][4];
    unrolled<4 * kSlabs>([&](int i) {
      const float* const pair = left[i / 4][2 * step + i / 2 % 2] + i % 2 * 2;
      rounded[i / 4][i % 4] = pack(pair[0], pair[1]);
    });
    unrolled<kWidth / 16>([&](int j) {
      unsigned right[4];
      load_blocks<true>(right, &tile.at[16 * step + lane % 16][16 * j + lane / 16 * 8]);
      unrolled<2 * kSlabs>([&](int i) {
        multiply_add<kIsBfloat16>(sums[i / 2][2 * j + i % 2], rounded[i / 2], right[i % 2 * 2],
                                  right[i % 2 * 2 + 1]);
      });
    });
  });
}
)";

}  // namespace frit::cuda
