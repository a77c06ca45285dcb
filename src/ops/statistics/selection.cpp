#include "ops/statistics/selection.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/reduction.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"
#include "ops/sorting/ordering.hpp"
#include "ops/statistics/selector.hpp"
#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"

namespace frit::ops {
namespace {

/// With more ranks than this, a partition is a sort.
constexpr std::size_t kMostPivots = 8;

/// `x` in the narrowest dtype that has code on the host and holds all its values.
Tensor as_selectable(const Tensor& x) {
  const DType dtype = x.dtype();
  if (is_floating(dtype)) return astype(x, widened(dtype));
  return astype(x, size_of(dtype) < size_of(int32) ? int32 : dtype == uint32 ? int64 : dtype);
}

void with_selectable_type(DType dtype, const auto& f) {
  switch (dtype) {
    case float32: return f(float{});
    case float64: return f(double{});
    case int32: return f(std::int32_t{});
    case int64: return f(std::int64_t{});
    default: return f(std::uint64_t{});
  }
}

template <typename T>
std::span<T> row_of(const Tensor& x, std::int64_t row) {
  const std::int64_t length = x.shape().back();
  return {address_of<T>(x) + row * length, static_cast<std::size_t>(length)};
}

/// Calls `body(begin, end)` on shares of the rows.
void share_rows(const Tensor& x, const auto& body) {
  constexpr double kNanosecondsPerElement = 2;
  runtime::share_out(x.size() / x.shape().back(), 1,
                     kNanosecondsPerElement * static_cast<double>(x.size()), body);
}

Tensors all_batched(std::span<const MaybeBatched> inputs, std::int64_t count) {
  Tensors batched;
  for (const auto& [x, is_batched] : inputs)
    batched.push_back(is_batched ? x : broadcast_to(x, replace_axes(x.shape(), 0, 0, {count})));
  return batched;
}

std::size_t last_axis_of(const Tensor& x) { return x.shape().size() - 1; }

class OrderStatistics final : public Primitive {
 public:
  std::string name() const override { return "order statistics"; }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    return {{inputs[0].dtype(), inputs[1].shape()}};
  }

  Tensor pull_back(const Backward& call, std::size_t) const override {
    const Tensor& x = call.inputs[0];
    return scatter_add_along(zeros_like(x), sources(call.inputs), call.cotangents[0],
                             last_axis_of(x));
  }
  tensor::Reads reads() const override { return tensor::Reads::kInputs; }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device&) const override {
    return apply(all_batched(inputs, count));
  }

 private:
  static Tensor sources(const Tensors& inputs) {
    return gather_along(argsort(inputs[0]), inputs[1], last_axis_of(inputs[0]));
  }

  Tensors decompose(const Tensors& inputs) const override {
    if (device_of(inputs[0]).is_host()) return {};
    return {gather_along(inputs[0], sources(inputs), last_axis_of(inputs[0])) + 0};
  }

  void run(const Tensors& inputs, const Tensors& outputs) const override {
    const Tensor& x = inputs[0];
    with_selectable_type(x.dtype(), [&]<typename T>(T) {
      share_rows(x, [&](std::int64_t begin, std::int64_t end) {
        const runtime::Buffer scratch(device_of(x).allocator(),
                                      x.shape().back() * element_bytes(x.dtype()));
        Selector<T> selector(reinterpret_cast<T*>(scratch.data()));
        for (std::int64_t row = begin; row < end; ++row) {
          selector.select(row_of<const T>(x, row), row_of<const std::int64_t>(inputs[1], row),
                          row_of<T>(outputs[0], row).data());
        }
      });
    });
  }
};

/// Where the elements that equal the pivot begin and end in the sorted row.
template <typename T>
std::array<std::int64_t, 2> span_of_equals(std::span<const T> row, T pivot) {
  // Counting in the elements' own type vectorises on any processor, and is exact for a block.
  constexpr std::size_t kBlock = 1 << 12;
  std::array<std::int64_t, 2> ends{};
  for (std::size_t start = 0; start < row.size(); start += kBlock) {
    const T* const block = row.data() + start;
    const std::size_t count = std::min(kBlock, row.size() - start);
    T less = 0, up_to = 0;
#pragma omp simd reduction(+ : less, up_to)
    for (std::size_t i = 0; i < count; ++i) {
      less += block[i] < pivot ? T{1} : T{0};
      up_to += block[i] <= pivot ? T{1} : T{0};
    }
    ends[0] += static_cast<std::int64_t>(less);
    ends[1] += static_cast<std::int64_t>(up_to);
  }
  return ends;
}

/// Calls `place(i, next_place(row[i]))` in order. A block's places are found first, since a
/// processor may hold back each load until it knows where all earlier stores go.
template <typename T>
void place_each(std::span<const T> row, auto next_place, const auto place) {
  constexpr std::int64_t kBlock = 256;
  std::array<std::int64_t, kBlock> places;
  for (std::int64_t start = 0; start < std::ssize(row); start += kBlock) {
    const std::int64_t count = std::min(kBlock, std::ssize(row) - start);
    for (std::int64_t i = 0; i < count; ++i) places[i] = next_place(row[start + i]);
    for (std::int64_t i = 0; i < count; ++i) place(start + i, places[i]);
  }
}

