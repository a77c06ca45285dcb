#pragma once

// The instructions of tensor cores, as the PTX manual describes them.

/// How much of the extra workgroup memory the launch has asked for.
extern "C" {
__attribute__((visibility("default"))) unsigned frit_extra_shared_bytes;
}

namespace frit::emulation {

alignas(1024) static unsigned char extra_shared[228 << 10];

inline void check_is_shared(const void* piece) {
  if ((unsigned long long)((const unsigned char*)piece - extra_shared) + 16 >
      frit_extra_shared_bytes)
    context.fault(false);
}

/// What the threads of each warp have put up for one instruction.
struct Operands {
  unsigned a[4], b[2];
  const unsigned short* row;
};
static Operands operands[1024];

/// Waits for the whole warp, and returns its operands.
inline const Operands* meet(int line) {
  exchange(0, 0, line);
  return operands + context.thread / 32 * 32;
}

template <bool kBfloat16>
float half_of(unsigned pair, unsigned i) {
  const unsigned short bits = pair >> 16 * (i % 2);
  return kBfloat16 ? __builtin_bit_cast(float, (unsigned)bits << 16) : widen_half(bits);
}

struct Copy {
  void* to;
  const void* from;
};
static struct {
  Copy list[64];
  int count;
} copies[1024];

/// A warpgroup's product that has been started.
struct Product {
  float (*sums)[4];
  /// The left operand is in registers or in memory. With the first, the right one lies by rows.
  const unsigned* registers;
  const unsigned char *left, *right;
  int columns;
  bool is_bfloat16, adds;
};
static struct {
  Product list[64];
  int count;
} products[1024];

/// Rows have 128 bytes, whose pieces of 16 are swizzled by the address's next three bits.
inline unsigned swizzled(const unsigned char* start, unsigned row, unsigned column) {
  const auto address = (unsigned long long)start + 128 * row + 2 * column;
  return *(const unsigned short*)(address ^ (address >> 7 & 7) << 4);
}

inline void finish(const Product& product) {
  const unsigned* a = product.registers;
  if (a != nullptr) operands[context.thread] = {{a[0], a[1], a[2], a[3]}};
  const Operands* warp = meet(__LINE__);
  const auto widen = product.is_bfloat16 ? half_of<true> : half_of<false>;
  for (int element = 0; element < product.columns / 2; ++element) {
    const unsigned i = element % 4, row = context.thread % 32 / 4;
    const unsigned column = element / 4 * 8 + context.thread % 4 * 2 + i % 2;
    float& sum = product.sums[element / 4][i];
    if (!product.adds) sum = 0;
    for (unsigned k = 0; k < 16; ++k) {
      const unsigned in_group = context.thread % 128 / 32 * 16 + i / 2 * 8 + row;
      sum += a != nullptr ? widen(warp[4 * row + k % 8 / 2].a[k / 8 * 2 + i / 2], k) *
                                widen(swizzled(product.right, k, column), 0)
                          : widen(swizzled(product.left, in_group, k), 0) *
                                widen(swizzled(product.right, column, k), 0);
    }
  }
  meet(__LINE__);
}

}  // namespace frit::emulation

inline void* extra_shared_memory() { return frit::emulation::extra_shared; }

// A warpgroup's products too are made as late as can be.
template <bool kBfloat16, int kBlocks>
void start_scores(float (&c)[kBlocks][4], const void* a, const void* b, bool adds) {
  auto& own = frit::emulation::products[frit::emulation::context.thread];
  own.list[own.count++] = {
      c, nullptr, (const unsigned char*)a, (const unsigned char*)b, 8 * kBlocks, kBfloat16, adds};
}

template <bool kBfloat16>
void start_sums(float (*c)[4], const unsigned (&a)[4], const void* b) {
  auto& own = frit::emulation::products[frit::emulation::context.thread];
  own.list[own.count++] = {c, a, nullptr, (const unsigned char*)b, 64, kBfloat16, true};
}

inline void await_groups() {
  auto& own = frit::emulation::products[frit::emulation::context.thread];
  for (int i = 0; i < own.count; ++i) frit::emulation::finish(own.list[i]);
  own.count = 0;
}

inline void fence_tiles() {}
inline void begin_group() {}
inline void end_group() {}
inline void pin(float&) {}
inline void pin(unsigned&) {}

template <bool kBfloat16>
void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  using namespace frit::emulation;
  operands[context.thread] = {{a[0], a[1], a[2], a[3]}, {b0, b1}};
  const Operands* warp = meet(__LINE__);
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = context.thread % 32 / 4, column = context.thread % 4 * 2 + i % 2;
    for (unsigned k = 0; k < 16; ++k) {
      c[i] += half_of<kBfloat16>(warp[4 * row + k % 8 / 2].a[k / 8 * 2 + i / 2], k) *
              half_of<kBfloat16>(warp[4 * column + k % 8 / 2].b[k / 8], k);
    }
  }
  meet(__LINE__);
}

template <bool kTransposed>
void load_blocks(unsigned (&to)[4], const void* row) {
  using namespace frit::emulation;
  if ((unsigned long long)row % 16 != 0) context.fault(true);
  operands[context.thread].row = (const unsigned short*)row;
  const Operands* warp = meet(__LINE__);
  const unsigned line = context.thread % 32 / 4, pair = context.thread % 4 * 2;
  for (unsigned block = 0; block < 4; ++block) {
    const auto element = [&](unsigned i) -> unsigned {
      return kTransposed ? warp[8 * block + pair + i].row[line]
                         : warp[8 * block + line].row[pair + i];
    };
    to[block] = element(0) | element(1) << 16;
  }
  meet(__LINE__);
}

// The target is spoiled at once and written as late as can be, so that any missing wait shows.
inline void copy_soon(void* to, const void* from, bool is_real) {
  using namespace frit::emulation;
  if (((unsigned long long)to | (unsigned long long)from) % 16 != 0) context.fault(true);
  check_is_shared(to);
  __builtin_memset(to, 0xff, 16);
  auto& own = copies[context.thread];
  own.list[own.count++] = {to, is_real ? from : nullptr};
}

inline void finish_copies() {
  auto& own = frit::emulation::copies[frit::emulation::context.thread];
  while (own.count > 0) {
    const auto [to, from] = own.list[--own.count];
    from != nullptr ? memcpy(to, from, 16) : __builtin_memset(to, 0, 16);
  }
}

inline float rough_exp2(float x) { return __builtin_exp2f(x); }
inline float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }

template <bool kBfloat16>
unsigned narrow_pair(float low, float high) {
  if (kBfloat16) return nearest_bfloat16(low) >> 16 | nearest_bfloat16(high);
  return narrow_to_half(low) | (unsigned)narrow_to_half(high) << 16;
}
