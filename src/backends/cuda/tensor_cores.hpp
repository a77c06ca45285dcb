#pragma once

// CUDA source for the operands of half-precision products on the tensor cores of sm_80 and later. A
// warp has `kSlabs` slabs of 16 rows of its own, and its workgroup streams tiles of `kTile`
// other rows past them. All rows have `kWidth` elements.
//
// The PTX manual lays down which thread has which element. Of a block of 16 by 8 sums, thread t has
// columns 2 (t % 4) and the next, in rows t / 4 and 8 below that: its two *halves*.

#include <string_view>

namespace frit::cuda {

inline constexpr std::string_view kTensorCores = R"(
#ifdef __CUDA_ARCH__
// Starts to copy 16 bytes to workgroup memory, or else zeros.
__device__ inline void copy_soon(void* to, const void* from, bool is_real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                   (unsigned)__cvta_generic_to_shared(to)), "l"(from), "r"(is_real ? 16 : 0) : "memory");
}
__device__ inline void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
__device__ inline void* extra_shared_memory() {
  extern __shared__ __align__(1024) unsigned char bytes[];
  return bytes;
}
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
constexpr int kRowsPerWarp = 16 * kSlabs, kRowsPerWorkgroup = kThreads / 32 * kRowsPerWarp;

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

__device__ inline void store_row(Half* row, const float (&slab)[kWidth / 8][4], int half, float factor) {
  unrolled<kWidth / 8>([&](int block) {
    *(unsigned*)(row + column_of(block, 0)) =
        pack(slab[block][2 * half] * factor, slab[block][2 * half + 1] * factor);
  });
}

// Rows past the last are zeros.
template <typename Tile, typename Rows>
__device__ inline void fetch_tile(Tile& to, const Rows& from, int first) {
  constexpr int kPieces = Tile::kRows * kWidth / 8;
  unrolled<(kPieces + kThreads - 1) / kThreads>([&](int turn) {
    const unsigned piece = turn * kThreads + threadIdx.x;
    if (kPieces % kThreads != 0 && piece >= kPieces) return;
    const int number = piece / (kWidth / 8), column = piece % (kWidth / 8) * 8;
    const bool is_real = first + number < from.rows;
    const Half* const row = from.row(first + number);
    if (kIsAligned) copy_soon(to.at(number, column), row + column, is_real);
    for (int i = column; !kIsAligned && i < column + 8; ++i)
      to.at(number, column)[i - column] = is_real ? row[i * from.column_stride] : 0;
  });
}

// A warp's sums, rounded to half precision, as the left operand of a product.
typedef unsigned Rounded[kSlabs][kTile / 16][4];
__device__ inline void round_sums(Rounded& to, const float (&sums)[kSlabs][kTile / 8][4]) {
  unrolled<kTile / 16>([&](int step) {
    unrolled<4 * kSlabs>([&](int i) {
      const float* const pair = sums[i / 4][2 * step + i / 2 % 2] + i % 2 * 2;
      to[i / 4][step][i % 4] = pack(pair[0], pair[1]);
    });
  });
}
)";

}  // namespace frit::cuda
