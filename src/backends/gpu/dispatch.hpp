#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/gpu/device.hpp"

namespace frit::gpu {

/// A built source, which picks its parameters from a launch's arguments.
class Dispatch {
 public:
  Dispatch(Device& device, const Source& source);
  /// For launches with that many `arguments`. Scalars are read from memory if they do not all fit.
  /// A batch is cut down to what there is room for.
  Dispatch(Device& device, const ir::Program& program, std::size_t arguments,
           Workgroups workgroups = {});

  struct Launch {
    std::span<const Bits> arguments;
    std::int64_t groups;
  };

  void launch(std::span<const Bits> arguments, std::int64_t groups) const;
  /// They must not depend on each other.
  void launch(std::span<const Launch> launches) const;

 private:
  Device* device_;
  std::unique_ptr<Function> function_;
  std::vector<Parameter> parameters_;
  std::size_t batch_;
};

/// Throws if no launch can have so many workgroups.
void check_grid(const Device& device, std::int64_t groups, int group_size = ir::kGroupSize);

}  // namespace frit::gpu
