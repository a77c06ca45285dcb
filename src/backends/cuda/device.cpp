#include "backends/cuda/device.hpp"

#include <atomic>
#include <bit>
#include <limits>
#include <optional>

#include "backends/gpu/backends.hpp"

namespace frit::cuda {
namespace {

constexpr std::intptr_t kNoStream = -1, kLegacyStream = 1;
/// From this architecture on, the dialect's kernels wait for earlier ones by themselves.
constexpr int kFirstToOverlap = 90;

/// Makes all later work of one stream wait for what another has been given so far. A stream that is
/// left out is frit's own in that context.
void order(Context& earlier, Context& later, std::optional<std::intptr_t> first = {},
           std::optional<std::intptr_t> second = {}) {
  const auto stream_in = [](const Current& current, std::optional<std::intptr_t> given) {
    return given ? std::bit_cast<StreamHandle>(*given) : current.stream();
  };
  const Current recording(earlier);
  EventHandle event = nullptr;
  recording.call(driver().create_event, &event, Driver::kUntimedEvent);
  // The driver keeps a destroyed event for as long as it is waited for.
  const std::unique_ptr<OpaqueEvent, int (*)(EventHandle)> owner(event,
                                                                 driver().destroy_event.function);
  recording.call(driver().record_event, event, stream_in(recording, first));
  const Current waiting(later);
  waiting.call(driver().wait_for_event, stream_in(waiting, second), event, 0);
}

/// A loaded cubin, or PTX.
class LoadedFunction final : public gpu::Function {
 public:
  LoadedFunction(Context& context, const std::string& image, const gpu::Source& source,
                 bool overlaps)
      : context_(context),
        launch_{.group_size = static_cast<unsigned>(source.workgroups.size),
                .extra_shared_bytes = static_cast<unsigned>(source.extra_shared_bytes),
                .overlaps = overlaps},
        module_(nullptr, {&context}) {
    const Current current(context);
    ModuleHandle loaded = nullptr;
    current.call(driver().load_module, &loaded, image.c_str());
    module_.reset(loaded);
    current.call(driver().get_function, &launch_.function, loaded, gpu::kEntryName);
    if (source.extra_shared_bytes == 0) return;
    current.call(driver().set_attribute, launch_.function, Driver::kMostExtraSharedBytes,
                 source.extra_shared_bytes);
  }

  void launch(std::span<const Bits> values, std::int64_t groups) override {
    internal_check(groups <= std::numeric_limits<std::int32_t>::max(), "too many workgroups");
    Launcher::Launch own = launch_;
    own.groups = static_cast<unsigned>(groups);
    context_.launcher.launch(own, values, was_taken_.load(std::memory_order_relaxed));
    was_taken_.store(true, std::memory_order_relaxed);
  }

 private:
  struct Unload {
    void operator()(ModuleHandle loaded) const noexcept {
      context->clean_up([&] { driver().unload_module(loaded); });
    }
    Context* context;
  };

