#include "backends/gpu/backends.hpp"

namespace frit::opencl {
namespace {

// Loads of halves are part of the core, so no device needs `cl_khr_fp16`. Narrowing takes integers
// alone: AMD's compiler merges a multiplication into `vstore_half_rte`, even without contraction,
// and so skips a rounding.
constexpr std::string_view kPrelude = R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
float from_float16(ushort bits) { return vload_half(0, (const half*)&bits); }
ushort to_float16(float value) {
  const uint bits = as_uint(value), magnitude = bits & 0x7fffffffu, exponent = magnitude >> 23;
  const bool is_normal = exponent > 112u;
  const uint digits = is_normal ? magnitude - (112u << 23) : (magnitude & 0x7fffffu) | 0x800000u;
  const uint dropped = is_normal ? 13u : min(126u - exponent, 25u);
  const uint rounded = (digits + (1u << (dropped - 1u)) - 1u + (digits >> dropped & 1u)) >> dropped;
  return (bits >> 16 & 0x8000u) | (magnitude > 0x7f800000u ? 0x7e00u : min(rounded, 0x7c00u));
}
)";

// OpenCL 1.2 has no addresses, so a buffer comes as a memory object and a number of bytes into it.
std::string head(const std::vector<gpu::Declaration>& declarations, gpu::Workgroups workgroups) {
  std::string list;
  std::string pointers;
  for (const auto& [parameter, type, name] : declarations) {
    list += list.empty() ? "\n    " : ",\n    ";
    if (parameter.is_buffer) {
      list += fmt::format("{0} {1}_memory, ulong {1}_offset", type, name);
      pointers +=
          fmt::format("  {0} {1} = {1}_memory + {1}_offset / sizeof(*{1}_memory);\n", type, name);
    } else {
      list += fmt::format("{} {}", type, name);
    }
  }
  return fmt::format("kernel __attribute__((reqd_work_group_size({}, 1, 1))) void {}({}) {{\n{}",
                     workgroups.size, gpu::kEntryName, list, pointers);
}

// Core OpenCL has atomics for 32-bit integers. All else is a compare-and-swap loop, which for 64
// bits needs only the most common of the extensions.
std::string atomic(const gpu::Atomic& atomic) {
  const std::string_view type = gpu::short_type_name(atomic.type);
  const std::string_view name = traits(atomic.combine).name;
  const bool is_wide = size_of(atomic.type) == 8;
  if (is_integer(atomic.type) && !is_wide) {
    return fmt::format("atomic_{}((volatile {}{}*){}, {});", name, atomic.memory, type,
                       atomic.pointer, atomic.value);
  }
  const std::string result =
      atomic.combine != ir::Op::kAdd ? fmt::format("{}(as_{}(old), {})", name, type, atomic.value)
      : is_integer(atomic.type)      ? fmt::format("old + as_ulong({})", atomic.value)
                                     : fmt::format("as_{}(old) + {}", type, atomic.value);
  return fmt::format(
      "for ({0} old = 0, seen; (seen = {1}_cmpxchg((volatile {2}{0}*){3}, old, as_{0}({4}))) != "
      "old;) old = seen;",
      is_wide ? "ulong" : "uint", is_wide ? "atom" : "atomic", atomic.memory, atomic.pointer,
      result);
}

constexpr gpu::Dialect kDialect{
    .prelude = kPrelude,
    .type_name = gpu::short_type_name,
    .head = head,
    .atomic = atomic,
    .device_memory = "global ",
    .shared_memory = "local ",
    .constant_memory = "constant ",
    .thread_index = "get_local_id(0)",
    .group_index = "get_group_id(0)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .bitcast = "as_{}({})",
    // NVIDIA's driver has the same assembler as CUDA. No launch has an offset.
    .hidden_zero = "((uint)get_global_offset(0) & (2u * {} + 1u))",
    // PoCL 3.1 can corrupt a bool that lives across a barrier, when it vectorises a workgroup.
    .truth_type = "uchar",
    .bytes_per_buffer = 16,
};

}  // namespace

const gpu::Dialect& dialect() { return kDialect; }

}  // namespace frit::opencl
