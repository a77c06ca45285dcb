#include "platform/process.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace frit::platform {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

long environment_number(const char* name) {
  return std::strtol(std::string(environment(name)).c_str(), nullptr, 10);
}

std::string user_cache_folder() {
  const std::string_view given = environment("XDG_CACHE_HOME"), home = environment("HOME");
  return given.empty() && !home.empty() ? std::string(home) + "/.cache" : std::string(given);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

int process_id() { return getpid(); }

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return pthread_atfork(before, in_parent, in_child) == 0;
}

bool is_main_thread() {
#if defined(__APPLE__)
  return pthread_main_np() != 0;
#else
  return syscall(SYS_gettid) == getpid();
#endif
}

bool is_detached_thread() {
  int state = PTHREAD_CREATE_JOINABLE;
#if defined(__linux__)
  if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getdetachstate(&attributes, &state);
    pthread_attr_destroy(&attributes);
  }
#endif
  return state == PTHREAD_CREATE_DETACHED;
}

KeepSignalHandlers::KeepSignalHandlers() {
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &before_[signal]);
}

KeepSignalHandlers::~KeepSignalHandlers() {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction now{};
    sigaction(signal, nullptr, &now);
    if (signal != SIGFPE && signal != SIGSEGV && now.sa_handler != before_[signal].sa_handler)
      sigaction(signal, &before_[signal], nullptr);
  }
}

}  // namespace frit::platform
