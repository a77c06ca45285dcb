#include "backends/gpu/device.hpp"

#include <atomic>

#include "backends/gpu/fft.hpp"
#include "platform/process.hpp"
#include "runtime/exit.hpp"

namespace frit::gpu {
namespace {

/// How many forks lie between the process that first called this and the present one.
int count_forks() {
  static std::atomic<int> forks = 0;
  [[maybe_unused]] static const bool registered =
      platform::on_fork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

}  // namespace

Device::Device(std::string_view own_kind, int own_index, const Dialect& own_dialect,
               const Abilities& own_abilities)
    : runtime::Device(own_kind, own_index, own_abilities.float64),
      dialect(own_dialect),
      abilities(own_abilities),
      allocator_(*this, name),
      forks_at_start_(count_forks()) {
  runtime::stop_detached_threads_at_exit();
  implementations.add<runtime::Argsort>(
      {.takes = Sorter::takes,
       .run = [this](const runtime::Argsort& problem, const runtime::Addresses& at) {
         sorter.sort(problem, bit_width(problem.dtype), {at.inputs[0], at.outputs[0]});
       }});
  add_fft(*this);
  implementations.add<runtime::IntegerMatmul>(
      {.run = std::bind_front(&IntegerMultiplier::multiply, &integer_multiplier_)});
}

bool Device::is_inherited() const { return count_forks() != forks_at_start_; }

void Device::check_not_inherited() const {
  if (!is_inherited()) return;
  fail<DeviceError>(
      "{}: a forked process cannot use a driver that its parent has opened. Start the process "
      "afresh, as Python's \"spawn\" does, or fork before asking for devices.",
      name);
}

}  // namespace frit::gpu
