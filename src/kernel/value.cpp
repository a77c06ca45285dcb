#include "frit/kernel/value.hpp"

#include <algorithm>

#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "kernel/operands.hpp"
#include "kernel/trace.hpp"
#include "ops/indexing/movement.hpp"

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

Line::Line(const std::vector<Operand>& parts) : Tensor(joined(parts)) {}

Line::Line(Tensor lanes) : Tensor(std::move(lanes)) {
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
  cell_ = std::make_shared<Cell>(Cell{this, trace.block().serial});
  trace.cells.push_back(cell_);
  if (trace.mode == Trace::Mode::kSelecting) {
    cell_->known = tensor::node_of(initial).is_weak ? ops::fresh(initial) : initial;
  } else {
    const Ids ids = trace.ids_of(initial);
    for (const ir::Id id : ids)
      cell_->variables.push_back(trace.builder().emit(ir::Op::kVariable, {id}));
    cell_->known = trace.value_of(ids, initial.dtype(), initial.shape());
  }
  Tensor::operator=(cell_->known);
}

Variable& Variable::operator=(const Operand& value) {
  assign(Trace::current("Variable"), *cell_, value);
  return *this;
}

void assign(Trace& trace, Cell& cell, const Operand& value) {
  trace.check_visible(cell.block, "a Variable");
  const DType dtype = cell.known.dtype();
  const Shape shape = cell.known.shape();
  Tensor content = trace.converted(value, dtype, "the Variable");
  if (try_to_broadcast(content.shape(), shape) != shape) {
    trace.reject<ValueError>("the Variable has the shape {}, but the value has {}.", shape,
                             content.shape());
  }
  content = broadcast_to(content, shape);
  if (trace.mode == Trace::Mode::kSelecting) {
    if (tensor::node_of(content).is_weak) content = ops::fresh(content);
    for (const Block& block : trace.blocks()) {
      if (block.serial > cell.block) content = where(block.condition, content, cell.known);
    }
  } else {
    const Ids ids = trace.ids_of(content);
    for (std::size_t i = 0; i < ids.size(); ++i)
      trace.builder().emit(ir::Op::kWrite, {cell.variables[i], ids[i]});
    content = trace.value_of(ids, dtype, shape);
  }
  *cell.content = cell.known = content;
}

}  // namespace frit::kernel
