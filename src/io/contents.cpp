#include "io/contents.hpp"

#include "io/elements.hpp"

namespace frit::io {

const Tensor& stored(const TensorDict& tensors, std::string_view name) {
  const QuantizedTensor* const quantized = tensors.quantized(name);
  return quantized != nullptr ? quantized->bytes() : tensors.at(name);
}

std::uint64_t stored_bytes(const TensorDict& tensors, std::string_view name) {
  const Tensor& x = stored(tensors, name);
  return bytes_for(x.shape(), x.dtype());
}

void set_stored(TensorDict& tensors, const std::string& name, const Tensor& x,
                std::string_view format) {
  if (format.empty()) return tensors.set(name, x);
  tensors.set(name, QuantizedTensor(x, format));
}

std::string_view format_in(const TensorDict& tensors, std::string_view name) {
  const QuantizedTensor* const quantized = tensors.quantized(name);
  return quantized != nullptr ? quantized->format() : "";
}

std::vector<TensorDict> divide(const TensorDict& tensors, std::uint64_t most_bytes) {
  std::vector<TensorDict> runs(1);
  std::uint64_t used = 0;
  for (const auto& [name, x] : tensors) {
    const std::uint64_t bytes = stored_bytes(tensors, name);
    if (!runs.back().empty() && used + bytes > most_bytes) {
      runs.emplace_back();
      used = 0;
    }
    set_stored(runs.back(), name, stored(tensors, name), format_in(tensors, name));
    used += bytes;
  }
  return runs;
}

}  // namespace frit::io
