// Kernels, element functions and custom ops, in the flat forms that frit/kernel.py and
// frit/_extending.py dress up.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <memory>

#include "conversion/arguments.hpp"
#include "frit/kernel.hpp"
#include "interpreter/exit.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

using detail::Tensors;
using kernel::Kernel;
using kernel::detail::Parameter;

/// Keeps an object alive from wherever frit stores it, and hides that from Python's collector.
std::shared_ptr<const void> pinned(nb::handle object) {
  return droppable_without_gil(std::make_shared<nb::object>(nb::borrow(object)));
}

/// A Python function that frit may call and drop on any thread.
class Callback {
 public:
  /// For what a tensor's history or its pending work may keep.
  explicit Callback(nb::handle function) : function_(function), pin_(pinned(function)) {}

  /// For what lies within `owner`. The function becomes an attribute of that, where the collector
  /// sees it, so a cycle through the two is freed.
  Callback(nb::handle function, nb::handle owner, const char* name) : function_(function) {
    nb::setattr(owner, name, function);
  }

  /// Gives `use(function)`, with the GIL held.
  template <typename Use>
  auto with(const Use& use) const {
    const TakeGil gil;
    return use(function_);
  }

 private:
  nb::handle function_;
  std::shared_ptr<const void> pin_;
};

detail::FlatFunction flat_function(Callback f) {
  return [callback = std::move(f)](const Tensors& inputs) {
    return callback.with(
        [&](nb::handle function) { return nb::cast<Tensors>(call_python(function, inputs)); });
  };
}

detail::FlatBackward flat_backward(const nb::object& f) {
  if (f.is_none()) return nullptr;
  return [callback = Callback(f)](const Tensors& inputs, const Tensors& outputs,
                                  const Tensors& cotangents) {
    return callback.with([&](nb::handle function) {
      Tensors gradients;
      for (const nb::handle each : call_python(function, inputs, outputs, cotangents))
        gradients.push_back(each.is_none() ? Tensor() : nb::cast<Tensor>(each));
      return gradients;
    });
  };
}

kernel::Launch to_launch(std::string_view op, nb::handle outputs, nb::handle grid) {
  return {to_tensors(op, outputs), unless_none<to_shape>(op, grid)};
}

void construct_kernel(nb::pointer_and_handle<Kernel> self, const std::string& name, nb::handle f,
                      nb::handle workgroup, bool check_bounds,
                      const std::vector<std::string>& names) {
  const auto body = [callback =
                         Callback(f, self.h, "body")](const std::vector<Parameter>& parameters) {
    callback.with([&](nb::handle function) {
      nb::list given;
      for (const Parameter& each : parameters) {
        const auto* array = std::get_if<kernel::Array>(&each);
        given.append(array != nullptr ? nb::cast(*array, nb::rv_policy::copy)
                                      : wrap(std::get<kernel::Value>(each)));
      }
      call_python(function, given);
    });
  };
  new (self.p)
      Kernel(name, kernel::detail::Body{body}, {to_shape(name, workgroup), check_bounds, names});
}

