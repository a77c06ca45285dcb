// NumPy's indexing. Integers, slices and new axes make a view. The axes that tensors index are
// brought together in that view and flattened, so one gather or one scatter does the rest. Where
// that would copy much for the sake of a few elements, those are addressed one by one instead.

#include <algorithm>
#include <vector>

#include "frit/creation.hpp"
#include "frit/views.hpp"
#include "ops/indexing/masks.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/shared.hpp"

namespace frit {
namespace {

constexpr std::string_view kIndexOp = "index";

struct Run {
  std::int64_t first;
  std::int64_t count;
};

/// The positions that a slice picks from an axis, by Python's rules.
Run resolve(const Slice& slice, std::int64_t extent) {
  if (slice.step == 0) fail<ValueError>("index: a slice's step cannot be 0.");
  const bool forward = slice.step > 0;
  const std::int64_t lowest = forward ? 0 : -1;
  const std::int64_t highest = forward ? extent : extent - 1;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, lowest, highest) : otherwise;
  };
  const std::int64_t start = bound(slice.start, forward ? lowest : highest);
  const std::int64_t stop = bound(slice.stop, forward ? highest : lowest);
  if (forward ? stop <= start : stop >= start) return {0, 0};
  if (slice.step == 1) return {start, stop - start};
  return {start, (stop - start - (forward ? 1 : -1)) / slice.step + 1};
}

std::size_t axes_used(const Index& entry) {
  if (const auto* tensor = std::get_if<Tensor>(&entry))
    return tensor->dtype() == bool_ ? tensor->shape().size() : 1;
  return std::holds_alternative<std::int64_t>(entry) || std::holds_alternative<Slice>(entry) ? 1
                                                                                             : 0;
}

/// A plain number is given the shape.
Tensor value_for(const Tensor& x, const Operand& value, const Shape& shape) {
  const Tensor* given = value.tensor();
  if (given == nullptr) {
    return full(shape, ops::checked(kIndexOp, value.scalar(), x.dtype()),
                {.dtype = x.dtype(), .device = x.device()});
  }
  ops::check_same_device(kIndexOp, x, *given);
  return astype(*given, x.dtype());
}

/// What some entries pick from a tensor.
class Picked {
 public:
  Picked(const Tensor& x, std::span<const Index> entries)
      : x_(x), whole_(x.shape()), strides_(contiguous_layout(whole_).strides) {
    const std::size_t rank = whole_.size();
    std::size_t used = 0;
    for (const Index& entry : entries) used += axes_used(entry);
    if (used > rank)
      fail<IndexError>("index: {} indices are too many for shape {}.", used, x.shape());
    spare_ = rank - used;
    for (const Index& entry : entries) std::visit([this](const auto& each) { add(each); }, entry);
    while (next_ < rank) keep({});
    if (!arrays_.empty()) {
      if (apart_) axis_ = 0;
      shape_ = replace_axes(shape_, axis_, 0, indexed_);
      layout_.strides = replace_axes(layout_.strides, axis_, 0, indexed_strides_);
    }
    if (shape_.size() > kMaxRank) check_shape(kIndexOp, shape_);
  }

  Tensor read() const {
    if (arrays_.empty()) return view();
    const std::vector<Tensor> indices = checked_indices();
    const Shape flat = shape_for({element_count(indexed_)});
    if (is_sparse(indices) && !compose(flat, contiguous_layout(flat), shape_, layout_))
      return ops::take_along(reshape(x_, {x_.size()}), positions_in_x(indices), 0, repeats());
    return ops::take_along(flat_view(), flat_index(indices), axis_, repeats());
  }

  Tensor write(const Operand& given) const {
    if (arrays_.empty())
      return ops::overwrite(x_, spread(value_for(x_, given, shape_), shape_), layout_);
    const Tensor value = value_for(x_, given, {});
    if (is_one_mask() && value.size() == 1) {
      const Shape along =
          replace_axes(Shape::filled(shape_.size(), 1), axis_, indexed_.size(), indexed_);
      return ops::overwrite(
          x_, where(reshape(arrays_[0].tensor, along), reshape(value, {}), view()), layout_);
    }
    if (is_one_mask() && shape_ == x_.shape() && indexed_ == shape_ &&
        is_contiguous(shape_, layout_)) {
      if (auto result = ops::try_assigning_by_where(x_, arrays_[0].tensor, value)) return *result;
    }
    const std::vector<Tensor> indices = checked_indices();
    if (is_sparse(indices) &&
        (element_count(shape_) != x_.size() || !is_contiguous(shape_, layout_))) {
      const Tensor places = positions_in_x(indices);
      return reshape(ops::put_along(ops::scatter_along, reshape(x_, {x_.size()}), places,
                                    spread(value, places.shape()), 0, repeats()),
                     x_.shape());
    }
    const Tensor index = flat_index(indices);
    const Tensor changed =
        ops::put_along(ops::scatter_along, flat_view(), index,
                       spread(value, shape_for(index.shape())), axis_, repeats());
    return ops::overwrite(x_, reshape(changed, shape_), layout_);
  }

