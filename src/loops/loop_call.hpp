#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loops/body.hpp"
#include "ops/primitive.hpp"

namespace frit::loops {

/// The primitive that holds a loop. It has no reverse rule: a body's derivative depends on its
/// history, which a graph does not have. See derivative.hpp.
class LoopCall final : public ops::Primitive {
 public:
  LoopCall(std::string_view own_op, Loop own_loop, bool checks_values);

  std::string name() const override { return std::string(op); }
  std::vector<ops::TensorType> output_types(const ops::Tensors& inputs) const override;
  ops::Tensors batch(std::span<const ops::MaybeBatched> inputs, std::int64_t count,
                     runtime::Device& device) const override;

  const std::string_view op;
  const Loop loop;

 private:
  void run(const ops::Tensors& inputs, const ops::Tensors& outputs) const override;
};

/// The last carries and then the stacks, pending and without history. Any may have no elements.
ops::Tensors call_loop(OpenLoop open);

}  // namespace frit::loops
