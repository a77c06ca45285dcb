#pragma once

// A primitive is an operation with a structure of its own, such as a convolution, a sort or a
// user's kernel. It has any number of inputs and outputs. This is the planner's view of one; to
// write one, derive from `ops::Primitive`.

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.hpp"
#include "base/key.hpp"
#include "base/ref.hpp"
#include "base/small_vector.hpp"
#include "frit/shape.hpp"
#include "runtime/registry.hpp"

namespace frit::graph {

class Node;
using Nodes = SmallVector<Ref<Node>, 3>;

struct TensorType {
  DType dtype;
  Shape shape;
};

struct PrimitiveTraits {
  /// Whether `stats` and profiles count `execute` as a launch. A check on the host is none, and
  /// code that launches work itself is counted there.
  bool is_launch = true;
  /// Whether `execute` throws for some values of its inputs.
  bool checks_values = false;
  /// Whether `execute` works on any device's memory. Otherwise a GPU's tensors go through the host.
  bool takes_device_memory = false;
  /// Whether `execute` takes inputs of any layout. Otherwise they are made contiguous.
  bool takes_strides = false;
  /// The outputs that start with given values. Those are the last inputs, in this order, and are
  /// computed straight into the outputs' memory. `execute` does not get them.
  std::vector<std::size_t> initialized{};
  /// Or else so many of the last inputs are int64 constants, which a device's implementation gets
  /// by value. Unlike parameters, they can change without a new plan. `execute` does not get them.
  std::size_t numbers = 0;
};

/// It never changes once it is made.
class Primitive : public Counted {
 public:
  /// How one call is computed: by the device's implementation, by the nodes of a decomposition, or
  /// with neither of those, by `execute`.
  struct Choice {
    std::optional<runtime::Implementation> implementation;
    Nodes decomposition;
  };

  /// `parameters` must tell apart any two of one class, since a cached plan may keep either. Only
  /// one that has no decomposition, and takes device memory, may leave some out.
  explicit Primitive(Key parameters = {}, PrimitiveTraits own_traits = {})
      : traits(std::move(own_traits)), key_(std::move(parameters)) {
    const auto& [is_launch, checks_values, takes_device_memory, takes_strides, initialized,
                 numbers] = traits;
    key_.insert(key_.end(), initialized.begin(), initialized.end());
    key_.push_back(numbers << 32 | initialized.size() << 2 | to_bits(takes_device_memory) << 1 |
                   to_bits(takes_strides));
  }

  /// For `explain` and profiles.
  virtual std::string name() const = 0;
  /// The inputs are tracers. `is_channels_last` says how the first one lies. The plan cache keeps
  /// the answer.
  virtual Choice choose(const Nodes& inputs, bool is_channels_last) const = 0;
  /// All the nodes are computed. The outputs are contiguous, and nothing else has seen them.
  virtual void execute(const Nodes& inputs, const Nodes& outputs) const = 0;

  /// Primitives of one class and one key share their plans.
  const Key& key() const { return key_; }

  const PrimitiveTraits traits;

 private:
  Key key_;
};

}  // namespace frit::graph
