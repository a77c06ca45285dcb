#pragma once

// The part of OpenCL 1.2 that frit uses, declared here so that building needs no headers.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "platform/library.hpp"

namespace frit::opencl::cl {

using platform::Symbol;

using Platform = struct OpaquePlatform*;
using Device = struct OpaqueDevice*;
using Context = struct OpaqueContext*;
using Queue = struct OpaqueQueue*;
using Memory = struct OpaqueMemory*;
using Program = struct OpaqueProgram*;
using Kernel = struct OpaqueKernel*;
using Event = struct OpaqueEvent*;

using Status = std::int32_t;
using Uint = std::uint32_t;
using Flags = std::uint64_t;
using Size = std::size_t;

inline constexpr Status kSuccess = 0;
inline constexpr Status kAllocationFailure = -4;
inline constexpr Status kOutOfResources = -5;
inline constexpr Status kOutOfHostMemory = -6;
inline constexpr Status kInvalidBufferSize = -61;
inline constexpr Status kPlatformNotFound = -1001;

// What can be asked of a platform, a device and a program.
inline constexpr Uint kPlatformVersion = 0x0901;
inline constexpr Uint kPlatformName = 0x0902;
inline constexpr Uint kDeviceType = 0x1000;
inline constexpr Uint kDeviceMaxWorkGroupSize = 0x1004;
inline constexpr Uint kDeviceMaxWorkItemSizes = 0x1005;
inline constexpr Uint kDeviceMaxAllocation = 0x1010;
inline constexpr Uint kDeviceMaxParameterSize = 0x1017;
inline constexpr Uint kDeviceSingleConfig = 0x101B;
inline constexpr Uint kDeviceGlobalMemorySize = 0x101F;
inline constexpr Uint kDeviceLocalMemorySize = 0x1023;
inline constexpr Uint kDeviceEndianLittle = 0x1026;
inline constexpr Uint kDeviceAvailable = 0x1027;
inline constexpr Uint kDeviceCompilerAvailable = 0x1028;
inline constexpr Uint kDeviceName = 0x102B;
inline constexpr Uint kDriverVersion = 0x102D;
inline constexpr Uint kDeviceProfile = 0x102E;
inline constexpr Uint kDeviceVersion = 0x102F;
inline constexpr Uint kDeviceExtensions = 0x1030;
inline constexpr Uint kDeviceLanguageVersion = 0x103D;
inline constexpr Uint kProgramBinarySizes = 0x1165;
inline constexpr Uint kProgramBinaries = 0x1166;
inline constexpr Uint kProgramBuildLog = 0x1183;

inline constexpr Flags kTypeGpu = 1 << 2;
inline constexpr Flags kTypeAll = 0xFFFFFFFF;

inline constexpr Flags kSubnormals = 1 << 0;
inline constexpr Flags kInfinityAndNan = 1 << 1;
inline constexpr Flags kRoundToNearest = 1 << 2;
inline constexpr Flags kCorrectlyRoundedDivideSqrt = 1 << 7;

inline constexpr std::intptr_t kContextPlatform = 0x1084;
inline constexpr Flags kReadWrite = 1 << 0;
inline constexpr Flags kContentUndefined = 1 << 1;
inline constexpr Uint kBlocking = 1;

/// Callbacks, which frit never gives, are `void*` here.
struct Api {
  platform::Library library;
  Symbol<Status(Uint room, Platform*, Uint* count)> get_platform_ids{library, "clGetPlatformIDs"};
  Symbol<Status(Platform, Uint what, Size room, void*, Size* size)> get_platform_info{
      library, "clGetPlatformInfo"};
  Symbol<Status(Platform, Flags type, Uint room, Device*, Uint* count)> get_device_ids{
      library, "clGetDeviceIDs"};
  Symbol<Status(Device, Uint what, Size room, void*, Size* size)> get_device_info{
      library, "clGetDeviceInfo"};

  Symbol<Context(const std::intptr_t* properties, Uint, const Device*, void*, void*, Status*)>
      create_context{library, "clCreateContext"};
  Symbol<Status(Context)> release_context{library, "clReleaseContext"};
  Symbol<Queue(Context, Device, Flags, Status*)> create_command_queue{library,
                                                                      "clCreateCommandQueue"};
  Symbol<Status(Queue)> release_command_queue{library, "clReleaseCommandQueue"};
  Symbol<Status(Queue)> flush{library, "clFlush"};
  Symbol<Status(Queue)> finish{library, "clFinish"};
  Symbol<Status(Uint, const Event*)> wait_for_events{library, "clWaitForEvents"};
  Symbol<Status(Event)> release_event{library, "clReleaseEvent"};

