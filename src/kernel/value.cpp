#include "frit/kernel/value.hpp"

#include "frit/joining.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "kernel/operands.hpp"
#include "kernel/trace.hpp"

namespace frit::kernel {
namespace {

Tensor joined(const std::vector<Operand>& parts) {
  const Trace& trace = Trace::current("Line");
  if (parts.empty()) trace.reject<ValueError>("a Line needs at least one lane.");
  std::optional<DType> strong;
  DType weak = bool_;
  for (const Operand& part : parts) {
    if (part.tensor() == nullptr) {
      weak = promote(weak, part.scalar());
    } else if (tensor::node_of(*part.tensor()).is_weak) {
      weak = promote("Line", weak, part.tensor()->dtype());
    } else if (!strong) {
      strong = part.tensor()->dtype();
    }
  }
  const DType dtype = strong.value_or(is_floating(weak) ? trace.scalar_float() : weak);
  std::vector<Tensor> lanes;
  for (const Operand& part : parts)
    lanes.push_back(reshape(trace.converted(part, dtype, "the Line"), {-1}));
  return concat(lanes);
}

}  // namespace

Line::Line(const std::vector<Operand>& parts) : Value(joined(parts)) {}

Line::Line(Tensor lanes) : Value(std::move(lanes)) {
  if (ndim() != 1) fail<ValueError>("Line: has one axis, not the shape {}.", shape());
}

Value dot(const Line& a, const Line& b) {
  if (a.width() != b.width())
    fail<ValueError>("dot: the lines have {} and {} lanes.", a.width(), b.width());
  return sum(a * b, {.dtype = a.dtype()});
}

Value constant(Scalar number, DType dtype) {
  Trace& trace = Trace::current("constant");
  Tensor value = trace.converted(number, dtype, "the constant");
  // As a leaf it belongs to its block, so that it cannot escape unnoticed.
  return trace.mode == Trace::Mode::kSelecting ? value : trace.value_of(trace.ids_of(value), dtype);
}

Variable::Variable(Scalar initial, std::optional<DType> dtype)
    : Variable(constant(initial, dtype.value_or(dtype_of_number(
                                     initial, Trace::current("Variable").scalar_float())))) {}

Variable::Variable(const Tensor& initial) {
  Trace& trace = Trace::current("Variable");
  traced_ = std::make_shared<TracedVariable>(TracedVariable{this, trace.block().serial});
  trace.variables.push_back(traced_);
  if (trace.mode == Trace::Mode::kSelecting) {
    traced_->hold(tensor::node_of(initial).is_weak ? copy(initial) : initial);
  } else {
    const Ids ids = trace.ids_of(initial);
    for (const ir::Id id : ids)
      traced_->lanes.push_back(trace.builder().emit(ir::Op::kVariable, {id}));
    traced_->hold(trace.value_of(ids, initial.dtype(), initial.shape()));
  }
}

Variable& Variable::operator=(const Operand& value) {
  assign(Trace::current("Variable"), *traced_, value);
  return *this;
}

void TracedVariable::hold(const Tensor& value) {
  *content = known = value;
  for (Tensor* handle : {content, &known}) tensor::Internals::set_mark(*handle, nullptr);
}

void assign(Trace& trace, TracedVariable& variable, const Operand& value) {
  trace.check_visible(variable.block, "a Variable");
  const DType dtype = variable.known.dtype();
  const Shape shape = variable.known.shape();
  Tensor content = trace.converted(value, dtype, "the Variable");
  if (try_to_broadcast(content.shape(), shape) != shape) {
    trace.reject<ValueError>("the Variable has the shape {}, but the value has {}.", shape,
                             content.shape());
  }
  content = broadcast_to(content, shape);
  if (trace.mode == Trace::Mode::kSelecting) {
    if (tensor::node_of(content).is_weak) content = copy(content);
    for (const TracedBlock& block : trace.blocks()) {
      if (block.serial > variable.block) content = where(block.condition, content, variable.known);
    }
  } else {
    const Ids ids = trace.ids_of(content);
    for (std::size_t i = 0; i < ids.size(); ++i)
      trace.builder().emit(ir::Op::kWrite, {variable.lanes[i], ids[i]});
    content = trace.value_of(ids, dtype, shape);
  }
  variable.hold(content);
}

}  // namespace frit::kernel
