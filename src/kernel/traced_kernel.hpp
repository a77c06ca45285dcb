#pragma once

// A whole kernel, traced for one set of dtypes, ranks and constants.

#include <map>

#include "kernel/operands.hpp"
#include "kernel/trace.hpp"
#include "runtime/fork.hpp"

namespace frit::kernel {

enum class ParameterKind : std::uint8_t {
  kInput,
  kOutput,
  kLoaded,  ///< A tensor without axes, which the function gets as a value.
  kScalar,
  kConstant,
};

/// All that a trace depends on about one parameter.
struct ParameterType {
  ParameterKind kind;
  DType dtype;
  std::size_t rank = 0;
  Scalar constant = 0;
};

struct Signature {
  std::vector<ParameterType> parameters;
  std::size_t grid_rank;
  DType scalar_float;
};

/// Its arguments are the grid's extents; then for each parameter its address and extents, or its
/// value, or for a constant nothing; and last the address of `Grid::faults`.
class TracedKernel {
 public:
  TracedKernel(const std::string& name, const detail::Body& body, const KernelOptions& options,
               const Signature& signature);

  const ir::GridKernel& kernel() const { return kernel_; }
  bool checks_bounds() const { return !sites_.empty(); }
  /// Whether a grid of that shape stores every element of an output, and reads none.
  bool is_overwritten(std::size_t parameter, const Shape& shape, const Shape& grid) const;
  /// Throws if the device cannot run it.
  runtime::Executable& executable_for(runtime::Device& device);

  /// The tensors fit the signature, and are computed and contiguous. `numbers` has the rest.
  void launch(const Shape& grid, const Operands& numbers, const Tensors& inputs,
              const Tensors& outputs);

 private:
  std::string name_;
  Signature signature_;
  ir::GridKernel kernel_;
  std::vector<std::string> sites_;
  std::set<Filling> fills_;
  runtime::Mutex mutex_;
  std::map<runtime::Device*, std::shared_ptr<runtime::Executable>> executables_;
};

/// What errors call a kernel's parameter.
std::string parameter_name(const KernelOptions& options, std::size_t number);

}  // namespace frit::kernel
