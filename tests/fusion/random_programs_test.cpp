// Seeded programs of element-wise work, views, reductions, matmuls, gathers and updates must give
// the same bits however they are run.

#include <algorithm>
#include <numeric>
#include <random>

#include "base/shape.hpp"
#include "ops/indexing/movement.hpp"
#include "support/support.hpp"

namespace frit::testing {
namespace {

class RandomProgram {
 public:
  explicit RandomProgram(std::uint64_t seed) : random_(seed) {
    // Rows around the vector widths and the block length, and sizes that are worth two threads.
    const std::vector<Shape> shapes{{},           {5},      {3, 0},      {7, 33},   {2, 3, 4},
                                    {4, 1, 16},   {64, 64}, {300, 129},  {2, 9000}, {9000, 5},
                                    {3, 40, 530}, {70001},  {6, 5, 4, 3}};
    shape_ = pick(shapes);
    for (int i = 0; i < 3; ++i) values_.push_back(input());
  }

  /// Builds the program and returns the bits of some of its values.
  std::vector<std::string> run() {
    for (std::int64_t steps = 4 + below(14); steps > 0; --steps) {
      try {
        Tensor result = step();
        if (result.size() <= kLargest) values_.push_back(std::move(result));
      } catch (const TypeError&) {  // These dtypes or shapes do not go together; so be it.
        ++refused_;
      } catch (const ValueError&) {
        ++refused_;
      }
      if (below(12) == 0) eval(operand());
    }
    std::vector<Tensor> results{values_.back(), operand(), operand()};
    if (below(2) == 0) values_.clear();
    eval(results);
    std::vector<std::string> bits{std::to_string(refused_)};
    for (const Tensor& each : results) bits.push_back(to_string(each.shape()) + bits_of(each));
    return bits;
  }

 private:
  static constexpr std::int64_t kLargest = 300000;

  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(count));
  }

  template <typename List>
  std::ranges::range_value_t<List> pick(const List& list) {
    return list[static_cast<std::size_t>(below(std::ssize(list)))];
  }

  Tensor input() {
    Shape shape = shape_;
    for (std::int64_t& extent : shape) extent = below(5) == 0 ? 1 : extent;
    const DType dtype = below(3) == 0 ? pick(all_dtypes()) : float32;
    const Tensor values = normal(shape, random_());
    Tensor result =
        dtype == bool_ ? values > 0 : astype(is_integer(dtype) ? values * 50 : values, dtype);
    if (is_complex(dtype)) result += normal(shape, random_()) * Scalar::from_parts(0, 1);
    eval(result);
    return result;
  }

  /// Mostly a recent value, so that programs are deep.
  Tensor operand() {
    const std::int64_t count = std::ssize(values_);
    return values_[static_cast<std::size_t>(count - 1 - below(below(2) == 0 ? count : 2))];
  }

  Tensor step() {
    const Tensor x = operand();
    switch (below(12)) {
      case 0:
      case 1: return view(x);
      case 2: return reduce(below(4) == 0 ? spread(x) : x, below(2) == 0);
      case 3: return below(2) == 0 ? x - reduce(x, true) : weighted(x, elementwise(input()));
      case 4: return other(x);
      case 5:
      case 6: return x.ndim() == 0 || x.size() == 0 ? x : move_about(x);
      default: return elementwise(x);
    }
  }

  Tensor elementwise(const Tensor& x) {
    // A computed NaN's sign is the one thing that may vary, so no program may look at it.
    const ElementwiseOp& op = *pick(elementwise_ops());
    if (op.name() == "signbit") return signbit(where(isnan(x), 0, x));
    if (op.name() == "copysign") return copysign(operand(), where(isnan(x), 0, x));
    const Tensor y = operand();
    if (op.name() == "where") return where(x > y, x, below(2) == 0 ? Operand(y) : Operand(1));
    const std::vector<Operand> operands{x, below(4) == 0 ? Operand(below(5)) : Operand(y), y};
    return op.call(std::span(operands).first(op.arity()));
  }

  Tensor reduce(const Tensor& x, bool keepdims) {
    std::vector<std::int64_t> axes;
    for (std::int64_t axis = 0; axis < x.ndim(); ++axis) {
      if (below(2) == 0) axes.push_back(axis);
    }
    const ReduceOptions options{.axis = axes, .keepdims = keepdims};
    switch (below(7)) {
      case 0: return max(x, options);
      case 1: return min(x, options);
      case 2: return argmax(x, options);
      case 3: return mean(x, options);
      default: return sum(x, {.axis = axes, .keepdims = keepdims});
    }
  }

