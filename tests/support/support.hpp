#pragma once

// What tests in several folders need.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "frit/frit.hpp"
#include "internal/op_table.hpp"
#include "runtime/settings.hpp"

namespace frit::testing {

inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

inline Tensor longs(std::initializer_list<std::int64_t> values) { return asarray(values); }

using frit::internal::elementwise_ops;
using frit::internal::ElementwiseOp;

/// Whether `FRIT_TEST_FULL=1` asks for whole suites instead of samples.
bool full_run();

/// Whether this build can compile kernels to machine code.
bool has_compiler();

/// The first GPU of each kind. Unless the run is full, only the one that the seed picks.
std::vector<Device> sample_of_gpus(std::size_t seed);

/// A computed tensor of seeded standard normal values.
Tensor normal(const Shape& shape, std::uint64_t seed, DType dtype = float32);

/// The tensor's bytes in row-major order, with one pattern for all NaNs.
std::string bits_of(const Tensor& x);

/// Expects one shape, one dtype and the same bits.
void expect_same(const Tensor& found, const Tensor& expected,
                 std::source_location where = std::source_location::current());

/// How much the counters rise while `work` runs. `peak_bytes` is the peak above the start.
Stats measure(const std::function<void()>& work);

/// Sets how evaluation goes until it is destroyed.
class Configuration {
 public:
  struct Choices {
    runtime::Jit jit = runtime::Jit::kOff;
    bool fuse = true;
    bool libraries = true;
    int threads = 2;
  };

  explicit Configuration(const Choices& choices);
  ~Configuration();
  Configuration(const Configuration&) = delete;
  Configuration& operator=(const Configuration&) = delete;

 private:
  runtime::Settings settings_before_;
};

/// A new folder that is deleted with its content when this is destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Expects `call` to throw a `Kind` whose text holds each of the parts.
template <typename Kind>
void expect_error(const std::function<void()>& call,
                  std::initializer_list<std::string_view> parts) {
  try {
    call();
    ADD_FAILURE() << "nothing was thrown; expected an error with " << *parts.begin();
  } catch (const Kind& error) {
    for (const std::string_view part : parts) {
      EXPECT_THAT(error.what(), ::testing::HasSubstr(std::string(part)));
    }
  }
}

}  // namespace frit::testing
