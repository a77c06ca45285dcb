#include "ops/elementwise/definition.hpp"

#include <algorithm>
#include <vector>

#include "ops/elementwise/in_kernel.hpp"
#include "ops/elementwise/plain_numbers.hpp"
#include "ops/shared.hpp"
#include "tensor/devices.hpp"

namespace frit {
namespace {

std::vector<const ops::ElementwiseOp*>& op_table() {
  static auto* const table = new std::vector<const ops::ElementwiseOp*>();  // Read at exit too.
  return *table;
}

}  // namespace

std::span<const ops::ElementwiseOp* const> internal::elementwise_ops() { return op_table(); }

namespace ops {
namespace {

// The bounds for all operations on these dtypes.
constexpr double kHalfErrorBound = 1;
constexpr double kComplexErrorBound = 8;

/// The operands' broadcast shape. It refers to an operand's shape if it can, and else to `other`.
const Shape& common_shape(std::string_view op, std::span<const Operand> operands, Shape& other) {
  const Shape* shape = &other;
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr) continue;
    const Shape& own = tensor::node_of(*operand.tensor()).shape;
    if (shape->empty()) {
      shape = &own;
    } else if (own != *shape) {
      shape = &(other = ops::common_shape(op, *shape, own));
    }
  }
  return *shape;
}

DType promoted_dtype(std::string_view op, std::span<const Operand> operands) {
  const auto is_loop_float = [](const Operand& each) {
    return is_loop_number(each) && is_inexact(each.tensor()->dtype());
  };
  DType dtype = bool_;  // The identity of promotion.
  for (const Operand& operand : operands) {
    if (!is_number(operand) && !is_loop_float(operand))
      dtype = promote(op, dtype, tensor::node_of(*operand.tensor()).dtype);
  }
  for (const Operand& operand : operands) {
    if (is_number(operand)) {
      dtype = promote(dtype, number_of(operand));
    } else if (is_loop_float(operand)) {
      dtype = promote(dtype, read_element(Parts{}.data(), operand.tensor()->dtype()));
    }
  }
  return dtype;
}

bool gives_loop_number(std::span<const Operand> operands) {
  return std::ranges::any_of(operands, is_loop_number) && std::ranges::all_of(operands, is_weak);
}

runtime::Device& common_device(std::string_view op, std::span<const Operand> operands) {
  runtime::Device* device = nullptr;
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr) continue;
    runtime::Device& own = tensor::node_of(*operand.tensor()).device;
    if (device != nullptr && device != &own) reject_devices(op, *device, own);
    device = &own;
  }
  return device != nullptr ? *device : tensor::default_device();
}

}  // namespace

Elementwise::Elementwise(const Definition& definition, const Traits& traits)
    : definition_(definition), traits_(traits) {
  if (traits.summary.empty()) return;
  std::vector<const ElementwiseOp*>& table = op_table();
  table.insert(std::ranges::lower_bound(table, traits.name, {}, &ElementwiseOp::name), this);
}

Elementwise::Elementwise(const Unary& op)
    : Elementwise(op, {op.name, op.summary, op.accepts, op.gives_bool, op.error_bound,
                       op.complex != nullptr, op.complex_to_real != nullptr}) {}

Elementwise::Elementwise(const Binary& op)
    : Elementwise(op, {op.name, op.summary, op.accepts, op.gives_bool, op.error_bound,
                       op.complex != nullptr, op.complex_to_real != nullptr, 0, op.shortcut,
                       op.reads, op.gives_bool || op.chooses}) {}

Elementwise::Elementwise(const Ternary& op)
    : Elementwise(op, {.name = op.name,
                       .summary = op.summary,
                       .accepts = op.accepts,
                       .gives_complex = op.complex != nullptr,
                       .conditions = op.has_condition ? 1U : 0U,
                       .shortcut = op.shortcut,
                       .reads = op.reads,
                       .rounds_numbers = op.chooses}) {}

std::span<const Parameter> Elementwise::parameters() const {
  static const Parameter kOnly;
  if (const auto* op = std::get_if<Binary>(&definition_)) return op->parameters;
  if (const auto* op = std::get_if<Ternary>(&definition_)) return op->parameters;
  return {&kOnly, 1};
}

bool Elementwise::takes(DType dtype) const {
  if (is_complex(dtype)) return traits_.gives_complex || traits_.gives_real_for_complex;
  switch (traits_.accepts) {
    case Accepts::kNumbers: return dtype != bool_;
    case Accepts::kIntegers: return is_integer(dtype);
    case Accepts::kIntegersAndBools: return !is_floating(dtype);
    case Accepts::kBools: return dtype == bool_;
    default: return true;
  }
}

double Elementwise::error_bound(DType dtype) const {
  if (is_complex(dtype)) return kComplexErrorBound;
  return is_half(dtype) ? std::min(traits_.error_bound, kHalfErrorBound) : traits_.error_bound;
}

