#include "backends/cuda/function.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

namespace frit::cuda {
namespace {

// The driver reads as many bytes as a parameter has from the start of its value.
static_assert(std::endian::native == std::endian::little);

class Function final : public gpu::Function {
 public:
  Function(Context& context, const std::string& image, int group_size)
      : context_(context),
        group_size_(static_cast<unsigned>(group_size)),
        module_(nullptr, {&context}) {
    const Current current(context);
    ModuleHandle loaded = nullptr;
    current.call(driver().load_module, &loaded, image.c_str());
    module_.reset(loaded);
    current.call(driver().get_function, &handle_, loaded, gpu::kEntryName);
  }

  void launch(std::span<const Bits> values, std::int64_t groups) override {
    internal_check(groups <= std::numeric_limits<std::int32_t>::max(), "too many workgroups");
    std::array<void*, kParameterBytes> pointers;  // A parameter takes a byte at least.
    internal_check(values.size() <= pointers.size(), "too many parameters");
    std::ranges::transform(values, pointers.begin(),
                           [](const Bits& value) { return const_cast<Bits*>(&value); });
    const Current current(context_);
    // The driver may have to find room for the threads' local memory.
    context_.device.allocator().making_room([&] {
      current.call(driver().launch, handle_, static_cast<unsigned>(groups), 1, 1, group_size_, 1, 1,
                   0, current.stream(), pointers.data(), nullptr);
    });
  }

 private:
  struct Unload {
    void operator()(ModuleHandle loaded) const noexcept {
      context->clean_up([&] { driver().unload_module(loaded); });
    }
    Context* context;
  };

  Context& context_;
  unsigned group_size_;
  std::unique_ptr<OpaqueModule, Unload> module_;
  FunctionHandle handle_ = nullptr;
};

}  // namespace

std::unique_ptr<gpu::Function> load_function(Context& context, const std::string& image,
                                             int group_size) {
  return std::make_unique<Function>(context, image, group_size);
}

}  // namespace frit::cuda
