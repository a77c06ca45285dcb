#pragma once

// The graph of pending work. A node's value never changes. Its one change of state is from pending
// to computed, when it takes a buffer and lets go of its inputs.

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "base/layout.hpp"
#include "base/ref.hpp"
#include "base/shape.hpp"
#include "graph/formula.hpp"
#include "graph/primitive.hpp"
#include "runtime/buffer.hpp"
#include "runtime/device.hpp"

namespace frit::graph {

enum class Kind : std::uint8_t {
  kBuffer,    ///< Computed.
  kConstant,  ///< Every element is `value`.
  kIota,      ///< Every element is its own row-major position, as int64.
  kTracer,    ///< It has no value. A transform redoes the work on it with another node.
  /// An output of a primitive, before that has run. It is computed when the primitive is.
  kDestination,
  kMap,     ///< `formula` on each element of the inputs, which broadcast.
  kView,    ///< The input's elements at the row-major positions that `layout` maps to.
  kReduce,  ///< The input, combined by `combine` over `axes`.
  kGather,  ///< The first input's elements that the second names along the one of `axes`.
  kMatmul,  ///< Over the inputs' last two axes; the others broadcast.
  /// The second input, with the first at the positions that `layout` maps to. Without a second, the
  /// other elements are unspecified.
  kOverwrite,
  /// The third input, with the first at the places that the second names along the one of `axes`.
  /// A `formula` combines each with what is there. They go in order, unless `distinct`.
  kScatter,
  kScan,  ///< Along the one of `axes`, `formula` on the result before and the input's element.
  /// A call of `primitive`. Its inputs are the operands, and then a destination for each of its
  /// `outputs`. It has no value of its own.
  kPrimitive,
  /// The first input, a destination, once the second, its primitive, has run. So references only
  /// point down the graph, and an output that nothing wants is freed when the call ends.
  kOutput,
  kTransfer,  ///< The input, which is on another device. All other kinds are on their inputs'.
};

/// Whether the kind has a step of its own. Only a GPU's generated matmul lets other work join it.
constexpr bool stands_alone(Kind kind) { return kind >= Kind::kMatmul; }

/// Whether the kind is what networks are made of. Their plans gain from seeing all of them.
constexpr bool is_network_work(Kind kind) {
  return kind == Kind::kMatmul || kind == Kind::kPrimitive;
}

/// Whether each element is worked out by itself, wherever a kernel needs it.
constexpr bool is_pointwise(Kind kind) { return kind == Kind::kMap || kind == Kind::kGather; }

/// Whether the kind is a changed copy of a base, which is the input at `base_place`.
constexpr bool is_update(Kind kind) { return kind == Kind::kOverwrite || kind == Kind::kScatter; }
constexpr std::size_t base_place(Kind update) { return update == Kind::kOverwrite ? 1 : 2; }

/// What the planner knows of where an overwrite's part lies.
enum class Placement : std::uint8_t {
  kMoving,  ///< Only its strides. The offset comes at the launch, so one plan serves every row.
  kFixed,   ///< The offset too.
  /// As `kFixed`, and the overwrite only joins parts, as in `concat`. It need not reach memory.
  kJoined,
};

/// Where a computed node's elements are.
struct Storage {
  Ref<runtime::Buffer> buffer;
  std::int64_t offset = 0;
  /// Null for contiguous row-major elements.
  std::unique_ptr<const Strides> strides{};

  /// For a node without a value or without elements.
  static Storage none();
  static Storage of(Ref<runtime::Buffer> buffer, const Shape& shape, const Layout& layout);
  Layout layout(const Shape& shape) const;
};

/// Guards the edges of all graphs. It is held to walk a graph or cut edges, never while kernels
/// run.
std::mutex& graph_mutex();

/// All that the planner may know of a pending node, besides its kind, its type and its inputs. The
/// plan key holds every field: `write_key` does not compile until it has a new one.
struct Attributes {
  const Formula* formula = nullptr;
  std::shared_ptr<const Layout> layout{};
  Ref<const Primitive> primitive{};
  AxisSet axes = 0;
  std::uint32_t outputs = 0;
  ir::Op combine = ir::Op::kAdd;
  /// For a float32 matmul that was asked for in half precision, that dtype. Its operands and its
  /// result may be rounded to it.
  DType precision = float32;
  bool distinct = false;
  /// For a scatter: its other inputs may read its base's buffer through nodes of their own.
  bool may_read_base = false;
  /// For an overwrite.
  Placement placement = Placement::kMoving;

  bool is_join() const { return placement == Placement::kJoined; }
  /// The one of `axes`.
  std::size_t axis() const { return static_cast<std::size_t>(std::countr_zero(axes)); }
};

/// Its attributes are set before anyone else sees it.
class Node final : public Counted, public Attributes {
  // What a walk reads comes first, so that it touches few cache lines.
  Nodes inputs_;
  std::atomic<Kind> kind_;

 public:
  /// Use the `make_` functions below.
  Node(Kind kind, runtime::Device& home, DType element_type, const Shape& extents, Nodes&& inputs);
  Node(runtime::Device& home, DType element_type, const Shape& extents, Storage storage);

  static void* operator new(std::size_t size);
  static void operator delete(void* memory);

  Kind kind() const { return kind_.load(std::memory_order_acquire); }
  bool is_computed() const { return kind() == Kind::kBuffer; }
  std::int64_t bytes() const { return size * element_size; }

