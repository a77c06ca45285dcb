#pragma once

// Copies pieces of a kernel's body to wherever a schedule wants them computed.

#include <functional>
#include <utility>
#include <vector>

#include "ir/core/builder.hpp"
#include "ir/core/kernel.hpp"

namespace frit::ir {

class BodyEmitter {
 public:
  BodyEmitter(const Kernel& kernel, Builder& builder);

  /// Forgets, when it ends, the values and indices that were defined while it lived. Each block of
  /// the scheduled program needs one.
  class Scope;

  const Dependence& dependence(Id id) const { return dependences_[id]; }
  Id extent(std::size_t axis) const { return extents_[axis]; }

  /// Sets the index along `first_axis` and the axes after it.
  void move_to(std::size_t first_axis, const std::vector<Id>& index);
  /// Runs `body` on the lanes from `begin` to `end` along the kernel's lane axis, in a scope.
  void for_lanes(Id begin, Id end, const std::function<void(Id)>& body);

  /// From now on, `id` is not computed: `source` supplies it where it is needed.
  void supply(Id id, std::function<Id()> source);

  /// The value of a body's instruction at the current index. Emits whatever that still needs.
  Id value(Id id);
  /// Emits the part of what `roots` need that changes along none of `axes`.
  void hoist(const std::vector<Id>& roots, AxisSet axes);
  /// What computing `roots` here would involve, with the values at hand that it starts from.
  PerInstruction<bool> needed(const std::vector<Id>& roots) const;

  /// A reduction's partial result with the element at the current index added.
  Id add_element(Id reduction, Id partial);

  /// Where a `kInput` or a `kOutput` has its element at the current index.
  Id buffer_of(Id access) const { return bases_[kernel_.body[access].immediate]; }
  Id position_of(Id access) { return position(kernel_.body[access].immediate); }

  /// Performs a `kOutput` or a `kScatter`. Unless `streaming` is `kNone`, it is the flag for
  /// `kStreamLanes`.
  void store(Id output, Id streaming);
  /// Runs `turn` at each point of the row of a kernel that runs in order, with no lanes. It must
  /// store the outputs.
  void take_turns(const std::function<void()>& turn);
  /// Prefetches what a `kInput` will read so many steps further along `axis`.
  void prefetch_along(Id input, std::size_t axis, std::int64_t steps = 1);
  /// Prefetches what a `kScatter` would write with that distance, which all lanes share.
  void prefetch_target(Id scatter, Id distance);
  /// Prefetches what a `kInput` will read so many bytes further along the lanes.
  void prefetch_ahead(Id input, std::int64_t bytes);

 private:
  struct Place {
    PerInstruction<Id> values;
    std::vector<Id> index;
    bool in_lanes = false;
  };

  Id emit(Id id);
  Id emit_rare_select(const Instruction& select);
  Id stride(std::size_t operand, std::size_t axis);
  Id position(std::size_t operand);
  /// The position `distance` further on, which may be `kNone`. It is lane 0's unless the distance
  /// differs between lanes.
  Id position(std::size_t operand, Id distance);
  Id load(std::size_t operand, Id distance);
  Id as_int64(Id position);
  /// Whether its element differs between the lanes that are running.
  bool varies(std::size_t operand) const;

  const Kernel& kernel_;
  Builder& builder_;
  PerInstruction<Dependence> dependences_;
  PerInstruction<std::function<Id()>> sources_;
  std::vector<Id> extents_;
  std::vector<Id> bases_;
  std::vector<std::vector<Id>> strides_;
  Place place_;
};

class BodyEmitter::Scope {
 public:
  explicit Scope(BodyEmitter& emitter) : emitter_(emitter), before_(emitter.place_) {}
  ~Scope() { emitter_.place_ = std::move(before_); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  BodyEmitter& emitter_;
  Place before_;
};

}  // namespace frit::ir
