#pragma once

// A forked child has only the thread that forked, so what the others had locked or half written
// would stay so for ever. A fork therefore waits until no other thread is in a step of an
// evaluation or holds a `Mutex`. After ten seconds it goes ahead, since the thread that it waits
// for may be waiting for it.

#include <mutex>

namespace frit::runtime {

/// A mutex that forks wait for. Use it for data that is also locked outside an evaluation. No
/// user's code may run while it is held.
class Mutex : public std::mutex {
 public:
  Mutex();
  ~Mutex();

 private:
  friend class AllMutexes;
  Mutex* previous_ = nullptr;
  Mutex* next_ = nullptr;
};

/// While one is alive, forks wait. It is not for the threads of a `parallel_for`.
class HoldOffForks {
 public:
  HoldOffForks();
  ~HoldOffForks();
  HoldOffForks(const HoldOffForks&) = delete;
  HoldOffForks& operator=(const HoldOffForks&) = delete;

 private:
  int& depth_;
};

/// Lifts this thread's holds while it is alive.
class AllowForks {
 public:
  AllowForks();
  ~AllowForks();
  AllowForks(const AllowForks&) = delete;
  AllowForks& operator=(const AllowForks&) = delete;

 private:
  int depth_before_;
};

}  // namespace frit::runtime
