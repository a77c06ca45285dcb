#include "runtime/arena.hpp"

#include <algorithm>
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
    reuse_idle_parts(region, offset, offset + bytes);
    return region.whole.data() + offset;
  }
  return nullptr;
}

void Arena::reuse_idle_parts(Region& region, std::size_t offset, std::size_t end) {
  auto& parts = region.idle_parts;
  for (auto each = parts.lower_bound(offset); each != parts.end() && each->first < end;) {
    auto part = parts.extract(each++);
    const std::size_t reused = std::min(part.mapped().size, end - part.key());
    idle_ -= reused;
    part.key() += reused;
    part.mapped().size -= reused;
    if (part.mapped().size > 0) parts.insert(each, std::move(part));
  }
}

void Arena::give_back(Span block, std::uint64_t time) {
  Region& region = *std::ranges::find_if(regions_, [&](const Region& each) {
    return !std::less()(block.data(), each.whole.data()) &&
           std::less()(block.data(), each.whole.data() + each.whole.size());
  });
  const auto offset = static_cast<std::size_t>(block.data() - region.whole.data());
  auto gap = region.gaps.emplace(offset, block.size()).first;
  const auto join_with_next = [&](auto first) {
    const auto second = std::next(first);
    if (second == region.gaps.end() || first->first + first->second != second->first) return;
    first->second += second->second;
    region.gaps.erase(second);
  };
  join_with_next(gap);
  if (gap != region.gaps.begin()) join_with_next(std::prev(gap));
  region.idle_parts.emplace(offset, IdlePart{block.size(), time});
  idle_ += block.size();
}

void Arena::remove_empty_regions(std::uint64_t time, const std::function<void(Span)>& release) {
  const auto is_recent = [&](const auto& each) { return each.second.freed_at > time; };
  std::erase_if(regions_, [&](const Region& region) {
    if (region.gaps.empty() || region.gaps.begin()->second < region.whole.size() ||
        std::ranges::any_of(region.idle_parts, is_recent))
      return false;
    for (const auto& [offset, part] : region.idle_parts) idle_ -= part.size;
    release(region.whole);
    return true;
  });
}

// Neighbours are discarded together, since the page that they share can only go with both.
void Arena::forget_idle_parts(std::uint64_t time, const std::function<void(Span)>& discard) {
  for (Region& region : regions_) {
    auto& parts = region.idle_parts;
    for (auto each = parts.begin(); each != parts.end();) {
      const std::size_t offset = each->first;
      std::size_t size = 0;
      while (each != parts.end() && each->first == offset + size && each->second.freed_at <= time) {
        size += each->second.size;
        each = parts.erase(each);
      }
      if (size == 0) {
        ++each;
      } else {
        idle_ -= size;
        discard(region.whole.subspan(offset, size));
      }
    }
  }
}

}  // namespace frit::runtime
