#include "frit/profile.hpp"

#include <algorithm>
#include <functional>

#include "runtime/timeline.hpp"

namespace frit {
namespace {

double as_seconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

}  // namespace

Profile profile() {
  Profile started;
  started.timeline_ = std::make_shared<runtime::Timeline>();
  return started;
}

void Profile::stop() { timeline_->stop(); }

std::vector<KernelProfile> Profile::read(std::vector<Event>* events) const {
  const runtime::Timeline::Contents contents = timeline_->contents();
  std::vector<KernelProfile> kernels;
  kernels.reserve(contents.totals.size());
  for (const auto& [work, device, calls, time] : contents.totals) {
    kernels.push_back(
        {work.name, work.ops, Device(device->name), calls, as_seconds(time), calls * work.bytes});
  }
  if (events == nullptr) return kernels;
  for (const auto& [total, thread, start, time] : contents.events)
    events->push_back({total, thread, as_seconds(start), as_seconds(time)});
  return kernels;
}

std::vector<KernelProfile> Profile::kernels() const {
  std::vector<KernelProfile> sorted = read(nullptr);
  std::ranges::stable_sort(sorted, std::greater(), &KernelProfile::seconds);
  return sorted;
}

HostProfile Profile::host() const {
  using enum runtime::Activity;
  const auto times = timeline_->contents().times;
  const auto seconds = [&](runtime::Activity each) { return as_seconds(times[to_bits(each)]); };
  return {seconds(kRecording), seconds(kPlanning), seconds(kCompiling)};
}

}  // namespace frit
