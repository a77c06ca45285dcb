// What the CPU runs between attention's matmuls. It mirrors scores.cpp operation for operation.

#include "fusion/kernel_cache.hpp"
#include "math/float_format.hpp"
#include "math/functions.hpp"
#include "math/random.hpp"
#include "ops/attention/scores.hpp"
#include "ops/shared.hpp"

namespace frit::ops {
namespace {

using ir::Id;
using ir::Op;
using lang::Value;
using Softmax = runtime::SoftmaxKernel;

template <auto kFunction>
math::Element on_reals(Elements x, DType result) {
  if constexpr (std::is_invocable_v<decltype(kFunction), Value>) {
    return {result, kFunction(x[0].re)};
  } else if constexpr (std::is_invocable_v<decltype(kFunction), Value, Value>) {
    return {result, kFunction(x[0].re, x[1].re)};
  } else {
    return {result, kFunction(x[0].re, x[1].re, x[2].re)};
  }
}

Value is_flagged(Value flag) { return flag != 0; }
Value is_allowed(Value visible, Value mask) {
  return visible & (mask.dtype() == bool_ ? mask : mask != -math::kInfinity);
}
Value hide(Value visible, Value score) { return select(visible, score, -math::kInfinity); }
Value or_zero(Value condition, Value x) { return select(condition, x, 0); }
Value exp_below(Value x, Value largest) { return math::exp(x - largest); }
Value is_kept(Value position, Value seed, Value share) {
  return math::uniform_from(math::random_block(cast(position, uint64), seed), float32) >= share;
}
Value by_score(Value by_weight, Value mean, Value weight) {
  const Value change = by_weight - mean;
  return select(change == 0, 0, change * weight);
}

constexpr BareFormula kIsFlagged("is_flagged", on_reals<is_flagged>);
constexpr BareFormula kIsAllowed("is_allowed", on_reals<is_allowed>);
constexpr BareFormula kHide("hide", on_reals<hide>);
constexpr BareFormula kOrZero("or_zero", on_reals<or_zero>);
constexpr BareFormula kExpBelow("exp_below", on_reals<exp_below>);
constexpr BareFormula kIsKept("is_kept", on_reals<is_kept>);
constexpr BareFormula kByScore("by_score", on_reals<by_score>);

class SoftmaxWriter {
 public:
  explicit SoftmaxWriter(const runtime::Attention& problem)
      : problem_(problem), dtype_(problem.dtype) {
    ir::Space& space = key_.space;
    space.reduced_rank = problem.gradients ? 0 : 1;
    space.kept_rank = 2 - space.reduced_rank;
    space.lane_axis = 1;
    space.scalars = Softmax::kScalars;
    for (int operand = 0; operand < Softmax::kOperands; ++operand) {
      const bool is_per_row = Softmax::is_per_row(static_cast<Softmax::Operand>(operand));
      space.operands.push_back(
          {ir::Stride::kAny, is_per_row ? ir::Stride::kZero : ir::Stride::kOne});
    }
  }

  fusion::KernelKey write() && {
    const Id scale = scalar(Softmax::kScale, dtype_);
    Id visible = apply(kIsFlagged, bool_, read(Softmax::kFlags, int32));
    Id score = compute(Op::kMultiply, read(Softmax::kScores, dtype_), scale);
    if (problem_.mask) {
      const Id mask = read(Softmax::kMask, *problem_.mask);
      visible = apply(kIsAllowed, bool_, visible, mask);
      if (problem_.mask != bool_) score = compute(Op::kAdd, score, mask);
    }
    score = apply(kHide, dtype_, visible, score);
    const Id term = apply(kExpBelow, dtype_, score, statistic(Softmax::kLargest, Op::kMax, score));
    const Id total = statistic(Softmax::kTotal, Op::kAdd, term);
    const Id weight = apply(kOrZero, dtype_, visible, compute(Op::kDivide, term, total));
    if (problem_.gradients) {
      const Id by_weight = with_dropout(read(Softmax::kByWeights, dtype_));
      const Id change = apply(kByScore, dtype_, by_weight, read(Softmax::kMean, dtype_), weight);
      store(Softmax::kByScores,
            compute(Op::kMultiply, apply(kOrZero, dtype_, visible, change), scale));
    }
    store(Softmax::kWeights, with_dropout(weight));
    return std::move(key_);
  }

 private:
  Id append(fusion::Operation operation) {
    key_.operations.push_back(std::move(operation));
    return static_cast<Id>(key_.operations.size() - 1);
  }
  Id read(Softmax::Operand operand, DType dtype) {
    return append({Op::kInput, dtype, {}, operand});
  }
  Id scalar(Softmax::Scalar number, DType dtype) {
    return append({Op::kArgument, dtype, {}, number});
  }
  void store(Softmax::Operand operand, Id value) {
    append({Op::kOutput, dtype_, {value}, operand});
  }
  Id compute(Op op, Id a, Id b) { return append({op, dtype_, {a, b}}); }
  Id apply(const BareFormula& formula, DType dtype, auto... operands) {
    return append({.type = dtype, .operands = {operands...}, .formula = &formula});
  }

  Id statistic(Softmax::Operand operand, Op combine, Id terms) {
    if (problem_.gradients) return read(operand, dtype_);
    const Id result = append({Op::kReduce, dtype_, {terms}, to_bits(combine)});
    store(operand, result);
    return result;
  }

  Id with_dropout(Id x) {
    if (problem_.dropout == 0) return x;
    const Id kept = apply(kIsKept, bool_, append({Op::kPosition, int64, {}, Softmax::kCounter}),
                          scalar(Softmax::kSeed, uint64), scalar(Softmax::kDropout, float32));
    return apply(kOrZero, dtype_, kept,
                 compute(Op::kMultiply, x, scalar(Softmax::kKeptFactor, dtype_)));
  }

  const runtime::Attention& problem_;
  DType dtype_;
  fusion::KernelKey key_;
};

}  // namespace

std::shared_ptr<runtime::Executable> softmax_kernel(const runtime::Attention& problem,
                                                    runtime::Device& device) {
  return fusion::prepared(SoftmaxWriter(problem).write(), device)->executable;
}

}  // namespace frit::ops
