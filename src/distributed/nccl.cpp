#include "distributed/nccl.hpp"

#include <optional>

#include "base/error.hpp"
#include "frit/detail/library.hpp"
#include "frit/dlpack.hpp"
#include "internal/support.hpp"

namespace frit::distributed {
namespace {

struct Search {
  std::optional<detail::Library> library{};
  std::string problem{};
};

const Search& search() {
  static const Search* const found = [] {
    try {
      const detail::Library library({"libnccl.so.2"});
      library.require("ncclSend");  // Since 2.7.
      return new Search{.library = library};
    } catch (const DeviceError& error) {
      return new Search{.problem = error.what()};
    }
  }();
  return *found;
}

template <typename... Arguments>
void call(const char* name, Arguments... arguments) {
  const std::optional<detail::Library>& library = search().library;
  if (!library) fail<DeviceError>("{}: {}", name, search().problem);
  const int result = reinterpret_cast<int (*)(Arguments...)>(library->require(name))(arguments...);
  if (result == 0) return;
  fail<DeviceError>(
      "{}: {}. Each rank needs a GPU of its own; NCCL_DEBUG=WARN tells more.", name,
      reinterpret_cast<const char* (*)(int)>(library->require("ncclGetErrorString"))(result));
}

}  // namespace

std::string Nccl::describe() {
  const auto& [library, problem] = search();
  if (library) return "found (" + library->path() + ")";
  return "missing (" + problem + "; collectives go through host memory)";
}

bool Nccl::is_found() { return search().library.has_value(); }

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