 private:
  /// A tensor among the entries, with the flattened extent and stride of the axes that it indexes.
  struct TensorEntry {
    Tensor tensor;
    std::int64_t extent, stride;
  };

  std::int64_t extent() const { return whole_[next_]; }

  void keep(const Slice& slice) {
    const auto [first, count] = resolve(slice, extent());
    shape_.push_back(count);
    layout_.strides.push_back(count > 1 ? slice.step * strides_[next_] : 0);
    layout_.offset += first * strides_[next_++];
  }

  /// The tensors' axes go where they stood, or first if anything but integers stands between them.
  /// For this, integers count as tensors.
  void note_place() {
    apart_ |= has_gap_;
    if (!std::exchange(has_place_, true)) axis_ = shape_.size();
  }

  void add(const Slice& slice) {
    has_gap_ = has_place_;
    keep(slice);
  }

  void add(NewAxis) {
    has_gap_ = has_place_;
    shape_.push_back(1);
    layout_.strides.push_back(0);
  }

  void add(Ellipsis) {
    if (std::exchange(has_ellipsis_, true))
      fail<IndexError>("index: only one ellipsis is allowed.");
    has_gap_ = has_place_;
    for (std::size_t i = 0; i < spare_; ++i) keep({});
  }

  void add(std::int64_t position) {
    if (position < -extent() || position >= extent()) {
      fail<IndexError>("index: {} is out of range for axis {} of shape {}.", position, next_,
                       x_.shape());
    }
    note_place();
    layout_.offset += (position < 0 ? position + extent() : position) * strides_[next_];
    ++next_;
  }

  void add(const Tensor& tensor) {
    ops::check_same_device(kIndexOp, x_, tensor);
    const bool is_mask = tensor.dtype() == bool_;
    if (!is_mask && !is_integer(tensor.dtype())) {
      fail<IndexError>("index: a tensor of indices must hold integers or bools, not {}.",
                       tensor.dtype());
    }
    const std::size_t count = is_mask ? tensor.shape().size() : 1;
    const Shape extents(x_.shape().begin() + next_, x_.shape().begin() + next_ + count);
    // As the Array API standard has it, a mask's axis without elements matches any.
    const auto matches = [](std::int64_t own, std::int64_t extent) {
      return own == extent || own == 0;
    };
    if (is_mask && !std::ranges::equal(tensor.shape(), extents, matches)) {
      fail<IndexError>("index: a mask of shape {} does not match shape {} from axis {} on.",
                       tensor.shape(), x_.shape(), next_);
    }
    note_place();
    const Shape after = replace_axes(x_.shape(), 0, next_ + count, {});
    arrays_.push_back(
        {is_mask && tensor.size() == 0 ? zeros(extents, {bool_, x_.device()}) : tensor,
         element_count(extents), element_count(after)});
    for (const std::int64_t each : extents) {
      indexed_.push_back(each);
      indexed_strides_.push_back(strides_[next_++]);
    }
  }

  bool is_one_mask() const { return arrays_.size() == 1 && arrays_[0].tensor.dtype() == bool_; }
  ops::Repeats repeats() const { return is_one_mask() ? ops::Repeats::kNever : ops::Repeats::kMay; }

  /// The view's shape, with others in place of the axes that tensors index.
  Shape shape_for(const Shape& others) const {
    Shape shape = replace_axes(shape_, axis_, indexed_.size(), others);
    check_shape(kIndexOp, shape);
    return shape;
  }

  Tensor view() const { return ops::extract(x_, shape_, layout_); }
  Tensor flat_view() const { return reshape(view(), shape_for({element_count(indexed_)})); }