/// A counting sort of a row by `Partition`'s groups. It calls `place(from, to)` for each element.
template <typename T>
void sort_into_groups(std::span<const T> row, std::span<const T> given, const auto place) {
  std::array<T, kMostPivots> distinct{};
  const std::span pivots(distinct.begin(), std::ranges::unique_copy(given, distinct.begin()).out);
  std::array<std::int64_t, 2 * kMostPivots + 1> next{};
  for (std::size_t i = 0; i < pivots.size(); ++i)
    std::ranges::copy(span_of_equals(row, pivots[i]), &next[2 * i + 1]);
  const auto among_many = [&](T x) {
    std::size_t group = 2 * pivots.size();
    for (const T pivot : pivots) group -= (x < pivot ? 1U : 0U) + (x <= pivot ? 1U : 0U);
    return next[group]++;
  };
  // The three places stay in registers. Masks choose, since a branch would be mispredicted.
  const auto around_one = [pivot = pivots[0], less = next[0], equal = next[1],
                           greater = next[2]](T x) mutable {
    const std::int64_t is_less = -std::int64_t{x < pivot}, is_up_to = -std::int64_t{x <= pivot};
    const std::int64_t to = greater + ((equal - greater) & is_up_to) + ((less - equal) & is_less);
    less -= is_less;
    equal += is_less - is_up_to;
    greater += 1 + is_up_to;
    return to;
  };
  pivots.size() == 1 ? place_each(row, around_one, place) : place_each(row, among_many, place);
}

/// Sorts each row stably by group. Its ascending pivots, which are not NaN, make the groups: the
/// elements that equal a pivot are one, and so are those between two.
class Partition final : public Primitive {
 public:
  explicit Partition(bool gives_positions)
      : Primitive({to_bits(gives_positions)}), gives_positions_(gives_positions) {}

  std::string name() const override { return gives_positions_ ? "argpartition" : "partition"; }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    return {{gives_positions_ ? int64 : inputs[0].dtype(), inputs[0].shape()}};
  }

  Tensor pull_back(const Backward& call, std::size_t) const override {
    const Tensor& cotangent = call.cotangents[0];
    const Tensor sources = Ref<Partition>::make(true)->apply(call.inputs)[0];
    return scatter_along(zeros_like(cotangent), sources, cotangent, last_axis_of(cotangent),
                         Repeats::kNever);
  }
  tensor::Reads reads() const override { return tensor::Reads::kInputs; }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device&) const override {
    return apply(all_batched(inputs, count));
  }

 private:
  Tensors decompose(const Tensors& inputs) const override {
    const Tensor& x = inputs[0];
    if (device_of(x).is_host()) return {};
    Tensor groups = zeros_like(x, {.dtype = uint8});
    for (std::int64_t i = 0; i < inputs[1].shape().back(); ++i) {
      const Tensor pivot = narrow(inputs[1], -1, i, 1);
      groups += astype(!(x < pivot), uint8) + astype(!(x <= pivot), uint8);
    }
    const Tensor sources = argsort(groups);
    return {gives_positions_ ? sources : pick_from_rows(x, sources)};
  }

  void run(const Tensors& inputs, const Tensors& outputs) const override {
    with_selectable_type(inputs[0].dtype(), [&]<typename T>(T) {
      share_rows(inputs[0], [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; ++row) {
          const auto x = row_of<const T>(inputs[0], row), pivots = row_of<const T>(inputs[1], row);
          if (gives_positions_) {
            std::int64_t* const result = row_of<std::int64_t>(outputs[0], row).data();
            sort_into_groups(x, pivots, [=](auto from, auto to) { result[to] = from; });
          } else {
            T* const result = row_of<T>(outputs[0], row).data();
            sort_into_groups(x, pivots, [=](auto from, auto to) { result[to] = x[from]; });
          }
        }
      });
    });
  }

  bool gives_positions_;
};

Tensor apply_partition(const Tensor& rows, const Shape& ranks, bool gives_positions) {
  const Tensor x = as_selectable(rows);
  const Tensor wanted = asarray(std::vector<std::int64_t>(ranks), {.device = x.device()});
  Tensor pivots = order_statistics(
      tensor::detached(x),
      broadcast_to(wanted, with_extent(x.shape(), last_axis_of(x), std::ssize(ranks))));
  // The last group then holds just the NaNs.
  if (is_floating(x.dtype())) pivots = where(isnan(pivots), highest_of(x.dtype()), pivots);
  return Ref<Partition>::make(gives_positions)->apply({x, pivots})[0];
}

}  // namespace

Tensor order_statistics(const Tensor& rows, const Tensor& ranks) {
  if (ranks.size() == 0) return zeros_like(ranks, {.dtype = rows.dtype()});
  return astype(Ref<OrderStatistics>::make()->apply({as_selectable(rows), ranks})[0], rows.dtype());
}

Tensor partitioned(const Tensor& rows, const Shape& ranks) {
  if (ranks.size() > kMostPivots || rows.size() == 0) return sort(rows);
  return astype(apply_partition(rows, ranks, false), rows.dtype());
}

Tensor partitioning(const Tensor& rows, const Shape& ranks) {
  if (ranks.size() > kMostPivots || rows.size() == 0) return argsort(rows);
  return apply_partition(rows, ranks, true);
}

}  // namespace frit::ops
