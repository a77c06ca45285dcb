#pragma once

// The process, its environment and its threads.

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

}  // namespace frit::platform
