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
/// wrong, so `launch`, `blit` and `finish` throw the first such failure from then on.
class Queue {
 public:
  /// Errors begin with `name`.
  Queue(Id device, std::string name);

  /// Adds a launch to the batch that is being encoded, and waits only if the device is far behind.
  /// An encoder runs its launches one after the other.
  void launch(const std::function<void(Id encoder)>& encode);
  /// Does a copy after all earlier work, and waits for it.
  void blit(const std::function<void(Id encoder)>& encode);
  /// Sends the batch to the device.
  void flush();
  void finish();
  /// Keeps the object until all work given so far is done.
  void release_later(Owned object);

 private:
  struct Submission {
    Owned commands;
    std::vector<Owned> garbage{};
  };

  /// Starts a command buffer with one encoder, which its method `make_encoder` gives.
  void open(const char* make_encoder);
  void commit();
  /// Drops the submissions that are done, and waits until at most `most` are left.
  void retire(std::size_t most);
  void note_failure(Id commands);

  std::string name_;
  Owned queue_;
  std::mutex mutex_;
  std::deque<Submission> pending_;
  /// If there is one, the last submission is still being encoded, and has so many launches.
  Owned encoder_;
  int launches_ = 0;
  std::exception_ptr failure_;
};

}  // namespace frit::metal
