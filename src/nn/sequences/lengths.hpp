#pragma once

#include "frit/views.hpp"
#include "internal/index_checks.hpp"
#include "internal/mutation.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

/// A length from 0 to `most` for each of so many sequences, as `int64` on the device. It reads
/// them, unless they are tracers.
inline Tensor checked_lengths(std::string_view op, std::string_view what, const Tensor& lengths,
                              std::int64_t batch, std::int64_t most, Device device) {
  if (!is_integer(lengths.dtype()) && lengths.size() > 0)
    fail<TypeError>("{}: {} must be integers, not {}.", op, what, lengths.dtype());
  if (lengths.ndim() > 1 || lengths.size() != batch) {
    fail<ValueError>("{}: {} must have a number for each of the {} sequences, not shape {}.", op,
                     what, batch, lengths.shape());
  }
  const Tensor all = reshape(astype(lengths, int64), {batch});
  if (!internal::has_value(all)) return internal::checked_labels(op, all, most + 1);
  for (const std::int64_t each : all.to_vector<std::int64_t>()) {
    if (each < 0 || each > most)
      fail<ValueError>("{}: {} must be from 0 to {}, and one is {}.", op, what, most, each);
  }
  return all.to_device(device);
}

}  // namespace frit::nn
