#include "backends/interpreter/loops.hpp"

#include "backends/interpreter/arithmetic.hpp"

#if defined(__x86_64__)
#define FRIT_AVX2 [[gnu::target("avx2,fma")]]
#else
#define FRIT_AVX2
#endif

namespace frit::interpreter {
namespace {

using ir::Op;
using runtime::VectorUnit;

template <typename T>
const T* as(const std::byte* data) {
  return reinterpret_cast<const T*>(data);
}

template <typename F>
[[gnu::always_inline]] inline void one_chunk(typename F::Result* __restrict result,
                                             const typename F::A* a, const typename F::B* b,
                                             const typename F::B* c) {
#pragma omp simd
  for (std::int64_t i = 0; i < kChunk; ++i) result[i] = F::apply(a[i], b[i], c[i]);
}

template <typename F>
struct Map {
  [[gnu::always_inline]] static void run(std::byte* result, const Inputs& inputs,
                                         std::int64_t chunks) {
    auto [a, b, c] = inputs;
    auto* target = reinterpret_cast<typename F::Result*>(result);
    for (; chunks > 0;
         --chunks, target += kChunk, a.data += a.stride, b.data += b.stride, c.data += c.stride) {
      one_chunk<F>(target, as<typename F::A>(a.data), as<typename F::B>(b.data),
                   as<typename F::B>(c.data));
    }
  }
};

template <typename F>
struct Accumulate {
  [[gnu::always_inline]] static void run(std::byte* result, const Inputs& inputs,
                                         std::int64_t chunks) {
    using T = typename F::A;
    auto* __restrict cells = reinterpret_cast<T*>(result);
    for (Input source = inputs[0]; chunks > 0; --chunks, source.data += source.stride) {
      const T* values = as<T>(source.data);
#pragma omp simd
      for (std::int64_t i = 0; i < kChunk; ++i) cells[i] = F::apply(cells[i], values[i], T{});
    }
  }
};

template <typename Body>
void run_baseline(std::byte* result, const Inputs& inputs, std::int64_t chunks) {
  Body::run(result, inputs, chunks);
}

// Loads and stores bound these loops, so AVX-512 versions would add little but build time.
template <typename Body>
FRIT_AVX2 void run_avx2(std::byte* result, const Inputs& inputs, std::int64_t chunks) {
  Body::run(result, inputs, chunks);
}

template <typename Body>
Loop for_unit(VectorUnit unit) {
  return unit == VectorUnit::kBaseline ? run_baseline<Body> : run_avx2<Body>;
}

template <typename F>
void run_single(std::byte* result, const Inputs& inputs, std::int64_t) {
  const auto value =
      F::apply(*as<typename F::A>(inputs[0].data), *as<typename F::B>(inputs[1].data),
               *as<typename F::B>(inputs[2].data));
  std::memcpy(result, &value, sizeof(value));
}

template <typename F>
Loops loops_of(VectorUnit unit) {
  return {for_unit<Map<F>>(unit), run_single<F>};
}

/// Calls `f` with the `Arithmetic` for `op`, if that is one of `kOps`.
template <typename T, Op... kOps, typename Function>
bool with_op(Op op, const Function& f) {
  return ((op == kOps && (f(Arithmetic<kOps, T>()), true)) || ...);
}

template <typename T>
Loops loops_for_type(Op op, DType to, VectorUnit unit) {
  using enum Op;
  if (op == kSelect) return loops_of<Select<T>>(unit);
  if (op == kCast)
    return with_type(to, [&]<typename To>(To) { return loops_of<Cast<T, To>>(unit); });
  Loops loops;
  const auto take = [&]<typename F>(F) { loops = loops_of<F>(unit); };
  with_op<T, kMin, kMax, kEqual, kNotEqual, kLess, kLessEqual>(op, take);
  if constexpr (!std::is_same_v<T, bool>) {
    with_op<T, kAdd, kSubtract, kMultiply, kNegate, kDivide, kRemainder>(op, take);
  }
  if constexpr (std::is_signed_v<T>) with_op<T, kAbs>(op, take);
  if constexpr (std::is_floating_point_v<T>) {
    with_op<T, kFma, kSqrt, kFloor, kCeil, kTrunc, kRoundEven>(op, take);
  } else {
    with_op<T, kAnd, kOr, kXor, kNot>(op, take);
    if constexpr (!std::is_same_v<T, bool>) with_op<T, kShiftLeft, kShiftRight>(op, take);
  }
  return loops;
}

}  // namespace

Loops arithmetic_loops(Op op, DType from, DType to, VectorUnit unit) {
  if (op == Op::kFromFloat16) return loops_of<FromFloat16>(unit);
  if (op == Op::kToFloat16) return loops_of<ToFloat16>(unit);
  if (op == Op::kRoundToBfloat16) return loops_of<RoundToBfloat16>(unit);
  if (op == Op::kBitcast || (op == Op::kAbs && is_integer(from) && !is_signed_integer(from))) {
    op = Op::kCast;
    from = to = unsigned_of_size(size_of(to));
  }
  const Loops loops =
      with_type(from, [&]<typename T>(T) { return loops_for_type<T>(op, to, unit); });
  internal_check(loops.tile != nullptr, "the interpreter has no loop for this instruction");
  return loops;
}

Loop accumulation_loop(Op combine, DType type, VectorUnit unit) {
  Loop loop = nullptr;
  with_type(type, [&]<typename T>(T) {
    with_op<Stored<T>, Op::kAdd, Op::kMultiply, Op::kMin, Op::kMax>(
        combine, [&]<typename F>(F) { loop = for_unit<Accumulate<F>>(unit); });
  });
  internal_check(loop != nullptr, "this operation cannot reduce");
  return loop;
}

}  // namespace frit::interpreter