  /// A value that each element of a row shares.
  Tensor spread(const Tensor& x) { return broadcast_to(reduce(x, true), x.shape()); }

  /// Several passes that share a value, which may be broadcast along any axes.
  Tensor weighted(const Tensor& x, const Tensor& weights) {
    return (x - reduce(x * weights, true)) * weights;
  }

  Tensor view(const Tensor& x) {
    Shape axes = x.shape();
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random_);
    std::vector<Index> entries;
    switch (below(5)) {
      case 0: return permute_dims(x, axes);
      case 1: return reshape(permute_dims(x, axes), x.shape());
      case 2: return reshape(x, {below(2) == 0 ? 1 : 3, -1});
      case 3: return broadcast_to(x, shape_);
      default:
        for (std::int64_t axis = 0; axis < x.ndim(); ++axis) {
          entries.emplace_back(pick(std::vector<Slice>{
              {}, {.step = -1}, {.start = 1}, {.start = -2, .step = -3}, {.step = 2}}));
        }
        return subscript(x, entries);
    }
  }

  /// Indices within the extent, with repeats, that are still to be computed.
  Tensor indices(const Shape& shape, std::int64_t extent) {
    return reshape(arange(element_count(shape)) * (1 + below(9)) % (2 * extent) - extent, shape);
  }

  Tensor move_about(const Tensor& x) {
    const std::int64_t axis = below(x.ndim());
    const auto at = static_cast<std::size_t>(axis);
    const std::int64_t extent = x.shape()[at];
    const Tensor list = indices({1 + below(extent + 2)}, extent);
    std::vector<Index> entries(at, Slice{});
    entries.push_back(pick(std::vector<Index>{list, below(extent), Slice{.step = -2}}));
    switch (below(7)) {
      case 0: return subscript(x, entries);
      case 1: return take_along_axis(x, indices(x.shape(), extent), {.axis = axis});
      case 2: return scatter_add(x, indices(x.shape(), extent), x, {.axis = axis});
      case 3: return index_add(x, list, take(x, list, {.axis = axis}), {.axis = axis});
      case 4: return concat({x, take(x, list, {.axis = axis}), x}, {.axis = axis});
      case 5: return x.dtype() == bool_ ? x : ops::scan(x, at, ops::addition());
      default:
        const Tensor part = subscript(x, entries);
        if (values_.size() > 3)
          values_.pop_back();  // That is often `x`, which may then change in place.
        return with_subscript(x, entries, below(2) == 0 ? part * part : reduce(part, true));
    }
  }

  Tensor other(const Tensor& x) {
    switch (below(5)) {
      case 0: return astype(x, pick(all_dtypes()));
      case 3: return -spread(x);
      case 1: return x + reshape(arange(x.size(), {.dtype = float32}), x.shape());
      case 2: return x.size() > 5000 ? x : matmul(x, matrix_transpose(operand()));
      default: return grad([&](const Tensor& v) { return sum(exp(view(v))); })(x);
    }
  }

  std::mt19937_64 random_;
  Shape shape_;
  std::vector<Tensor> values_;
  int refused_ = 0;
};

std::vector<std::string> run(std::uint64_t seed, Configuration::Choices choices) {
  choices.libraries = false;
  const Configuration configuration(choices);
  return RandomProgram(seed).run();
}

std::vector<std::string> run_plainly(std::uint64_t seed) {
  return run(seed, {.fuse = false, .threads = 1});
}

TEST(RandomPrograms, FusionAndThreadsChangeNoBit) {
  for (std::uint64_t seed = 0; seed < (full_run() ? 5000 : 500); ++seed) {
    const std::vector<std::string> expected = run_plainly(seed);
    ASSERT_TRUE(run(seed, {.threads = 1}) == expected) << "fused, seed " << seed;
    ASSERT_TRUE(run(seed, {.threads = 2 + static_cast<int>(seed % 2)}) == expected)
        << "on threads, seed " << seed;
  }
}

TEST(RandomPrograms, CompilingChangesNoBit) {
  if (!has_compiler()) GTEST_SKIP() << "this build has no LLVM";
  for (std::uint64_t seed = 0; seed < (full_run() ? 500 : 120); ++seed) {
    ASSERT_TRUE(run(seed, {.jit = runtime::Jit::kAlways,
                           .threads = 1 + static_cast<int>(seed % 2)}) == run_plainly(seed))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace frit::testing
