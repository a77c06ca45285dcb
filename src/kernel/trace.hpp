#pragma once

// The trace of one kernel or element function. Operations on its values make nodes as they do
// on any tensor, and the trace sees each. Before every statement it takes the new ones apart into
// terms, and emits those as the IR of one thread.

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "frit/kernel/launch.hpp"
#include "graph/tracing.hpp"
#include "kernel/terms.hpp"
#include "lang/threads.hpp"
#include "tensor/history.hpp"

namespace frit::kernel {

using Ids = std::vector<ir::Id>;

/// What a `Variable` is to its trace.
struct TracedVariable {
  /// The variable itself, which is kept up to date with what it holds.
  Tensor* content;
  std::uint64_t block;
  /// The IR's variable for each lane.
  Ids lanes{};
  /// What it held when the trace last looked. A write through a `Tensor&` changes only the content.
  Tensor known{};

  /// Sets both. A variable may outlive a block that assigns to it, so neither is marked.
  [[gnu::visibility("hidden")]] void hold(const Tensor& value);
};

/// What an `Array` is to its trace.
struct TracedArray {
  enum class Kind : std::uint8_t { kInput, kOutput, kShared, kPrivate };
  Kind kind;
  std::string name;
  DType dtype;
  lang::Array elements;
  Ids extents;
  std::uint64_t block;
  /// Its position among the kernel's parameters.
  std::size_t number = 0;
};

/// The dtype in which the IR moves such elements.
constexpr DType stored_as(DType dtype) { return is_half(dtype) ? uint16 : dtype; }

/// An output, by its position among the parameters, at whose own index a thread stores a value (a
/// width of 0) or a line.
using Filling = std::pair<std::size_t, std::int64_t>;

/// The whole function, or the body of a branch or a loop.
struct TracedBlock {
  enum class Kind : std::uint8_t { kFunction, kWhen, kOtherwise, kLoop };
  Kind kind = Kind::kFunction;
  std::uint64_t serial = 0;
  /// What must hold to enter a branch.
  Tensor condition{};
  /// A counted loop's variable, and what it becomes at the end of this turn.
  ir::Id counter = ir::kNone, next_count = ir::kNone;
  /// In a loop without a count, the variable for whether a thread has used a bad index in it. That
  /// load gave 0, so the thread might never leave by itself.
  ir::Id has_faulted = ir::kNone;
  bool may_fault = false, has_barrier = false;
  /// What every thread that enters it does.
  std::set<Filling> fills{};
  /// The `when` that ended last in it, if an `otherwise` may follow.
  std::shared_ptr<const TracedBlock> last_when{};
};

/// What only a whole kernel has.
struct Grid {
  std::size_t rank = 1;
  Shape workgroup{};
  bool checks_bounds = true;
  Ids indices{};

  /// Workgroup memory for reductions, by IR dtype, and those of them that are in use.
  std::map<DType, ir::Id> scratch{};
  std::set<DType> scratch_in_use{};
  std::int64_t shared_bytes = 0, private_bytes = 0;
  int shared_arrays = 0, private_arrays = 0;

  /// Two int64 words for each site: one more than the extent, if an index was out of range, and
  /// that index. A site is an axis of an array, as an error names it.
  ir::Id faults = ir::kNone;
  std::vector<std::string> sites{};
  /// The outputs whose initial values may matter, even if all their elements are stored.
  std::set<std::size_t> read_outputs{};
};

class Trace final : public graph::KernelTrace {
 public:
  /// `kSelecting` is for an element function without loops. It computes both sides of each branch,
  /// and selects, so its results are plain graphs with derivatives.
  enum class Mode : std::uint8_t { kBranching, kSelecting };

  /// It is active on this thread for as long as it lives.
  Trace(std::string own_name, Mode own_mode, DType scalar_float);
  ~Trace() override;
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// The active one. `what` is the caller's name, for the error if there is none.
  static Trace& current(std::string_view what);

  void adopt(graph::Node& node) override;
  DType scalar_float() const override { return scalar_float_; }

  /// For the values that are made from now on.
  void set_scalar_float(DType dtype) { scalar_float_ = dtype; }

  /// For a statement, which follows all that has been computed so far.
  ir::Builder& builder();
  /// The instructions for a value's elements. A half is a float32 that has been rounded to it.
  Ids ids_of(const Tensor& value);
  TermIds terms_of(const Tensor& value);
  const std::vector<Term>& terms() const { return terms_.list(); }
  /// The reverse of `ids_of`.
  Tensor value_of(const Ids& ids, DType dtype, const Shape& shape = {});
  /// A run-time scalar or an extent, which takes the dtype of what it meets.
  Tensor weak_value_of(ir::Id id);

  /// An operand for something of that dtype, which `what` describes. Numbers and weak values are
  /// converted, and others must have the dtype already.
  Tensor converted(const Operand& operand, DType dtype, std::string_view what) const;
  /// A single value of any integer dtype, as an int64.
  Tensor as_index(const Operand& operand, std::string_view what) const;

  TracedBlock& block() { return blocks_.back(); }
  std::span<TracedBlock> blocks() { return blocks_; }
  void open(TracedBlock::Kind kind, const Tensor& condition = {});
  /// Throws unless it is the innermost.
  TracedBlock close(std::uint64_t serial);
  /// Throws for something that was made in a block that has ended, or in another trace.
  void check_visible(std::uint64_t serial, std::string_view what) const;
  bool is_open(std::uint64_t serial) const;

  /// Throws for an element function.
  Grid& grid(std::string_view what);
  void set_grid(Grid grid) { grid_ = std::move(grid); }

  /// The finished program. Throws if a block is still open.
  ir::Program finish();

  template <typename Kind, typename... Arguments>
  [[noreturn]] void reject(fmt::format_string<Arguments...> text, Arguments&&... arguments) const {
    fail<Kind>("{}: {}", name, fmt::format(text, std::forward<Arguments>(arguments)...));
  }

  const std::string name;
  const Mode mode;
  std::vector<std::weak_ptr<TracedVariable>> variables;

 private:
  void check_usable(const graph::Node& node) const;
  ir::Id emit(const Term& term);

  DType scalar_float_;
  ir::Program program_;
  lang::Tracing tracing_;
  /// History goes on inside `no_grad`, so that a captured tensor that is tracked is always noticed.
  tensor::Muting unmute_{0};
  std::vector<TracedBlock> blocks_;
  std::optional<Grid> grid_;
  std::vector<Ref<graph::Node>> new_nodes_;
  Terms terms_;
  Ids term_ids_;
  graph::KernelTrace* outer_;
};

/// Emits an assignment to a variable.
void assign(Trace& trace, TracedVariable& variable, const Operand& value);

}  // namespace frit::kernel
