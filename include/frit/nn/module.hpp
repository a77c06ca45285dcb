#pragma once

// Models as trees of named parts.

#include <concepts>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "frit/creation.hpp"
#include "frit/nn/parameter.hpp"
#include "frit/tensor_dict.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {
class Module;
}

namespace frit::detail {

/// A parameter, a buffer or a child of a module.
struct Member {
  std::string name;
  std::variant<nn::Parameter, nn::Buffer, std::unique_ptr<nn::Module>> part;
  /// Whether a layer's options may leave the parameter or the buffer out.
  bool is_optional = false;
  /// Which modules may replace the child. It is null for one that the model holds by reference.
  bool (*accepts)(const nn::Module*) = nullptr;
  /// The children that were replaced, without their tensors, since references to them may remain.
  std::vector<std::unique_ptr<nn::Module>> replaced{};
};

[[noreturn]] void throw_no_module(const nn::Module& parent, std::string_view path);

/// Calls the module, or its `forward` if it has no call operator.
template <typename Part, typename... Inputs>
auto call_module(Part& module, Inputs&&... inputs) {
  if constexpr (std::invocable<Part&, Inputs...>) {
    return module(std::forward<Inputs>(inputs)...);
  } else {
    return module.forward(std::forward<Inputs>(inputs)...);
  }
}

}  // namespace frit::detail

namespace frit::nn {

/// Parts with their paths, such as "blocks.0.attention.out_proj.weight".
template <typename Part>
using Named = std::vector<std::pair<std::string, Part>>;

/// The options of `Module::load_state_dict`.
struct LoadStateOptions {
  /// Whether missing and unexpected entries are errors. A misshapen one always is.
  bool strict = true;
};

/// The names that a module and a state do not share.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys, unexpected_keys;
};

/// What a model holds in place of a reference, for a child that `Module::replace` may replace with
/// any `Base`. It always leads to the current one.
template <typename Base>
class Child {
 public:
  Base& operator*() const { return static_cast<Base&>(**module_); }
  Base* operator->() const { return &**this; }
  /// Calls the child.
  template <typename... Inputs>
  auto operator()(Inputs&&... inputs) const {
    return detail::call_module(**this, std::forward<Inputs>(inputs)...);
  }

 private:
  friend class Module;
  explicit Child(const std::unique_ptr<Module>& module) : module_(&module) {}

  const std::unique_ptr<Module>* module_;
};

/// Owns parameters, buffers and other modules. A model derives from it and keeps references to what
/// it adds, which stay good when the model is moved:
///
///     struct Model : nn::Module {
///       nn::Linear& head = add("head", nn::Linear(64, 10));
///       nn::Parameter& gain = add_parameter("gain", ones({10}));
///     };
///
/// Assigning one parameter to another's reference ties them.
class Module {
 public:
  Module() = default;
  Module(Module&&) noexcept = default;
  Module& operator=(Module&&) = delete;
  virtual ~Module() = default;

  /// Its own and then those of the modules in it, frozen ones too. A tied one comes once.
  std::vector<Parameter> parameters() const;
  /// `parameters`, each after its path.
  Named<Parameter> named_parameters() const;
  /// The same for the buffers, persistent or not.
  Named<Buffer> named_buffers() const;
  /// The values of `named_parameters` without their history, for transforms and `functional_call`.
  /// Quantised ones are left out, as they have no gradient.
  TensorDict parameter_dict() const;

  /// The modules directly in it.
  std::vector<Module*> children() const;
  /// `children`, each after its name.
  Named<Module*> named_children() const;
  /// Itself and all the modules in it, each before its children.
  std::vector<Module*> modules();
  /// `modules`, each after its path. Its own is empty.
  Named<Module*> named_modules();
  /// The module at a path such as "blocks.0.attention". Throws `IndexError` if there is none.
  Module& submodule(std::string_view path) const;
  /// Calls `function` on each module in it, after those in that one, and last on itself.
  void apply(const std::function<void(Module&)>& function);

  /// Puts `part` in place of the module at that path, which must lie in a container or come from
  /// `add_replaceable`. One from `add` is refused, since the model's reference could not follow.
  /// The old module gives up its tensors. References to it stay valid, but to call it throws.
  template <std::derived_from<Module> Part>
  Part& replace(std::string_view path, Part part) {
    return static_cast<Part&>(replace_module(path, std::make_unique<Part>(std::move(part))));
  }

  /// The values of the parameters and persistent buffers, under PyTorch's names, ready for `save`.
  /// Throws if two have the same path, as a name with a dot can bring about. Quantised
  /// parameters give quantised entries.
  TensorDict state_dict() const;

