#include "ops/linalg/lapack/library.hpp"

#include <condition_variable>
#include <mutex>
#include <string>

#include "internal/info.hpp"
#include "platform/lapack.hpp"
#include "runtime/exit.hpp"

namespace frit::ops::lapack {
namespace {

struct OpenLapack : platform::Lapack {
  // Only OpenBLAS has these.
  int (*get_threads)() = nullptr;
  void (*set_threads)(int) = nullptr;

  template <typename Function>
  Function* find(std::string_view name) const {
    return reinterpret_cast<Function*>(library.require((prefix + std::string(name)).c_str()));
  }
};

const platform::Opened<OpenLapack>& opened() {
  return platform::open_once([] {
    const OpenLapack lapack{platform::open_lapack()};
    try {
      return OpenLapack{lapack, lapack.find<int()>("openblas_get_num_threads"),
                        lapack.find<void(int)>("openblas_set_num_threads")};
    } catch (const DeviceError&) {
      return OpenLapack{lapack};
    }
  });
}

/// Those who hold a `Threads`. They are all within a step, so a fork finds none.
struct ThreadUsers {
  std::mutex mutex;
  std::condition_variable have_left;
  int count = 0, wanted = 0, before = 0;
};

ThreadUsers& thread_users() {
  static auto* const users = new ThreadUsers();
  return *users;
}

}  // namespace

void require_library(std::string_view op) {
  if (runtime::is_exiting()) runtime::fail_at_exit(op, "LAPACK");
  if (opened().api) return;
  fail<DeviceError>(
      "{}: needs LAPACK, but {}. Install OpenBLAS: Debian's libopenblas0, or for Python, pip's "
      "scipy-openblas32.",
      op, opened().problem);
}

void* find_function(char letter, std::string_view name) {
  return opened().require().find<void>(fmt::format("{}{}_", letter, name));
}

Threads::Threads(int count) {
  const OpenLapack& lapack = opened().require();
  if (lapack.set_threads == nullptr) return;
  ThreadUsers& users = thread_users();
  std::unique_lock lock(users.mutex);
  users.have_left.wait(lock, [&] { return users.count == 0 || users.wanted == count; });
  if (users.count++ > 0) return;
  users.wanted = count;
  users.before = lapack.get_threads();
  lapack.set_threads(count);
}

Threads::~Threads() {
  const OpenLapack& lapack = *opened().api;
  if (lapack.set_threads == nullptr) return;
  ThreadUsers& users = thread_users();
  const std::lock_guard lock(users.mutex);
  if (--users.count > 0) return;
  lapack.set_threads(users.before);
  users.have_left.notify_all();
}

}  // namespace frit::ops::lapack

std::string frit::internal::describe_lapack() {
  const auto& [lapack, problem] = ops::lapack::opened();
  return lapack ? fmt::format("found ({})", lapack->library.path())
                : fmt::format("missing ({}; linalg has only its generated kernels)", problem);
}
