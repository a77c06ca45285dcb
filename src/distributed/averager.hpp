#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "frit/distributed.hpp"

namespace frit::distributed {

/// A thread that averages tensors over the ranks, in their order, while its owner computes the
/// next. Nothing else may use the job meanwhile.
class Averager {
 public:
  explicit Averager(const Group& group) : group_(group), thread_(&Averager::run, this) {}
  /// If `finish` has not returned, this breaks off the collective under way, and so the job.
  ~Averager();
  Averager(const Averager&) = delete;
  Averager& operator=(const Averager&) = delete;

  /// The tensor is computed, and has no history.
  void add(Tensor x);
  /// Waits for the means of all that were added. Throws what a collective did.
  std::vector<Tensor> finish();

 private:
  void run();

  const Group& group_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first `done_` are means by now.
  std::vector<Tensor> tensors_;
  std::size_t done_ = 0;
  std::exception_ptr error_;
  std::atomic<bool> is_stopped_ = false;
  std::thread thread_;
};

}  // namespace frit::distributed
