#include "backends/opencl/api.hpp"

#include <dlfcn.h>

#include <utility>

#include "base/error.hpp"
#include "frit/detail/library.hpp"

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

Api open_loader() {
  const detail::Library library({"libOpenCL.so.1", "OpenCL"},
                                {"/System/Library/Frameworks/OpenCL.framework"});
  // Debuggers and profilers, such as Oclgrind, preload functions to stand in for the loader's.
  const auto bind = [&]<typename Pointer>(Pointer& function, const char* name) {
    function = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
    if (function == nullptr) library.bind(function, name);
  };
  Api api{};
  bind(api.get_platform_ids, "clGetPlatformIDs");
  bind(api.get_platform_info, "clGetPlatformInfo");
  bind(api.get_device_ids, "clGetDeviceIDs");
  bind(api.get_device_info, "clGetDeviceInfo");
  bind(api.create_context, "clCreateContext");
  bind(api.release_context, "clReleaseContext");
  bind(api.create_command_queue, "clCreateCommandQueue");
  bind(api.release_command_queue, "clReleaseCommandQueue");
  bind(api.flush, "clFlush");
  bind(api.finish, "clFinish");
  bind(api.wait_for_events, "clWaitForEvents");
  bind(api.release_event, "clReleaseEvent");
  bind(api.create_buffer, "clCreateBuffer");
  bind(api.release_mem_object, "clReleaseMemObject");
  bind(api.enqueue_migrate_mem_objects, "clEnqueueMigrateMemObjects");
  bind(api.enqueue_write_buffer, "clEnqueueWriteBuffer");
  bind(api.enqueue_read_buffer, "clEnqueueReadBuffer");
  bind(api.create_program_with_source, "clCreateProgramWithSource");
  bind(api.create_program_with_binary, "clCreateProgramWithBinary");
  bind(api.build_program, "clBuildProgram");
  bind(api.get_program_info, "clGetProgramInfo");
  bind(api.get_program_build_info, "clGetProgramBuildInfo");
  bind(api.release_program, "clReleaseProgram");
  bind(api.create_kernel, "clCreateKernel");
  bind(api.set_kernel_arg, "clSetKernelArg");
  bind(api.enqueue_nd_range_kernel, "clEnqueueNDRangeKernel");
  bind(api.release_kernel, "clReleaseKernel");
  return api;
}

}  // namespace

const Api& api() {
  static const Api functions = open_loader();
  return functions;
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
