#pragma once

// How a primitive is defined: its output types, its implementation, its reverse rule and its
// batching rule stand in one class. See docs/adding-a-primitive.md.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "graph/primitive.hpp"
#include "tensor/history.hpp"

namespace frit::ops {

using graph::TensorType;
using Tensors = std::vector<Tensor>;

/// A value under `vmap`. If it is batched, its first axis is the batch's. Otherwise it is the same
/// for the whole batch.
struct MaybeBatched {
  Tensor tensor;
  bool is_batched = false;
};

/// What a reverse rule sees of a call. There is a cotangent for each output.
struct Backward {
  Tensors inputs, outputs, cotangents;
};

/// Make one with `Ref::make`. It needs `decompose` or `run`, which work on every device.
class Primitive : public graph::Primitive {
 public:
  using graph::Primitive::Primitive;

  /// The pending outputs, with history if an input has some. The inputs are on one device, which
  /// need be given only if there may be none. Such a primitive must take device memory.
  Tensors apply(const Tensors& inputs, runtime::Device* device = nullptr) const;

  /// The inputs have been checked.
  virtual std::vector<TensorType> output_types(const Tensors& inputs) const = 0;

  /// The cotangent of one floating-point or complex input, from ops that have reverse rules. It
  /// must be linear in the outputs' cotangents. By default it throws.
  virtual Tensor pull_back(const Backward& call, std::size_t input) const;
  /// With several outputs, the cotangents of all inputs at once. By default it calls `pull_back`.
  virtual Tensors pull_back_all(const Backward& call) const;
  /// What `pull_back` reads, if there is one output. History keeps only the types of the rest.
  virtual tensor::Reads reads() const { return tensor::Reads::kAll; }

  /// The outputs for a batch of `count`, along a new first axis. By default the primitive runs once
  /// for each element of the batch.
  virtual Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                        runtime::Device& device) const;

 protected:
  // The planner tries these in order. All but the last get tracers, which have no values.

  /// The device's own implementation, from its registry.
  virtual std::optional<runtime::Implementation> find_implementation(const Tensors&) const {
    return std::nullopt;
  }
  /// The outputs by other ops, which then fuse with their neighbours.
  virtual Tensors decompose(const Tensors& /*inputs*/) const { return {}; }
  /// The same, where the first input's second axis comes last in memory.
  virtual Tensors decompose_channels_last(const Tensors& inputs) const { return decompose(inputs); }
  /// Writes the outputs when the plan runs. Unless its traits say otherwise, all the tensors are
  /// contiguous and in the host's memory.
  virtual void run(const Tensors& inputs, const Tensors& outputs) const;

 private:
  Choice choose(const graph::Nodes& inputs, bool is_channels_last) const final;
  void execute(const graph::Nodes& inputs, const graph::Nodes& outputs) const final;
};

/// A primitive that sums products of its two inputs, and so can sum over a batch on the way.
class BilinearPrimitive : public Primitive {
 public:
  using Primitive::Primitive;

  /// The sum of the results for a batch that lies along a first axis of both inputs.
  virtual Tensor sum_over_batch(const Tensor& a, const Tensor& b) const = 0;
};

/// A call of code that the planner cannot look into, such as a user's kernel. It must take device
/// memory. Then its plan depends only on its types and traits, and so it needs no key.
class OpaqueCall final : public Primitive {
 public:
  using Code = std::function<void(const Tensors& inputs, const Tensors& outputs)>;

  OpaqueCall(std::string name, std::vector<TensorType> outputs, graph::PrimitiveTraits own_traits,
             Code code)
      : Primitive({}, std::move(own_traits)),
        name_(std::move(name)),
        outputs_(std::move(outputs)),
        code_(std::move(code)) {}

  std::string name() const override { return name_; }
  std::vector<TensorType> output_types(const Tensors&) const override { return outputs_; }

 private:
  void run(const Tensors& inputs, const Tensors& outputs) const override { code_(inputs, outputs); }

  std::string name_;
  std::vector<TensorType> outputs_;
  Code code_;
};

/// The device that a tensor is on, and a computed tensor's first element there.
inline runtime::Device& device_of(const Tensor& x) { return tensor::node_of(x).device; }
template <typename Element = std::byte>
Element* address_of(const Tensor& x) {
  return reinterpret_cast<Element*>(tensor::node_of(x).data());
}

}  // namespace frit::ops
