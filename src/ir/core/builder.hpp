#pragma once

#include <initializer_list>

#include "ir/core/program.hpp"

namespace frit::ir {

/// Appends instructions to a program, and works out their types and whether they vary.
class Builder {
 public:
  explicit Builder(Program& program, DType position_type = int64)
      : program_(program), position_type_(position_type) {}

  const Program& program() const { return program_; }
  DType position_type() const { return position_type_; }
  DType type(Id id) const { return program_[id].type; }

  /// An instruction whose type follows from its op and operands.
  Id emit(Op op, std::initializer_list<Id> operands = {}, std::uint64_t immediate = 0);
  /// An instruction whose type must be given: a leaf, a cast or a lookup.
  Id emit(Op op, DType type, std::initializer_list<Id> operands, std::uint64_t immediate = 0);
  /// An instruction whose fields are all set, except `varying`.
  Id append(Instruction instruction);

  Id constant(DType type, Scalar value);
  Id lookup(const Table& table, Id index);

  // Arithmetic on positions, which leaves out additions of 0 and multiplications by 0 and 1.
  Id position(std::int64_t value) { return constant(position_type_, value); }
  Id add(Id a, Id b);
  Id subtract(Id a, Id b);
  Id multiply(Id a, Id b);

 private:
  bool is(Id id, Bits bits) const;

  Program& program_;
  DType position_type_;
};

}  // namespace frit::ir