void bind_kernel(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel", nb::dynamic_attr())
      .def("__init__", construct_kernel)
      .def(
          "call",
          [](const Kernel& self, nb::handle arguments, nb::handle outputs, nb::handle grid) {
            const OperandList operands("kernel", arguments);
            const kernel::Launch launch = to_launch("kernel", outputs, grid);
            return without_gil([&] { return self.call(launch, *operands); });
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def(
          "source",
          [](const Kernel& self, const std::string& language, nb::handle arguments,
             nb::handle outputs, nb::handle grid) {
            return self.source(language, to_launch("kernel", outputs, grid),
                               *OperandList("kernel", arguments));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

struct ElementFunction {
  std::string name;
  detail::FlatFunction f, slopes;
  kernel::detail::ElementTraces traces{name};
};

void bind_element_function(nb::module_& module) {
  nb::class_<ElementFunction>(module, "ElementFunction", nb::dynamic_attr())
      .def(
          "__init__",
          [](nb::pointer_and_handle<ElementFunction> self, const std::string& name, nb::handle f,
             nb::handle slopes) {
            new (self.p) ElementFunction{
                name, flat_function({f, self.h, "f"}),
                slopes.is_none() ? nullptr : flat_function({slopes, self.h, "slopes"})};
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("call",
           [](nb::pointer_and_handle<ElementFunction> self, nb::handle given) {
             const ElementFunction& own = *self.p;
             const OperandList operands(own.name, given);
             const std::shared_ptr<const void> owner = pinned(self.h);
             return without_gil(
                 [&] { return own.traces.call(own.f, own.slopes, *operands, owner); });
           })
      .def("source",
           [](const ElementFunction& self, const std::string& language, nb::handle given) {
             return self.traces.source(language, self.f, *OperandList(self.name, given));
           });
}

/// `f` takes the inputs and a model of each output, and returns tensors like those.
auto host_forward(const nb::object& f) {
  return [callback = Callback(f)](const std::vector<Memory>& inputs,
                                  const std::vector<OutputMemory>& outputs) {
    Tensors given, models;
    for (const Memory& input : inputs) given.push_back(share_from(input));
    for (const OutputMemory& output : outputs)
      models.push_back(empty(output.shape, {output.dtype, host()}));
    const Tensors results = callback.with([&](nb::handle function) {
      return nb::cast<Tensors>(call_python(function, given, models));
    });
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Memory result = compact_memory_of(results.at(i));
      if (results[i].size() > 0)
        std::memcpy(outputs[i].data, result.data,
                    static_cast<std::size_t>(results[i].size()) * size_of(result.dtype));
    }
  };
}

std::optional<NativeSource> to_native_source(nb::handle source) {
  if (source.is_none()) return std::nullopt;
  return NativeSource{to_text(source.attr("body")), to_text(source.attr("header")),
                      to_optional_integer("NativeSource", source.attr("workgroup"))};
}

/// `parts` has an entry for each other member of the definition. The kernel's Python object must
/// outlive the op's calls.
void construct_custom_op(CustomOp* self, nb::handle parts, std::optional<Kernel> kernel) {
  const std::string name = to_text(parts["name"]);
  CustomOpDefinition definition{
      .name = name,
      .launch =
          [name, callback = Callback(nb::object(parts["launch"]))](const Tensors& inputs) {
            return callback.with([&](nb::handle function) {
              const nb::object launch = call_python(function, inputs);
              return to_launch(name, nb::object(launch[0]), nb::object(launch[1]));
            });
          },
      .kernel = std::move(kernel),
      .cuda = to_native_source(parts["cuda"]),
      .opencl = to_native_source(parts["opencl"]),
      .metal = to_native_source(parts["metal"]),
      .names = nb::cast<std::vector<std::string>>(parts["names"]),
      .backward = flat_backward(parts["backward"])};
  if (!parts["cpu"].is_none()) definition.cpu = host_forward(parts["cpu"]);
  new (self) CustomOp(std::move(definition));
}

}  // namespace

void bind_kernel_launches(nb::module_& module) {
  bind_kernel(module);
  bind_element_function(module);
  nb::class_<CustomOp>(module, "CustomOp")
      .def("__init__", construct_custom_op, nb::arg(), nb::arg().none())
      .def("call", [](const CustomOp& self, nb::handle inputs) {
        const OperandList operands("CustomOp", inputs);
        return without_gil([&] { return self.call(*operands); });
      });
  module.def("custom_vjp", [](const std::string& name, const nb::object& forward,
                              const nb::object& backward, const Tensors& inputs) {
    return detail::flat_custom_vjp(name, flat_function(Callback(forward)), flat_backward(backward),
                                   inputs);
  });
}

}  // namespace frit::python
