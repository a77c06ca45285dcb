#include "graph/primitive.hpp"

#include "graph/node.hpp"

namespace frit::graph {

Primitive::Primitive(Key parameters, PrimitiveTraits own_traits)
    : traits(std::move(own_traits)), key_(std::move(parameters)) {
  const auto& [is_launch, checks_values, takes_device_memory, takes_strides, initialized] = traits;
  key_.insert(key_.end(), initialized.begin(), initialized.end());
  key_.push_back(initialized.size() << 2 | to_bits(takes_device_memory) << 1 |
                 to_bits(takes_strides));
  checks_alive += checks_values ? 1 : 0;
}

}  // namespace frit::graph
