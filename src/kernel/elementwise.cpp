// An element function's derivatives are an element function too. Unless the user gives them as
// `slopes`, they come from reverse mode on single values, so they can be differentiated in turn.

#include "frit/kernel/elementwise.hpp"

#include <algorithm>

#include "frit/joining.hpp"
#include "frit/kernel/threads.hpp"
#include "frit/views.hpp"
#include "graph/tracing.hpp"
#include "kernel/element_trace.hpp"
#include "kernel/trace.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/shared.hpp"
#include "runtime/cache.hpp"

namespace frit::kernel {
namespace {

using tensor::node_of;

bool is_differentiable(const Tensor& x) { return is_floating(x.dtype()) && !node_of(x).is_weak; }

/// Each result's partial derivative by each operand, result by result.
Tensors partial_derivatives(const FlatFunction& f, const Tensors& operands) {
  Tensors primals;
  std::ranges::copy_if(operands, std::back_inserter(primals), is_differentiable);
  const auto among_operands = [&](const Tensors& chosen, bool with_zeros) {
    Tensors all;
    auto next = chosen.begin();
    for (const Tensor& each : operands)
      all.push_back(is_differentiable(each) ? *next++ : with_zeros ? zeros({}, {float32}) : each);
    return all;
  };
  const auto [results, pull_back] = frit::detail::flat_vjp(
      [&](const Tensors& leaves) { return f(among_operands(leaves, false)); }, primals);
  Tensors derivatives;
  for (std::size_t chosen = 0; chosen < results.size(); ++chosen) {
    Tensors cotangents;
    for (const Tensor& result : results)
      cotangents.push_back(full_like(result, cotangents.size() == chosen ? 1 : 0));
    std::ranges::copy(among_operands(pull_back(cotangents), true), std::back_inserter(derivatives));
  }
  return derivatives;
}

/// Within another kernel, the function is only a helper. Lines go through it lane by lane.
Tensors call_inline(const FlatFunction& f, const Tensors& values, const Shape& shape) {
  if (shape.empty()) return f(values);
  std::vector<Tensors> lanes;
  for (std::int64_t lane = 0; lane < element_count(shape); ++lane) {
    Tensors operands;
    for (const Tensor& each : values)
      operands.push_back(each.ndim() == 0 ? each : reshape(broadcast_to(each, shape), {-1})[lane]);
    const Tensors results = f(operands);
    lanes.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) lanes[i].push_back(results[i]);
  }
  Tensors results;
  for (const Tensors& each : lanes) results.push_back(reshape(stack(each), shape));
  return results;
}

/// A thread's element of an operand. A number gets the dtype that the function was traced for.
Value element_of(Trace& trace, const detail::Parameter& parameter, DType dtype, const Value& i) {
  if (const auto* array = std::get_if<Array>(&parameter)) return (*array)[i];
  const auto& value = std::get<Value>(parameter);
  if (value.dtype() == dtype) return value;
  return trace.weak_value_of(trace.ids_of(astype(value, dtype))[0]);
}

/// The function as a whole kernel, with a thread for each element of flat operands.
Kernel as_whole_kernel(const std::string& name, const FlatFunction& f,
                       const std::vector<OperandType>& types, DType scalar_float) {
  const auto body = [name, f, types,
                     scalar_float](const std::vector<detail::Parameter>& parameters) {
    Trace& trace = Trace::current(name);
    // A launch's floats follow its outputs too, but an element function's only its operands.
    trace.set_scalar_float(scalar_float);
    const Value i = global_index();
    Tensors operands;
    for (const OperandType& type : types)
      operands.push_back(element_of(trace, parameters[operands.size()], type.dtype, i));
    std::size_t output = types.size();
    for (const Tensor& result : f(operands))
      std::get<Array>(parameters.at(output++)).at(i) = result;
  };
  return {name, detail::Body{body}, {.check_bounds = false}};
}

/// The operands and the outputs of that kernel.
std::pair<Operands, Launch> flatten(const ElementTrace& trace, const Operands& operands,
                                    const Shape& shape, Device device) {
  Tensors flat;
  for (const Tensor& each : operands.tensors())
    flat.push_back(each.size() == 1 ? reshape(each, {})
                                    : reshape(broadcast_to(each, shape), {element_count(shape)}));
  Launch launch;
  for (const DType dtype : trace.result_dtypes())
    launch.outputs.push_back(empty({element_count(shape)}, {dtype, device}));
  return {operands.with(flat), launch};
}

}  // namespace

