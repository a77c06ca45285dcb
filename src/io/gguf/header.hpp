#pragma once

// Parses one file's header, which may be damaged or hostile.

#include <cstdint>
#include <string>
#include <vector>

#include "io/contents.hpp"
#include "io/gguf/layout.hpp"
#include "platform/file.hpp"

namespace frit::io::gguf {

struct TensorEntry {
  std::string name;
  TensorType type;
  /// Row-major, and for a quantised tensor that of its bytes.
  Shape shape;
  /// From the start of the data.
  std::uint64_t offset, bytes;
};

struct Header {
  Metadata metadata{};
  /// Each is sound by itself. Nothing has checked where they lie.
  std::vector<TensorEntry> tensors{};
  /// Without the padding after it.
  std::uint64_t size = 0;
};

/// If only the metadata is wanted, it stops after that.
Header read_header(const platform::InputFile& file, Wanted wanted);

}  // namespace frit::io::gguf