math::Element Elementwise::trace(std::span<const math::Element> operands, DType result) const {
  const auto* unary = std::get_if<Unary>(&definition_);
  const auto* binary = std::get_if<Binary>(&definition_);
  const auto* ternary = std::get_if<Ternary>(&definition_);
  const auto x = [&](std::size_t i) { return operands[i].re; };
  const auto z = [&](std::size_t i) { return operands[i].complex(); };
  if (!is_complex(operands.back().dtype)) {
    if (binary != nullptr && binary->half != nullptr && is_half(result))
      return {result, binary->half(x(0), x(1), result)};
    if (ternary != nullptr && ternary->half != nullptr && is_half(result))
      return {result, ternary->half(x(0), x(1), x(2), result)};
    const Value value = unary != nullptr    ? unary->formula(x(0))
                        : binary != nullptr ? binary->formula(x(0), x(1))
                                            : ternary->formula(x(0), x(1), x(2));
    // A change of sign leaves nothing to round.
    const ir::Instruction last = lang::Tracing::builder().program()[value.id()];
    const bool is_exact = (last.op == ir::Op::kNegate || last.op == ir::Op::kAbs) &&
                          last.operands[0] == x(0).id() && operands[0].dtype == result;
    return is_exact ? math::Element{result, value} : math::make_element(result, value);
  }
  if (!is_complex(result))
    return {result,
            unary != nullptr ? unary->complex_to_real(z(0)) : binary->complex_to_real(z(0), z(1))};
  const auto [re, im] = unary != nullptr    ? unary->complex(z(0))
                        : binary != nullptr ? binary->complex(z(0), z(1))
                                            : ternary->complex(z(0), z(1), z(2));
  return {result, re, im};
}

DType Elementwise::choose_dtype(std::span<const Operand> operands, bool in_kernel) const {
  for (const Operand& condition : operands.first(traits_.conditions)) {
    const DType dtype = condition.tensor() != nullptr ? condition.tensor()->dtype()
                                                      : default_dtype(condition.scalar());
    if (dtype != bool_) {
      fail<TypeError>("{}: the condition must be bool, not {}. Compare it with something first.",
                      name(), dtype);
    }
  }
  const std::span<const Operand> values = operands.subspan(traits_.conditions);
  const DType dtype = in_kernel
                          ? dtype_in_kernel(name(), values, traits_.accepts == Accepts::kAsFloats)
                          : promoted_dtype(name(), values);
  if (!takes(dtype)) reject_dtype(name(), dtype, [this](DType each) { return takes(each); });
  return traits_.accepts == Accepts::kAsFloats && !is_inexact(dtype) ? default_dtype() : dtype;
}

Tensor Elementwise::call(std::span<const Operand> operands) const {
  if (operands.size() != arity())
    fail<TypeError>("{}: takes {} operands, not {}.", name(), arity(), operands.size());
  if (traits_.shortcut != nullptr) {
    if (Tensor result = traits_.shortcut(operands); result.defined()) return result;
  }
  const bool in_kernel = std::ranges::any_of(operands, is_in_kernel);
  DType dtype = choose_dtype(operands, in_kernel);
  if (in_kernel) {
    if (Tensor result = call_adjusted(*this, operands, dtype); result.defined()) return result;
  }
  runtime::Device& device = common_device(name(), operands);
  const bool is_of_loop = !in_kernel && gives_loop_number(operands);
  if (is_of_loop && is_inexact(dtype) && tensor::Internals::handle(device).has_float64())
    dtype = is_complex(dtype) ? complex128 : float64;
  // A kernel's values do not mix dtypes, so there only a number can differ.
  if (traits_.gives_bool && is_inexact(dtype) &&
      (!in_kernel || std::ranges::any_of(operands, is_number))) {
    if (Tensor result = compare_exactly(*this, operands); result.defined()) return result;
  }
  Shape broadcast;
  const Shape& shape = common_shape(name(), operands, broadcast);
  graph::Nodes inputs;
  std::array<Ref<tensor::AutogradNode>, kMaxArity> histories;
  tensor::Reasons reasons;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    DType wanted = i < traits_.conditions ? bool_ : dtype;
    const Tensor* given = operands[i].tensor();
    // In arithmetic beside a half type, a number keeps float32's precision.
    if (is_half(wanted) && !traits_.rounds_numbers && is_weak(operands[i])) wanted = float32;
    if (given == nullptr) {
      if (!device.has_float64) check_holds(name(), device, wanted);
      inputs.push_back(
          graph::make_constant(device, wanted, {}, checked(name(), operands[i].scalar(), wanted)));
      continue;
    }
    const Tensor converted =
        tensor::node_of(*given).dtype == wanted ? Tensor() : astype(*given, wanted);
    const Tensor& input = converted.defined() ? converted : *given;
    inputs.push_back(Ref(&tensor::node_of(input)));
    histories[i] = Ref(tensor::Internals::history(input));
    reasons |= tensor::reasons_of(input);
  }
  std::vector<tensor::Saved> saved;
  if (reasons.levels != 0 && !traits_.gives_bool) {
    saved.reserve(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i)
      saved.emplace_back(*inputs[i], histories[i].get());
  }
  const DType gives = traits_.gives_bool               ? bool_
                      : traits_.gives_real_for_complex ? real_of(dtype)
                                                       : dtype;
  Tensor result = tensor::wrap(graph::make_map(*this, gives, shape, std::move(inputs)));
  if (is_of_loop || (in_kernel && !traits_.gives_bool &&
                     std::ranges::all_of(operands.subspan(traits_.conditions), is_weak)))
    tensor::node_of(result).is_weak = true;
  if (std::ranges::all_of(operands, is_number) && is_inexact(gives))
    return as_number(result, *this, operands, traits_.conditions);
  if (saved.empty()) return result;
  tensor::attach_node(
      result, reasons, std::move(saved),
      [this](tensor::AutogradNode& self, std::size_t input, const Tensor& cotangent) {
        return pull_back(self, input, cotangent);
      },
      traits_.reads);
  return result;
}

void reject_dtype(std::string_view op, DType dtype, const std::function<bool(DType)>& takes) {
  std::string allowed;
  for (const DType each : all_dtypes()) {
    if (takes(each)) allowed += fmt::format("{}{}", allowed.empty() ? "" : ", ", each);
  }
  fail<TypeError>("{}: has no meaning for {}; it takes {}. Convert with astype.", op, dtype,
                  allowed);
}

}  // namespace ops
}  // namespace frit
