#include "emulation/metal/commands.hpp"

#include <cfenv>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <utility>

#include "emulation/metal/buffer.hpp"
#include "emulation/metal/controls.hpp"
#include "emulation/metal/library.hpp"

namespace frit::emulation::metal {
namespace {

enum Status : Word { kNotEnqueued = 0, kCommitted = 2, kCompleted = 4, kError = 5 };

constexpr int kPageFault = 3;
constexpr std::size_t kQueueLength = 64;
constexpr Word kMostBytes = 4096;

struct Size {
  Word width, height, depth;
};

struct CommandBuffer;

struct Queue final : Object {
  explicit Queue(std::shared_ptr<Object> own_device) : device(std::move(own_device)) {}
  std::optional<Word> receive(Message& message) override;

  std::shared_ptr<Object> device;
  std::deque<std::shared_ptr<CommandBuffer>> waiting;
};

struct CommandBuffer final : Object {
  explicit CommandBuffer(Queue& own_queue) : queue(own_queue) {}
  std::optional<Word> receive(Message& message) override;

  void run() {
    error = std::exchange(controls().next_error, 0);
    description = "The test asked for this";
    try {
      for (const auto& command : commands) {
        if (error == 0) command();
      }
    } catch (const Fault& fault) {
      error = kPageFault;
      description = std::string("Caused GPU Address Fault Error: ") + fault.what();
    }
    commands.clear();
    status = error == 0 ? kCompleted : kError;
  }

  Queue& queue;
  std::vector<std::function<void()>> commands;
  Status status = kNotEnqueued;
  bool is_encoding = false;
  int error = 0;
  std::string description;
};

class Encoder : public Object {
 public:
  explicit Encoder(CommandBuffer& target)
      : target_(std::static_pointer_cast<CommandBuffer>(target.shared_from_this())) {
    require(target.status == kNotEnqueued, "a command buffer was used after its commit");
    require(!std::exchange(target.is_encoding, true), "a command buffer has two open encoders");
  }
  ~Encoder() override { require(target_ == nullptr, "an encoder was released before its end"); }

  std::optional<Word> receive(Message& message) final {
    require(target_ != nullptr, "an encoder was used after its end");
    if (message.is("endEncoding")) {
      std::exchange(target_, nullptr)->is_encoding = false;
    } else if (!encode(message)) {
      return std::nullopt;
    }
    return 0;
  }

 protected:
  /// False if it has no such method.
  virtual bool encode(Message& message) = 0;

  void add(std::function<void()> command) { target_->commands.push_back(std::move(command)); }

  void require_own(const Object& device) const {
    require(&device == target_->queue.device.get(), "an object is another device's");
  }

  std::shared_ptr<Buffer> take_buffer(Message& message) const {
    auto buffer = message.take_object<Buffer>();
    require_own(*buffer->device);
    return buffer;
  }

 private:
  std::shared_ptr<CommandBuffer> target_;
};

class BlitEncoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  bool encode(Message& message) override {
    if (!message.is("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:")) return false;
    const auto from = take_buffer(message);
    const Word from_offset = message.take();
    const auto to = take_buffer(message);
    const Word to_offset = message.take();
    const Word size = message.take();
    require((from_offset | to_offset | size) % 4 == 0, "a copy is not in multiples of 4 bytes");
    require(from_offset + size <= from->length && to_offset + size <= to->length,
            "a copy passes the end of a buffer");
    add([=] { std::memcpy(to->contents() + to_offset, from->contents() + from_offset, size); });
    return true;
  }
};

/// Has this thread flush subnormals, or keep them, for as long as it lives.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flushes) {
    std::fegetenv(&before_);
    std::fenv_t wanted = before_;
#if defined(__x86_64__)
    wanted.__mxcsr |= flushes ? 0x8040 : 0;
#else
    wanted.__fpcr |= flushes ? 1 << 24 : 0;
#endif
    std::fesetenv(&wanted);
  }
  ~SubnormalMode() { std::fesetenv(&before_); }
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;

 private:
  std::fenv_t before_{};
};

