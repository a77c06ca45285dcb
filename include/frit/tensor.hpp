#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "frit/device.hpp"
#include "frit/dtype.hpp"
#include "frit/scalar.hpp"
#include "frit/shape.hpp"

namespace frit {
class Counted;
}
namespace frit::graph {
class Node;
}
namespace frit::tensor {
class AutogradNode;
struct Internals;
}  // namespace frit::tensor

#pragma GCC visibility push(default)
namespace frit {

struct Index;
class Selection;

/// A cheap handle on an immutable N-dimensional array. Operations check their arguments at the call
/// and compute lazily, so that frit can fuse them. `x += y` rebinds `x`; no other tensor changes.
class Tensor {
 public:
  /// A handle on nothing, to assign to later. Any other use throws `ValueError`.
  Tensor() = default;
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept
      : node_(std::exchange(other.node_, nullptr)),
        history_(std::exchange(other.history_, nullptr)) {}
  /// Rebinds the handle. To assign to some elements, use `at`.
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(node_, other.node_);
    std::swap(history_, other.history_);
    note_assignment();
    return *this;
  }
  ~Tensor() {
    if (node_ != nullptr || mark_ != nullptr) release();
  }

  /// False for a default-constructed or moved-from handle.
  bool defined() const { return node_ != nullptr; }

  /// The extent of each axis.
  const Shape& shape() const;
  /// The type of the elements.
  DType dtype() const;
  /// The number of axes.
  std::int64_t ndim() const { return static_cast<std::int64_t>(shape().size()); }
  /// The number of elements.
  std::int64_t size() const;
  /// Where the elements are, and where operations on them run.
  Device device() const;

  /// The same values on that device; this tensor itself if it is there. Gradients flow back through
  /// it. The copy is made when it is needed.
  Tensor to_device(Device target) const;

  /// Exists only to give a clear error when a tensor is used as a condition.
  template <bool kAllowed = false>
  explicit operator bool() const {
    static_assert(kAllowed,
                  "A Tensor or a kernel's Value cannot be a C++ condition. In a kernel, use "
                  "kernel::when, loop_while or break_if, or where. Elsewhere, use item<bool>().");
    return kAllowed;
  }

  /// Indexes the first axis: `x[2]`, `x[Slice{1, 5}]`, `x[indices]`, `x[x > 0]`.
  Tensor operator[](const Index& entry) const;
  /// Indexes several: `x[{Slice{}, -1, newaxis}]` is Python's `x[:, -1, None]`.
  Tensor operator[](std::initializer_list<Index> entries) const;

  /// The same elements, to assign to: `x.at(2) = row`, `x.at(x < 0) = 0`.
  Selection at(const Index& entry) &;
  /// Along several axes: `x.at({Slice{}, 0}) += 1`.
  Selection at(std::initializer_list<Index> entries) &;

  /// Evaluates a tensor of one element and returns it, converted to `T` as `astype` would.
  template <Element T>
  T item() const {
    T value{};
    read_item(dtype_of<T>(), &value);
    return value;
  }

  /// Evaluates the tensor and returns its row-major elements, converted to `T` as `astype` would.
  template <Element T>
  std::vector<T> to_vector() const {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(static_cast<std::size_t>(size()));
    read(dtype_of<T>(), values.data());
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

 private:
  friend struct tensor::Internals;

  void release() noexcept;
  void note_assignment() noexcept;
  void read(DType as, void* destination) const;
  void read_item(DType as, void* destination) const;

  graph::Node* node_ = nullptr;
  tensor::AutogradNode* history_ = nullptr;  // Null unless the value comes from a tracked tensor.
  // Set by an assignment in a kernel's branch or loop. It stays with the handle, not the value.
  Counted* mark_ = nullptr;
};

/// Evaluates the tensor and lays out its values as NumPy's `str` does.
std::string to_string(const Tensor& x);

/// Evaluates the tensor and lays it out as NumPy's `repr` does: `Tensor([1., 2.], dtype=float32)`.
std::string repr(const Tensor& x);

/// Writes `to_string(x)`.
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

}  // namespace frit
#pragma GCC visibility pop
