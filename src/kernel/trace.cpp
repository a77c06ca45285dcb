#include "kernel/trace.hpp"

#include <algorithm>

#include "ir/passes/passes.hpp"
#include "ir/schedule/body_emitter.hpp"
#include "ops/shared.hpp"
#include "tensor/devices.hpp"

namespace frit::kernel {

using graph::Node;
using tensor::node_of;

static_assert(kMaxLineWidth <= ir::kReduceLanes);

Trace::Trace(std::string own_name, Mode own_mode, DType scalar_float)
    : name(std::move(own_name)),
      mode(own_mode),
      scalar_float_(scalar_float),
      tracing_(program_),
      blocks_{{.serial = graph::kKernelValue | tensor::next_serial()}},
      outer_(std::exchange(active(), this)) {}

Trace::~Trace() { active() = outer_; }

Trace& Trace::current(std::string_view what) {
  if (active() != nullptr) return dynamic_cast<Trace&>(*active());
  fail<ValueError>("{}: only has a meaning inside a kernel or an element function.", what);
}

bool Trace::is_open(std::uint64_t serial) const {
  return std::ranges::count(blocks_, serial, &TracedBlock::serial) > 0;
}

void Trace::check_visible(std::uint64_t serial, std::string_view what) const {
  if (is_open(serial)) return;
  if (serial < blocks_[0].serial) {
    reject<ValueError>("{} has escaped from another kernel. Pass what it needs as an argument.",
                       what);
  }
  reject<ValueError>(
      "{} has escaped from the branch or the loop that made it. Make a Variable before that, and "
      "assign to it inside.",
      what);
}

void Trace::check_usable(const Node& node) const {
  if (graph::is_kernel_value(node)) check_visible(node.tracer, "a value");
  if (is_complex(node.dtype))
    reject<TypeError>("a kernel's values are real, not {}. Use two for the parts.", node.dtype);
  if (node.size == 0 || node.size > kMaxLineWidth) {
    reject<ValueError>(
        "a tensor of shape {} cannot be a kernel's value, which has 1 to {} elements. Pass it as "
        "an argument.",
        node.shape, kMaxLineWidth);
  }
}

// A node belongs to the block in which it was made, not to that of its inputs. That is what catches
// `y = -x` in a branch, which would otherwise hold on both sides.
void Trace::adopt(Node& node) {
  for (const Ref<Node>& input : node.inputs()) check_usable(*input);
  if (!Terms::takes(node.kind())) {
    reject<ValueError>(
        "this operation does not work on a kernel's values. They take element-wise operations, "
        "reductions, matmuls, and indices that are plain integers; index an Array with a value.");
  }
  node.tracer = blocks_[mode == Mode::kSelecting ? 0 : blocks_.size() - 1].serial;
  check_usable(node);
  new_nodes_.emplace_back(&node);
}

ir::Id Trace::emit(const Term& term) {
  ir::Builder& target = lang::Tracing::builder();
  if (term.constant) return target.constant(ir_dtype_of(term.dtype), *term.constant);
  // As a body of its own, so that what only a rare case needs goes behind a branch.
  ir::Kernel formula;
  ir::Id result = ir::kNone;
  {
    const lang::Tracing tracing(formula.body);
    std::vector<math::Element> operands;
    for (const TermId operand : term.operands) {
      const DType dtype = terms()[operand].dtype;
      operands.push_back({dtype, lang::Value::of(lang::Tracing::builder().emit(
                                     ir::Op::kArgument, ir_dtype_of(dtype), {}))});
    }
    result = term.formula->trace(operands, term.dtype).re.id();
  }
  ir::BodyEmitter emitter(formula, target);
  ir::Id argument = 0;
  for (const TermId operand : term.operands)
    emitter.supply(argument++, [id = term_ids_[operand]] { return id; });
  return emitter.value(result);
}

ir::Builder& Trace::builder() {
  for (const Ref<Node>& node : std::exchange(new_nodes_, {})) terms_.add(*node);
  while (term_ids_.size() < terms().size()) term_ids_.push_back(emit(terms()[term_ids_.size()]));
  return lang::Tracing::builder();
}

TermIds Trace::terms_of(const Tensor& value) {
  check_usable(node_of(value));
  if (tensor::reasons_of(value).levels != 0) {
    reject<ValueError>(
        "it uses a tracked tensor whose gradient would be lost. Pass that as an argument, or apply "
        "stop_gradient to it.");
  }
  builder();
  return terms_.of(node_of(value));
}

Ids Trace::ids_of(const Tensor& value) {
  const TermIds terms = terms_of(value);
  builder();
  Ids ids;
  for (const TermId term : terms) ids.push_back(term_ids_[term]);
  return ids;
}

Tensor Trace::value_of(const Ids& ids, DType dtype, const Shape& shape) {
  builder();
  Tensor value =
      tensor::wrap(graph::make_tracer(tensor::host_device(), dtype, shape, block().serial));
  check_usable(node_of(value));
  terms_.add_leaves(node_of(value));
  term_ids_.insert(term_ids_.end(), ids.begin(), ids.end());
  return value;
}

Tensor Trace::weak_value_of(ir::Id id) {
  Tensor value = value_of({id}, builder().type(id));
  node_of(value).is_weak = true;
  return value;
}

Tensor Trace::converted(const Operand& operand, DType dtype, std::string_view what) const {
  const Tensor* value = operand.tensor();
  if (value != nullptr && value->dtype() == dtype) return *value;
  if (value != nullptr && !node_of(*value).is_weak) {
    reject<TypeError>("{} is {}, but the value is {}. Convert it with astype.", what, dtype,
                      value->dtype());
  }
  const Scalar number = value != nullptr ? decode(0, value->dtype()) : operand.scalar();
  if (promote(dtype, number) != dtype) {
    reject<TypeError>("{} is {}, but the number is {}. Convert it with astype.", what, dtype,
                      default_dtype(number));
  }
  return value != nullptr ? astype(*value, dtype)
                          : full({}, ops::checked(name, number, dtype), {.dtype = dtype});
}

Tensor Trace::as_index(const Operand& operand, std::string_view what) const {
  const Tensor* value = operand.tensor();
  const DType dtype = value != nullptr ? value->dtype() : default_dtype(operand.scalar());
  if (!is_integer(dtype))
    reject<TypeError>("{} must be an integer, not {}. Convert it with astype.", what, dtype);
  if (value == nullptr) return converted(operand, int64, what);
  if (value->ndim() > 0)
    reject<ValueError>("{} must be one value, not a line of shape {}.", what, value->shape());
  return astype(*value, int64);
}

void Trace::open(TracedBlock::Kind kind, const Tensor& condition) {
  blocks_.push_back({.kind = kind,
                     .serial = graph::kKernelValue | tensor::next_serial(),
                     .condition = condition});
}

TracedBlock Trace::close(std::uint64_t serial) {
  if (block().serial != serial) {
    reject<ValueError>(
        "a branch or a loop was left before its end, as by break, return or an exception. Its body "
        "is traced only once: use break_if, or when.");
  }
  builder();
  TracedBlock closed = std::move(block());
  blocks_.pop_back();
  return closed;
}

Grid& Trace::grid(std::string_view what) {
  if (grid_) return *grid_;
  reject<ValueError>("{} needs a whole kernel; an element function sees only its operands.", what);
}

ir::Program Trace::finish() {
  blocks_.push_back(close(blocks_[0].serial));
  ir::Program program = ir::simplify(program_);
  ir::verify(program, ir::Stage::kThreads);
  return program;
}

}  // namespace frit::kernel
