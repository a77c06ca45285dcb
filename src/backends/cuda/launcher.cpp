#include "backends/cuda/launcher.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <system_error>
#include <thread>

#include "backends/cuda/context.hpp"
#include "runtime/exit.hpp"
#include "runtime/fork.hpp"
#include "runtime/parallel.hpp"
#include "runtime/spin.hpp"

namespace frit::cuda {
namespace {

/// In a shorter run, as between a training step's matmuls, the caller would soon wait for the
/// thread.
constexpr int kLeastRun = 8;

struct Header {
  Launcher::Launch launch;
  std::uint32_t values = 0;
};

/// An entry is never split: the last one runs on past the ring's end.
constexpr std::uint32_t kRingWords = 1 << 15, kHeaderWords = sizeof(Header) / sizeof(Bits);
constexpr std::uint32_t kLongestEntry = kHeaderWords + Launcher::kParameterBytes;

// The driver reads as many bytes as a parameter has from the start of its value.
static_assert(std::endian::native == std::endian::little);

}  // namespace

void Launcher::launch(const Launch& launch, std::span<const Bits> values, bool was_taken_before) {
  internal_check(std::ssize(values) <= kParameterBytes, "too many parameters");
  const int run = run_.load(std::memory_order_relaxed);
  if (run == kLeastRun && was_taken_before && hand_over(launch, values)) return;
  const Current current(context_);
  current.check(driver().launch.name, submit(launch, values));
  run_.store(std::min(run + 1, kLeastRun), std::memory_order_relaxed);
}

bool Launcher::hand_over(const Launch& launch, std::span<const Bits> values) {
  context_.device.check_not_inherited();
  if (runtime::thread_count() == 1) return false;
  const std::lock_guard lock(writing_);
  if (is_stopped_) return false;
  if (ring_.empty()) {
    ring_.resize(kRingWords + kLongestEntry);
    try {
      std::thread(&Launcher::serve, this).detach();
    } catch (const std::system_error&) {
      is_stopped_ = true;
      return false;
    }
  }
  const std::uint32_t written = written_.load(std::memory_order_relaxed);
  if (written - submitted_ > kRingWords - kLongestEntry) return false;
  Bits* const entry = &ring_[written % kRingWords];
  const Header header{launch, static_cast<std::uint32_t>(values.size())};
  std::memcpy(entry, &header, sizeof header);
  std::ranges::copy(values, entry + kHeaderWords);
  written_ = written + kHeaderWords + header.values;
  written_.notify_one();
  return true;
}

void Launcher::flush() noexcept {
  run_.store(0, std::memory_order_relaxed);
  if (!has_backlog()) return;
  runtime::wait_until([&] { return submitting_.try_lock(); });
  const std::lock_guard lock(submitting_, std::adopt_lock);
  submit_backlog();
}

void Launcher::stop_handing_over() {
  {
    const std::lock_guard lock(writing_);
    is_stopped_ = true;
  }
  flush();
}

void Launcher::serve() {
  for (;;) {
    if (!runtime::spin_until([&] { return has_backlog(); })) written_.wait(submitted_);
    const runtime::HoldOffForks hold;
    if (runtime::is_exiting()) return;
    if (const std::unique_lock lock(submitting_, std::try_to_lock); lock) submit_backlog();
  }
}

void Launcher::submit_backlog() noexcept {
  int result = driver().push_context(context_.handle_);
  const bool is_pushed = result == kSuccess;
  for (const std::uint32_t end = written_; submitted_ != end;) {
    const Bits* const entry = &ring_[submitted_ % kRingWords];
    Header header;
    std::memcpy(static_cast<void*>(&header), entry, sizeof header);
    if (result == kSuccess) result = submit(header.launch, {entry + kHeaderWords, header.values});
    if (result != kSuccess)
      context_.give_up(describe_failure(driver(), driver().launch.name, result) + ".");
    submitted_ += kHeaderWords + header.values;
  }
  if (is_pushed) Context::pop();
}

int Launcher::submit(const Launch& launch, std::span<const Bits> values) const {
  std::array<void*, kParameterBytes> pointers;  // A parameter takes a byte at least.
  std::ranges::transform(values, pointers.begin(),
                         [](const Bits& value) { return const_cast<Bits*>(&value); });
  Driver::LaunchOption overlap{Driver::LaunchOption::kOverlap, {1}};
  const Driver::Launch shape{.grid = {launch.groups, 1, 1},
                             .workgroup = {launch.group_size, 1, 1},
                             .extra_shared_bytes = launch.extra_shared_bytes,
                             .stream = context_.stream_.load(std::memory_order_relaxed),
                             .options = &overlap,
                             .option_count = launch.overlaps ? 1U : 0U};
  return driver().launch(&shape, launch.function, pointers.data(), nullptr);
}

}  // namespace frit::cuda
