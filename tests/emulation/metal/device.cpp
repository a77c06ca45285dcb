#include "emulation/metal/buffer.hpp"
#include "emulation/metal/commands.hpp"
#include "emulation/metal/controls.hpp"
#include "emulation/metal/library.hpp"

namespace frit::emulation::metal {
namespace {

constexpr Word kFamilyMetal3 = 5001;
constexpr Word kShared = 0;
constexpr Word kPrivate = 32;

class Device final : public Object {
 public:
  explicit Device(Model model) : model_(model), working_set_(controls().working_set) {}

  bool responds_to(std::string_view selector) const override {
    return selector == "supportsFamily:" || Object::responds_to(selector);
  }

  std::optional<Word> receive(Message& message) override {
    const bool has_metal_3 =
        model_ == Model::kVirtual ? controls().has_math_mode : model_ != Model::kBeforeMetal3;
    if (message.is("name")) return autoreleased_string(name());
    if (message.is("supportsFamily:"))
      return message.take() == kFamilyMetal3 && has_metal_3 && model_ != Model::kVirtual;
    if (message.is("isLowPower")) return model_ == Model::kIntegrated;
    require(has_metal_3, "a device without Metal 3 was put to use");
    if (message.is("hasUnifiedMemory")) return model_ != Model::kDiscrete;
    if (message.is("recommendedMaxWorkingSetSize"))
      return model_ == Model::kVirtual ? 0 : working_set_;
    if (message.is("maxBufferLength")) return longest_buffer();
    if (message.is("maxThreadgroupMemoryLength")) return kThreadgroupMemory;
    if (message.is("newCommandQueue")) return owned(make_command_queue(shared_from_this()));
    if (message.is("newBufferWithLength:options:")) return new_buffer(message);
    if (message.is("newLibraryWithSource:options:error:")) return new_library(message);
    if (message.is("newComputePipelineStateWithFunction:error:")) {
      return new_pipeline(*this, message);
    }
    return std::nullopt;
  }

 private:
  std::string name() const {
    constexpr const char* kNames[] = {"Apple silicon", "discrete GPU", "integrated GPU", "old GPU",
                                      "Apple Paravirtual device"};
    return std::string("Emulated ") + kNames[static_cast<int>(model_)];
  }

  Word longest_buffer() const { return working_set_ / 2; }

  Word new_buffer(Message& message) {
    const Word length = message.take();
    const Word options = message.take();
    require(length > 0 && length <= longest_buffer(), "a buffer has a bad length");
    require(options == kShared || options == kPrivate, "a buffer has unknown options");
    if (controls().live_bytes + static_cast<std::int64_t>(length) > controls().capacity) return 0;
    return owned(std::make_shared<Buffer>(shared_from_this(), length, options == kShared));
  }

  Model model_;
  Word working_set_;
};

}  // namespace

extern "C" Word MTLCopyAllDevices() {  // NOLINT(readability-identifier-naming)
  const auto lock = lock_runtime();
  std::vector<std::shared_ptr<Object>> devices;
  for (const Model model : controls().models) devices.push_back(std::make_shared<Device>(model));
  if (controls().hides_list) devices.clear();
  return owned_array(std::move(devices));
}

extern "C" Word MTLCreateSystemDefaultDevice() {  // NOLINT(readability-identifier-naming)
  const auto lock = lock_runtime();
  return controls().models.empty() ? 0 : owned(std::make_shared<Device>(controls().models[0]));
}

}  // namespace frit::emulation::metal