  Context& context_;
  Launcher::Launch launch_;
  std::unique_ptr<OpaqueModule, Unload> module_;
  std::atomic<bool> was_taken_ = false;
};

}  // namespace

Device::Device(int own_index, const Properties& properties,
               std::shared_ptr<const Compiler> compiler)
    : gpu::Device("cuda", own_index, cuda::dialect(),
                  {.shared_bytes = properties.shared_bytes,
                   .parameter_bytes = Launcher::kParameterBytes,
                   .most_threads = std::numeric_limits<std::int64_t>::max(),
                   .builds_in_parallel = true,
                   .atomic_bytes = 8}),
      architecture_(properties.architecture),
      uuid_(properties.uuid),
      compiler_(std::move(compiler)),
      context_(*this, properties.ordinal) {
  using runtime::Convolution;
  implementations.add<Convolution>(
      {.library = "cuDNN",
       .takes =
           [this](const Convolution& convolution) {
             return allocator().making_room([&] { return convolver_.takes(convolution); });
           },
       .run =
           [this](const Convolution& convolution, const runtime::Addresses& at) {
             allocator().making_room([&] {
               convolver_.convolve(convolution, at.inputs[0], at.inputs[1], at.outputs[0],
                                   allocator());
             });
           }});
  if (architecture_ < Attender::kFirstArchitecture) return;
  implementations.add<runtime::Attention>({.library = "tensor cores",
                                           .takes = Attender::takes,
                                           .run = std::bind_front(&Attender::attend, &attender_),
                                           .abilities = {.strided = ~0U}});
}

std::unique_ptr<gpu::Function> Device::build(const gpu::Source& source) {
  check_not_inherited();
  std::string image;
  bool overlaps = false;
  try {
    Target target = compiler_->target_for(architecture_);
    target.is_specific = source.is_for_one_architecture;
    // In a user's source, a load that is marked as read-only could move ahead of the wait.
    overlaps = target.architecture >= kFirstToOverlap && !source.is_native;
    image = compiler_->load_or_compile(source.text, target);
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}: {}.", name, error.what());
  }
  return std::make_unique<LoadedFunction>(context_, image, source, overlaps);
}

void Device::upload(std::byte* target, const std::byte* host, std::int64_t bytes) {
  uploader_.upload(Current(context_), target, host, bytes);
}

void Device::download(std::byte* host, const std::byte* source, std::int64_t bytes) {
  const Current current(context_);
  current.call(driver().download, host, address_of(source), bytes, current.stream());
  current.call(driver().synchronize, current.stream());
}

bool Device::copy_from_peer(std::byte* target, runtime::Device& peer, const std::byte* source,
                            std::int64_t bytes) {
  if (peer.kind != kind) return false;
  Context& other = static_cast<Device&>(peer).context_;
  ContextHandle source_context = Current(other).handle();
  const Current current(context_);
  // This fails if it was done before, or if the driver has to go through the host.
  driver().enable_peer(source_context, 0);
  order(other, context_);
  current.call(driver().copy_peer, address_of(target), current.handle(), address_of(source),
               source_context, bytes, current.stream());
  // The peer may reuse the source's block as soon as this returns.
  order(context_, other);
  return true;
}

void Device::synchronize() {
  if (!context_.is_started()) return;
  const Current current(context_);
  current.call(driver().synchronize, current.stream());
}

std::intptr_t Device::stream() {
  const Current current(context_);
  context_.launcher.stop_handing_over();
  return std::bit_cast<std::intptr_t>(current.stream());
}

void Device::order_before(std::intptr_t other) {
  check_not_inherited();
  context_.launcher.stop_handing_over();
  if (other != kNoStream) order(context_, context_, {}, other);
}

void Device::order_after(std::intptr_t other) {
  if (other == kLegacyStream) return order(context_, context_, other);
  // Any other may be unknown, another thread's, or destroyed by now.
  Current(context_).call(driver().synchronize_context);
}

void Device::while_current(const std::function<void()>& work) {
  const Current current(context_);
  work();
}

std::string_view Device::matmul_library(DType dtype) const {
  return cublas_multiplies(dtype, architecture_) ? "cuBLAS" : "";
}

void Device::multiply(const runtime::Matmul& matmul, const std::byte* a, const std::byte* b,
                      std::byte* result, const runtime::Epilogue*) {
  allocator().making_room([&] { multiplier_.multiply(Current(context_), matmul, a, b, result); });
}

std::byte* Device::acquire(std::int64_t bytes) {
  const Current current(context_);
  Address address = 0;
  const int result = driver().allocate(&address, bytes);
  if (result == Driver::kOutOfMemory) return nullptr;
  current.check(driver().allocate.name, result);
  return std::bit_cast<std::byte*>(address);
}

void Device::release(std::byte* block, std::int64_t) {
  context_.clean_up([&] { driver().free(address_of(block)); });
}

}  // namespace frit::cuda