  /// For each tensor among the entries, positions that are in range. They all have one shape.
  std::vector<Tensor> checked_indices() const {
    std::vector<Tensor> indices;
    Shape shape;
    for (const TensorEntry& array : arrays_) {
      const Tensor& given = array.tensor;
      indices.push_back(given.dtype() == bool_ ? ops::positions_of_mask(given) : given);
      const std::optional<Shape> both = try_to_broadcast(shape, indices.back().shape());
      if (!both) {
        fail<IndexError>("index: indices of shapes {} and {} do not broadcast.", shape,
                         indices.back().shape());
      }
      shape = *both;
    }
    shape_for(shape);  // It throws if the result would be too large.
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const TensorEntry& array = arrays_[i];
      if (element_count(shape) == 0) {  // As in NumPy, these cannot be out of range.
        indices[i] = zeros(shape, {.dtype = int64, .device = x_.device()});
      } else if (array.tensor.dtype() != bool_) {
        indices[i] = ops::checked_indices(kIndexOp, array.tensor, array.extent);
      }
      indices[i] = broadcast_to(indices[i], shape);
    }
    return indices;
  }

  Tensor flat_index(const std::vector<Tensor>& indices) const {
    Tensor flat = indices[0];
    for (std::size_t i = 1; i < indices.size(); ++i) flat = flat * arrays_[i].extent + indices[i];
    return flat;
  }

  /// Whether addressing each element beats copying the view. A GPU scatters in order very slowly.
  bool is_sparse(const std::vector<Tensor>& indices) const {
    const std::int64_t ratio = tensor::node_of(x_).device.is_host() ? 8 : 1024;
    return element_count(shape_) > 0 && indices[0].size() < element_count(indexed_) / ratio;
  }

  /// The row-major position in `x` of each picked element.
  Tensor positions_in_x(const std::vector<Tensor>& indices) const {
    const Shape& picked = indices[0].shape();
    const Shape ones = Shape::filled(picked.size(), 1);
    const Layout others{
        replace_axes(layout_.strides, axis_, indexed_.size(), Strides::filled(picked.size(), 0)),
        layout_.offset};
    Tensor sum = ops::extract(ops::positions_in(x_, x_.shape()), shape_for(ones), others);
    const Shape in_line =
        replace_axes(Shape::filled(sum.shape().size(), 1), axis_, ones.size(), picked);
    for (std::size_t i = 0; i < indices.size(); ++i)
      sum += reshape(indices[i], in_line) * arrays_[i].stride;
    return sum;
  }

  /// Broadcasts the value, which may have more axes if those have extent 1.
  static Tensor spread(const Tensor& value, const Shape& shape) {
    const Shape& own = value.shape();
    if (own == shape) return value;
    std::size_t extra = 0;
    while (own.size() - extra > shape.size() && own[extra] == 1) ++extra;
    const Shape kept = replace_axes(own, 0, extra, {});
    if (try_to_broadcast(kept, shape) != shape) {
      fail<ValueError>("index: a value of shape {} cannot be assigned to elements of shape {}.",
                       own, shape);
    }
    return broadcast_to(reshape(value, kept), shape);
  }

  const Tensor& x_;
  const Shape& whole_;
  Strides strides_;
  /// The view.
  Shape shape_;
  Layout layout_;
  /// The tensors among the entries, the axes that they index, and where in the view those start.
  std::vector<TensorEntry> arrays_;
  Shape indexed_;
  Strides indexed_strides_;
  std::size_t axis_ = 0;

  // Only while the entries are read.
  std::size_t next_ = 0;
  std::size_t spare_ = 0;
  bool has_ellipsis_ = false, has_place_ = false, has_gap_ = false, apart_ = false;
};

}  // namespace

Tensor subscript(const Tensor& x, std::span<const Index> entries) {
  return Picked(x, entries).read();
}

Tensor with_subscript(const Tensor& x, std::span<const Index> entries, const Operand& value) {
  return Picked(x, entries).write(value);
}

Tensor Tensor::operator[](const Index& entry) const { return subscript(*this, {&entry, 1}); }

Tensor Tensor::operator[](std::initializer_list<Index> entries) const {
  return subscript(*this, entries);
}

Selection Tensor::at(const Index& entry) & { return {*this, {entry}}; }
Selection Tensor::at(std::initializer_list<Index> entries) & { return {*this, entries}; }

Tensor& Selection::operator=(
    const Operand& value) && {  // NOLINT(misc-unconventional-assign-operator)
  return target_ = with_subscript(target_, entries_, value);
}

Tensor& Selection::update(Tensor (*op)(const Operand&, const Operand&), const Operand& value) {
  const Tensor updated = op(subscript(target_, entries_), value);
  ops::check_kind_fits(kIndexOp, updated.dtype(), target_.dtype());
  return target_ = with_subscript(target_, entries_, updated);
}

Tensor& Selection::operator+=(const Operand& value) && { return update(add, value); }
Tensor& Selection::operator-=(const Operand& value) && { return update(subtract, value); }
Tensor& Selection::operator*=(const Operand& value) && { return update(multiply, value); }
Tensor& Selection::operator/=(const Operand& value) && { return update(divide, value); }

Tensor narrow(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t length) {
  std::vector<Index> entries(normalize_axis("narrow", axis, x.shape()), Slice{});
  const std::int64_t extent = x.shape()[entries.size()];
  const std::int64_t first = start < 0 ? start + extent : start;
  if (first < 0 || length < 0 || length > extent - first) {
    fail<IndexError>("narrow: {} positions from {} do not fit axis {} of shape {}.", length, start,
                     axis, x.shape());
  }
  entries.emplace_back(Slice{first, first + length});
  return subscript(x, entries);
}

}  // namespace frit