  /// Takes the values, converted to the dtypes and devices that it has. One name suffices for a
  /// tied parameter, and several must agree. A conversion may round a float, and lose nothing else.
  /// An error lists every entry at fault, and after any error nothing has changed. A quantised
  /// parameter takes a quantised entry as it is, and rounds any other to its format.
  IncompatibleKeys load_state_dict(const TensorDict& state, const LoadStateOptions& options = {});

  /// Whether dropout and batch norm behave as in training, as they do at first.
  bool training() const { return training_; }
  /// Sets that for this module and all in it.
  void train(bool mode = true);
  /// `train(false)`.
  void eval() { train(false); }

  /// Moves all parameters and buffers to the device, and converts the floating-point ones to the
  /// dtype. Optimisers follow at their next step.
  void to(const CreationOptions& options);
  /// Only converts.
  void to(DType dtype) { to(CreationOptions{.dtype = dtype}); }
  /// Only moves.
  void to(Device device) { to(CreationOptions{.device = device}); }

  /// Freezes or thaws all parameters.
  void set_requires_grad(bool requires_grad);

  /// What the outline calls it: by default, its class's name without namespaces.
  virtual std::string class_name() const;
  /// What the outline shows before the modules in it: by default, a layer's settings.
  virtual std::string extra_repr() const;

  /// Its own parts in the order of adding. This is for frit's bindings, and not for users.
  const std::vector<std::shared_ptr<detail::Member>>& members() const { return members_; }

 protected:
  /// Takes a module in under a name that is still free.
  template <std::derived_from<Module> Part>
  Part& add(std::string name, Part part) {
    return static_cast<Part&>(
        *add_module(std::move(name), std::make_unique<Part>(std::move(part))));
  }

  /// The same for a module that `replace` may replace with any `Base`:
  /// `nn::Child<nn::Layer> head = add_replaceable<nn::Layer>("head", nn::Linear(64, 10));`
  template <std::derived_from<Module> Base, std::derived_from<Base> Part>
  Child<Base> add_replaceable(std::string name, Part part) {
    return Child<Base>(add_module(
        std::move(name), std::make_unique<Part>(std::move(part)),
        [](const Module* other) { return dynamic_cast<const Base*>(other) != nullptr; }));
  }

  /// The same for a parameter. A handle on nothing is left out of all lists.
  Parameter& add_parameter(std::string name, Parameter parameter = {});
  Parameter& add_parameter(std::string name, const Tensor& value);
  /// A handle on nothing, for a parameter that a layer's options may leave out.
  Parameter& add_optional_parameter(std::string name);

  /// The same for a buffer.
  Buffer& add_buffer(std::string name, Buffer buffer = {});
  Buffer& add_buffer(std::string name, const Tensor& value);
  Buffer& add_optional_buffer(std::string name);

  /// Throws if `replace` has taken it out of its model.
  void check_not_replaced() const;

 private:
  detail::Member& add_member(detail::Member member);
  std::unique_ptr<Module>& add_module(std::string name, std::unique_ptr<Module> module,
                                      bool (*accepts)(const Module*) = nullptr);
  Module& replace_module(std::string_view path, std::unique_ptr<Module> module);

  /// Shared only so that a listed parameter can tell whether its member still exists.
  std::vector<std::shared_ptr<detail::Member>> members_;
  bool training_ = true, is_replaced_ = false;
};

/// The model's outline, which is the text of Python's `repr`.
std::string to_string(const Module& module);
/// Writes `to_string(module)`.
std::ostream& operator<<(std::ostream& stream, const Module& module);

/// Removes a layer's hook, when asked to. Without that, the hook stays.
class HookHandle {
 public:
  void remove() const { *is_removed_ = true; }
  bool is_removed() const { return *is_removed_; }

 private:
  std::shared_ptr<bool> is_removed_ = std::make_shared<bool>(false);
};

/// A module that maps one tensor to one.
class Layer : public Module {
 public:
  /// What the layer computes.
  virtual Tensor forward(const Tensor& x) = 0;
  /// `forward`, with its hooks.
  Tensor operator()(const Tensor& x);

  /// Gets the input, and returns another or an undefined tensor to keep it.
  using PreHook = std::function<Tensor(Layer& layer, const Tensor& input)>;
  /// The same for the output.
  using Hook = std::function<Tensor(Layer& layer, const Tensor& input, const Tensor& output)>;

  /// Each call then runs it, before or after `forward`, and after the hooks that came earlier.
  HookHandle register_forward_pre_hook(PreHook hook);
  HookHandle register_forward_hook(Hook hook);

 private:
  template <typename Function>
  using Hooks = std::vector<std::pair<HookHandle, Function>>;

  Hooks<PreHook> pre_hooks_;
  Hooks<Hook> hooks_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
