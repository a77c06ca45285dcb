#pragma once

// Runs a graph on tracers again and again, as a loop does its body. The graph is planned once. A
// run touches no node, and takes its memory from what earlier runs have let go of.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "fusion/executor.hpp"

namespace frit::fusion {

/// Where a value's contiguous elements begin, as an address and as a position in the buffer.
struct Location {
  Ref<runtime::Buffer> buffer;
  std::byte* data = nullptr;
  std::int64_t offset = 0;
};

/// Copies within one device, as a launch.
void copy_within(runtime::Device& device, std::byte* target, const std::byte* source,
                 std::int64_t bytes);

struct ReplayPlan;

/// After an exception it is of no further use.
class Replay : private Executor {
 public:
  /// The parameters are the graph's tracers. Those and the results are on the device. The caller
  /// gives memory for the results from number `first_placed` on, and the replay for those before.
  Replay(runtime::Device& device, const graph::Nodes& parameters, const graph::Nodes& results,
         std::size_t first_placed);

  /// Takes the arguments, and may write over one whose buffer nothing else refers to. So an update
  /// of a result that is passed back in is made in place.
  void run(std::span<Location> arguments, std::span<Location> results);

 private:
  void run(const Step& step, std::span<const Location> results);
  const Location* target_of(const Step& step, NodeId output, std::span<const Location> results);
  bool can_take_base(const Step& step, std::span<const Location> results);
  Ref<runtime::Buffer> buffer_for(runtime::Device& device, std::int64_t bytes);
  void release(NodeId id);
  void recycle(Ref<runtime::Buffer> buffer);
  void deliver(Location value, std::size_t number, std::span<Location> results) const;
  void place(NodeId id, Location location);

  runtime::Device& device_;
  std::size_t first_placed_;
  std::shared_ptr<const ReplayPlan> plan_;
  /// The device's buffers that hold no value now, the latest last.
  std::vector<Ref<runtime::Buffer>> spare_;
};

}  // namespace frit::fusion
