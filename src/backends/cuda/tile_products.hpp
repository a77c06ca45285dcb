#pragma once

#include <string>

namespace frit::cuda {

/// CUDA source for the products of tensor_cores.hpp's operands, by each warp itself or, on sm_90,
/// by *warpgroups* of four. It defines:
///
///     Tile, with at(row, column) for the start of eight elements
///     OwnRows, which need kOwnBytes of workgroup memory, and take_own_rows
///     publish_tiles()                            between filling them and the barrier
///     start_times_transposed(sums, own, tile)    sums = own @ transpose(tile)
///     start_adding_times(sums, rounded, tile)    sums += rounded @ tile
///     await_products(sums...)                    before any operand or sum is touched again
///     kWarpsInStep                               so many neighbours must call those together
///
/// Warpgroups take widths that are multiples of 64, and one slab.
std::string tile_products(bool by_warpgroups, int tile);

/// What a `Tile` takes. Warpgroups' `OwnRows` take as much for each row, and others' nothing.
int tile_bytes(bool by_warpgroups, int rows, int width);

}  // namespace frit::cuda