  Symbol<Memory(Context, Flags, Size, void* host, Status*)> create_buffer{library,
                                                                          "clCreateBuffer"};
  Symbol<Status(Memory)> release_mem_object{library, "clReleaseMemObject"};
  Symbol<Status(Queue, Uint, const Memory*, Flags, Uint, const Event*, Event*)>
      enqueue_migrate_mem_objects{library, "clEnqueueMigrateMemObjects"};
  Symbol<Status(Queue, Memory, Uint blocking, Size offset, Size, const void*, Uint, const Event*,
                Event*)>
      enqueue_write_buffer{library, "clEnqueueWriteBuffer"};
  Symbol<Status(Queue, Memory, Uint blocking, Size offset, Size, void*, Uint, const Event*, Event*)>
      enqueue_read_buffer{library, "clEnqueueReadBuffer"};

  Symbol<Program(Context, Uint, const char**, const Size*, Status*)> create_program_with_source{
      library, "clCreateProgramWithSource"};
  Symbol<Program(Context, Uint, const Device*, const Size*, const unsigned char**, Status* each,
                 Status*)>
      create_program_with_binary{library, "clCreateProgramWithBinary"};
  Symbol<Status(Program, Uint, const Device*, const char* options, void*, void*)> build_program{
      library, "clBuildProgram"};
  Symbol<Status(Program, Uint what, Size room, void*, Size* size)> get_program_info{
      library, "clGetProgramInfo"};
  Symbol<Status(Program, Device, Uint what, Size room, void*, Size* size)> get_program_build_info{
      library, "clGetProgramBuildInfo"};
  Symbol<Status(Program)> release_program{library, "clReleaseProgram"};

  Symbol<Kernel(Program, const char* name, Status*)> create_kernel{library, "clCreateKernel"};
  Symbol<Status(Kernel, Uint index, Size, const void*)> set_kernel_arg{library, "clSetKernelArg"};
  Symbol<Status(Queue, Kernel, Uint rank, const Size* offset, const Size* global, const Size* local,
                Uint, const Event*, Event*)>
      enqueue_nd_range_kernel{library, "clEnqueueNDRangeKernel"};
  Symbol<Status(Kernel)> release_kernel{library, "clReleaseKernel"};
};

/// Opens the loader on first use. Throws `DeviceError` if that fails.
const Api& api();

struct Release {
  void operator()(Context context) const { api().release_context(context); }
  void operator()(Queue queue) const { api().release_command_queue(queue); }
  void operator()(Memory memory) const { api().release_mem_object(memory); }
  void operator()(Program program) const { api().release_program(program); }
  void operator()(Kernel kernel) const { api().release_kernel(kernel); }
  void operator()(Event event) const { api().release_event(event); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// As OpenCL's headers spell it.
std::string name_of(Status status);

/// Unless the call succeeded, throws a `MemoryError` or a `DeviceError` that begins with `who`.
void check(Status status, std::string_view who, std::string_view call);

/// Calls a function that returns its status, and checks that.
void call(std::string_view who, const auto& entry, auto... arguments) {
  check(entry(arguments...), who, entry.name);
}

/// The same for one that returns a new object, and gives its status in a last argument.
auto create(std::string_view who, const auto& entry, auto... arguments) {
  Status status = kSuccess;
  Owned<decltype(entry(arguments..., &status))> created(entry(arguments..., &status));
  check(status, who, entry.name);
  return created;
}

/// The answer of a function that is asked first for a text's size and then for the text, or nothing
/// if it has none. `subject` is its arguments up to the size.
template <typename Ask, typename... Subject>
std::string ask_for_text(Ask ask, Subject... subject) {
  Size size = 0;
  if (ask(subject..., 0, nullptr, &size) != kSuccess) return "";
  std::string text(size, '\0');
  if (ask(subject..., size, text.data(), nullptr) != kSuccess) return "";
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

}  // namespace frit::opencl::cl
