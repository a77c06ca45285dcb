#include "graph/formula.hpp"

namespace frit::graph {
namespace {

class Conversion final : public Formula {
 public:
  std::string_view name() const override { return "astype"; }
  math::Element trace(std::span<const math::Element> operands, DType result) const override {
    return math::convert(operands[0], result);
  }
};

const Conversion kConversion;

}  // namespace

const Formula& conversion() { return kConversion; }

}  // namespace frit::graph
