#include "runtime/arena.hpp"

#include <algorithm>
#include <functional>
#include <iterator>

namespace frit::runtime {

// The smallest region comes first, so that small blocks leave the large ones whole.
void Arena::add_region(Span region) {
  const auto size = [](const Region& each) { return each.whole.size(); };
  regions_.insert(std::ranges::upper_bound(regions_, region.size(), {}, size),
                  {.whole = region, .gaps = {{0, region.size()}}});
}

std::byte* Arena::take(std::size_t bytes) {
  for (Region& region : regions_) {
    const auto gap =
        std::ranges::find_if(region.gaps, [&](const auto& each) { return each.second >= bytes; });
    if (gap == region.gaps.end()) continue;
    auto rest = region.gaps.extract(gap);
    const std::size_t offset = rest.key();
    rest.key() += bytes;
    rest.mapped() -= bytes;
    if (rest.mapped() > 0) region.gaps.insert(std::move(rest));
    idle_ -= std::min({idle_, bytes, region.reached - offset});
    region.reached = std::max(region.reached, offset + bytes);
    return region.whole.data() + offset;
  }
  return nullptr;
}

void Arena::give_back(Span block) {
  Region& region = *std::ranges::find_if(regions_, [&](const Region& each) {
    return !std::less()(block.data(), each.whole.data()) &&
           std::less()(block.data(), each.whole.data() + each.whole.size());
  });
  auto gap = region.gaps.emplace(block.data() - region.whole.data(), block.size()).first;
  const auto join_with_next = [&](auto first) {
    const auto second = std::next(first);
    if (second == region.gaps.end() || first->first + first->second != second->first) return;
    first->second += second->second;
    region.gaps.erase(second);
  };
  join_with_next(gap);
  if (gap != region.gaps.begin()) join_with_next(std::prev(gap));
  idle_ += block.size();
}

void Arena::remove_empty_regions(const std::function<void(Span)>& release) {
  std::erase_if(regions_, [&](const Region& region) {
    if (region.gaps.empty() || region.gaps.begin()->second < region.whole.size()) return false;
    idle_ -= std::min(idle_, region.reached);
    release(region.whole);
    return true;
  });
}

void Arena::forget_idle_parts(const std::function<void(Span)>& discard) {
  for (Region& region : regions_) {
    for (const auto& [offset, size] : region.gaps) {
      if (offset >= region.reached) continue;
      discard(region.whole.subspan(offset, std::min(size, region.reached - offset)));
      if (offset + size == region.whole.size()) region.reached = offset;
    }
  }
  idle_ = 0;
}

}  // namespace frit::runtime
