#pragma once

// What all uses of oneDNN's primitives share. Only for a build that has it.

#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <string_view>

#include "base/error.hpp"
#include "runtime/cache.hpp"
#include "runtime/parallel.hpp"

namespace frit::cpu::onednn {

using Format = dnnl::memory::desc;
inline constexpr auto kFloat32 = dnnl::memory::data_type::f32;

inline const dnnl::engine& engine() {
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *cpu;
}

/// With scratch memory from the caller, several threads may run one primitive at once.
inline dnnl::primitive_attr attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

inline dnnl::memory memory_at(const Format& format, const void* data) {
  return {format, engine(), const_cast<void*>(data)};
}

/// The `Prepared` for a problem that `key` spells out. Primitives take about a millisecond to make,
/// and are made for the number of threads that they will have.
template <typename Prepared>
std::shared_ptr<const Prepared> prepare(Key key, const auto& problem) {
  constexpr std::size_t kCapacity = 10'000;  // In words of keys: several hundred problems.
  static auto* const cache = new runtime::Cache<Prepared>(kCapacity);
  key.push_back(runtime::thread_count());
  return cache->get(key, [&] { return std::make_shared<Prepared>(problem); });
}

/// Does the work, and throws oneDNN's errors as frit's, or as the heap's.
void guarded(std::string_view op, const auto& work) {
  try {
    work();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    fail<DeviceError>("{}: oneDNN failed: {}.", op, error.what());
  }
}

}  // namespace frit::cpu::onednn