  /// Only for a computed node, as is the next.
  const Storage& storage() const { return storage_; }
  /// The address, on its device, of the element whose indices are all zero.
  std::byte* data() const { return storage_.buffer->data() + storage_.offset * element_size; }
  /// Only while `graph_mutex` is held.
  const Nodes& inputs() const { return inputs_; }
  /// For a primitive: its inputs without the destinations, and those.
  std::span<const Ref<Node>> operands() const { return {inputs_.begin(), inputs_.end() - outputs}; }
  std::span<const Ref<Node>> destinations() const { return {inputs_.end() - outputs, outputs}; }
  /// Makes the node computed, unless another thread just has.
  void commit(Storage storage);

  /// Whether something other than pending nodes keeps it alive.
  bool is_held() const {
    return handles.load(std::memory_order_relaxed) > 0 || saves.load(std::memory_order_relaxed) > 0;
  }

  const DType dtype;
  const std::uint8_t element_size;
  /// Its place in the latest walk. It is guarded by `graph_mutex`.
  std::int32_t walk_index = 0;
  const std::int64_t size;
  /// It rises in the order in which nodes are made, and is above its inputs'.
  std::int64_t serial = 0;
  /// How many of the references are tensors, and how many are saved by autograd nodes.
  std::atomic<std::int32_t> handles = 0;
  std::atomic<std::int32_t> saves = 0;
  runtime::Device& device;
  const Shape shape;

  /// Of a constant, or of a map that stands for a plain number (see
  /// ops/elementwise/plain_numbers.hpp). Plans take it when they run, and so do not depend on it.
  Parts value{};
  /// The highest serial of the tracers under it, or 0. With one, it is never evaluated.
  std::uint64_t tracer = 0;
  /// For a kernel's value or a loop's index: whether it adapts to others, as a plain number does.
  bool is_weak = false;

  // Bookkeeping, which has no bearing on the value.
  /// Whether a primitive that checks values was pending under it when it was made.
  bool may_await_check = false;
  /// Whether it was asked for as a view, and `storage_for_view` has made it a copy.
  bool is_copied_view = false;
  /// How much has been built under this node since the laziness limit last looked at it.
  std::atomic<std::int64_t> unchecked = 0;
  /// How much had been built anywhere when that began.
  std::int64_t unchecked_since = 0;
  /// How many bytes had been allocated anywhere when it last looked.
  std::atomic<std::int64_t> allocated_before = 0;
  /// The size of the largest buffer under it when it was made.
  std::int64_t largest_read = 0;
  /// The same, but where a computed slice counts as the whole buffer that it keeps alive.
  std::int64_t largest_kept = 0;
  /// Its place among the nodes that the laziness limit watches, or -1.
  std::atomic<std::int32_t> watch_index = -1;
  /// How many of its elements kernels have computed without storing them. It is guarded by
  /// `graph_mutex`, as is the next.
  std::int64_t elements_computed = 0;
  /// Whether a thread is computing this update in its base's memory.
  bool is_changing_base = false;

 private:
  Storage storage_;
};

/// A view shares its buffer. But one element of a large one on the host is copied, as in NumPy, so
/// that a log of such elements does not keep each step's whole state.
Storage storage_for_view(runtime::Device& device, DType dtype, const Shape& shape,
                         const Ref<runtime::Buffer>& buffer, const Layout& layout);

// The callers have checked shapes, dtypes and devices. A result without elements is computed from
// the start, and only a primitive has inputs without elements.

Ref<Node> make_buffer(runtime::Device& device, DType dtype, const Shape& shape, Storage storage);
Ref<Node> make_constant(runtime::Device& device, DType dtype, const Shape& shape, Scalar value);
Ref<Node> make_iota(runtime::Device& device, const Shape& shape);
Ref<Node> make_tracer(runtime::Device& device, DType dtype, const Shape& shape,
                      std::uint64_t serial);
Ref<Node> make_map(const Formula& formula, DType dtype, const Shape& shape, Nodes&& inputs);
Ref<Node> make_conversion(Node& input, DType dtype);
Ref<Node> make_view(Node& input, const Shape& shape, const Layout& layout);
/// Makes a pending view computed, if it can share the buffer of a computed base. It runs nothing.
void resolve_view(Node& view);
/// `shape` is the input's with the axes dropped or set to 1. They hold at least one element.
Ref<Node> make_reduce(Node& input, ir::Op combine, AxisSet axes, const Shape& shape);
Ref<Node> make_matmul(Node& a, Node& b, const Shape& shape, DType precision = float32);
/// Both have one rank, and broadcast along the other axes. The index is int64 and in range.
Ref<Node> make_gather(Node& source, Node& index, std::size_t axis);
/// With `joins`, it may be fused into its readers. That suits a result of a few parts.
Ref<Node> make_overwrite(Node& base, Node& source, const Layout& layout, bool joins = false);
/// An overwrite of nothing. Further ones must fill the rest before anything reads it.
Ref<Node> make_first_part(const Shape& whole, Node& source, const Layout& layout,
                          bool joins = false);
/// The source has the base's extents along the other axes, and the index broadcasts to it along
/// those. The formula may be null. With `distinct`, no line of the index names a place twice.
Ref<Node> make_scatter(Node& base, Node& index, Node& source, std::size_t axis,
                       const Formula* formula, bool distinct);
Ref<Node> make_scan(Node& input, std::size_t axis, const Formula& formula);
/// Returns the outputs.
Nodes make_primitive(const Primitive& primitive, runtime::Device& device, Nodes operands,
                     std::span<const TensorType> outputs);
Ref<Node> make_transfer(Node& input, runtime::Device& device);

}  // namespace frit::graph