/// It does not keep its buffers alive, since Metal does not promise that.
struct Dispatch {
  void allow_buffers(bool is_running) const {
    for (const auto& [buffer, usage] : uses) {
      require(!buffer.expired(), "a buffer was released while work on it was waiting");
      buffer.lock()->allow(is_running ? usage : 0);
    }
  }

  void operator()() const {
    ++controls().dispatches_run;
    allow_buffers(true);
    try {
      const SubnormalMode mode(controls().flushes_subnormals);
      pipeline->kernel->code.run(bytes.data(), static_cast<std::int64_t>(groups),
                                 static_cast<int>(threads));
    } catch (const Fault&) {
      allow_buffers(false);
      throw;
    }
    allow_buffers(false);
  }

  std::shared_ptr<Pipeline> pipeline;
  std::vector<std::byte> bytes;
  std::map<std::weak_ptr<Buffer>, Word, std::owner_less<>> uses;
  Word groups = 0, threads = 0;
};

class ComputeEncoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  bool encode(Message& message) override {
    if (message.is("setComputePipelineState:")) {
      next_.pipeline = message.take_object<Pipeline>();
      require_own(next_.pipeline->device);
    } else if (message.is("setBytes:length:atIndex:")) {
      const auto* bytes = message.take<const std::byte*>();
      const Word length = message.take();
      require(length <= kMostBytes, "setBytes takes at most 4 KB");
      require(message.take() == 0, "kernels only have a buffer 0");
      next_.bytes.assign(bytes, bytes + length);
    } else if (message.is("useResource:usage:")) {
      Word& usage = next_.uses[take_buffer(message)];
      usage |= message.take();
    } else if (message.is("dispatchThreadgroups:threadsPerThreadgroup:")) {
      dispatch(message);
    } else {
      return false;
    }
    return true;
  }

  void dispatch(Message& message) {
    next_.groups = take_row(message);
    next_.threads = take_row(message);
    require(next_.pipeline != nullptr, "a dispatch has no pipeline");
    require(next_.threads <= next_.pipeline->kernel->most_threads, "a threadgroup is too large");
    require(next_.bytes.size() >= next_.pipeline->kernel->argument_bytes, "buffer 0 is too short");
    add(next_);
  }

  static Word take_row(Message& message) {
    const auto [width, height, depth] = message.take<Size>();
    require(width > 0 && width >> 32 == 0 && height == 1 && depth == 1,
            "a dispatch has a bad size");
    return width;
  }

  Dispatch next_;
};

std::optional<Word> Queue::receive(Message& message) {
  if (!message.is("commandBuffer")) return std::nullopt;
  require(waiting.size() < kQueueLength, "the queue is full, so this would block");
  return autoreleased(std::make_shared<CommandBuffer>(*this));
}

std::optional<Word> CommandBuffer::receive(Message& message) {
  if (message.is("computeCommandEncoder")) {
    return autoreleased(std::make_shared<ComputeEncoder>(*this));
  }
  if (message.is("blitCommandEncoder")) return autoreleased(std::make_shared<BlitEncoder>(*this));
  if (message.is("status")) return status;
  if (message.is("error")) return error == 0 ? 0 : autoreleased_error(error, description);
  if (message.is("commit")) {
    require(!is_encoding, "a command buffer was committed with an open encoder");
    require(std::exchange(status, kCommitted) == kNotEnqueued, "a second commit");
    ++controls().commits;
    queue.waiting.push_back(std::static_pointer_cast<CommandBuffer>(shared_from_this()));
    return 0;
  }
  if (!message.is("waitUntilCompleted")) return std::nullopt;
  require(status != kNotEnqueued, "a wait before the commit would never end");
  for (; status == kCommitted; queue.waiting.pop_front()) queue.waiting.front()->run();
  return 0;
}

}  // namespace

std::shared_ptr<Object> make_command_queue(std::shared_ptr<Object> device) {
  return std::make_shared<Queue>(std::move(device));
}

}  // namespace frit::emulation::metal
