#include "backends/opencl/queue.hpp"

#include <utility>

namespace frit::opencl {
namespace {

/// Drivers queue without limit, and each waiting launch holds memory. So one launch in this many is
/// a milestone, which waits for the milestone before it.
constexpr std::int64_t kMilestoneDistance = 256;

bool means_no_room(cl::Status status) {
  return status == cl::kAllocationFailure || status == cl::kOutOfResources ||
         status == cl::kOutOfHostMemory || status == cl::kInvalidBufferSize;
}

}  // namespace

Queue::Queue(const Properties& properties, std::string name) : name_(std::move(name)) {
  const std::intptr_t choices[] = {cl::kContextPlatform,
                                   reinterpret_cast<std::intptr_t>(properties.platform), 0};
  context_ =
      cl::create(name_, cl::api().create_context, choices, 1, &properties.device, nullptr, nullptr);
  queue_ = cl::create(name_, cl::api().create_command_queue, context(), properties.device, 0);
}

cl::Owned<cl::Memory> Queue::allocate(std::int64_t bytes) {
  cl::Status status = cl::kSuccess;
  const auto size = static_cast<cl::Size>(bytes);
  cl::Memory memory = cl::api().create_buffer(context(), cl::kReadWrite, size, nullptr, &status);
  cl::Owned<cl::Memory> owned(memory);
  if (means_no_room(status)) return nullptr;
  cl::check(status, name_, "clCreateBuffer");
  // Most drivers allocate at first use. Force it now, while frit's allocator can still make room.
  status = cl::api().enqueue_migrate_mem_objects(queue_.get(), 1, &memory, cl::kContentUndefined, 0,
                                                 nullptr, nullptr);
  if (means_no_room(status)) return nullptr;
  return owned;
}

void Queue::write(cl::Memory memory, std::size_t offset, const std::byte* host,
                  std::int64_t bytes) {
  cl::call(name_, cl::api().enqueue_write_buffer, queue_.get(), memory, cl::kBlocking, offset,
           static_cast<cl::Size>(bytes), host, 0, nullptr, nullptr);
}

void Queue::read(cl::Memory memory, std::size_t offset, std::byte* host, std::int64_t bytes) {
  cl::call(name_, cl::api().enqueue_read_buffer, queue_.get(), memory, cl::kBlocking, offset,
           static_cast<cl::Size>(bytes), host, 0, nullptr, nullptr);
}

void Queue::launch(cl::Kernel kernel, std::int64_t groups, cl::Size group_size) {
  const cl::Size threads = static_cast<cl::Size>(groups) * group_size;
  const std::lock_guard lock(launch_mutex_);
  const bool is_milestone = ++launches_ % kMilestoneDistance == 0;
  cl::Event event = nullptr;
  cl::call(name_, cl::api().enqueue_nd_range_kernel, queue_.get(), kernel, 1, nullptr, &threads,
           &group_size, 0, nullptr, is_milestone ? &event : nullptr);
  cl::Owned<cl::Event> earlier;
  if (is_milestone) earlier = std::exchange(last_milestone_, cl::Owned<cl::Event>(event));
  cl::call(name_, cl::api().flush, queue_.get());
  if (cl::Event awaited = earlier.get()) cl::call(name_, cl::api().wait_for_events, 1, &awaited);
}

void Queue::finish() { cl::call(name_, cl::api().finish, queue_.get()); }

void Queue::drain() noexcept { cl::api().finish(queue_.get()); }

}  // namespace frit::opencl
