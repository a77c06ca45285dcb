#include "distributed/mpi.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/error.hpp"
#include "internal/hooks.hpp"
#include "platform/process.hpp"
#include "platform/vendors.hpp"

namespace frit::distributed {
namespace {

constexpr int kThreadSerialized = 2;

thread_local const std::atomic<bool>* background_stop = nullptr;

/// One of the objects whose addresses are MPI's constants. If the program names it too, the linker
/// has moved it there, and the library's own copy is never set up.
void* predefined(const platform::Library& library, const char* name) {
  return library.interposable().require(name);
}

/// What the end of the process has to do.
struct Ending {
  void (*at_end)() = nullptr;
  int (*is_finalized)(int*) = nullptr;
  int (*finalize)() = nullptr;
  /// A forked child must leave MPI alone.
  int process = 0;
};
constinit Ending ending;

void finalize_at_exit() {
  int is_done = 0;
  if (ending.process != platform::process_id() || ending.is_finalized(&is_done) != 0 ||
      is_done != 0)
    return;
  ending.at_end();
  if (ending.process != 0) ending.finalize();
}

int copy_nothing(void* /*from*/, int /*key*/, void* /*extra*/, void* /*in*/, void* /*out*/,
                 int* is_copied) {
  *is_copied = 0;
  return 0;
}

int announce_end(void* /*communicator*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  ending.at_end();
  return 0;
}

}  // namespace

template <typename... Arguments>
void Mpi::call(const char* name, Arguments... arguments) const {
  const int result = platform::Symbol<int(Arguments...)>(library_, name)(arguments...);
  if (result == 0) return;
  std::array<char, 1024> text{};
  int length = 0;
  platform::Symbol<int(int, char*, int*)>(library_, "MPI_Error_string")(result, text.data(),
                                                                        &length);
  fail<DeviceError>("{}: {}", name, text.data());
}

Mpi::Mpi(void (*at_end)())
    : library_(platform::open_mpi()), byte_type_(predefined(library_, "ompi_mpi_byte")) {
  ending = {.at_end = at_end,
            .is_finalized = platform::Symbol<int(int*)>(library_, "MPI_Finalized").function,
            .finalize = platform::Symbol<int()>(library_, "MPI_Finalize").function,
            .process = platform::process_id()};
  int is_started = 0;
  call("MPI_Initialized", &is_started);
  if (is_started == 0) {
    int provided = 0;
    call("MPI_Init_thread", nullptr, nullptr, kThreadSerialized, &provided);
    if (std::atexit(finalize_at_exit) != 0) fail<DeviceError>("init: atexit failed.");
  }
  // Messages on a communicator of frit's own never meet the program's.
  call("MPI_Comm_dup", predefined(library_, "ompi_mpi_comm_world"), &communicator_);
  call("MPI_Comm_set_errhandler", communicator_, predefined(library_, "ompi_mpi_errors_return"));
  call("MPI_Comm_rank", communicator_, &rank);
  call("MPI_Comm_size", communicator_, &size);
  if (is_started == 0) return;
  // Whoever started MPI will finalise it, which first deletes the attributes of MPI_COMM_SELF.
  int key = 0;
  call("MPI_Comm_create_keyval", copy_nothing, announce_end, &key, nullptr);
  call("MPI_Comm_set_attr", predefined(library_, "ompi_mpi_comm_self"), key, nullptr);
}

std::string Mpi::describe() {
  try {
    return "found (" + platform::open_mpi().path() + ")";
  } catch (const DeviceError& error) {
    return fmt::format("missing ({}; distributed.init gives a group of one)", error.what());
  }
}

void Mpi::abandon() { ending.process = 0; }

bool Mpi::allows_threads() const {
  int provided = 0;
  call("MPI_Query_thread", &provided);
  return provided >= kThreadSerialized;
}

void Mpi::wait_in_background(const std::atomic<bool>& is_stopped) { background_stop = &is_stopped; }

bool Mpi::wait_until(const std::function<bool()>& is_done, double seconds, bool is_interruptible) {
  // It sleeps only when a rank is plainly late, or when another thread has work for the core.
  constexpr double kBusySeconds = 0.1;
  using Clock = std::chrono::steady_clock;
  for (const Clock::time_point start = Clock::now(); !is_done();) {
    const double waited = std::chrono::duration<double>(Clock::now() - start).count();
    if (waited > seconds) return false;
    if (background_stop != nullptr) {
      if (*background_stop) fail<DeviceError>("a collective was broken off.");
    } else if (waited < kBusySeconds || !is_interruptible) {
      continue;
    } else if (const auto allow_interrupt = internal::evaluation_hooks().between_steps) {
      allow_interrupt();
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

bool Mpi::are_done(Requests& requests) const {
  int is_done = 0;
  call("MPI_Testall", static_cast<int>(requests.size()), requests.data(), &is_done, nullptr);
  return is_done != 0;
}

bool Mpi::gather(std::span<const std::byte> own, std::byte* all, double seconds,
                 const std::function<void()>& meanwhile) {
  const auto count = static_cast<int>(own.size());
  Requests requests(1);
  call("MPI_Iallgather", own.data(), count, byte_type_, all, count, byte_type_, communicator_,
       requests.data());
  constexpr std::uint64_t kPollsBetween = 64;
  std::uint64_t polls = 0;
  const auto poll = [&] {
    if (++polls % kPollsBetween == 0) meanwhile();
    return are_done(requests);
  };
  return wait_until(poll, seconds, true);
}

void Mpi::start(const char* name, const Transfer& transfer, Tag tag, Requests& requests) const {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 30;  // Counts have 32 bits.
  for (std::int64_t done = 0; done < transfer.bytes; done += kMostBytes) {
    call(name, transfer.address + done,
         static_cast<int>(std::min(kMostBytes, transfer.bytes - done)), byte_type_, transfer.peer,
         int{tag}, communicator_, &requests.emplace_back());
  }
}

bool Mpi::receive_if_sent(const Transfer& transfer, Tag tag) const {
  int has_come = 0;
  call("MPI_Iprobe", transfer.peer, int{tag}, communicator_, &has_come, nullptr);
  if (has_come == 0) return false;
  call("MPI_Recv", transfer.address, static_cast<int>(transfer.bytes), byte_type_, transfer.peer,
       int{tag}, communicator_, nullptr);
  return true;
}

bool Mpi::run(const Round& round, double seconds) {
  Requests requests;
  for (const Transfer& transfer : round.receives) start_receive(transfer, kRound, requests);
  for (const Transfer& transfer : round.sends) start_send(transfer, kRound, requests);
  return wait_until([&] { return are_done(requests); }, seconds, false);
}

}  // namespace frit::distributed
