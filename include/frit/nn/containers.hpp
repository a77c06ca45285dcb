#pragma once

// Modules that hold others under numbers or names. `Module::replace` can replace any of those.

#include <algorithm>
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

/// Modules of one class, under the names "0", "1" and so on. `Base` is `Layer` for `Sequential`.
template <std::derived_from<Module> Item, std::derived_from<Module> Base = Module>
class ModuleList : public Base {
 public:
  ModuleList() = default;

  /// Takes one in at the end.
  template <std::derived_from<Item> Given>
  Given& push_back(Given item) {
    items_.push_back(this->template add_replaceable<Item>(std::to_string(size()), std::move(item)));
    return static_cast<Given&>(*items_.back());
  }

  /// The number of modules.
  std::size_t size() const { return items_.size(); }
  /// Throws `IndexError` past the end.
  Item& operator[](std::size_t i) const {
    return *items_[detail::checked_index(name_, i, items_.size())];
  }
  /// A `for` loop gives each as a `Child`.
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 protected:
  /// `name` is what errors call it, and must outlive it.
  explicit ModuleList(const char* name) : name_(name) {}

 private:
  const char* name_ = "ModuleList";
  std::vector<Child<Item>> items_;
};

/// Modules of one class, by name.
template <std::derived_from<Module> Item>
class ModuleDict : public Module {
 public:
  /// Takes one in under a name that is still free.
  template <std::derived_from<Item> Given>
  Given& insert(const std::string& name, Given item) {
    items_.emplace_back(name, add_replaceable<Item>(name, std::move(item)));
    return static_cast<Given&>(*items_.back().second);
  }

  /// The number of modules.
  std::size_t size() const { return items_.size(); }
  /// Whether it has a module of that name.
  bool contains(std::string_view name) const { return find(name) != end(); }
  /// Throws `IndexError` if it has none of that name.
  Item& operator[](std::string_view name) const {
    const auto found = find(name);
    if (found == end()) detail::throw_no_module(*this, name);
    return *found->second;
  }
  /// A `for` loop gives each name with its `Child`, in the order of adding.
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  using Entry = std::pair<std::string, Child<Item>>;

  typename std::vector<Entry>::const_iterator find(std::string_view name) const {
    return std::ranges::find(items_, name, &Entry::first);
  }

  std::vector<Entry> items_;
};

/// Layers that are applied in turn, under the names "0", "1" and so on.
class Sequential : public ModuleList<Layer, Layer> {
 public:
  template <std::derived_from<Layer>... Layers>
  explicit Sequential(Layers... layers) : ModuleList("Sequential") {
    (push_back(std::move(layers)), ...);
  }

  Tensor forward(const Tensor& x) override {
    Tensor value = x;
    for (const Child<Layer>& layer : *this) value = layer(value);
    return value;
  }
};

}  // namespace frit::nn
#pragma GCC visibility pop
