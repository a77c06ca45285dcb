#include "distributed/nccl.hpp"

#include "base/error.hpp"
#include "frit/dlpack.hpp"
#include "internal/blocks.hpp"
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

template <typename... Arguments>
void call(const char* name, Arguments... arguments) {
  const platform::Library& library = search().require();
  const int result = platform::Symbol<int(Arguments...)>(library, name)(arguments...);
  if (result == 0) return;
  fail<DeviceError>("{}: {}. Each rank needs a GPU of its own; NCCL_DEBUG=WARN tells more.", name,
                    platform::Symbol<const char*(int)>(library, "ncclGetErrorString")(result));
}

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
