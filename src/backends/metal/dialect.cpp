#include "backends/gpu/backends.hpp"

namespace frit::metal {
namespace {

// Turning fast math off is not enough: Metal still contracts within an expression.
constexpr std::string_view kPrelude = R"(#include <metal_stdlib>
#pragma clang fp contract(off)
using namespace metal;
inline float from_float16(ushort bits) { return (float)as_type<half>(bits); }
inline ushort to_float16(float value) { return as_type<ushort>((half)value); }
template <typename Pointer>
inline void add_float(Pointer bits, float value) {
  uint old = 0;
  while (!atomic_compare_exchange_weak_explicit(bits, &old, as_type<uint>(as_type<float>(old) + value),
                                                memory_order_relaxed, memory_order_relaxed)) {}
}
)";

// The parameters are one argument buffer of 64-bit words, in which a buffer is its GPU address.
std::string head(const std::vector<gpu::Declaration>& declarations, gpu::Workgroups workgroups) {
  std::string members;
  std::string values;
  for (const auto& [parameter, type, name] : declarations) {
    members += fmt::format("  {} {};\n", parameter.is_buffer ? type : "ulong", name);
    const std::string word = "arguments." + name;
    values +=
        fmt::format("  {} {} = {};\n", type, name,
                    parameter.is_buffer         ? word
                    : parameter.type == float32 ? fmt::format("as_type<float>((uint){})", word)
                                                : fmt::format("({}){}", type, word));
  }
  return fmt::format(R"(struct Arguments {{
{}}};
[[kernel, max_total_threads_per_threadgroup({})]] void {}(
    constant Arguments& arguments [[buffer(0)]],
    uint thread_index [[thread_position_in_threadgroup]],
    uint group_index [[threadgroup_position_in_grid]]) {{
{})",
                     members, workgroups.size, gpu::kEntryName, values);
}

// `atomic_float` cannot lie in a threadgroup's memory, so floats are added by swapping their bits.
std::string atomic(const gpu::Atomic& atomic) {
  if (size_of(atomic.type) == 8)
    fail<TypeError>("Metal has no atomics of 64 bits. Use a 32-bit dtype.");
  const std::string pointer = fmt::format("({}atomic_{}*){}", atomic.memory,
                                          atomic.type == int32 ? "int" : "uint", atomic.pointer);
  if (is_floating(atomic.type)) return fmt::format("add_float({}, {});", pointer, atomic.value);
  return fmt::format("atomic_fetch_{}_explicit({}, {}, memory_order_relaxed);",
                     traits(atomic.combine).name, pointer, atomic.value);
}

constexpr gpu::Dialect kDialect{
    .prelude = kPrelude,
    .type_name = gpu::short_type_name,
    .head = head,
    .atomic = atomic,
    .device_memory = "device ",
    .shared_memory = "threadgroup ",
    .constant_memory = "constant ",
    .thread_index = "thread_index",
    .group_index = "group_index",
    .barrier = "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device)",
    .bitcast = "as_type<{}>({})",
};

}  // namespace

const gpu::Dialect& dialect() { return kDialect; }

}  // namespace frit::metal
