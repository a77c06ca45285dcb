// libFuzzer's way into the file readers. A file may be refused, but only with frit's own errors,
// and all of an accepted one must be readable.

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <variant>

#include "frit/frit.hpp"

namespace {

/// The folder has the shards that the seeds' indices name. The file is named as the first of two
/// parts of a GGUF file, and the second is there too.
std::filesystem::path scratch_file() {
  const std::string stem = "input-" + std::to_string(getpid());
  std::filesystem::copy_file("model-00002-of-00002.gguf", stem + "-00002-of-00002.gguf",
                             std::filesystem::copy_options::overwrite_existing);
  return stem + "-00001-of-00002.gguf";
}

void read_whole(const frit::Tensor& x) { static_cast<void>(frit::compact_memory_of(x)); }

void read_whole(const frit::TensorDict& tensors) {
  for (const auto& [name, x] : tensors) {
    const frit::QuantizedTensor* const quantized = tensors.quantized(name);
    read_whole(quantized != nullptr ? quantized->bytes() : x);
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::filesystem::path path = scratch_file();
  std::filesystem::remove(path);  // Truncating it would wait for the disk.
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  try {
    std::visit([](const auto& loaded) { read_whole(loaded); }, frit::detail::load_either(path, {}));
    static_cast<void>(frit::load_metadata(path));
  } catch (const frit::Error& error) {
    if (!std::string_view(error.what()).starts_with("load")) std::abort();
  }
  return 0;
}
