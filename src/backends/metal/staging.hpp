#pragma once

// The host cannot access a discrete GPU's private memory, so copies go through a shared buffer.

#include <span>

#include "backends/metal/queue.hpp"

namespace frit::metal {

// `MTLResourceOptions`. With either, Metal orders the commands that use the same buffer.
inline constexpr Word kSharedStorage = 0;
inline constexpr Word kPrivateStorage = 2 << 4;

/// Null if there is no room.
Owned new_buffer(Id device, std::size_t size, Word storage);

/// Both wait for all work. The buffer's length must be a multiple of 4.
void write_private(Queue& queue, Id buffer, std::size_t offset, std::span<const std::byte> host);
void read_private(Queue& queue, Id buffer, std::size_t offset, std::span<std::byte> host);

}  // namespace frit::metal
