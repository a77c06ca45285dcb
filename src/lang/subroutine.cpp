#include "lang/subroutine.hpp"

#include <bit>

#include "ir/passes/passes.hpp"

namespace frit::lang {

Variable::Variable(Value initial)
    : cell_(Tracing::builder().emit(ir::Op::kVariable, {initial.id()})) {}

Value Variable::get() const { return Value::of(Tracing::builder().emit(ir::Op::kRead, {cell_})); }

void Variable::set(Value value) const {
  ir::Builder& target = Tracing::builder();
  target.emit(ir::Op::kWrite, {cell_, value.id_as(target.type(cell_))});
}

void do_while(const std::function<Value()>& body) {
  Tracing::builder().emit(ir::Op::kLoop);
  Tracing::builder().emit(ir::Op::kBreakIf, {(~body()).id()});
  Tracing::builder().emit(ir::Op::kEnd);
}

Subroutine::Subroutine(Function function, const std::vector<DType>& dtypes) {
  const Tracing tracing(program_);
  ir::Builder& target = Tracing::builder();
  std::vector<Value> arguments;
  for (const DType dtype : dtypes)
    arguments.push_back(Value::of(target.emit(ir::Op::kArgument, dtype, {}, arguments.size())));
  target.emit(ir::Op::kReturn, {function(arguments).id()});
  for (ir::Instruction& instruction : program_.instructions) {
    if (instruction.op == ir::Op::kSelectRarely) instruction.op = ir::Op::kSelect;
  }
  program_ = ir::simplify(program_);
  ir::verify(program_, ir::Stage::kThreads);
}

Value Subroutine::operator()(std::span<const Value> arguments) const {
  return invoke(program_, arguments);
}

Value invoke(const ir::Program& program, std::span<const Value> arguments) {
  ir::Builder& target = Tracing::builder();
  ir::Id list = arguments.back().id();
  for (std::size_t i = arguments.size() - 1; i-- > 0;)
    list = target.emit(ir::Op::kPair, {arguments[i].id(), list});
  const DType result = program.instructions.back().type;
  return Value::of(target.emit(ir::Op::kInvoke, result, {list}, std::bit_cast<Bits>(&program)));
}

}  // namespace frit::lang
