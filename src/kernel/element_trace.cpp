#include "kernel/element_trace.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "frit/views.hpp"
#include "kernel/trace.hpp"
#include "lang/subroutine.hpp"
#include "ops/shared.hpp"
#include "runtime/fork.hpp"

namespace frit::kernel {
namespace {

using ir::Op;
using tensor::node_of;

class Invocation final : public graph::Formula {
 public:
  Invocation(std::string name, ir::Program program)
      : name_(std::move(name)), program_(std::move(program)) {}

  /// Formulas live as long as the process, so equal ones are one. Null once there are very many.
  static const Invocation* of(const std::string& name, const ir::Program& program) {
    constexpr std::size_t kMostWords = std::size_t{1} << 18;
    struct All {
      runtime::Mutex mutex;
      std::map<Key, Invocation> by_key;
      std::size_t words = 0;
    };
    static auto* const all = new All();
    Key key;
    append(key, name);
    append(key, program);
    const std::lock_guard lock(all->mutex);
    if (const auto found = all->by_key.find(key); found != all->by_key.end()) return &found->second;
    if (all->words > kMostWords) return nullptr;
    all->words += key.size();
    return &all->by_key.try_emplace(key, name, program).first->second;
  }

  std::string_view name() const override { return name_; }

  math::Element trace(std::span<const math::Element> operands, DType result) const override {
    std::vector<lang::Value> arguments;
    for (const math::Element& operand : operands) arguments.push_back(operand.re);
    return {result, lang::invoke(program_, arguments)};
  }

 private:
  std::string name_;
  ir::Program program_;
};

}  // namespace

ElementTrace::ElementTrace(const std::string& name, const FlatFunction& f,
                           const std::vector<OperandType>& types, DType scalar_float,
                           bool is_derivative)
    : name_(name) {
  const auto [program, has_variables] = trace_function(f, types, scalar_float, is_derivative);
  has_loops_ = std::ranges::count(program.instructions, Op::kLoop, &ir::Instruction::op) > 0;
  uses_float64_ = uses_float64(program);
  append(key_, program);
  if (!has_loops_ && has_variables && !is_derivative) trace_function(f, types, scalar_float, true);
  if (has_loops_ && results_.size() == 1) invocation_ = Invocation::of(name, program);
}

std::pair<ir::Program, bool> ElementTrace::trace_function(const FlatFunction& f,
                                                          const std::vector<OperandType>& types,
                                                          DType scalar_float, bool selects) {
  Trace trace(name_, selects ? Trace::Mode::kSelecting : Trace::Mode::kBranching, scalar_float);
  Tensors operands;
  for (const auto& [dtype, is_number] : types) {
    const ir::Id id = trace.builder().emit(Op::kArgument, ir_dtype_of(dtype), {}, operands.size());
    operands.push_back(is_number ? trace.weak_value_of(id) : trace.value_of({id}, dtype));
  }
  const Tensors results = f(operands);
  if (results.empty()) trace.reject<ValueError>("an element function must return a value.");
  results_.clear();
  result_dtypes_.clear();
  for (const Tensor& result : results) {
    if (result.ndim() > 0) {
      trace.reject<ValueError>(
          "an element function returns single values, not the shape {}. Pass each tensor that it "
          "needs as an operand.",
          result.shape());
    }
    results_.push_back(trace.terms_of(result)[0]);
    result_dtypes_.push_back(result.dtype());
    const ir::Id id = trace.ids_of(result)[0];
    trace.builder().emit(Op::kReturn, {id});
  }
  ir::Program program = trace.finish();
  terms_ = trace.terms();
  const auto is_leaf = [](const Term& term) { return term.formula == nullptr && !term.constant; };
  return {std::move(program), std::ranges::count_if(terms_, is_leaf) > std::ssize(types)};
}

Tensors ElementTrace::make_nodes(const Tensors& operands, const Shape& shape) const {
  runtime::Device& device = node_of(operands[0]).device;
  if (uses_float64_) ops::check_holds(name_, device, float64);
  if (invocation_ != nullptr) {
    graph::Nodes inputs;
    for (const Tensor& each : operands) inputs.push_back(Ref(&node_of(each)));
    return {
        tensor::wrap(graph::make_map(*invocation_, result_dtypes_[0], shape, std::move(inputs)))};
  }
  // As in a program, each has a handle until its last use, so that the laziness limit acts alike.
  std::vector<int> uses(terms_.size());
  for (const TermId result : results_) ++uses[result];
  for (TermId id = terms_.size(); id-- > 0;) {
    for (const TermId operand : terms_[id].operands) uses[operand] += uses[id] > 0 ? 1 : 0;
  }
  Tensors made = operands;
  made.resize(terms_.size());
  for (TermId id = operands.size(); id < terms_.size(); ++id) {
    const Term& term = terms_[id];
    if (uses[id] == 0) continue;
    graph::Nodes inputs;
    Shape own;
    for (std::size_t i = 0; i < term.operands.size(); ++i) {
      inputs.push_back(Ref(&node_of(made[term.operands[i]])));
      own = try_to_broadcast(own, inputs[i]->shape).value();
      if (--uses[term.operands[i]] == 0) made[term.operands[i]] = {};
    }
    made[id] = tensor::wrap(
        term.constant ? graph::make_constant(device, term.dtype, {}, *term.constant)
                      : graph::make_map(*term.formula, term.dtype, own, std::move(inputs)));
  }
  Tensors results;
  for (const TermId result : results_) results.push_back(broadcast_to(made[result], shape));
  return results;
}

}  // namespace frit::kernel
