#include "backends/cpu/engine/pieces.hpp"

#include <algorithm>
#include <optional>

#include "backends/cpu/device.hpp"
#include "base/shape.hpp"
#include "runtime/buffer.hpp"

namespace frit::cpu {

Cut::Cut(std::int64_t own_extent, std::int64_t own_grain, std::int64_t own_least, std::int64_t most)
    : extent(own_extent),
      grain(own_grain),
      least(std::max(own_least, own_grain)),
      parts(divide_up(divide_up(extent, grain), std::max<std::int64_t>(most / grain, 1))) {}

void balance(Cut& rows, Cut& columns, std::int64_t results, int threads, int least_per_thread) {
  constexpr std::int64_t kPlentyPerThread = 12;
  while (threads > 1) {
    const std::int64_t pieces = results * rows.parts * columns.parts;
    if (pieces >= (pieces % threads == 0 ? least_per_thread : kPlentyPerThread) * threads) return;
    // A piece's traffic is least if it is square.
    const bool is_tall = rows.extent / rows.parts > columns.extent / columns.parts;
    Cut& cut = rows.can_cut() && (is_tall || !columns.can_cut()) ? rows : columns;
    if (!cut.can_cut()) return;
    ++cut.parts;
  }
}

void Output::write(const Microkernels& kernels, runtime::FinishedTile tile,
                   FunctionRef<void(Rows)> compute) const {
  // An epilogue's matmul comes here again, and must not take the scratch memory's place.
  std::optional<Borrowed<runtime::Scratch, Output>> scratch;
  Rows place{nullptr, scratch_pitch(tile.columns * kernels.size)};
  if (rows.data != nullptr) {
    place = rows.at(tile.first_row, tile.first_column * kernels.size);
  } else {
    if (tile.columns * kernels.size == rows.pitch && rows.pitch < 4 * kCacheLine)
      place.pitch = rows.pitch;
    place.data = scratch.emplace()->reserve(tile.rows * place.pitch);
  }
  compute(place);
  tile.data = place.data;
  tile.pitch = place.pitch;
  if (epilogue != nullptr) epilogue->run(tile);
}

void add_blocks(const Microkernels& kernels, std::int64_t blocks, std::int64_t size,
                FunctionRef<void(std::int64_t, std::int64_t, std::byte*)> compute,
                std::byte* result) {
  constexpr std::int64_t kBytesPerThread = 1 << 20, kGrain = 256;
  const std::int64_t bytes = size * kernels.size, threads = runtime::thread_count();
  const std::int64_t at_once =
      std::min(std::max<std::int64_t>(kBytesPerThread / bytes, 1) * threads, blocks);
  const runtime::Buffer sums(device().allocator(), at_once * bytes);
  std::fill_n(result, bytes, std::byte{});
  for (std::int64_t first = 0; first < blocks; first += at_once) {
    const std::int64_t count = std::min(at_once, blocks - first);
    compute(first, count, sums.data());
    const double time = time_to_multiply(kernels, 0, static_cast<double>(count * size));
    runtime::share_out(size, kGrain, time, [&](std::int64_t begin, std::int64_t end) {
      const std::int64_t at = begin * kernels.size;
      kernels.add({sums.data() + at, bytes, kernels.size, count, end - begin, result + at, 0});
    });
  }
}

}  // namespace frit::cpu
