#pragma once

// What the formats with several tensors share. A loop over a `TensorDict` gives a quantised entry
// as floats, so whatever stores or copies entries goes through these.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frit/io.hpp"

namespace frit::io {

struct Contents {
  TensorDict tensors{};
  Metadata metadata{};
};

enum class Wanted : std::uint8_t { kAll, kAllMapped, kMetadata };

/// What a file holds of an entry: the tensor, or if it is quantised, its bytes.
const Tensor& stored(const TensorDict& tensors, std::string_view name);
std::uint64_t stored_bytes(const TensorDict& tensors, std::string_view name);

/// The reverse of `stored`. `format` is empty unless the entry is quantised.
void set_stored(TensorDict& tensors, const std::string& name, const Tensor& x,
                std::string_view format);
std::string_view format_in(const TensorDict& tensors, std::string_view name);

/// Runs of entries of at most that many bytes, or else of one entry. There is at least one.
std::vector<TensorDict> divide(const TensorDict& tensors, std::uint64_t most_bytes);

}  // namespace frit::io
