#include "frit/kernel/launch.hpp"

#include <algorithm>

#include "frit/kernel/threads.hpp"
#include "kernel/traced_kernel.hpp"
#include "ops/shared.hpp"
#include "runtime/cache.hpp"
#include "tensor/devices.hpp"

namespace frit::kernel {

using detail::Role;

/// A kernel's traces, by signature.
class TraceCache {
 public:
  TraceCache(std::string own_name, detail::Body body, KernelOptions options)
      : name(std::move(own_name)), body_(std::move(body)), options_(std::move(options)) {
    const Shape& workgroup = options_.workgroup;
    const auto is_bad = [](std::int64_t extent) { return extent < 1 || extent > kMaxGroupSize; };
    check_shape(name, workgroup);
    if (std::ranges::any_of(workgroup, is_bad) || is_bad(element_count(workgroup))) {
      fail<ValueError>("{}: a workgroup has 1 to {} threads, so it cannot have the shape {}.", name,
                       kMaxGroupSize, workgroup);
    }
  }

  /// For a launch that is complete.
  std::shared_ptr<TracedKernel> find(const Launch& launch, const std::vector<Operand>& arguments) {
    const Signature signature = signature_of(launch, arguments);
    Key key{signature.grid_rank, to_bits(default_dtype())};
    for (const auto& [kind, dtype, rank, constant] : signature.parameters) {
      key.push_back(to_bits(kind) | to_bits(dtype) << 8 | rank << 16);
      if (kind == ParameterKind::kConstant) key.push_back(encode(constant, constant.held_as()));
    }
    return by_signature_.get(
        key, [&] { return std::make_shared<TracedKernel>(name, body_, options_, signature); });
  }

  const std::string name;

 private:
  static constexpr std::size_t kCacheWords = std::size_t{1} << 12;

  Signature signature_of(const Launch& launch, const std::vector<Operand>& arguments) const {
    const Shape& grid = launch.grid.value();
    if (!options_.workgroup.empty() && options_.workgroup.size() != grid.size()) {
      fail<ValueError>("{}: the grid {} and the workgroup {} must have the same number of axes.",
                       name, grid, options_.workgroup);
    }
    if (body_.roles && body_.roles->size() != arguments.size() + launch.outputs.size()) {
      fail<TypeError>("{}: has {} parameters, but the launch has {} arguments and {} outputs.",
                      name, body_.roles->size(), arguments.size(), launch.outputs.size());
    }
    Tensors tensors = Operands(arguments).tensors();
    tensors.insert(tensors.end(), launch.outputs.begin(), launch.outputs.end());
    Signature signature{{}, grid.size(), scalar_float_among(tensors)};
    std::vector<ParameterType>& types = signature.parameters;
    for (const Operand& each : arguments)
      types.push_back(type_of(each, types.size(), false, signature.scalar_float));
    for (const Tensor& each : launch.outputs)
      types.push_back(type_of(each, types.size(), true, signature.scalar_float));
    return signature;
  }

  ParameterType type_of(const Operand& given, std::size_t number, bool is_output,
                        DType scalar_float) const {
    const Role role = body_.roles ? (*body_.roles)[number] : Role::kAny;
    const auto reject = [&](std::string_view problem) {
      fail<TypeError>("{}: {} {}.", name, parameter_name(options_, number), problem);
    };
    const Tensor* tensor = given.tensor();
    const DType dtype =
        tensor != nullptr ? tensor->dtype() : dtype_of_number(given.scalar(), scalar_float);
    if (is_complex(dtype))
      reject("is complex, and kernels take real dtypes. Pass its real and imaginary parts");
    if (tensor == nullptr) {
      if (role == Role::kArray) reject("is an Array, so it needs a tensor and not a number");
      if (role == Role::kConstant)
        return {ParameterKind::kConstant, given.scalar().held_as(), 0, given.scalar()};
      return {ParameterKind::kScalar, dtype};
    }
    const std::size_t rank = tensor->shape().size();
    if (role == Role::kArray || (role == Role::kAny && (rank > 0 || is_output)))
      return {is_output ? ParameterKind::kOutput : ParameterKind::kInput, dtype, rank};
    if (is_output) reject("stands for an output, so it must be an Array");
    if (role == Role::kConstant)
      reject("is a compile-time constant, so it needs a number and not a tensor");
    if (rank > 0)
      reject("is a Value, so it needs a number or a tensor without axes. Declare it as an Array");
    return {ParameterKind::kLoaded, dtype};
  }

  detail::Body body_;
  KernelOptions options_;
  runtime::Cache<TracedKernel> by_signature_{kCacheWords};
};

Scalar detail::checked_constant(Scalar number, DType dtype) {
  const Trace& trace = Trace::current("Kernel");
  if (promote(dtype, number) != dtype)
    trace.reject<TypeError>("the constant {} is for a parameter of type {}.", number, dtype);
  return ops::checked(trace.name, number, dtype);
}

Kernel::Kernel(std::string name, detail::Body body, KernelOptions options)
    : traces_(std::make_shared<TraceCache>(std::move(name), std::move(body), std::move(options))) {}

std::vector<Tensor> Kernel::call(const Launch& launch,
                                 const std::vector<Operand>& arguments) const {
  const std::string& name = traces_->name;
  const Operands operands(arguments);
  const Launch complete = completed(name, launch, operands.tensors());
  runtime::Device& device = ops::device_of(complete.outputs[0]);
  const std::shared_ptr<TracedKernel> kernel = traces_->find(complete, arguments);
  kernel->executable_for(device);  // What the device refuses is an error of the call.
  const Shape& grid = complete.grid.value();
  // The call's inputs are the arguments that are tensors, and the initial values that are needed.
  const auto forward = [&](const Tensors& all) {
    graph::PrimitiveTraits traits{
        .is_launch = false, .checks_values = kernel->checks_bounds(), .takes_device_memory = true};
    const std::size_t first_output = operands.tensors().size();
    Tensors inputs(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(first_output));
    for (std::size_t i = 0; i < complete.outputs.size(); ++i) {
      if (kernel->is_overwritten(arguments.size() + i, complete.outputs[i].shape(), grid)) continue;
      traits.initialized.push_back(i);
      inputs.push_back(all[first_output + i]);
    }
    // The code keeps only the operands' numbers, since their tensors may have history.
    auto code =
        std::bind_front(&TracedKernel::launch, kernel, grid, operands.with(Tensors(first_output)));
    const auto launched = Ref<ops::OpaqueCall>::make("kernel " + name, types_of(complete.outputs),
                                                     std::move(traits), std::move(code));
    return launched->apply(inputs, &device);
  };
  Tensors all = operands.tensors();
  all.insert(all.end(), complete.outputs.begin(), complete.outputs.end());
  return frit::detail::flat_custom_vjp(
      name, forward, no_backward(name, "Give it a backward in a custom op or with custom_vjp"),
      all);
}

std::string Kernel::source(std::string_view language, const Launch& launch,
                           const std::vector<Operand>& arguments) const {
  const Launch complete = completed(traces_->name, launch, Operands(arguments).tensors());
  return tensor::print_kernel(traces_->find(complete, arguments)->kernel(), language);
}

}  // namespace frit::kernel
