#include <algorithm>
#include <mutex>

#include "frit/autodiff.hpp"
#include "frit/indexing.hpp"
#include "frit/views.hpp"
#include "internal/loops.hpp"
#include "internal/mutation.hpp"
#include "nn/sequences/attention.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

constexpr std::string_view kKvCache = "KVCache";
constexpr std::int64_t kPositions = -2;

std::int64_t rounded(std::int64_t length) {
  constexpr std::int64_t kGrain = 32;
  return (length + kGrain - 1) / kGrain * kGrain;
}

std::int64_t length_of(const Tensor& x) { return *(x.shape().end() + kPositions); }

Shape with_length(Shape shape, std::int64_t length) {
  *(shape.end() + kPositions) = length;
  return shape;
}

/// `stored` with `added` after its first `length` positions.
Tensor extended(std::string_view what, const Tensor& stored, std::int64_t length,
                std::int64_t capacity, const Tensor& added) {
  if (stored.defined() && (with_length(added.shape(), length_of(stored)) != stored.shape() ||
                           added.dtype() != stored.dtype() || added.device() != stored.device())) {
    fail<ValueError>(
        "KVCache: it holds {} {} of shape {} on {}, which {} ones of shape {} on {} cannot follow. "
        "Clear it first?",
        stored.dtype(), what, with_length(stored.shape(), length), stored.device(), added.dtype(),
        added.shape(), added.device());
  }
  const std::int64_t room = stored.defined() ? length_of(stored) : 0;
  const std::int64_t needed = length + length_of(added);
  const SliceScatterOptions at_end{.axis = kPositions, .start = length};
  if (stored.defined() && needed <= room) return slice_scatter(stored, added, at_end);
  Tensor larger = zeros(with_length(added.shape(), rounded(std::max({capacity, needed, 2 * room}))),
                        {added.dtype(), added.device()});
  if (stored.defined()) larger = slice_scatter(larger, stored, {.axis = kPositions});
  return slice_scatter(larger, added, at_end);
}

Tensor first(const Tensor& stored, std::int64_t length) {
  return stored.defined() ? narrow(stored, kPositions, 0, length) : Tensor();
}

}  // namespace

/// The longest of the caches that have grown from one another, without history.
struct KVCache::Latest {
  /// Copies of a cache may go on differently. The first to do so keeps this, and the others leave
  /// it.
  [[gnu::visibility("hidden")]] bool follow(const KVCache& cache, std::int64_t length_before) {
    Tensor own_keys = stop_gradient(cache.keys_), own_values = stop_gradient(cache.values_);
    const std::lock_guard lock(mutex);
    if (length != length_before || !internal::has_value(own_keys) ||
        !internal::has_value(own_values))
      return false;
    std::swap(keys, own_keys);
    std::swap(values, own_values);
    length = cache.length_;
    return true;
  }

  std::mutex mutex;
  Tensor keys, values;
  std::int64_t length = 0;
};

internal::Recall CacheRecall::of(KVCache& cache) {
  std::shared_ptr<KVCache::Latest> latest = cache.latest_.lock();
  if (latest == nullptr) {
    latest = std::make_shared<KVCache::Latest>();
    if (!latest->follow(cache, 0)) return nullptr;
    cache.latest_ = latest;
  }
  return [latest, length = rounded(cache.length_)] {
    std::unique_lock lock(latest->mutex);
    const Tensor keys = latest->keys, values = latest->values;
    lock.unlock();
    return std::pair(first(keys, length), first(values, length));
  };
}

KVCache::KVCache(std::int64_t capacity) : capacity_(at_least(kKvCache, "capacity", capacity, 0)) {
  constexpr std::int64_t kMost = std::int64_t{1} << 40;
  if (capacity > kMost) fail<ValueError>("KVCache: a capacity of {} is past all memory.", capacity);
}

Tensor KVCache::keys() const { return first(keys_, length_); }
Tensor KVCache::values() const { return first(values_, length_); }

std::pair<Tensor, Tensor> KVCache::padded() const {
  return {first(keys_, rounded(length_)), first(values_, rounded(length_))};
}

void KVCache::append(const Tensor& keys, const Tensor& values) {
  if (internal::is_tracing_loop()) {
    fail<ValueError>(
        "KVCache: a loop's body is called once, and not at each step, so it cannot append. Use a "
        "plain loop, or keep the keys and values in the carry.");
  }
  if (keys.ndim() < 2 || values.ndim() < 2 || length_of(keys) != length_of(values)) {
    fail<ValueError>(
        "KVCache: keys and values must be (..., length, width) with one length, not {} and {}.",
        keys.shape(), values.shape());
  }
  Tensor all_keys = extended("keys", keys_, length_, capacity_, keys);
  values_ = extended("values", values_, length_, capacity_, values);
  keys_ = std::move(all_keys);
  const std::int64_t before = std::exchange(length_, length_ + length_of(keys));
  if (const auto latest = latest_.lock(); latest != nullptr && !latest->follow(*this, before))
    latest_.reset();
}

}  // namespace frit::nn
