#include "backends/opencl/api.hpp"

#include <utility>

#include "base/error.hpp"
#include "platform/vendors.hpp"

namespace frit::opencl::cl {
namespace {

// The codes that frit's calls can give.
constexpr std::pair<Status, std::string_view> kNames[] = {
    {-1, "CL_DEVICE_NOT_FOUND"},
    {-2, "CL_DEVICE_NOT_AVAILABLE"},
    {-3, "CL_COMPILER_NOT_AVAILABLE"},
    {-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
    {-5, "CL_OUT_OF_RESOURCES"},
    {-6, "CL_OUT_OF_HOST_MEMORY"},
    {-11, "CL_BUILD_PROGRAM_FAILURE"},
    {-14, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"},
    {-30, "CL_INVALID_VALUE"},
    {-31, "CL_INVALID_DEVICE_TYPE"},
    {-32, "CL_INVALID_PLATFORM"},
    {-33, "CL_INVALID_DEVICE"},
    {-34, "CL_INVALID_CONTEXT"},
    {-35, "CL_INVALID_QUEUE_PROPERTIES"},
    {-36, "CL_INVALID_COMMAND_QUEUE"},
    {-38, "CL_INVALID_MEM_OBJECT"},
    {-42, "CL_INVALID_BINARY"},
    {-43, "CL_INVALID_BUILD_OPTIONS"},
    {-44, "CL_INVALID_PROGRAM"},
    {-45, "CL_INVALID_PROGRAM_EXECUTABLE"},
    {-46, "CL_INVALID_KERNEL_NAME"},
    {-47, "CL_INVALID_KERNEL_DEFINITION"},
    {-48, "CL_INVALID_KERNEL"},
    {-49, "CL_INVALID_ARG_INDEX"},
    {-50, "CL_INVALID_ARG_VALUE"},
    {-51, "CL_INVALID_ARG_SIZE"},
    {-52, "CL_INVALID_KERNEL_ARGS"},
    {-54, "CL_INVALID_WORK_GROUP_SIZE"},
    {-55, "CL_INVALID_WORK_ITEM_SIZE"},
    {-58, "CL_INVALID_EVENT"},
    {-59, "CL_INVALID_OPERATION"},
    {-61, "CL_INVALID_BUFFER_SIZE"},
    {-63, "CL_INVALID_GLOBAL_WORK_SIZE"},
    {-64, "CL_INVALID_PROPERTY"},
    {-1001, "CL_PLATFORM_NOT_FOUND_KHR"},
};

}  // namespace

const Api& api() {
  // Debuggers and profilers, such as Oclgrind, preload functions that replace the loader's.
  static const auto* const functions = new Api{platform::open_opencl().interposable()};
  return *functions;
}

std::string name_of(Status status) {
  for (const auto& [code, name] : kNames) {
    if (code == status) return std::string(name);
  }
  return fmt::format("error {}", status);
}

void check(Status status, std::string_view who, std::string_view call) {
  if (status == kSuccess) return;
  // Not `kOutOfResources`, with which drivers also report a kernel that crashed or is too large.
  if (status == kAllocationFailure || status == kOutOfHostMemory) {
    fail<MemoryError>("{}: out of memory: {} failed with {}.", who, call, name_of(status));
  }
  fail<DeviceError>("{}: {} failed with {}.", who, call, name_of(status));
}

}  // namespace frit::opencl::cl
