// A matmul by groups of rows. Where the groups end is read when the plan runs, so a mixture of
// experts keeps one plan however its tokens are routed.

#include "internal/grouped_matmul.hpp"

#include <algorithm>

#include "frit/creation.hpp"
#include "frit/evaluation.hpp"
#include "frit/views.hpp"
#include "internal/blocks.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/primitive.hpp"

namespace frit::ops {
namespace {

/// Passes on int64 ends that never fall, and lie within so many rows.
class CheckEnds final : public Primitive {
 public:
  explicit CheckEnds(std::int64_t rows)
      : Primitive({to_bits(rows)}, {.is_launch = false, .checks_values = true}), rows_(rows) {}

  std::string name() const override { return "check of groups"; }
  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    return {{int64, inputs[0].shape()}};
  }

  void check(const std::vector<std::int64_t>& ends) const {
    for (std::int64_t start = 0, group = 0; const std::int64_t end : ends) {
      if (end < start || end > rows_) {
        fail<IndexError>(
            "grouped_mm: offs[{}] is {}, but must be from {} to {}. It is where a group ends, as "
            "the cumulative_sum of their sizes gives it.",
            group, end, start, rows_);
      }
      start = end;
      ++group;
    }
  }

 private:
  void run(const Tensors& inputs, const Tensors& outputs) const override {
    const auto ends = inputs[0].to_vector<std::int64_t>();
    check(ends);
    std::ranges::copy(ends, address_of<std::int64_t>(outputs[0]));
  }

  std::int64_t rows_;
};

Tensor multiply_checked_groups(const Tensor& a, const Tensor& b, const Tensor& ends);

/// With a matrix for each group, the groups divide the rows of `a`. With one matrix they divide the
/// summed axis, and each gives a matrix. The derivatives of either form are made of both.
class GroupedMatmul final : public Primitive {
 public:
  GroupedMatmul() : Primitive({}, {.takes_device_memory = true, .takes_strides = true}) {}

  std::string name() const override { return "matmul by groups"; }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    return {{widened(inputs[0].dtype()), shape_of(inputs[0], inputs[1], inputs[2])}};
  }

  static Shape shape_of(const Tensor& a, const Tensor& b, const Tensor& ends) {
    const Shape matrix{a.shape()[0], b.shape().back()};
    return b.ndim() == 3 ? matrix : replace_axes(matrix, 0, 0, {ends.size()});
  }

  Tensor pull_back(const Backward& call, std::size_t input) const override {
    const Tensor &a = call.inputs[0], &b = call.inputs[1], &ends = call.inputs[2];
    const Tensor cotangent = astype(call.cotangents[0], a.dtype());
    if (input == 1) return multiply_checked_groups(matrix_transpose(a), cotangent, ends);
    if (b.ndim() == 3) return multiply_checked_groups(cotangent, matrix_transpose(b), ends);
    return matrix_transpose(multiply_checked_groups(b, matrix_transpose(cotangent), ends));
  }
  tensor::Reads reads() const override { return tensor::Reads::kInputs; }

 private:
  void run(const Tensors& inputs, const Tensors& outputs) const override {
    const Tensor &a = inputs[0], &b = inputs[1], &result = outputs[0];
    const std::int64_t row_bytes = b.shape().back() * element_bytes(result.dtype());
    std::int64_t start = 0, group = 0;
    for (const std::int64_t end : inputs[2].to_vector<std::int64_t>()) {
      const std::int64_t count = end - start;
      if (b.ndim() == 2) {
        write_product(narrow(a, 1, start, count), narrow(b, 0, start, count),
                      address_of(result) + group * a.shape()[0] * row_bytes);
      } else if (count > 0) {
        write_product(narrow(a, 0, start, count), b[group], address_of(result) + start * row_bytes);
      }
      start = end;
      ++group;
    }
    if (b.ndim() == 3 && start < a.shape()[0]) {
      write(zeros({a.shape()[0] - start, b.shape().back()}, {result.dtype(), result.device()}),
            address_of(result) + start * row_bytes);
    }
  }

  static void write(const Tensor& x, std::byte* target) {
    runtime::Device& device = device_of(x);
    runtime::copy(device, target, device, internal::block_of(x).address,
                  tensor::node_of(x).bytes());
  }

  /// The CPU's engine needs no plan for each new size of a group, and writes straight to its place.
  static void write_product(const Tensor& a, const Tensor& b, std::byte* target) {
    const DType wide = widened(a.dtype());
    if (!device_of(a).is_host() || a.size() == 0)
      return write(astype(plain_matmul(a, b), wide), target);
    eval(a, b);
    const auto strides_of = [](const Tensor& x) {
      return tensor::node_of(x).storage().layout(x.shape()).strides;
    };
    const runtime::Matmul product{wide,          {},
                                  a.shape()[0],  b.shape()[1],
                                  b.shape()[0],  strides_of(a),
                                  strides_of(b), {a.dtype(), b.dtype()}};
    device_of(a).multiply(product, address_of(a), address_of(b), target, nullptr);
  }
};

Tensor multiply_checked_groups(const Tensor& a, const Tensor& b, const Tensor& ends) {
  if (a.size() == 0 || b.size() == 0 || ends.size() == 0)
    return zeros(GroupedMatmul::shape_of(a, b, ends), {a.dtype(), a.device()});
  return astype(Ref<GroupedMatmul>::make()->apply({a, b, ends})[0], a.dtype());
}

}  // namespace
}  // namespace frit::ops

frit::Tensor frit::internal::multiply_groups(const Tensor& a, const Tensor& b, const Tensor& ends) {
  ops::check_same_device("grouped_mm", a, b);
  const auto check = Ref<ops::CheckEnds>::make(a.shape()[b.ndim() == 3 ? 0 : 1]);
  Tensor checked = astype(ends, int64);
  if (ends.size() == 0 || (tensor::node_of(ends).is_computed() && ops::device_of(ends).is_host())) {
    check->check(ends.to_vector<std::int64_t>());
  } else {
    checked = check->apply({checked})[0];
  }
  return ops::multiply_checked_groups(a, b, checked.to_device(a.device()));
}
