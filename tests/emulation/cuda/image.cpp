#include "emulation/cuda/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace frit::emulation::cuda {
namespace {

constexpr int kParameterBytes = 4096;
constexpr std::string_view kBounds = "__launch_bounds__(";

std::string find_name(const std::string& source) {
  const std::size_t head = source.find("extern \"C\" __global__");
  if (head == std::string::npos) throw CompileError("the source has no kernel");
  std::size_t end = source.find('(', head);
  if (source.find(kBounds, head) < end) end = source.find('(', end + 1);
  const std::size_t begin = source.find_last_of(" \n", end) + 1;
  return source.substr(begin, end - begin);
}

unsigned find_most_threads(const std::string& source) {
  const std::size_t bounds = source.find(kBounds);
  if (bounds == std::string::npos) return kMostThreads;
  return std::strtoul(&source[bounds + kBounds.size()], nullptr, 10);
}

bool is_arithmetic(std::string_view value) {
  constexpr std::array kMarks{" + ",   " - ",   " * ",   " / ",    "-v",    "fabs(", "fma(",
                              "fmod(", "sqrt(", "ceil(", "floor(", "rint(", "trunc("};
  return std::ranges::any_of(
      kMarks, [&](const char* mark) { return value.find(mark) != std::string_view::npos; });
}

/// The host's arithmetic keeps a NaN's sign and payload, which would hide a formula that needs
/// them.
std::string with_nvidias_nans(const std::string& source) {
  std::string text;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line); text += line + '\n') {
    const std::size_t definition = line.find("const float v");
    if (definition == std::string::npos) continue;
    const std::size_t begin = line.find("= ", definition) + 2;
    const std::string value = line.substr(begin, line.rfind(';') - begin);
    if (is_arithmetic(value)) line.replace(begin, value.size(), fmt::format("computed({})", value));
  }
  return text;
}

/// The words of a batch's one parameter, or none for another kernel.
std::vector<Kernel::Parameter> words_of_batch(const std::string& source) {
  constexpr std::string_view kFields = "struct Launch {\n", kCount = "Launch launches[";
  const std::size_t begin = source.find(kFields);
  if (begin == std::string::npos) return {};
  const std::string fields =
      source.substr(begin + kFields.size(), source.find("};", begin) - begin - kFields.size());
  std::vector<Kernel::Parameter> words;
  for (long left = std::strtol(&source[source.find(kCount) + kCount.size()], nullptr, 10); left > 0;
       --left) {
    std::istringstream lines(fields);
    for (std::string line; std::getline(lines, line);)
      words.push_back({.bytes = 8, .is_pointer = line.find('*') != std::string::npos});
  }
  return words;
}

std::string host_text(const std::string& source, std::string_view name) {
  return fmt::format(
      R"(#include "cuda_kernel.h"
{2}
#line 1
{0}
FRIT_EXPORT void frit_thread(const void* arguments) {{ frit::emulation::call({1}, arguments); }}
FRIT_EXPORT const signed char* frit_parameters() {{ return frit::emulation::describe({1}); }}
)",
      with_nvidias_nans(source), name,
      source.find("cp.async") == std::string::npos ? "" : R"(#include "tensor_cores.h")");
}

}  // namespace

std::string Image::encode() const {
  return fmt::format("emulated {} {}\n{}{}", is_virtual ? 'v' : 'r', architecture, source, '\0');
}

std::optional<Image> Image::decode(std::string_view bytes) {
  const std::size_t end = bytes.find('\n');
  char kind = 0;
  Image image;
  if (end == std::string_view::npos ||
      std::sscanf(std::string(bytes, 0, end).c_str(), "emulated %c %d", &kind,
                  &image.architecture) != 2)
    return std::nullopt;
  image.is_virtual = kind == 'v';
  image.source = bytes.substr(end + 1);
  return image;
}

Kernel::Kernel(std::string own_source)
    : source(std::move(own_source)),
      name(find_name(source)),
      most_threads(find_most_threads(source)),
      code(host_text(source, name), FRIT_CUDA_HEADERS),
      most_extra_shared_bytes(kSharedBytes - code.shared_bytes()) {
  parameters = words_of_batch(source);
  is_batch = !parameters.empty();
  const auto describe = reinterpret_cast<const signed char* (*)()>(code.find("frit_parameters"));
  for (const signed char* each = describe(); !is_batch && *each != 0; ++each)
    parameters.push_back({.bytes = std::abs(*each), .is_pointer = *each < 0});
  int end = 0;
  for (const auto [bytes, is_pointer] : parameters) end = (end + bytes - 1) / bytes * bytes + bytes;
  if (end > kParameterBytes) throw CompileError(fmt::format("the parameters take {} bytes", end));
  if (code.shared_bytes() > kSharedBytes)
    throw CompileError(fmt::format("the kernel uses {} bytes of shared data", code.shared_bytes()));
}

}  // namespace frit::emulation::cuda
