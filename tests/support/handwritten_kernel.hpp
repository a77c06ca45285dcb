#pragma once

// For tests of a GPU's runtime that do not depend on the schedule or the printer.

#include <span>
#include <string>
#include <vector>

#include "backends/gpu/device.hpp"
#include "runtime/buffer.hpp"
#include "support/support.hpp"
#include "tensor/internals.hpp"

namespace frit::testing {

inline gpu::Device& gpu_inside(Device device) {
  return dynamic_cast<gpu::Device&>(tensor::Internals::inside(device));
}

/// A kernel with the parameters `out` and `in`, which point to `uint`, and the `uint` `step`. The
/// statements also see the thread's number in the launch as `i`.
inline gpu::Source handwritten(const gpu::Device& device, std::string_view statements) {
  const gpu::Dialect& dialect = device.dialect;
  const std::string word(dialect.type_name(uint32));
  const std::string pointer = fmt::format("{}{}*", dialect.device_memory, word);
  const std::vector<gpu::Parameter> parameters{
      {.argument = 0, .type = uint32, .is_buffer = true, .is_written = true},
      {.argument = 1, .type = uint32, .is_buffer = true},
      {.argument = 2, .type = uint32}};
  const std::string head = dialect.head({{parameters[0], pointer, "out"},
                                         {parameters[1], pointer, "in"},
                                         {parameters[2], word, "step"}},
                                        {});
  return {fmt::format("{}{}  {} i = {} * {} + {};\n  {}\n}}\n", dialect.prelude, head, word,
                      dialect.group_index, ir::kGroupSize, dialect.thread_index, statements),
          parameters};
}

inline constexpr std::string_view kAddStep = "out[i] = in[i] + step;";

/// A block of a device's memory that holds `uint`s.
class Words {
 public:
  Words(gpu::Device& device, const std::vector<std::uint32_t>& values)
      : device_(device), buffer_(device.allocator(), std::ssize(values) * 4) {
    device.upload(buffer_.data(), std::as_bytes(std::span(values)).data(), buffer_.bytes());
  }
  /// All 0, one for each thread of a workgroup.
  explicit Words(gpu::Device& device) : Words(device, std::vector<std::uint32_t>(ir::kGroupSize)) {}

  Bits at(std::int64_t position = 0) const { return to_bits(buffer_.data() + position * 4); }

  std::vector<std::uint32_t> read() const {
    std::vector<std::uint32_t> values(buffer_.bytes() / 4);
    device_.download(std::as_writable_bytes(std::span(values)).data(), buffer_.data(),
                     buffer_.bytes());
    return values;
  }

 private:
  gpu::Device& device_;
  runtime::Buffer buffer_;
};

inline void launch(gpu::Function& function, Bits out, Bits in, Bits step, std::int64_t groups = 1) {
  function.launch(std::vector{out, in, step}, groups);
}

}  // namespace frit::testing
