#pragma once

// Models as trees of named parts.

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "frit/creation.hpp"
#include "frit/detail/checked_index.hpp"
#include "frit/nn/parameter.hpp"
#include "frit/tensor_dict.hpp"

#pragma GCC visibility push(default)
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

  /// The values of the parameters and persistent buffers, under PyTorch's names, ready for `save`.
  /// Throws if two have the same path, as a name with a dot can bring about.
  TensorDict state_dict() const;

  /// Takes the values, converted to the dtypes and devices that it has. One name suffices for a
  /// tied parameter, and several must agree. A conversion may round a float, and lose nothing else.
  /// An error lists every entry at fault, and after any error nothing has changed.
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

 protected:
  /// Takes a module in under a name that is still free.
  template <std::derived_from<Module> Part>
  Part& add(std::string name, Part part) {
    auto owned = std::make_unique<Part>(std::move(part));
    Part& added = *owned;
    add_member(std::move(name), std::unique_ptr<Module>(std::move(owned)));
    return added;
  }

  /// The same for a parameter. A handle on nothing is left out of all lists.
  Parameter& add_parameter(std::string name, Parameter parameter);
  Parameter& add_parameter(std::string name, const Tensor& value);

  /// The same for a buffer.
  Buffer& add_buffer(std::string name, Buffer buffer);
  Buffer& add_buffer(std::string name, const Tensor& value);

 private:
  using Part = std::variant<Parameter, Buffer, std::unique_ptr<Module>>;
  struct Member {
    std::string name;
    Part part;
  };

  Member& add_member(std::string name, Part part);
  /// Every name of every parameter and buffer.
  void list(const std::string& prefix, Named<std::shared_ptr<const Member>>& found) const;
  Named<Place> stored() const;

  /// Shared only so that a listed parameter can tell whether its member still exists.
  std::vector<std::shared_ptr<Member>> members_;
  bool training_ = true;
};

/// A module that maps one tensor to one.
class Layer : public Module {
 public:
  /// What the layer computes.
  virtual Tensor forward(const Tensor& x) = 0;
  /// The same as `forward`.
  Tensor operator()(const Tensor& x) { return forward(x); }
};

/// Modules of one class, under the names "0", "1" and so on.
template <std::derived_from<Module> Item>
class ModuleList : public Module {
 public:
  /// Takes one in at the end.
  template <std::derived_from<Item> Given>
  Given& push_back(Given item) {
    Given& added = add(std::to_string(size()), std::move(item));
    items_.push_back(&added);
    return added;
  }

  /// The number of modules.
  std::size_t size() const { return items_.size(); }
  /// Throws `IndexError` past the end.
  Item& operator[](std::size_t i) const {
    return *items_[detail::checked_index("ModuleList", i, items_.size())];
  }

 private:
  std::vector<Item*> items_;
};

/// Layers that are applied in turn, under the names "0", "1" and so on.
class Sequential : public Layer {
 public:
  template <std::derived_from<Layer>... Layers>
  explicit Sequential(Layers... layers) {
    (push_back(std::move(layers)), ...);
  }

  /// Takes one in at the end.
  template <std::derived_from<Layer> Given>
  Given& push_back(Given layer) {
    Given& added = add(std::to_string(size()), std::move(layer));
    layers_.push_back(&added);
    return added;
  }

  /// The number of layers.
  std::size_t size() const { return layers_.size(); }
  /// Throws `IndexError` past the end.
  Layer& operator[](std::size_t i) const {
    return *layers_[detail::checked_index("Sequential", i, layers_.size())];
  }

  Tensor forward(const Tensor& x) override;

 private:
  std::vector<Layer*> layers_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
