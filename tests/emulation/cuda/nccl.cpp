// Stands in for NCCL between processes on one machine: a message is a file in a folder that the
// unique id names. It checks contexts, streams, ranges and sizes as the real one relies on them.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>
#include <utility>

#include "emulation/cuda/machine.hpp"

namespace frit::emulation::cuda {
namespace {

namespace fs = std::filesystem;

enum Status : int { kOk = 0, kCudaError = 1, kSystemError = 2, kBadArgument = 4, kBadUsage = 5 };

struct Id {
  std::array<char, 128> folder;
};

struct Communicator {
  Gpu* gpu;
  fs::path folder;
  int rank, size;
  /// How many messages have gone to each rank, and how many have come from it.
  std::map<int, int> sent{}, received{};

  fs::path message(int from, int to, int number) const {
    return folder /
           (std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(number));
  }
  fs::path next_to(int peer) { return message(rank, peer, sent[peer]++); }
  fs::path next_from(int peer) { return message(peer, rank, received[peer]++); }
};

struct Message {
  fs::path file;
  char* data;
  std::streamsize bytes;
  Stream* stream;
};

struct State {
  std::list<Communicator> communicators;
  bool is_in_group = false;
  std::vector<Message> sends, receives;
  int groups = 0;
  std::atomic<int> failure = kOk, aborts = 0;
};

State& state() {
  static auto* const instance = new State();
  return *instance;
}

int serve(const auto& work) {
  const std::lock_guard lock(machine().mutex);
  try {
    return work();
  } catch (const Result&) {
    return kCudaError;
  }
}

int add(bool sends, Address address, std::size_t count, int type, int peer, void* handle,
        void* stream) {
  constexpr int kUint8 = 1;
  return serve([&] {
    auto& own = *static_cast<Communicator*>(handle);
    if (type != kUint8 || peer < 0 || peer >= own.size) return kBadArgument;
    if (!state().is_in_group) return kBadUsage;  // Two ranks that both send first would hang.
    const auto bytes = static_cast<std::streamsize>(count);
    (sends ? state().sends : state().receives)
        .push_back({sends ? own.next_to(peer) : own.next_from(peer),
                    reinterpret_cast<char*>(own.gpu->locate(address, bytes, kIllegalAddress)),
                    bytes, &own.gpu->stream(stream)});
    return kOk;
  });
}

Status receive(const Message& message) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (!fs::exists(message.file)) {
    if (std::chrono::steady_clock::now() > deadline) return kSystemError;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (std::cmp_not_equal(fs::file_size(message.file), message.bytes)) return kBadUsage;
  std::ifstream(message.file, std::ios::binary).read(message.data, message.bytes);
  fs::remove(message.file);
  return kOk;
}

}  // namespace

extern "C" {

const char* ncclGetErrorString(int /*status*/) { return "the emulated NCCL refused"; }

int ncclGetUniqueId(Id* id) {
  *id = {};
  (fs::temp_directory_path() / "nccl-XXXXXX")
      .string()
      .copy(id->folder.data(), id->folder.size() - 1);
  return mkdtemp(id->folder.data()) != nullptr ? kOk : kSystemError;
}

int ncclCommInitRank(void** handle, int size, Id id, int rank) {
  return serve([&] {
    if (!fs::is_directory(id.folder.data()) || rank < 0 || rank >= size) return kBadArgument;
    *handle = &state().communicators.emplace_back(
        Communicator{&current_gpu(), id.folder.data(), rank, size});
    return kOk;
  });
}

int ncclGroupStart() {
  state().is_in_group = true;
  return kOk;
}

int ncclSend(Address source, std::size_t count, int type, int peer, void* handle, void* stream) {
  return add(true, source, count, type, peer, handle, stream);
}

int ncclRecv(Address target, std::size_t count, int type, int peer, void* handle, void* stream) {
  return add(false, target, count, type, peer, handle, stream);
}

// Another process may be waiting, so this cannot be left until the stream is.
int ncclGroupEnd() {
  return serve([] {
    state().is_in_group = false;
    ++state().groups;
    for (const Message& each : std::exchange(state().sends, {})) {
      each.stream->run_until(each.stream->given());
      const fs::path partial = each.file.string() + ".part";
      std::ofstream(partial, std::ios::binary).write(each.data, each.bytes);
      fs::rename(partial, each.file);
    }
    for (const Message& each : std::exchange(state().receives, {})) {
      each.stream->run_until(each.stream->given());
      if (const Status status = receive(each); status != kOk) return status;
    }
    return kOk;
  });
}

int ncclCommGetAsyncError(void* /*handle*/, int* status) {
  *status = state().failure;
  return kOk;
}

int ncclCommAbort(void* /*handle*/) {
  ++state().aborts;
  return kOk;
}

// For tests: how many groups have run, a transfer's failure, and how often that was seen to.
int frit_nccl_groups() { return state().groups; }
void frit_nccl_fail() { state().failure = kSystemError; }
int frit_nccl_aborts() { return state().aborts; }
}

}  // namespace frit::emulation::cuda
