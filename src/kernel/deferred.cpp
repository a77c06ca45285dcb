// A node has few inputs and one result, so the tensors of each dtype travel end to end in one.

#include "kernel/deferred.hpp"

#include <algorithm>
#include <map>

#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "tensor/history.hpp"

namespace frit::kernel {
namespace {

using graph::Node;
using tensor::node_of;

/// Some tensors of one dtype, by their numbers in a list.
struct Pack {
  DType dtype;
  std::vector<std::size_t> numbers{};
  std::vector<Shape> shapes{};
  std::int64_t size = 0;

  std::int64_t bytes() const { return size * static_cast<std::int64_t>(size_of(dtype)); }

  Tensor join(const Tensors& list) const {
    Tensors parts;
    for (const std::size_t number : numbers) parts.push_back(reshape(list[number], {-1}));
    return concat(parts);
  }

  void split(const Tensor& joined, Tensors& list) const {
    std::int64_t start = 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const std::int64_t count = element_count(shapes[i]);
      list[numbers[i]] =
          reshape(narrow(joined, 0, std::exchange(start, start + count), count), shapes[i]);
    }
  }
};

std::vector<Pack> packs_of(const Tensors& list, bool (*is_wanted)(const Node&)) {
  std::vector<Pack> packs;
  for (std::size_t number = 0; number < list.size(); ++number) {
    const Node& node = node_of(list[number]);
    if (!is_wanted(node)) continue;
    const auto found = std::ranges::find(packs, node.dtype, &Pack::dtype);
    Pack& pack = found != packs.end() ? *found : packs.emplace_back(Pack{node.dtype});
    pack.numbers.push_back(number);
    pack.shapes.push_back(node.shape);
    pack.size += node.size;
  }
  return packs;
}

struct Call {
  std::string name;
  FlatFunction run;
  /// Those that are in a pack hold nothing.
  Tensors inputs;
  std::vector<Pack> packs;
};

class Deferred final : public graph::Routine {
 public:
  /// `shape` is that of the result: the examples' axes, if any, and then the pack's one.
  Deferred(std::shared_ptr<const Call> call, Pack result, Shape shape)
      : call_(std::move(call)), result_(std::move(result)), shape_(std::move(shape)) {}

  std::string describe() const override { return call_->name; }
  bool is_launch() const override { return false; }

  void run(runtime::Device& device, std::span<const std::byte* const> packed,
           std::byte* result) const override {
    for (std::int64_t example = 0; example < element_count(shape_) / result_.size; ++example) {
      Tensors inputs = call_->inputs;
      for (std::size_t i = 0; i < packed.size(); ++i) {
        const Pack& pack = call_->packs[i];
        // A copy, since the user's function may keep its inputs.
        auto buffer = Ref<runtime::Buffer>::make(device.allocator(), pack.bytes());
        runtime::copy(device, buffer->data(), device, packed[i] + example * pack.bytes(),
                      pack.bytes());
        pack.split(
            tensor::wrap(graph::make_buffer(device, pack.dtype, {pack.size}, {std::move(buffer)})),
            inputs);
      }
      const Tensors joined = computed_contiguous({result_.join(call_->run(inputs))});
      runtime::copy(device, result + example * result_.bytes(), device, node_of(joined[0]).data(),
                    result_.bytes());
    }
  }

  Ref<Node> batched(const graph::Inputs& inputs, std::array<bool, graph::kMaxInputs> is_batched,
                    std::int64_t count) const override {
    graph::Inputs stacked = inputs;
    for (std::size_t i = 0; i < call_->packs.size(); ++i) {
      if (is_batched[i]) continue;
      const Shape shape = replace_axes(inputs[i]->shape, 0, 0, {count});
      stacked[i] = graph::make_view(*inputs[i], shape, broadcast_layout(inputs[i]->shape, shape));
    }
    const Shape shape = replace_axes(shape_, 0, 0, {count});
    return graph::make_call(Ref<Deferred>::make(call_, result_, shape), result_.dtype, shape,
                            std::move(stacked));
  }

 private:
  std::shared_ptr<const Call> call_;
  Pack result_;
  Shape shape_;
};

}  // namespace

Tensors run_when_known(const std::string& name, const FlatFunction& run, const Tensors& inputs,
                       std::size_t outputs) {
  std::vector<Pack> packs = packs_of(inputs, [](const Node& node) { return node.tracer != 0; });
  if (packs.empty()) return run(inputs);
  if (packs.size() > graph::kMaxInputs) {
    fail<ValueError>(
        "{}: under vmap or checkpoint, its inputs may have at most {} dtypes, and they have {}.",
        name, graph::kMaxInputs, packs.size());
  }
  const auto call = std::make_shared<Call>(Call{name, run, inputs, std::move(packs)});
  graph::Inputs packed;
  for (std::size_t i = 0; i < call->packs.size(); ++i) {
    packed[i] = Ref(&node_of(call->packs[i].join(inputs)));
    for (const std::size_t number : call->packs[i].numbers) call->inputs[number] = {};
  }
  Tensors results(inputs.end() - static_cast<std::ptrdiff_t>(outputs), inputs.end());
  for (const Pack& pack : packs_of(results, [](const Node& node) { return node.size > 0; })) {
    const Shape shape{pack.size};
    pack.split(tensor::wrap(graph::make_call(Ref<Deferred>::make(call, pack, shape), pack.dtype,
                                             shape, packed)),
               results);
  }
  return results;
}

}  // namespace frit::kernel