namespace detail {

class ElementTraceCache : public std::enable_shared_from_this<ElementTraceCache> {
 public:
  using Owner = std::shared_ptr<const void>;

  ElementTraceCache(std::string name, bool is_derivative)
      : name_(std::move(name)), is_derivative_(is_derivative) {}

  Tensors call(const FlatFunction& f, const FlatFunction& slopes, const Operands& operands,
               const Owner& owner) {
    const Shape shape = ops::common_shape(name_, operands.tensors());
    const auto is_kernel_value = [](const Tensor& x) { return graph::is_kernel_value(node_of(x)); };
    const bool is_inline = std::ranges::any_of(operands.tensors(), is_kernel_value);
    if (is_inline && !slopes) return call_inline(f, as_values(operands), shape);
    const std::shared_ptr<const Entry> entry = is_inline ? nullptr : find(f, operands);
    const auto forward = [&](const Tensors& tensors) {
      const Operands known = operands.with(tensors);
      return is_inline ? call_inline(f, as_values(known), shape) : apply(*entry, known, shape);
    };
    if (!slopes && entry->trace.has_loops()) {
      return frit::detail::flat_custom_vjp(
          name_, forward, no_backward(name_, "It has a loop, so give its slopes by hand"),
          operands.tensors());
    }
    const auto backward = [self = shared_from_this(), f = entry ? entry->unchanged : f, slopes,
                           owner, numbers = operands.with(Tensors(operands.tensors().size()))](
                              const Tensors& inputs, const Tensors& results,
                              const Tensors& cotangents) {
      return self->pull_back(f, slopes, numbers.with(inputs), results, cotangents, owner);
    };
    return frit::detail::flat_custom_vjp(name_, forward, backward, operands.tensors());
  }

  std::string source(std::string_view language, const FlatFunction& f, const Operands& operands) {
    const std::shared_ptr<const Entry> entry = find(f, operands);
    const auto [flat, launch] = flatten(
        entry->trace, operands, ops::common_shape(name_, operands.tensors()), device_of(operands));
    return entry->whole.source(language, launch, flat.list());
  }

 private:
  static constexpr std::size_t kCacheWords = std::size_t{1} << 12;

  struct Entry {
    ElementTrace trace;
    /// The function, for the further traces that derivatives and `whole` need. It throws if it no
    /// longer does what it did, as they would then be another function's.
    FlatFunction unchanged;
    Kernel whole;
  };

  Device device_of(const Operands& operands) const {
    return common_device(name_, operands.tensors());
  }

  /// The operands as values of the kernel that is being traced. Numbers become weak ones.
  Tensors as_values(const Operands& operands) const {
    Tensors values =
        operands.as_tensors(device_of(operands), graph::KernelTrace::for_value().scalar_float());
    const std::vector<Operand> given = operands.list();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (given[i].tensor() == nullptr) node_of(values[i]).is_weak = true;
    }
    return values;
  }

