#include "backends/gpu/sort.hpp"

#include <bit>
#include <optional>

#include "backends/gpu/dispatch.hpp"
#include "runtime/buffer.hpp"

namespace frit::gpu {

using enum SortArgument;

// The device runs work in order, so a pass's memory can be freed once its readers are queued.
class Sorter::Run {
 public:
  Run(Sorter& sorter, const runtime::Argsort& problem, int bits, const Memory& memory)
      : sorter_(sorter), problem_(problem), bits_(bits), memory_(memory), length_(problem.length) {
    // Some devices want a real address even where nothing is read or written.
    std::ranges::fill(std::span(arguments_).first(to_bits(kHasPositions)), to_bits(memory.order));
    set(kKeys, memory.keys);
  }

  void run() {
    const std::int64_t count = problem_.count;
    // Only the first few of each tile can be among the first few of their row.
    while (length_ > tile_ && 4 * count <= tile_) {
      const std::int64_t whole = (length_ - 1) / tile_;
      sort_tiles(whole * count + std::min(count, length_ - whole * tile_), false);
    }
    if (length_ <= tile_) return sort_tiles(count, true);
    for (int bit = 0; bit < bits_; bit += kDigitBits) sort_by_digit(bit);
  }

 private:
  struct Results {
    Ref<runtime::Buffer> keys, positions;
  };

  void set(SortArgument which, auto value) { arguments_[to_bits(which)] = to_bits(value); }

  Ref<runtime::Buffer> allocate(std::int64_t count, DType dtype) const {
    return Ref<runtime::Buffer>::make(sorter_.device_.allocator(), count * element_bytes(dtype));
  }

  void launch(SortKernel kernel, std::int64_t groups) {
    sorter_.dispatch_for(kernel, problem_.dtype).launch(arguments_, groups);
  }

  /// Returns the number of tiles.
  std::int64_t cut_into_tiles(int lowest_bit, int end_bit) {
    const std::int64_t rows = std::clamp<std::int64_t>(tile_ / length_, 1, problem_.rows);
    const std::int64_t tiles = divide_up(length_, tile_);
    set(kTotal, problem_.rows * length_);
    set(kLength, length_);
    set(kRowsPerTile, rows);
    set(kTilesPerRow, tiles);
    set(kLowestBit, lowest_bit);
    set(kEndBit, end_bit);
    set(kRowBits, std::bit_width(to_bits(rows - 1)));
    return divide_up(problem_.rows, rows) * tiles;
  }

  /// Launches a kernel that writes rows of that length, which the next one then reads.
  void write_rows(SortKernel kernel, std::int64_t tiles, std::int64_t length, bool is_last) {
    Results next;
    set(kSortedLength, length);
    set(kWritesOrder, is_last);
    set(kWritesKeys, !is_last || memory_.sorted_keys != nullptr);
    if (!is_last) {
      next = {allocate(problem_.rows * length, problem_.dtype),
              allocate(problem_.rows * length, int32)};
      set(kSortedKeys, next.keys->data());
      set(kSortedPositions, next.positions->data());
    } else if (memory_.sorted_keys != nullptr) {
      set(kSortedKeys, memory_.sorted_keys);
    }
    launch(kernel, tiles);
    if (is_last) return;
    set(kKeys, next.keys->data());
    set(kPositions, next.positions->data());
    set(kHasPositions, true);
    length_ = length;
    latest_ = std::move(next);
  }

  void sort_tiles(std::int64_t sorted_length, bool is_last) {
    set(kKept, problem_.count);
    write_rows(SortKernel::kSortTiles, cut_into_tiles(0, bits_), sorted_length, is_last);
  }

  void sort_by_digit(int bit) {
    const std::int64_t tiles = cut_into_tiles(bit, bit + kDigitBits);
    if (!counts_) counts_ = allocate((tiles + problem_.rows) * kDigits, int32);
    set(kCounts, counts_->data());
    launch(SortKernel::kCountDigits, tiles);
    launch(SortKernel::kSumCounts, problem_.rows * kDigits);
    const bool is_last = bit + kDigitBits == bits_;
    write_rows(SortKernel::kMoveKeys, tiles, is_last ? problem_.count : length_, is_last);
  }

  Sorter& sorter_;
  const runtime::Argsort& problem_;
  int bits_;
  const Memory& memory_;
  std::int64_t tile_ = tile_length(problem_.dtype), length_;
  std::array<Bits, static_cast<std::size_t>(kCount)> arguments_{};
  Results latest_;
  Ref<runtime::Buffer> counts_;
};

bool Sorter::takes(const runtime::Argsort& problem) {
  return problem.rows * problem.length <= ir::kMostFor32Bits;
}

void Sorter::sort(const runtime::Argsort& problem, int bits, const Memory& memory) {
  Run(*this, problem, bits, memory).run();
}

const Dispatch& Sorter::dispatch_for(SortKernel kernel, DType dtype) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Dispatch>& built = built_[{kernel, dtype}];
  if (!built) {
    built = std::make_shared<Dispatch>(device_, trace_sort_kernel(kernel, dtype), to_bits(kCount));
  }
  return *built;
}

}  // namespace frit::gpu
