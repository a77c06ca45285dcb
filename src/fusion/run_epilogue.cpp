// A tile is a part of each launch's space, so the launches are the usual ones with smaller extents.

#include <algorithm>

#include "base/borrowed.hpp"
#include "fusion/epilogue.hpp"
#include "runtime/scratch.hpp"

namespace frit::fusion {
namespace {

using runtime::FinishedTile;

struct TileMemory {
  std::vector<Bits> arguments;
  runtime::Scratch passed;
};

/// Launches the kernel on the tile's rows from `done` on, as far as they follow one axis. Returns
/// how many that is. Unless `passed` is null, it takes the tile's rows of what is passed on.
std::int64_t launch_on_rows(const Epilogue& epilogue, const BoundLaunch& launch,
                            const FinishedTile& tile, std::int64_t done, std::byte* passed,
                            std::vector<Bits>& arguments) {
  using Role = Epilogue::Operand::Role;
  const ir::Space& space = launch.kernel->key.space;
  const std::size_t last = space.rank() - 1;
  std::int64_t rows = 1, position = tile.first_row + done;
  for (std::size_t axis = last + 1; axis-- > 0;) {
    const std::int64_t extent = ir::Space::extent(arguments, axis);
    const std::int64_t index = axis == last ? tile.first_column : position % extent;
    if (axis < last) position /= extent;
    if (axis + 1 == last) rows = std::min(tile.rows - done, extent - index);
    arguments[ir::Space::extent_argument(axis)] = to_bits(axis == last       ? tile.columns
                                                          : axis + 1 == last ? rows
                                                                             : 1);
    for (std::size_t number = 0; number < epilogue.operands.size(); ++number) {
      arguments[space.base_argument(number)] +=
          to_bits(index * space.stride(arguments, number, axis) * epilogue.operands[number].size);
    }
  }
  for (std::size_t number = 0; number < epilogue.operands.size(); ++number) {
    const auto [role, size] = epilogue.operands[number];
    Bits& base = arguments[space.base_argument(number)];
    if (role == Role::kPassed && passed != nullptr)
      base = to_bits(passed + done * tile.columns * size);
    if (role != Role::kProduct) continue;
    base = to_bits(tile.data + done * tile.pitch);
    if (last > 0) arguments[space.stride_argument(number, last - 1)] = to_bits(tile.pitch / size);
  }
  launch.kernel->executable->launch(arguments);
  return rows;
}

/// `left` has the tile's rows.
void multiply_rows(runtime::Device& device, const runtime::Matmul& whole,
                   std::span<const Bits> arguments, const FinishedTile& tile,
                   const std::byte* left) {
  const std::size_t rank = whole.batch.size();
  runtime::Matmul part = whole;
  part.batch = {1};
  part.a = {whole.rows * whole.k, whole.k, 1};
  part.b = {rank == 0 ? 0 : whole.b[rank - 1], whole.b[rank], whole.b.back()};
  for (std::int64_t done = 0; done < tile.rows; done += part.batch[0] * part.rows) {
    const std::int64_t row = tile.first_row + done, item = row / whole.rows;
    part.rows = std::min(tile.rows - done, whole.rows - row % whole.rows);
    part.batch[0] = part.rows < whole.rows || rank == 0
                        ? 1
                        : std::min((tile.rows - done) / whole.rows,
                                   whole.batch.back() - item % whole.batch.back());
    const std::int64_t right = whole.offset_of(item, whole.b) * element_bytes(whole.stored[1]);
    device.multiply(
        part, left + done * whole.k * element_bytes(whole.stored[0]),
        from_bits<const std::byte*>(arguments[1]) + right,
        from_bits<std::byte*>(arguments[2]) + row * whole.columns * element_bytes(whole.dtype),
        nullptr);
  }
}

}  // namespace

void run_epilogue(const Step& step, std::span<const Bits> arguments, const FinishedTile& tile) {
  const Epilogue& epilogue = *step.epilogue;
  const BoundLaunch& kernel = step.launches[step.launches.size() - epilogue.launches];
  const std::span<const Bits> own = arguments.first(kernel.arguments.size());
  const std::span<const Bits> second = arguments.subspan(own.size());
  const std::optional<runtime::Matmul>& matmul = step.launches.back().matmul;
  const std::int64_t row_bytes = matmul ? matmul->k * element_bytes(matmul->stored[0]) : 0;
  const Borrowed<TileMemory> memory;
  std::byte* const passed =
      matmul && second[0] == 0 ? memory->passed.reserve(tile.rows * row_bytes) : nullptr;
  for (std::int64_t done = 0; done < tile.rows;) {
    memory->arguments.assign(own.begin(), own.end());
    done += launch_on_rows(epilogue, kernel, tile, done, passed, memory->arguments);
  }
  if (!matmul) return;
  multiply_rows(*step.device, *matmul, second, tile,
                passed != nullptr
                    ? passed
                    : from_bits<const std::byte*>(second[0]) + tile.first_row * row_bytes);
}

}  // namespace frit::fusion
