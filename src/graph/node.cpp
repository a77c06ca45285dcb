#include "graph/node.hpp"

#include <algorithm>
#include <utility>

#include "base/recycler.hpp"
#include "graph/tracing.hpp"
#include "runtime/fork.hpp"

namespace frit::graph {
namespace {

/// Threads may lose each other's additions, so a serial is also kept above those of the inputs.
constinit std::atomic<std::int64_t> latest_serial = 0;

Ref<Node> make_empty(runtime::Device& device, DType dtype, const Shape& shape) {
  return make_buffer(device, dtype, shape, Storage::none());
}

Ref<Node> make_pending(Kind kind, runtime::Device& device, DType dtype, const Shape& shape,
                       Nodes&& inputs = {}) {
  if (element_count(shape) == 0) return make_empty(device, dtype, shape);
  Ref<Node> node = Ref<Node>::make(kind, device, dtype, shape, std::move(inputs));
  if (is_kernel_value(*node)) KernelTrace::for_value().adopt(*node);
  return node;
}

/// A node with the device and the dtype of its first input.
Ref<Node> make_from(Kind kind, const Shape& shape, Nodes&& inputs, Attributes&& attributes) {
  const Node& first = *inputs[0];
  Ref<Node> node = make_pending(kind, first.device, first.dtype, shape, std::move(inputs));
  static_cast<Attributes&>(*node) = std::move(attributes);
  return node;
}

std::shared_ptr<const Layout> shared(const Layout& layout) {
  return std::allocate_shared<Layout>(RecyclingAllocator<Layout>(), layout);
}

Ref<Node> make_pending_view(Node& input, const Shape& shape, const Layout& layout) {
  return make_from(Kind::kView, shape, {Ref(&input)}, {.layout = shared(layout)});
}

bool shares_buffer(const Node& node) {
  return node.is_computed() && node.storage().buffer->references() > 1;
}

/// A source in the base's own buffer goes behind a view, which can be computed and so let go of it.
Ref<Node> apart_from(const Node& base, Node& source) {
  const bool overlaps = base.is_computed() && source.is_computed() &&
                        base.storage().buffer.get() == source.storage().buffer.get();
  return overlaps ? make_pending_view(source, source.shape, contiguous_layout(source.shape))
                  : Ref(&source);
}

/// A part that is most of the whole has little room to move.
Attributes placed(const Node& part, std::int64_t whole, const Layout& layout, bool joins) {
  using enum Placement;
  return {.layout = shared(layout),
          .placement = joins                           ? kJoined
                       : part.size > whole - whole / 4 ? kFixed
                                                       : kMoving};
}

/// Where a view of a computed node lies, if one layout can say that.
std::optional<Storage> storage_within(const Node& base, const Shape& shape, const Layout& layout) {
  const Storage& storage = base.storage();
  const auto direct = compose(shape, layout, base.shape, storage.layout(base.shape));
  if (!direct) return std::nullopt;
  return storage_for_view(base.device, base.dtype, shape, storage.buffer, *direct);
}

}  // namespace

Storage Storage::none() {
  alignas(64) static const std::byte kNothing{};
  return {Ref<runtime::Buffer>::make(&kNothing, 0, nullptr)};
}

Storage Storage::of(Ref<runtime::Buffer> buffer, const Shape& shape, const Layout& layout) {
  Storage storage{std::move(buffer), layout.offset};
  if (!is_contiguous(shape, layout)) storage.strides = std::make_unique<Strides>(layout.strides);
  return storage;
}

Layout Storage::layout(const Shape& shape) const {
  return {strides ? *strides : contiguous_layout(shape).strides, offset};
}

std::mutex& graph_mutex() {
  static auto* const mutex = new runtime::Mutex();
  return *mutex;
}

Node::Node(Kind kind, runtime::Device& home, DType element_type, const Shape& extents,
           Nodes&& inputs)
    : inputs_(std::move(inputs)),
      kind_(kind),
      dtype(element_type),
      element_size(static_cast<std::uint8_t>(size_of(element_type))),
      size(element_count(extents)),
      device(home),
      shape(extents) {
  std::uint64_t highest = 0;
  std::int64_t latest = latest_serial.load(std::memory_order_relaxed);
  for (const Ref<Node>& input : inputs_) {
    highest = std::max(highest, input->tracer);
    latest = std::max(latest, input->serial);
    may_await_check |= input->may_await_check && !input->is_computed();
  }
  tracer = highest;
  serial = latest + 1;
  latest_serial.store(serial, std::memory_order_relaxed);
}

Node::Node(runtime::Device& home, DType element_type, const Shape& extents, Storage storage)
    : Node(Kind::kBuffer, home, element_type, extents, {}) {
  storage_ = std::move(storage);
}

void* Node::operator new(std::size_t) { return Recycler<Node>::allocate(); }
void Node::operator delete(void* memory) { Recycler<Node>::free(memory); }

void Node::commit(Storage storage) {
  Nodes released;  // Outlives the lock: releasing foreign memory runs its owner's code.
  const std::lock_guard lock(graph_mutex());
  if (is_computed()) return;
  storage_ = std::move(storage);
  released.swap(inputs_);
  kind_.store(Kind::kBuffer, std::memory_order_release);
}

Storage storage_for_view(runtime::Device& device, DType dtype, const Shape& shape,
                         const Ref<runtime::Buffer>& buffer, const Layout& layout) {
  constexpr std::int64_t kMostKeptForOneElement = 1024;
  if (!shape.empty() || !device.is_host() || buffer->bytes() <= kMostKeptForOneElement)
    return Storage::of(buffer, shape, layout);
  const auto bytes = element_bytes(dtype);
  auto own = Ref<runtime::Buffer>::make(device.allocator(), bytes);
  std::copy_n(buffer->data() + layout.offset * bytes, bytes, own->data());
  return {std::move(own)};
}

Ref<Node> make_buffer(runtime::Device& device, DType dtype, const Shape& shape, Storage storage) {
  return Ref<Node>::make(device, dtype, shape, std::move(storage));
}

Ref<Node> make_constant(runtime::Device& device, DType dtype, const Shape& shape, Scalar value) {
  Ref<Node> node = make_pending(Kind::kConstant, device, dtype, shape);
  node->value = to_parts(value, dtype);
  return node;
}

Ref<Node> make_iota(runtime::Device& device, const Shape& shape) {
  return make_pending(Kind::kIota, device, int64, shape);
}

Ref<Node> make_tracer(runtime::Device& device, DType dtype, const Shape& shape,
                      std::uint64_t serial) {
  Ref<Node> node = make_pending(Kind::kTracer, device, dtype, shape);
  if (!node->is_computed()) node->tracer = serial;
  return node;
}

Ref<Node> make_map(const Formula& formula, DType dtype, const Shape& shape, Nodes&& inputs) {
  runtime::Device& device = inputs[0]->device;
  Ref<Node> node = make_pending(Kind::kMap, device, dtype, shape, std::move(inputs));
  node->formula = &formula;
  return node;
}

Ref<Node> make_conversion(Node& input, DType dtype) {
  return make_map(kConversion, dtype, input.shape, {Ref(&input)});
}

Ref<Node> make_view(Node& input, const Shape& shape, const Layout& layout) {
  if (element_count(shape) == 0) return make_empty(input.device, input.dtype, shape);
  if (shape == input.shape && is_contiguous(shape, layout)) return Ref(&input);
  auto storage = input.is_computed() ? storage_within(input, shape, layout) : std::nullopt;
  if (!storage) return make_pending_view(input, shape, layout);
  Ref<Node> view = make_buffer(input.device, input.dtype, shape, std::move(*storage));
  view->is_copied_view = view->storage().buffer.get() != input.storage().buffer.get();
  return view;
}

void resolve_view(Node& view) {
  Ref<Node> base(&view);
  std::optional<Layout> layout = contiguous_layout(view.shape);
  {
    const std::lock_guard lock(graph_mutex());
    Node* below = &view;
    for (; layout && below->kind() == Kind::kView; below = below->inputs()[0].get())
      layout = compose(view.shape, *layout, below->shape, *below->layout);
    if (!layout || below == &view || !below->is_computed()) return;
    base = Ref(below);
  }
  if (auto storage = storage_within(*base, view.shape, *layout)) view.commit(std::move(*storage));
}

Ref<Node> make_reduce(Node& input, ir::Op combine, AxisSet axes, const Shape& shape) {
  if (element_count(shape) == input.size) return make_view(input, shape, contiguous_layout(shape));
  return make_from(Kind::kReduce, shape, {Ref(&input)}, {.axes = axes, .combine = combine});
}

Ref<Node> make_matmul(Node& a, Node& b, const Shape& shape, DType precision) {
  if (a.shape.back() == 0) return make_constant(a.device, a.dtype, shape, 0);
  return make_from(Kind::kMatmul, shape, {Ref(&a), Ref(&b)}, {.precision = precision});
}

Ref<Node> make_gather(Node& source, Node& index, std::size_t axis) {
  Shape shape = index.shape;
  for (std::size_t other = 0; other < shape.size(); ++other) {
    if (other != axis && shape[other] == 1) shape[other] = source.shape[other];
  }
  return make_from(Kind::kGather, shape, {Ref(&source), Ref(&index)}, {.axes = axis_bit(axis)});
}

Ref<Node> make_overwrite(Node& base, Node& source, const Layout& layout, bool joins) {
  if (source.size == 0) return Ref(&base);
  if (source.size == base.size) return make_first_part(base.shape, source, layout);
  return make_from(Kind::kOverwrite, base.shape, {apart_from(base, source), Ref(&base)},
                   placed(source, base.size, layout, joins));
}

Ref<Node> make_first_part(const Shape& whole, Node& source, const Layout& layout, bool joins) {
  const std::int64_t size = element_count(whole);
  if (source.size == size && is_contiguous(source.shape, layout))
    return make_view(source, whole, contiguous_layout(whole));
  return make_from(Kind::kOverwrite, whole, {Ref(&source)}, placed(source, size, layout, joins));
}

Ref<Node> make_scatter(Node& base, Node& index, Node& source, std::size_t axis,
                       const Formula* formula, bool distinct) {
  if (source.size == 0) return Ref(&base);
  return make_from(Kind::kScatter, base.shape, {apart_from(base, source), Ref(&index), Ref(&base)},
                   {.formula = formula,
                    .axes = axis_bit(axis),
                    .distinct = distinct || source.shape[axis] == 1,
                    .may_read_base = shares_buffer(base)});
}

Ref<Node> make_scan(Node& input, std::size_t axis, const Formula& formula) {
  if (input.shape[axis] == 1) return Ref(&input);
  return make_from(Kind::kScan, input.shape, {Ref(&input)},
                   {.formula = &formula, .axes = axis_bit(axis)});
}

Nodes make_primitive(const Primitive& primitive, runtime::Device& device, Nodes operands,
                     std::span<const TensorType> outputs) {
  for (const auto& [dtype, shape] : outputs)
    operands.push_back(Ref<Node>::make(Kind::kDestination, device, dtype, shape, Nodes()));
  const Ref<Node> call = make_pending(Kind::kPrimitive, device, bool_, {}, std::move(operands));
  call->primitive = Ref(&primitive);
  call->may_await_check |= primitive.traits.checks_values;
  call->outputs = static_cast<std::uint32_t>(outputs.size());
  Nodes results;
  for (const Ref<Node>& each : call->destinations())
    results.push_back(make_pending(Kind::kOutput, device, each->dtype, each->shape, {each, call}));
  return results;
}

Ref<Node> make_transfer(Node& input, runtime::Device& device) {
  if (input.kind() != Kind::kConstant)
    return make_pending(Kind::kTransfer, device, input.dtype, input.shape, {Ref(&input)});
  Ref<Node> node = make_pending(Kind::kConstant, device, input.dtype, input.shape);
  node->value = input.value;
  return node;
}

}  // namespace frit::graph
