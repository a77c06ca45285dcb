#pragma once

// cuDNN's graph interface, which is opened on first need. A plan is built once, and then costs the
// host little. The older interface ranks the engines again at each call, for 0.1 to 0.2 ms.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda/context.hpp"
#include "runtime/allocator.hpp"

namespace frit::cuda {

bool has_cudnn();
/// Its line for `frit::info`.
std::string describe_cudnn();

/// One that works on the context's stream.
DnnHandle start_cudnn(const Current& current);

class Descriptor {
 public:
  Descriptor(const Current& current, int kind);

  DescriptorHandle handle() const { return handle_.get(); }

  void set(const Current& current, Cudnn::Attribute attribute, std::int64_t count,
           const void* values) const;
  template <typename Value>
  void set(const Current& current, Cudnn::Attribute attribute, const Value& value) const {
    set(current, attribute, 1, static_cast<const void*>(&value));
  }
  /// Returns how many elements it has.
  std::int64_t get(const Current& current, Cudnn::Attribute attribute, std::int64_t room,
                   void* values) const;

  void finalize(const Current& current) const;
  /// False if cuDNN does not support what it describes.
  bool try_to_finalize(const Current& current) const;

 private:
  std::unique_ptr<void, int (*)(DescriptorHandle)> handle_;
};

/// One operation, and the best engine for it that is accurate and gives the same bits on each run.
/// That goes by cuDNN's estimates and never by timing, so each run of a program makes one choice.
class Operation {
 public:
  /// What cuDNN may demand of an address.
  static constexpr Address kAlignment = 16;

  struct Allowances {
    bool tensor_cores;
    std::int64_t workspace_bytes;
  };

  /// The last descriptor is the operation's own. Its tensors are numbered from 0.
  Operation(const Current& current, DnnHandle handle, std::vector<Descriptor> descriptors,
            Allowances allowances);

  bool has_engine() const { return !plans_.empty(); }
  /// If the engine refuses to run, the next takes its place. Only one thread may use the handle.
  void run(const Current& current, std::span<const std::byte* const> tensors,
           runtime::CachingAllocator& allocator);

 private:
  void rank_engines(const Current& current, DescriptorHandle graph, int ranking);
  bool is_sound(const Current& current, const Descriptor& configuration) const;
  bool plan_with_next_engine(const Current& current);

  DnnHandle handle_;
  Allowances allowances_;
  std::vector<Descriptor> descriptors_, configurations_;
  std::size_t tried_ = 0;
  /// The last is in use.
  std::vector<Descriptor> plans_;
  std::int64_t workspace_bytes_ = 0;
};

}  // namespace frit::cuda
