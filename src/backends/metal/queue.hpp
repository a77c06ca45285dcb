#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "backends/metal/objc.hpp"

namespace frit::metal {

/// A device's command queue, and the work on it that is not known to be done. Any thread may use
/// it. Work fails long after its results were handed out, and nothing tells which of them are
/// wrong, so `submit` and `finish` throw the first such failure from then on.
class Queue {
 public:
  /// Errors begin with `name`.
  Queue(Id device, std::string name);

  /// Starts a command buffer with one encoder, which its method `make_encoder` gives and `encode`
  /// fills. It waits only if the device is far behind.
  void submit(const char* make_encoder, const std::function<void(Id encoder)>& encode);
  void finish();
  /// Keeps the object until all work given so far is done.
  void release_later(Owned object);

 private:
  struct Submission {
    Owned commands;
    std::vector<Owned> garbage{};
  };

  /// Drops the submissions that are done, and waits until at most `most` are left.
  void retire(std::size_t most);
  void note_failure(Id commands);

  std::string name_;
  Owned queue_;
  std::mutex mutex_;
  std::deque<Submission> pending_;
  std::exception_ptr failure_;
};

}  // namespace frit::metal
