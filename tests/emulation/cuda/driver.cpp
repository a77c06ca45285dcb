// Stands in for libcuda. It is stricter than the real one where that is lenient by chance: nothing
// waits unless it is documented to, and no call reaches the memory of a context that is not its
// own.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "emulation/cuda/machine.hpp"

namespace frit::emulation::cuda {
namespace {

struct Attribute {
  int id;
  alignas(8) char value[64];
};

struct Launch {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  const Attribute* attributes;
  unsigned attribute_count;
};

struct Explanation {
  Result result;
  const char* name;
  const char* text;
};

constexpr Explanation kExplanations[] = {
    {kSuccess, "CUDA_SUCCESS", "no error"},
    {kInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "not initialized"},
    {kDeinitialized, "CUDA_ERROR_DEINITIALIZED", "shutting down"},
    {kNoDevice, "CUDA_ERROR_NO_DEVICE", "no device"},
    {kInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device"},
    {kInvalidImage, "CUDA_ERROR_INVALID_IMAGE", "invalid image"},
    {kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {kNoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no image for this device"},
    {kPeerAccessUnsupported, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "no peer access"},
    {kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {kNotFound, "CUDA_ERROR_NOT_FOUND", "symbol not found"},
    {kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"},
    {kLaunchOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested"},
    {kMisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "launch failure"},
    {kNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "not emulated"},
};

Result explain(Result result, const char** out, const char* Explanation::* part) {
  const auto* found = std::ranges::find(kExplanations, result, &Explanation::result);
  *out = found == std::end(kExplanations) ? nullptr : found->*part;
  return *out == nullptr ? kInvalidValue : kSuccess;
}

void require(bool holds, Result failure) {
  if (!holds) throw Result{failure};
}

/// Runs the body of a call, which throws a `Result` to fail.
Result serve(const std::function<void()>& body) {
  const std::lock_guard lock(machine().mutex);
  if (machine().has_shut_down) return kDeinitialized;
  if (!machine().is_initialized) return kNotInitialized;
  try {
    body();
    return kSuccess;
  } catch (const Result& failure) {
    return failure;
  }
}

Gpu& gpu_at(int ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(machine().gpus), kInvalidDevice);
  return machine().gpus[ordinal];
}

Gpu& gpu_of(const void* context) {
  for (Gpu& gpu : machine().gpus) {
    if (&gpu == context && gpu.is_retained) return gpu;
  }
  throw Result{kInvalidContext};
}

std::list<Event>::iterator find_event(const void* handle) {
  for (Gpu& gpu : machine().gpus) {
    const auto found =
        std::ranges::find(gpu.events, handle, [](Event& each) -> void* { return &each; });
    if (found != gpu.events.end()) return found;
  }
  throw Result{kInvalidHandle};
}

auto find_module(const void* handle) {
  auto& modules = current_gpu().modules;
  const auto found =
      std::ranges::find(modules, handle, [](auto& each) -> void* { return each.get(); });
  require(found != modules.end(), kInvalidHandle);
  return found;
}

bool runs_on(const Image& image, const Gpu& gpu) {
  return image.architecture <= gpu.architecture &&
         (image.is_virtual || image.architecture / 10 == gpu.architecture / 10);
}

/// Checks a copy now, and again when it runs, by which time a block may have been freed.
void enqueue_copy(const void* stream, const std::function<void*(Result)>& target,
                  const std::function<const void*(Result)>& source, std::size_t bytes) {
  Stream& queue = current_gpu().stream(stream);
  if (bytes == 0) return;
  require(target(kInvalidValue) != nullptr && source(kInvalidValue) != nullptr, kInvalidValue);
  queue.enqueue([=] { std::memcpy(target(kIllegalAddress), source(kIllegalAddress), bytes); });
}

auto on_gpu(const Gpu& gpu, Address address, std::size_t bytes) {
  return [=, &gpu](Result failure) { return gpu.locate(address, bytes, failure); };
}

auto on_host(auto* pointer) {
  return [=](Result) { return pointer; };
}

void run(const Gpu& gpu, const Kernel& kernel, std::vector<Address> words, unsigned groups,
         unsigned threads) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (kernel.parameters[i].is_pointer && words[i] != 0)
      words[i] = std::bit_cast<Address>(gpu.locate(words[i], 0, kIllegalAddress));
  }
  try {
    kernel.code.run(words.data(), groups, static_cast<int>(threads));
  } catch (const Fault& fault) {
    fmt::print(stderr, "emulated sm_{}: {}\n", gpu.architecture, fault.what());
    require(fault.kind != Fault::Kind::kIllegalAddress, kIllegalAddress);
    require(fault.kind != Fault::Kind::kMisaligned, kMisalignedAddress);
    throw Result{kLaunchFailed};
  }
}

}  // namespace

extern "C" {

Result cuGetErrorName(Result result, const char** name) {
  return explain(result, name, &Explanation::name);
}

Result cuGetErrorString(Result result, const char** text) {
  return explain(result, text, &Explanation::text);
}

Result cuInit(unsigned flags) {
  const std::lock_guard lock(machine().mutex);
  if (flags != 0) return kInvalidValue;
  if (machine().init_result != kSuccess) return machine().init_result;
  if (!machine().is_initialized) std::atexit([] { machine().has_shut_down = true; });
  machine().is_initialized = true;
  return kSuccess;
}

Result cuDriverGetVersion(int* version) {
  *version = machine().driver_version;
  return kSuccess;
}

Result cuDeviceGetCount(int* count) {
  return serve([&] { *count = std::ssize(machine().gpus); });
}

Result cuDeviceGet(int* device, int ordinal) {
  return serve([&] { *device = &gpu_at(ordinal) - machine().gpus.data(); });
}

Result cuDeviceGetName(char* name, int length, int device) {
  return serve(
      [&] { std::snprintf(name, length, "Emulated GPU %d", gpu_at(device).architecture); });
}

Result cuDeviceGetUuid_v2(std::array<char, 16>* uuid, int device) {
  return serve([&] { *uuid = {static_cast<char>(gpu_at(device).architecture)}; });
}

Result cuCtxGetDevice(int* device) {
  return serve([&] { *device = &current_gpu() - machine().gpus.data(); });
}

Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  return serve([&] {
    const int architecture = gpu_at(device).architecture;
    switch (attribute) {
      case 8: *value = kSharedBytes; break;
      case 75: *value = architecture / 10; break;
      case 76: *value = architecture % 10; break;
      default: throw Result{kInvalidValue};
    }
  });
}

Result cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return serve([&] { *bytes = gpu_at(device).memory.capacity; });
}

Result cuDevicePrimaryCtxRetain(void** context, int device) {
  return serve([&] {
    gpu_at(device).is_retained = true;
    *context = &gpu_at(device);
  });
}

Result cuCtxPushCurrent_v2(void* context) {
  return serve([&] {
    auto& [gpus, size] = context_stack();
    require(size < gpus.size(), kNotSupported);
    gpus[size] = &gpu_of(context);
    ++size;
  });
}

Result cuCtxPopCurrent_v2(void** context) {
  return serve([&] {
    auto& [gpus, size] = context_stack();
    require(size > 0, kInvalidContext);
    *context = gpus[--size];
  });
}

Result cuCtxEnablePeerAccess(void* peer, unsigned flags) {
  return serve([&] {
    require(&gpu_of(peer) != &current_gpu(), kInvalidContext);
    require(flags == 0, kInvalidValue);
    throw Result{kPeerAccessUnsupported};  // The two are of different generations.
  });
}

Result cuStreamCreate(void** stream, unsigned flags) {
  return serve([&] {
    require(flags <= 1, kInvalidValue);
    Stream& created = current_gpu().streams.emplace_back(current_gpu());
    created.is_blocking = flags == 0;
    *stream = &created;
  });
}

Result cuStreamSynchronize(void* handle) {
  return serve([&] {
    Stream& stream = current_gpu().stream(handle);
    ++machine().waits;
    stream.run_until(stream.given());
    require(stream.gpu.error == kSuccess, stream.gpu.error);
  });
}

Result cuCtxSynchronize() {
  return serve([&] {
    Gpu& gpu = current_gpu();
    ++machine().waits;
    gpu.default_stream.run_until(gpu.default_stream.given());
    for (Stream& stream : gpu.streams) stream.run_until(stream.given());
    require(gpu.error == kSuccess, gpu.error);
  });
}

Result cuStreamWaitEvent(void* stream, void* handle, unsigned flags) {
  return serve([&] {
    require(flags == 0, kInvalidValue);
    current_gpu().stream(stream).enqueue([event = *find_event(handle)] {
      if (event.stream != nullptr) event.stream->run_until(event.count);
    });
  });
}

Result cuEventCreate(void** event, unsigned flags) {
  return serve([&] {
    require(flags < 8, kInvalidValue);
    *event = &current_gpu().events.emplace_back(Event{.gpu = &current_gpu()});
  });
}

Result cuEventRecord(void* handle, void* stream) {
  return serve([&] {
    Event& event = *find_event(handle);
    require(event.gpu == &current_gpu(), kInvalidHandle);
    event.stream = &event.gpu->stream(stream);
    event.count = event.stream->given();
  });
}

Result cuEventSynchronize(void* handle) {
  return serve([&] {
    const Event& event = *find_event(handle);
    if (event.stream == nullptr || event.stream->done >= event.count) return;
    ++machine().waits;
    event.stream->run_until(event.count);
    require(event.gpu->error == kSuccess, event.gpu->error);
  });
}

Result cuEventDestroy_v2(void* handle) {
  return serve([&] {
    const auto event = find_event(handle);
    event->gpu->events.erase(event);
  });
}

Result cuMemAlloc_v2(Address* address, std::size_t bytes) {
  return serve([&] {
    Gpu& gpu = current_gpu();
    require(bytes > 0, kInvalidValue);
    *address = gpu.allocate(static_cast<std::int64_t>(bytes));
    require(*address != 0, kOutOfMemory);
    ++machine().allocations;
  });
}

Result cuMemFree_v2(Address address) {
  return serve([&] {
    require(current_gpu().free(address), kInvalidValue);
    ++machine().frees;
  });
}

Result cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  return serve([&] {
    require(bytes > 0 && flags == 0, kInvalidValue);
    *pointer = current_gpu().pinned.emplace_back(new std::byte[bytes]).get();
  });
}

Result cuMemcpyHtoDAsync_v2(Address target, const void* host, std::size_t bytes, void* stream) {
  return serve(
      [&] { enqueue_copy(stream, on_gpu(current_gpu(), target, bytes), on_host(host), bytes); });
}

Result cuMemcpyDtoHAsync_v2(void* host, Address source, std::size_t bytes, void* stream) {
  return serve(
      [&] { enqueue_copy(stream, on_host(host), on_gpu(current_gpu(), source, bytes), bytes); });
}

Result cuMemcpyPeerAsync(Address target, void* target_context, Address source, void* source_context,
                         std::size_t bytes, void* stream) {
  return serve([&] {
    enqueue_copy(stream, on_gpu(gpu_of(target_context), target, bytes),
                 on_gpu(gpu_of(source_context), source, bytes), bytes);
  });
}

Result cuModuleLoadData(void** module, const char* bytes) {
  return serve([&] {
    Gpu& gpu = current_gpu();
    const std::optional<Image> image = Image::decode(bytes);
    require(image.has_value(), kInvalidImage);
    require(runs_on(*image, gpu), kNoBinaryForGpu);
    require(machine().module_bytes <= gpu.memory.capacity - gpu.memory.in_use(), kOutOfMemory);
    try {
      *module = gpu.modules.emplace_back(std::make_shared<Kernel>(image->source)).get();
    } catch (const CompileError& error) {
      fmt::print(stderr, "emulated sm_{}: {}\n", gpu.architecture, error.what());
      throw Result{kInvalidImage};
    }
  });
}

Result cuModuleUnload(void* module) {
  return serve([&] { current_gpu().modules.erase(find_module(module)); });
}

Result cuModuleGetFunction(void** function, void* module, const char* name) {
  return serve([&] {
    require((*find_module(module))->name == name, kNotFound);
    *function = module;
  });
}

Result cuFuncSetAttribute(void* function, int attribute, int value) {
  return serve([&] {
    const int most = (current_gpu().architecture == 90 ? 227 : 99) << 10;
    Kernel& kernel = **find_module(function);
    require(attribute == 8 && value + kernel.code.shared_bytes() <= most, kInvalidValue);
    kernel.most_extra_shared_bytes = value;
  });
}

Result cuLaunchKernelEx(const Launch* launch, void* function, void** values, void** extra) {
  return serve([&] {
    Gpu& gpu = current_gpu();
    const std::shared_ptr<Kernel> kernel = *find_module(function);
    const unsigned groups = launch->grid[0], threads = launch->block[0];
    require(groups > 0 && groups < 1U << 31 && threads > 0 && threads <= kernel->most_threads &&
                launch->shared_bytes <= kernel->most_extra_shared_bytes &&
                (values != nullptr || kernel->parameters.empty()),
            kInvalidValue);
    require(launch->grid[1] * launch->grid[2] * launch->block[1] * launch->block[2] == 1 &&
                extra == nullptr,
            kNotSupported);
    // The one attribute lets a kernel start early, so it must itself wait for the one before.
    for (const Attribute& each : std::span(launch->attributes, launch->attribute_count)) {
      require(each.id == 6 && gpu.architecture >= 90 &&
                  kernel->source.find("{\n  await_earlier_kernels();") != std::string::npos,
              kNotSupported);
    }
    require(machine().launch_failure == kSuccess, machine().launch_failure);
    std::vector<Address> words(kernel->parameters.size());
    for (std::size_t i = 0; i < words.size(); ++i) {
      const void* value = kernel->is_batch ? static_cast<Address*>(values[0]) + i : values[i];
      std::memcpy(&words[i], value, kernel->parameters[i].bytes);
    }
    gpu.stream(launch->stream)
        .enqueue([&gpu, loaded = std::weak_ptr(kernel), words, groups, threads,
                  extra_bytes = launch->shared_bytes] {
          require(!loaded.expired(), kLaunchFailed);
          if (void* room = loaded.lock()->code.find("frit_extra_shared_bytes"))
            *static_cast<unsigned*>(room) = extra_bytes;
          run(gpu, *loaded.lock(), words, groups, threads);
        });
    ++machine().launches;
    if (machine().launched != nullptr) machine().launched->push_back(kernel->source);
  });
}

}  // extern "C"
}  // namespace frit::emulation::cuda
