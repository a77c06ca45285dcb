#pragma once

#include <atomic>
#include <csignal>

namespace llm {

/// While one is alive, the first Ctrl-C or request to terminate is only noted, so that the work can
/// stop at a good place. A second one ends the program.
class Interruption {
 public:
  Interruption() {
    noted = 0;
    handle_with([](int number) {
      noted = number;
      handle_with(SIG_DFL);
    });
  }
  ~Interruption() { handle_with(SIG_DFL); }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  /// The signal that came, or 0.
  int signal() const { return noted; }

 private:
  static void handle_with(void (*handler)(int)) {
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
  }

  static inline std::atomic<int> noted;
};

}  // namespace llm
