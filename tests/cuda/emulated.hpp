#pragma once

// For tests on the emulated libraries in tests/emulation/cuda.

#include <cstdlib>
#include <functional>

#include "backends/cuda/driver.hpp"
#include "emulation/cuda/machine.hpp"
#include "platform/library.hpp"
#include "support/handwritten_kernel.hpp"

namespace frit::testing {

namespace emulated = emulation::cuda;
using emulated::machine;
using ::testing::Each;
using ::testing::HasSubstr;

/// The emulated GPU behind "cuda:0" or "cuda:1".
inline emulated::Gpu& hardware(int index) { return machine().gpus.at(index); }

/// How much work waits on frit's stream.
inline std::size_t waiting(int index) { return hardware(index).streams.front().queue.size(); }

inline Tensor on_gpu(const Tensor& x, const char* device = "cuda:0") {
  Tensor there = x.to_device(device);
  eval(there);
  synchronize(device);
  return there;
}

/// Gives a variable a value for as long as it lives.
template <typename Value>
class Override {
 public:
  Override(Value& variable, const std::type_identity_t<Value>& value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Override() { variable_ = std::move(before_); }
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;

 private:
  Value& variable_;
  Value before_;
};

/// Starts this program again, which runs the present test up to here, and then `body`, and exits.
inline void in_new_process(const std::function<void()>& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    body();
    // GoogleTest prints nothing in that process.
    const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "");
}

/// Puts a library that has none of the right functions where frit looks first for the file.
inline void spoil_library(const TemporaryFolder& folder, const char* file) {
  std::vector<std::string>& folders = platform::driver_folders();
  std::filesystem::create_symlink(folders.at(0) + "/linked/libfrit_emulation.so",
                                  folder.path() / file);
  folders.insert(folders.begin(), folder.path());
}

}  // namespace frit::testing
