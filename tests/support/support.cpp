#include "support/support.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <limits>
#include <random>

#include "backends/cpu/host.hpp"
#include "base/dtype.hpp"
#include "runtime/background.hpp"

namespace frit::testing {

bool full_run() {
  const char* value = std::getenv("FRIT_TEST_FULL");
  return value != nullptr && std::string_view(value) == "1";
}

bool has_compiler() { return cpu::compiler_module().api.has_value(); }

std::vector<Device> sample_of_gpus(std::size_t seed) {
  std::vector<Device> gpus = devices();
  std::erase_if(gpus, [](Device each) { return each.kind() == "cpu" || each.index() != 0; });
  EXPECT_FALSE(gpus.empty()) << "there is no GPU, not even an emulated one:\n" << info();
  if (full_run() || gpus.empty()) return gpus;
  return {gpus[seed % gpus.size()]};
}

Tensor normal(const Shape& shape, std::uint64_t seed, DType dtype) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> distribution;
  std::vector<double> values(static_cast<std::size_t>(zeros(shape).size()));
  for (double& value : values) value = distribution(random);
  Tensor result =
      astype(copy_from({.data = values.data(), .dtype = float64, .shape = shape}), dtype);
  eval(result);
  return result;
}

std::string bits_of(const Tensor& x) {
  const Memory memory = compact_memory_of(x);
  std::string bytes(static_cast<std::size_t>(x.size()) * size_of(x.dtype()), '\0');
  std::copy_n(static_cast<const char*>(memory.data), bytes.size(), bytes.data());
  const DType part = real_of(x.dtype());
  for (std::size_t at = 0; is_floating(part) && at < bytes.size(); at += size_of(part)) {
    if (std::isnan(read_element(&bytes[at], part).as<double>()))
      write_element(std::numeric_limits<double>::quiet_NaN(), part, &bytes[at]);
  }
  return bytes;
}

void expect_same(const Tensor& found, const Tensor& expected, std::source_location where) {
  if (found.shape() == expected.shape() && found.dtype() == expected.dtype() &&
      bits_of(found) == bits_of(expected))
    return;
  ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line()))
      << "found " << repr(found) << "\nexpected " << repr(expected);
}

Stats measure(const std::function<void()>& work) {
  reset_peak_bytes();
  const Stats before = stats();
  work();
  const Stats after = stats();
  return {.launches = after.launches - before.launches,
          .matmuls = after.matmuls - before.matmuls,
          .compilations = after.compilations - before.compilations,
          .native_compilations = after.native_compilations - before.native_compilations,
          .bytes_in_use = after.bytes_in_use - before.bytes_in_use,
          .peak_bytes = after.peak_bytes - before.bytes_in_use};
}

Configuration::Configuration(const Choices& choices) : settings_before_(runtime::settings()) {
  runtime::finish_background_work();
  runtime::settings().jit = choices.jit;
  runtime::settings().fuse = choices.fuse;
  runtime::settings().libraries = choices.libraries;
  runtime::settings().threads = choices.threads;
}

Configuration::~Configuration() {
  runtime::finish_background_work();
  runtime::settings() = std::move(settings_before_);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "frit-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw OSError("cannot make a temporary folder");
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace frit::testing

// For LeakSanitizer. PoCL never frees the LLVM passes that it sets up for its first kernel.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:libpocl.so\n"; }
// Its table of suppressions would follow the output that death tests match.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