  std::shared_ptr<const Entry> find(const FlatFunction& f, const Operands& operands) {
    const DType scalar_float = scalar_float_among(operands.tensors());
    std::vector<OperandType> types;
    Key key{to_bits(default_dtype())};
    for (const Operand& each : operands.list()) {
      const bool is_number = each.tensor() == nullptr;
      types.push_back(
          {is_number ? dtype_of_number(each.scalar(), scalar_float) : each.tensor()->dtype(),
           is_number});
      key.push_back(to_bits(types.back().dtype) << 1 | to_bits(is_number));
    }
    if (types.empty()) fail<TypeError>("{}: needs at least one operand.", name_);
    return cache_.get(key, [&] {
      const auto trace = [name = name_, f, types, scalar_float, is_derivative = is_derivative_] {
        return ElementTrace(name, f, types, scalar_float, is_derivative);
      };
      ElementTrace first = trace();
      const FlatFunction unchanged = [name = name_, f, trace,
                                      program = first.key()](const Tensors& values) {
        if (trace().key() == program) return f(values);
        fail<ValueError>(
            "{}: had to be traced again, and has changed since the first time. Pass random "
            "draws, and captured values that change, as operands.",
            name);
      };
      return std::make_shared<Entry>(Entry{std::move(first), unchanged,
                                           as_whole_kernel(name_, unchanged, types, scalar_float)});
    });
  }

  Tensors apply(const Entry& entry, const Operands& operands, const Shape& shape) const {
    if (entry.trace.fuses())
      return entry.trace.make_nodes(
          operands.as_tensors(device_of(operands), scalar_float_among(operands.tensors())), shape);
    const auto [flat, launch] = flatten(entry.trace, operands, shape, device_of(operands));
    Tensors results = entry.whole.call(launch, flat.list());
    for (Tensor& result : results) result = reshape(result, shape);
    return results;
  }

  Tensors derivatives_at(const FlatFunction& f, const FlatFunction& given, const Operands& operands,
                         const Tensors& results, const Owner& owner) {
    std::call_once(has_derivatives_, [&] {
      derivatives_ = std::make_shared<ElementTraceCache>("the slopes of " + name_, !given);
    });
    if (!given)
      return derivatives_->call(
          [f](const Tensors& values) { return partial_derivatives(f, values); }, nullptr, operands,
          owner);
    std::vector<Operand> all = operands.list();
    all.insert(all.end(), results.begin(), results.end());
    return derivatives_->call(given, nullptr, Operands(all), owner);
  }

  Tensors pull_back(const FlatFunction& f, const FlatFunction& given, const Operands& operands,
                    const Tensors& results, const Tensors& cotangents, const Owner& owner) {
    const std::vector<Operand> inputs = operands.list();
    const Tensors derivatives = derivatives_at(f, given, operands, results, owner);
    if (derivatives.size() != results.size() * inputs.size()) {
      fail<ValueError>("{}: it has {} operands and {} results, so it needs {} slopes, not {}.",
                       name_, inputs.size(), results.size(), results.size() * inputs.size(),
                       derivatives.size());
    }
    Tensors gradients;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      if (inputs[input].tensor() == nullptr) continue;
      Tensor& total = gradients.emplace_back();
      for (std::size_t result = 0; result < results.size(); ++result) {
        if (!is_differentiable(*inputs[input].tensor()) || !is_floating(results[result].dtype()))
          continue;
        const DType dtype =
            widened(promote(name_, results[result].dtype(), inputs[input].tensor()->dtype()));
        const Tensor term = ops::chain(astype(cotangents[result], dtype),
                                       astype(derivatives[result * inputs.size() + input], dtype));
        total = total.defined() ? total + term : term;
      }
    }
    return gradients;
  }

  std::string name_;
  bool is_derivative_;
  runtime::Cache<const Entry> cache_{kCacheWords};
  std::once_flag has_derivatives_;
  std::shared_ptr<ElementTraceCache> derivatives_;
};

ElementTraces::ElementTraces(std::string name)
    : cache_(std::make_shared<ElementTraceCache>(std::move(name), false)) {}

Tensors ElementTraces::call(const FlatFunction& f, const FlatFunction& slopes,
                            const std::vector<Operand>& operands,
                            const std::shared_ptr<const void>& owner) const {
  return cache_->call(f, slopes, Operands(operands), owner);
}

std::string ElementTraces::source(std::string_view language, const FlatFunction& f,
                                  const std::vector<Operand>& operands) const {
  return cache_->source(language, f, Operands(operands));
}

}  // namespace detail
}  // namespace frit::kernel
