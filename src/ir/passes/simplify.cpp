// Common subexpression elimination. Formulas are traced one by one, so `sin(x)` and `cos(x)`, or
// `erf(x)` and its derivative, repeat work. It applies no algebra: that would change values.

#include <map>
#include <tuple>

#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"

namespace frit::ir {

Program simplify(const Program& program) {
  using Content = std::tuple<Op, DType, std::array<Id, 4>, std::uint64_t>;
  std::map<Content, Id> seen;
  std::vector<Id> open;
  return drop_unused(rewrite(program, [&](Builder& builder, Id, const Instruction& each) {
    // A float16 that is only moved keeps its bits. The conversions might change a NaN's.
    if (each.op == Op::kToFloat16 && builder.program()[each.operands[0]].op == Op::kFromFloat16)
      return builder.program()[each.operands[0]].operands[0];
    const Stage stage = traits(each.op).stage;
    if (stage == Stage::kBoth || stage == Stage::kBody) {
      const auto [entry, is_new] =
          seen.try_emplace({each.op, each.type, each.operands, each.immediate});
      if (is_new) entry->second = builder.append(each);
      return entry->second;
    }
    if (opens_block(each.op)) open.push_back(builder.program().size());
    if (each.op == Op::kEnd) {
      std::erase_if(seen, [&](const auto& entry) { return entry.second > open.back(); });
      open.pop_back();
    }
    return builder.append(each);
  }));
}

}  // namespace frit::ir
