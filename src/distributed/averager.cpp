#include "distributed/averager.hpp"

#include <chrono>
#include <utility>

#include "distributed/mpi.hpp"
#include "frit/evaluation.hpp"
#include "internal/hooks.hpp"

namespace frit::distributed {

Averager::~Averager() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Averager::add(Tensor x) {
  const std::scoped_lock lock(mutex_);
  tensors_.push_back(std::move(x));
  changed_.notify_all();
}

std::vector<Tensor> Averager::finish() {
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, std::chrono::milliseconds(50),
                            [&] { return error_ || done_ == tensors_.size(); })) {
    lock.unlock();
    if (const auto allow_interrupt = internal::evaluation_hooks().between_steps) allow_interrupt();
    lock.lock();
  }
  if (error_) std::rethrow_exception(error_);
  done_ = 0;
  return std::exchange(tensors_, {});
}

void Averager::run() {
  Mpi::wait_in_background(is_stopped_);
  std::unique_lock lock(mutex_);
  while (!error_) {
    changed_.wait(lock, [&] { return is_stopped_ || done_ < tensors_.size(); });
    if (is_stopped_) return;
    Tensor x = std::move(tensors_[done_]);
    lock.unlock();
    std::exception_ptr error;
    try {
      x = group_.all_reduce(x, Op::kMean);
      eval(x);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    tensors_[done_++] = std::move(x);
    error_ = error;
    changed_.notify_all();
  }
}

}  // namespace frit::distributed
