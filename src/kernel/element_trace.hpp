#pragma once

// An element function, traced for one set of dtypes. Without loops it is a list of frit's own
// formulas, which become ordinary nodes. With loops it is one formula that invokes its program.

#include <string>

#include "kernel/operands.hpp"
#include "kernel/terms.hpp"

namespace frit::kernel {

struct OperandType {
  DType dtype;
  bool is_number;
};

class ElementTrace {
 public:
  /// A derivative is traced without branches from the start, since it needs history through them.
  ElementTrace(const std::string& name, const FlatFunction& f,
               const std::vector<OperandType>& types, DType scalar_float, bool is_derivative);

  bool has_loops() const { return has_loops_; }
  const std::vector<DType>& result_dtypes() const { return result_dtypes_; }
  /// Equal for equal programs.
  const Key& key() const { return key_; }

  /// Whether it can be made of nodes. If not, it takes a whole kernel.
  bool fuses() const { return !has_loops_ || invocation_ != nullptr; }
  /// The results, of that shape, for operands on one device. They have no history.
  Tensors make_nodes(const Tensors& operands, const Shape& shape) const;

 private:
  /// Gives the program, which returns each result in turn, and whether the function has variables.
  std::pair<ir::Program, bool> trace_function(const FlatFunction& f,
                                              const std::vector<OperandType>& types,
                                              DType scalar_float, bool selects);

  std::string name_;
  Key key_;
  std::vector<DType> result_dtypes_;
  bool has_loops_ = false;
  bool uses_float64_ = false;
  /// The first are the operands.
  std::vector<Term> terms_;
  TermIds results_;
  const graph::Formula* invocation_ = nullptr;
};

}  // namespace frit::kernel
