// A weight lies as (output, input, tap), and its sums go over (tap, input). So unlike a matmul's it
// cannot be read in place, and for a small image packing it takes as long as the convolution.

#include <algorithm>
#include <mutex>
#include <vector>

#include "backends/cpu/device.hpp"
#include "backends/cpu/engine/convolution.hpp"
#include "backends/cpu/engine/pieces.hpp"

namespace frit::cpu {
namespace {

constexpr std::size_t kWeightInput = 1;

std::int64_t columns_of(const Images& images) {
  return images.is_depthwise() ? images.groups : images.outputs;
}

/// What a weight's buffer remembers. Its two latest uses suffice for a convolution and its
/// gradient.
struct WeightUse {
  Key key;
  std::uint64_t version = 0;
  std::shared_ptr<const Filters> filters;
};
using WeightUses = std::array<WeightUse, 2>;

/// The weights that keep filters. Its mutex guards their uses too.
struct Keepers {
  void add(const std::shared_ptr<WeightUses>& uses) {
    if (all.size() == all.capacity()) {
      std::erase_if(all, [](const auto& each) { return each.expired(); });
      all.reserve(2 * all.size());
    }
    all.push_back(uses);
  }

  runtime::Mutex mutex;
  std::vector<std::weak_ptr<WeightUses>> all;
};

Keepers& keepers() {
  static auto* const instance = new Keepers();
  return *instance;
}

/// With very few outputs, panels are mostly padding.
bool is_worth_keeping(const Filters& filters, const Images& images) {
  constexpr std::int64_t kSmall = 256 << 10;
  const std::int64_t elements = images.groups * images.outputs * images.terms();
  return filters.memory.bytes() <= std::max(2 * elements * images.kernels.size, kSmall);
}

Key key_of(const Images& images, const runtime::Addresses& at) {
  Key key{reinterpret_cast<std::uintptr_t>(&images.kernels),
          to_bits(at.inputs[kWeightInput]),
          to_bits(at.dtypes[kWeightInput]),
          to_bits(images.groups),
          to_bits(images.inputs),
          to_bits(images.outputs)};
  for (const runtime::Window& window : images.windows) key.push_back(to_bits(window.kernel));
  key.insert(key.end(), at.strides[kWeightInput]->begin(), at.strides[kWeightInput]->end());
  return key;
}

}  // namespace

Filters::Filters(const Images& images, const runtime::Addresses& at)
    : first(Panels::layout(images.kernels, images.terms(), columns_of(images))),
      group_bytes(first.bytes(images.terms())),
      memory(device().allocator(), (images.is_depthwise() ? 1 : images.groups) * group_bytes) {
  const Microkernels& kernels = images.kernels;
  first.data = memory.data();
  const Strides& given = *at.strides[kWeightInput];
  const Strides strides = replace_axes(given, 1, 0, Strides::filled(5 - given.size(), 0));
  const std::int64_t size = element_bytes(at.dtypes[kWeightInput]);
  const Matrix weight{at.inputs[kWeightInput], at.dtypes[kWeightInput], strides[4] * size,
                      strides[0] * size};
  const std::int64_t columns = columns_of(images), terms = images.terms();
  const std::int64_t panels = divide_up(columns, kernels.width);
  const std::int64_t count = memory.bytes() / group_bytes * panels;
  std::atomic<bool> all_finite = true;
  const auto pack_panel = [&](std::int64_t group, std::int64_t column) {
    const std::int64_t width = std::min(kernels.width, columns - column);
    const Panels panel = of_group(group).at(kernels, 0, column);
    const std::int64_t height = images.windows[1].kernel, length = images.windows[2].kernel;
    for (std::int64_t tap = 0; tap < images.taps(); ++tap) {
      const std::int64_t offset = tap / length / height * strides[1] +
                                  tap / length % height * strides[2] + tap % length * strides[3];
      pack(kernels, weight.at(0, group * columns + column).moved(offset * size), images.inputs,
           width, panel, tap * images.inputs);
    }
    const std::int64_t used = kernels.whole_vectors(width);
    const std::int64_t at_once = used * kernels.size == panel.k_step ? kBlock : 1;
    for (std::int64_t k = 0; k < terms; k += at_once) {
      if (!kernels.are_finite(panel.data + panel.offset_of(k), std::min(at_once, terms - k) * used))
        all_finite = false;
    }
  };
  constexpr double kTimePerElement = 0.5;
  runtime::share_out(count, 1, kTimePerElement * static_cast<double>(count * terms * kernels.width),
                     [&](std::int64_t begin, std::int64_t end) {
                       for (std::int64_t number = begin; number < end; ++number)
                         pack_panel(number / panels, number % panels * kernels.width);
                     });
  are_finite = all_finite;
}

std::shared_ptr<const Filters> filters_for(const Images& images, const runtime::Addresses& at) {
  const auto make = [&] { return std::make_shared<const Filters>(images, at); };
  runtime::Buffer& buffer = *at.buffers[kWeightInput];
  if (buffer.may_change_unseen()) return make();
  const Key key = key_of(images, at);
  const std::uint64_t version = buffer.version;
  std::unique_lock<std::mutex> lock(keepers().mutex);
  if (buffer.derived == nullptr) {
    const auto uses = std::make_shared<WeightUses>();
    keepers().add(uses);
    buffer.derived = uses;
  }
  WeightUses& uses = *static_cast<WeightUses*>(buffer.derived.get());
  auto& [latest, earlier] = uses;
  if (latest.version != version) uses.fill({{}, version, nullptr});
  if (latest.key != key) std::swap(latest, earlier);
  const bool has_come_before = latest.key == key;
  if (has_come_before && latest.filters != nullptr) return latest.filters;
  if (!has_come_before) latest = {key, version, nullptr};
  lock.unlock();
  std::shared_ptr<const Filters> filters = make();
  lock.lock();
  if (has_come_before && latest.key == key && latest.version == version &&
      is_worth_keeping(*filters, images))
    latest.filters = filters;
  return filters;
}

bool forget_filters() {
  const std::lock_guard<std::mutex> lock(keepers().mutex);
  bool had_any = false;
  for (const std::weak_ptr<WeightUses>& each : keepers().all) {
    const std::shared_ptr<WeightUses> uses = each.lock();
    if (uses == nullptr) continue;
    for (WeightUse& use : *uses) had_any |= std::exchange(use.filters, nullptr) != nullptr;
  }
  return had_any;
}

}  // namespace frit::cpu
