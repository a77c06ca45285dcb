#pragma once

// Where the time goes.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "frit/device.hpp"

namespace frit::runtime {
class Timeline;
}

#pragma GCC visibility push(default)
namespace frit {

/// The calls of one kernel, or of one library function, at one size.
struct KernelProfile {
  /// Its sort and size, for people: "element-wise kernel over (4096,)".
  std::string name;
  /// The operations that it computes, in order.
  std::vector<std::string> ops;
  Device device;
  std::int64_t calls = 0;
  /// For all the calls together, as are the bytes.
  double seconds = 0;
  /// Read and written. An element that one call reads twice counts once.
  std::int64_t bytes = 0;

  /// How fast it moved those bytes.
  double bytes_per_second() const { return seconds > 0 ? static_cast<double>(bytes) / seconds : 0; }
};

/// The time outside kernels, in seconds.
struct HostProfile {
  /// What the thread that began the profile spent outside evaluations: in ops, and in its own code.
  double recording = 0;
  /// Walking graphs, making or finding their plans, and allocating results.
  double planning = 0;
  /// Making kernels. On the CPU, most of it passes on a thread of its own, while others go on.
  double compiling = 0;
};

/// The launches of all threads, from `profile()` until `stop` or the last copy's end.
class Profile {
 public:
  /// Ends the recording. What was recorded stays.
  void stop();

  /// The one that took longest comes first.
  std::vector<KernelProfile> kernels() const;
  /// Where the rest of the time went.
  HostProfile host() const;

  /// Writes the first million launches in Chrome's trace format, which Perfetto reads too.
  void save_trace(const std::filesystem::path& path) const;

 private:
  friend Profile profile();
  Profile() = default;

  struct Event {
    std::size_t kernel;
    int thread;
    double start, seconds;
  };
  /// The kernels in the order of their first calls, which is how events number them.
  std::vector<KernelProfile> read(std::vector<Event>* events) const;

  std::shared_ptr<runtime::Timeline> timeline_;
};

/// Starts timing each launch. Work runs when it is evaluated, so evaluate it before the profile
/// stops. A launch that compiles its kernel includes that time, and a GPU is waited for at each.
[[nodiscard]] Profile profile();

/// The kernels as a table, and the host's times, for people to read.
std::string to_string(const Profile& profile);

}  // namespace frit
#pragma GCC visibility pop
