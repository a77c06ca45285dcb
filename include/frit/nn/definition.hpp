#pragma once

// How frit's layers and optimisers list their arguments. Their Python classes, a model's outline
// and an optimiser's saved options all come from that list. See docs/adding-a-layer.md.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "frit/convolution.hpp"
#include "frit/device.hpp"
#include "frit/dtype.hpp"

#pragma GCC visibility push(default)
namespace frit::optim {
class Rate;
}

namespace frit::nn {

/// Points to an enumeration, with the strings that stand for its values in Python. The empty one
/// stands for `None`.
struct Choice {
  template <typename Enum>
    requires std::is_same_v<std::underlying_type_t<Enum>, std::uint8_t>
  Choice(Enum* target, std::initializer_list<std::pair<std::string_view, Enum>> choices)
      : value(reinterpret_cast<std::uint8_t*>(target)) {
    for (const auto& [name, each] : choices)
      names.emplace_back(name, static_cast<std::uint8_t>(each));
  }

  /// The string for the value that it has now. It is empty if there is none.
  std::string_view name() const;

  std::uint8_t* value;
  std::vector<std::pair<std::string_view, std::uint8_t>> names;
};

/// Points to the parts of what is a tuple of numbers in Python, each with its name in a saved
/// state.
struct Numbers {
  std::vector<std::pair<const char*, std::variant<double*, std::optional<double>*>>> parts;
};

/// One factor for all the spatial axes, a braced list with one for each, or none.
class Factors {
 public:
  Factors() = default;
  Factors(double value) : list_{value} {}
  Factors(std::initializer_list<double> values) : list_(values) {}
  Factors(std::vector<double> values) : list_(std::move(values)) {}

  /// The numbers as given.
  const std::vector<double>& list() const { return list_; }

 private:
  std::vector<double> list_;
};

/// One argument of a constructor. Its default is the value that its member starts with.
struct Argument {
  /// When its value is used.
  enum Use : std::uint8_t {
    /// `forward` reads it. In Python it is an attribute, and an edit takes effect.
    kSetting,
    /// Only `initialize` reads it, but it is an attribute and in the outline, as `in_features` is.
    kShownOnly,
    /// Only `initialize` reads it, and it is not shown, as `dtype` is not.
    kInitOnly,
  };

  const char* name;
  /// The member that holds it. An optional `Spatial` is a padding, which may be "same".
  std::variant<bool*, std::int64_t*, double*, std::optional<bool>*, std::optional<std::int64_t>*,
               std::optional<double>*, Numbers, Factors*, Tensor*, Shape*, Spatial*,
               std::optional<Spatial>*, std::optional<DType>*, std::optional<Device>*, optim::Rate*,
               Choice>
      member;
  Use use = kSetting;
};

/// A constructor's arguments, in the order of its Python signature.
struct Arguments {
  /// The three lists, joined.
  std::vector<Argument> all() const;

  std::vector<Argument> required{}, optional{}, keyword_only{};
};

/// The second base of a layer that has arguments or parameters.
class Definition {
 public:
  /// Selects the constructor that leaves the arguments at their defaults and skips `initialize`.
  /// A layer whose default constructor makes no parameters needs no such one.
  struct Blank {
    explicit Blank() = default;
  };

  /// Lists the arguments.
  virtual Arguments arguments() = 0;
  /// For a layer whose settings decide which parameters it may have: adds any that are missing, as
  /// optional ones. A call from Python does this before it reads them.
  virtual void add_parts() {}
  /// Checks the arguments, and makes the parameters and buffers. Constructors call it.
  virtual void initialize() {}

 protected:
  static constexpr Argument::Use kShownOnly = Argument::kShownOnly, kInitOnly = Argument::kInitOnly;

  ~Definition() = default;

  /// Turns a child that was added blank into the given layer. References to the child stay good.
  template <typename Part>
  static void initialize_child(Part& child, Part layer) {
    std::destroy_at(&child);
    std::construct_at(&child, std::move(layer));
  }
};

}  // namespace frit::nn
#pragma GCC visibility pop
