#pragma once

// The process, its environment and its threads.

#include <array>
#include <csignal>
#include <string>
#include <string_view>

namespace frit::platform {

/// A variable of the environment, as text or as a number. Empty or 0 if it is not set.
std::string_view environment(const char* name);
long environment_number(const char* name);

/// Where the user's programs keep their caches. Empty if there is no such folder.
std::string user_cache_folder();

std::string host_name();
int process_id();

/// Registers handlers for every fork; any may be null. Those that are registered later run earlier
/// before a fork, and later after it. False if there is no memory for them.
bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

bool is_main_thread();
/// False where the system cannot tell.
bool is_detached_thread();

/// Puts the process's signal handlers back as it ends, except for the two that GPU drivers need:
/// for a kernel's division by zero, and for memory that moves between devices on a fault.
class KeepSignalHandlers {
 public:
  KeepSignalHandlers();
  ~KeepSignalHandlers();
  KeepSignalHandlers(const KeepSignalHandlers&) = delete;
  KeepSignalHandlers& operator=(const KeepSignalHandlers&) = delete;

 private:
  std::array<struct sigaction, NSIG> before_{};
};

}  // namespace frit::platform
