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

  /// On exit, forgets the values and indices defined inside it. Each emitted block needs one.
  class Scope;

  const Dependence& dependence(Id id) const { return dependences_[id]; }
  Id extent(std::size_t axis) const { return extents_[axis]; }
  std::vector<Id> extents(std::size_t first_axis, std::size_t end) const {
    return {extents_.data() + first_axis, extents_.data() + end};
  }

  /// Sets the index along `first_axis` and the axes after it.
  void move_to(std::size_t first_axis, const std::vector<Id>& index);
  /// Runs `body` on the lanes from `begin` to `end` along the kernel's lane axis, in a scope.
  void for_lanes(Id begin, Id end, const std::function<void(Id)>& body);

  /// From now on, `id` is not computed: `source` supplies it where it is needed.
  void supply(Id id, std::function<Id()> source);
  /// The same for the current scope only, with a value that is there already.
  void define(Id id, Id value) { cursor_.values[id] = value; }

  /// The value of a body's instruction at the current index. Emits whatever that still needs.
  Id value(Id id);
  /// Emits the part of what `roots` need that changes along none of `axes`.
  void hoist(const std::vector<Id>& roots, AxisSet axes);
  /// The instructions that `roots` need here, up to and including the values already available.
  PerInstruction<bool> needed(const std::vector<Id>& roots) const;
  /// The `kInput`s among those, for which `is_wanted` holds.
  std::vector<Id> inputs_of(const std::vector<Id>& roots,
                            const std::function<bool(Id)>& is_wanted) const;

  /// A reduction's partial result with the element at the current index added.
  Id add_element(Id reduction, Id partial);

  /// Where a `kInput`, a `kOutput` or a `kScatter` has its element at the current index.
  Id buffer_of(Id access) const { return bases_[kernel_.body[access].immediate]; }
  Id position_of(Id access);

  /// Emits a `kOutput` or a `kScatter`. `streaming` is the flag for `kStreamLanes`, or `kNone`.
  void store(Id output, Id streaming);
  /// Computes all the values first, so that the stores do not hold up the loads.
  void store_all(const std::vector<Id>& outputs, Id streaming = kNone);
  /// For a kernel that runs in order: a scalar loop over the row. `emit_point` stores the outputs.
  void for_each_in_order(const std::function<void()>& emit_point);
  /// Its parts, for a loop of another shape: the variables that stand for each `kPrevious` from now
  /// on, with the values that they take after each point.
  using Carried = std::vector<std::pair<Id, Id>>;
  Carried carry_results();
  void pass_on(const Carried& carried);
  /// Prefetches what a `kInput` will read so many steps further along `axis`.
  void prefetch_along(Id input, std::size_t axis, Id steps);
  /// Prefetches what a `kScatter` would write with that distance, which all lanes share.
  void prefetch_target(Id scatter, Id distance);
  /// Prefetches what a `kInput` will read so many bytes further along the lanes. If `rows` is given
  /// and is not 0, it looks that many steps along the axis before them instead.
  void prefetch_ahead(Id input, std::int64_t bytes, Id rows = kNone);

 private:
  struct Cursor {
    PerInstruction<Id> values;
    std::vector<Id> index;
    bool in_lanes = false;
  };

  Id emit(Id id);
  Id emit_rare_select(const Instruction& select);
  Id stride(std::size_t operand, std::size_t axis) const { return strides_[operand][axis]; }
  Id position(std::size_t operand);
  /// The position plus `distance`, which may be `kNone`. It is lane 0's unless `distance` varies.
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
  Cursor cursor_;
};

class BodyEmitter::Scope {
 public:
  explicit Scope(BodyEmitter& emitter) : emitter_(emitter), before_(emitter.cursor_) {}
  ~Scope() { emitter_.cursor_ = std::move(before_); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  BodyEmitter& emitter_;
  Cursor before_;
};

}  // namespace frit::ir
