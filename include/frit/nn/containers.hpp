#pragma once

// Modules that hold others under numbers or names. `Module::replace` can replace any of those.

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frit/detail/checked_index.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// Modules of one class, under the names "0", "1" and so on.
template <std::derived_from<Module> Item>
class ModuleList : public Module {
 public:
  /// Takes one in at the end.
  template <std::derived_from<Item> Given>
  Given& push_back(Given item) {
    items_.push_back(add_replaceable<Item>(std::to_string(size()), std::move(item)));
    return static_cast<Given&>(*items_.back());
  }

  /// The number of modules.
  std::size_t size() const { return items_.size(); }
  /// Throws `IndexError` past the end.
  Item& operator[](std::size_t i) const {
    return *items_[detail::checked_index("ModuleList", i, items_.size())];
  }

 private:
  std::vector<Child<Item>> items_;
};

/// Modules of one class, by name. `named_children` lists them in the order of adding.
template <std::derived_from<Module> Item>
class ModuleDict : public Module {
 public:
  /// Takes one in under a name that is still free.
  template <std::derived_from<Item> Given>
  Given& insert(std::string name, Given item) {
    return static_cast<Given&>(*add_replaceable<Item>(std::move(name), std::move(item)));
  }

  /// The number of modules.
  std::size_t size() const { return members().size(); }
  /// Whether it has a module of that name.
  bool contains(std::string_view name) const { return has_submodule(name); }
  /// Throws `IndexError` if it has none of that name.
  Item& operator[](std::string_view name) const { return dynamic_cast<Item&>(submodule(name)); }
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
    layers_.push_back(add_replaceable<Layer>(std::to_string(size()), std::move(layer)));
    return static_cast<Given&>(*layers_.back());
  }

  /// The number of layers.
  std::size_t size() const { return layers_.size(); }
  /// Throws `IndexError` past the end.
  Layer& operator[](std::size_t i) const {
    return *layers_[detail::checked_index("Sequential", i, layers_.size())];
  }

  Tensor forward(const Tensor& x) override {
    Tensor value = x;
    for (const Child<Layer>& layer : layers_) value = layer->forward(value);
    return value;
  }

 private:
  std::vector<Child<Layer>> layers_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
