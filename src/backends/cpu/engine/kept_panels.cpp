// A recurrence multiplies a few rows by the same weight in each step. Packing that takes a good
// part of a step, so a loop keeps the panels.

#include <algorithm>
#include <vector>

#include "backends/cpu/device.hpp"
#include "backends/cpu/engine/matmul.hpp"
#include "frit/error.hpp"
#include "runtime/buffer.hpp"
#include "runtime/invariants.hpp"

namespace frit::cpu {
namespace {

class KeptPanels {
 public:
  /// An operand is packed when it comes a second time, since it may be another slice in each step.
  Panels find(const Microkernels& kernels, const Product& product) {
    const Matrix& right = product.right;
    const Operand operand{&kernels,         right.data(),        right.dtype,
                          right.row_stride, right.column_stride, product.k,
                          product.columns};
    const auto found = std::ranges::find(entries_, operand, &Entry::operand);
    if (found == entries_.end()) {
      if (entries_.size() < kMostOperands) entries_.emplace_back().operand = operand;
      return {};
    }
    if (!found->memory) found->memory = packed(kernels, product);
    if (!found->memory) return {};
    return Panels::layout(kernels, product.k, product.columns, found->memory->data());
  }

 private:
  /// Null if there is no room.
  Ref<runtime::Buffer> packed(const Microkernels& kernels, const Product& product) {
    Panels panels = Panels::layout(kernels, product.k, product.columns);
    const std::int64_t bytes = panels.bytes(product.k);
    if (bytes > room_) return {};
    Ref<runtime::Buffer> memory;
    try {
      memory = Ref<runtime::Buffer>::make(device().allocator(), bytes);
    } catch (const MemoryError&) {
      room_ = 0;
      return {};
    }
    room_ -= bytes;
    panels.data = memory->data();
    const double time =
        2 * time_to_multiply(kernels, 0, static_cast<double>(product.k * product.columns));
    runtime::share_out(product.k, 16, time, [&](std::int64_t begin, std::int64_t end) {
      pack(kernels, product.right.at(begin, 0), end - begin, product.columns, panels, begin);
    });
    return memory;
  }

  static constexpr std::size_t kMostOperands = 32;

  struct Operand {
    const Microkernels* kernels;
    const std::byte* data;
    DType dtype;
    std::int64_t row_stride, column_stride, k, columns;

    bool operator==(const Operand&) const = default;
  };
  struct Entry {
    Operand operand;
    Ref<runtime::Buffer> memory;
  };

  std::vector<Entry> entries_;
  std::int64_t room_ = std::int64_t{64} << 20;
};

}  // namespace

Panels kept_panels(const Microkernels& kernels, const Product& product) {
  if (product.right.source != nullptr || product.columns < kernels.width ||
      product.streams_right(kernels))
    return {};
  runtime::Invariants* const invariants = runtime::Invariants::holding(product.right.data());
  if (invariants == nullptr) return {};
  if (invariants->derived == nullptr) invariants->derived = std::make_shared<KeptPanels>();
  return static_cast<KeptPanels*>(invariants->derived.get())->find(kernels, product);
}

}  // namespace frit::cpu
