#pragma once

// A device's own implementations of primitives. Back ends know nothing of the graph, so each is
// listed under the type of a plain struct that describes the work, such as `Convolution`.

#include <any>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "frit/dtype.hpp"
#include "frit/shape.hpp"
#include "runtime/epilogue.hpp"
#include "runtime/exit.hpp"
#include "runtime/settings.hpp"

namespace frit::runtime {

class Buffer;

/// What an implementation can take, so that the planner need not prepare it. The sets have a bit
/// for each input.
struct Abilities {
  /// The inputs that may have any layout. The others are contiguous.
  std::uint32_t strided = 0;
  /// The inputs that it widens itself, if they are float32 only by a cast from a half type.
  std::uint32_t widened = 0;
  /// Whether it runs an epilogue on its one output.
  bool epilogue = false;
  /// Whether that output takes longer to write than to compute.
  bool is_bound_by_memory = false;
};

/// Tensors in a device's memory.
struct Addresses {
  std::span<const std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  /// These three are those of each input, as it is stored.
  std::span<const Strides* const> strides{};
  std::span<const DType> dtypes{};
  std::span<Buffer* const> buffers{};
  /// The int64 inputs that the primitive gives by value.
  std::span<const std::int64_t> numbers{};
  const Epilogue* epilogue = nullptr;
};

/// One problem's implementation, ready to run any number of times.
struct Implementation {
  std::string_view library;
  std::function<void(const Addresses&)> run;
  Abilities abilities{};
};

/// Whether vendors' libraries may be called. At exit their static objects may be gone.
inline bool may_use_libraries() { return settings().libraries && !is_exiting(); }

class Registry {
 public:
  template <typename Problem>
  struct Entry {
    /// The vendor's library that it calls, if any.
    std::string_view library{};
    /// Null if it takes every problem.
    std::function<bool(const Problem&)> takes{};
    std::function<void(const Problem&, const Addresses&)> run;
    Abilities abilities{};
  };

  /// Only for a device's constructor.
  template <typename Problem>
  void add(const Entry<Problem>& entry) {
    entries_.emplace_back(entry);
  }

  /// The first that takes the problem.
  template <typename Problem>
  std::optional<Implementation> find(const Problem& problem) const {
    for (const std::any& each : entries_) {
      const auto* entry = std::any_cast<Entry<Problem>>(&each);
      if (entry == nullptr || (!entry->library.empty() && !may_use_libraries())) continue;
      if (!entry->takes || entry->takes(problem))
        return Implementation{entry->library, std::bind_front(entry->run, problem),
                              entry->abilities};
    }
    return std::nullopt;
  }

 private:
  std::vector<std::any> entries_;
};

}  // namespace frit::runtime
