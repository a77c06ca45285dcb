#pragma once

// Python's layers are ordinary objects, whose attributes hold all their state. So they can be
// subclassed, edited, copied and pickled like any other. For each call, a C++ layer is loaded from
// those attributes. python/codegen writes the classes from what is described here.

#include <memory>
#include <utility>
#include <vector>

#include "bindings/nn/bindings.hpp"
#include "frit/nn/definition.hpp"

namespace frit::python {

/// The Python class of a layer or an optimiser.
struct PythonClass {
  const char* name;
  const char* doc;
  /// Another of these classes, or one in frit/nn/_bases.py.
  const char* base = "Layer";
};

/// A name such as "Conv2d", which is never freed.
const char* with_axes(const char* stem, std::size_t axes);

/// Sets the member that the argument points to.
void assign(Call& call, nb::handle given, const nn::Argument& argument);
/// That member's value. A schedule gives `None`.
nb::object value_of(const nn::Argument& argument);

/// A C++ layer that stands for one of Python's during a call.
class Proxy {
 public:
  explicit Proxy(nn::Module& layer);

  /// Takes the mode, settings, parameters, buffers and children from the object's attributes.
  void load(Call& call, nb::handle object);
  /// Lets go of the tensors.
  void unload() const;

  /// The next in the list of those that are not in use.
  Proxy* next_idle = nullptr;
  nn::Module& layer() const { return *layer_; }

 private:
  void list_new_parts();

  nn::Module* layer_;
  nn::Definition* definition_;
  // Each is listed with its attribute's name.
  std::vector<std::pair<nb::str, nn::Argument>> settings_;
  std::vector<std::pair<nb::str, frit::detail::Member*>> tensors_;
  std::vector<std::pair<nb::str, Proxy>> children_;
};

template <typename Layer>
std::unique_ptr<nn::Module> blank() {
  if constexpr (std::is_constructible_v<Layer, nn::Definition::Blank>) {
    return std::make_unique<Layer>(nn::Definition::Blank());
  } else {
    return std::make_unique<Layer>();
  }
}

/// A class's proxies are used again, since making one costs more than a call. There are as many as
/// there have been calls at once, and they are never freed. The GIL guards the list.
template <typename Layer>
inline Proxy* idle_proxies = nullptr;

/// One of Python's layers as an argument. It is null for `None`.
template <typename Layer>
class Loaded {
 public:
  Layer* get() const { return proxy_ ? static_cast<Layer*>(&proxy_->layer()) : nullptr; }
  Layer* operator->() const { return get(); }

  friend void from_python(Call& call, nb::handle given, Loaded& value) {
    if (given.is_none()) return;
    Proxy*& idle = idle_proxies<Layer>;
    value.proxy_.reset(idle != nullptr ? std::exchange(idle, idle->next_idle)
                                       : new Proxy(*blank<Layer>().release()));
    value.proxy_->load(call, given);
  }

 private:
  struct Release {
    void operator()(Proxy* proxy) const {
      proxy->unload();
      proxy->next_idle = std::exchange(idle_proxies<Layer>, proxy);
    }
  };

  std::unique_ptr<Proxy, Release> proxy_;
};

template <typename Layer>
Hinted<"Any"> hint_of(Loaded<Layer>*);

/// For the generator: the class's names and arguments.
nb::dict describe(const PythonClass& python_class, const nn::Arguments& arguments);

/// Binds `new_<name>`, which makes a layer's parts, and lists the class for the generator.
void bind_constructor(nb::module_& module, const PythonClass& python_class,
                      std::unique_ptr<nn::Module> (*make_blank)());

/// Gives a layer its Python class. `forward` takes a `Loaded<Layer>` and the call's arguments,
/// which `extras` name.
template <typename Layer>
void bind_layer(nb::module_& module, const PythonClass& python_class, auto forward,
                const auto&... extras) {
  bind_constructor(module, python_class, blank<Layer>);
  bind_call(module, fmt::format("forward_{}", python_class.name).c_str(), python_class.name,
            +forward, nb::arg("layer"), extras...);
}

/// The same for a layer that maps one tensor to one.
template <typename Layer>
void bind_layer(nb::module_& module, const PythonClass& python_class) {
  const auto forward = [](const Loaded<Layer>& layer, const Tensor& x) {
    return layer->forward(x);
  };
  bind_layer<Layer>(module, python_class, forward, nb::arg("x"));
}

}  // namespace frit::python
