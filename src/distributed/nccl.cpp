#include "distributed/nccl.hpp"

#include <chrono>
#include <future>
#include <thread>

#include "base/error.hpp"
#include "frit/dlpack.hpp"
#include "internal/blocks.hpp"
#include "platform/process.hpp"
#include "platform/vendors.hpp"

namespace frit::distributed {
namespace {

const auto& search() {
  return platform::open_once([] {
    platform::Library library = platform::open_nccl();
    library.require("ncclSend");  // Since 2.7.
    return library;
  });
}

const char* describe_status(int status) {
  return platform::Symbol<const char*(int)>(search().require(), "ncclGetErrorString")(status);
}

template <typename... Arguments>
void call(const char* name, Arguments... arguments) {
  const platform::Library& library = search().require();
  const int result = platform::Symbol<int(Arguments...)>(library, name)(arguments...);
  if (result == 0) return;
  fail<DeviceError>("{}: {}. Each rank needs a GPU of its own; NCCL_DEBUG=WARN tells more.", name,
                    describe_status(result));
}

/// A transfer that fails never ends, and so neither would a wait for its stream. This looks out for
/// such failures until the process ends. Aborting the communicator ends its kernels.
class Watchdog {
 public:
  Watchdog(Device device, void* communicator)
      : thread_(new std::thread([this, device, communicator] { watch(device, communicator); })) {}

  ~Watchdog() {
    if (process_ != platform::process_id()) return;  // A fork has no such thread.
    end_.set_value();
    thread_->join();
    delete thread_;
  }

  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

 private:
  void watch(Device device, void* communicator) const {
    constexpr std::chrono::milliseconds kPeriod(100);
    constexpr int kInProgress = 7;
    const platform::Library& library = search().require();
    const platform::Symbol<int(void*, int*)> poll(library, "ncclCommGetAsyncError");
    int status = 0;
    while (status == 0 || status == kInProgress) {
      if (ended_.wait_for(kPeriod) == std::future_status::ready) return;
      if (const int result = poll(communicator, &status); result != 0) status = result;
    }
    internal::give_up_on(
        device,
        fmt::format("a transfer of NCCL's failed, so this process cannot use the device any "
                    "more: {}. NCCL_DEBUG=WARN tells more.",
                    describe_status(status)));
    platform::Symbol<int(void*)>(library, "ncclCommAbort")(communicator);
  }

  decltype(platform::process_id()) process_ = platform::process_id();
  std::promise<void> end_;
  std::future<void> ended_ = end_.get_future();
  std::thread* thread_;
};

}  // namespace

std::string Nccl::describe() {
  const auto& [library, problem] = search();
  if (library) return "found (" + library->path() + ")";
  return "missing (" + problem + "; collectives go through host memory)";
}

bool Nccl::is_found() { return search().api.has_value(); }

Nccl::Id Nccl::new_id() {
  Id id;
  call("ncclGetUniqueId", &id);
  return id;
}

Nccl::Nccl(Device device, const Id& id, int rank, int size) : device_(device) {
  internal::while_current(device,
                          [&] { call("ncclCommInitRank", &communicator_, size, id, rank); });
  static const Watchdog watchdog(device, communicator_);
}

void Nccl::run(const Round& round) const {
  constexpr int kUint8 = 1;
  const std::intptr_t stream = cuda_stream(device_);
  const auto start = [&](const char* name, const Transfer& transfer) {
    call(name, transfer.address, static_cast<std::size_t>(transfer.bytes), kUint8, transfer.peer,
         communicator_, stream);
  };
  internal::while_current(device_, [&] {
    call("ncclGroupStart");
    for (const Transfer& transfer : round.sends) start("ncclSend", transfer);
    for (const Transfer& transfer : round.receives) start("ncclRecv", transfer);
    call("ncclGroupEnd");
  });
}

}  // namespace frit::distributed
