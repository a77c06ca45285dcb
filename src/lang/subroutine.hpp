#pragma once

// A formula has no control flow, but it may call a subroutine, which can branch and loop. On the
// CPU a vector repeats a loop until all its lanes are done, and spare lanes hold garbage. So a loop
// must end for any arguments.

#include <functional>
#include <span>
#include <vector>

#include "lang/value.hpp"

namespace frit::lang {

/// What carries a value out of a branch, or around a loop.
class Variable {
 public:
  explicit Variable(Value initial);

  Value get() const;
  void set(Value value) const;

 private:
  ir::Id cell_;
};

/// Runs `body`, and again for as long as it gives true.
void do_while(const std::function<Value()>& body);

/// A function that is traced once, for arguments of given dtypes. Kernels refer to it by its
/// address, so it must live as long as the process. In it, `select_rarely` is a plain `select`.
class Subroutine {
 public:
  using Function = Value (*)(std::span<const Value> arguments);

  Subroutine(Function function, const std::vector<DType>& dtypes);

  Value operator()(std::span<const Value> arguments) const;

 private:
  ir::Program program_;
};

/// What a thread program that lives as long as the process returns for these arguments.
Value invoke(const ir::Program& program, std::span<const Value> arguments);

}  // namespace frit::lang
