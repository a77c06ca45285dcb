#pragma once

// The instructions of tensor cores, as the PTX manual describes them.

namespace frit::emulation {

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

}  // namespace frit::emulation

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
      return kTransposed ? warp[8 * block + pair + i].row[line] : warp[8 * block + line].row[pair + i];
    };
    to[block] = element(0) | element(1) << 16;
  }
  meet(__LINE__);
}

// The target is spoiled at once and written as late as can be, so that any missing wait shows.
inline void copy_soon(void* to, const void* from, bool is_real) {
  using namespace frit::emulation;
  if (((unsigned long long)to | (unsigned long long)from) % 16 != 0) context.fault(true);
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
