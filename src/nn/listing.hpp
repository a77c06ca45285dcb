#pragma once

// A handle that a module gave out remembers where the module had the parameter. Copies of the
// handle do too, so an optimiser knows the names in any list that was picked from `parameters()`.

#include <map>
#include <memory>
#include <string>

#include "frit/nn/module.hpp"

namespace frit::nn {

/// Every parameter and buffer under each of its paths, in PyTorch's order. The pointers lead to the
/// modules' own handles.
Named<std::shared_ptr<MutableTensor>> tensors_of(const Module& module);

/// It is the deleter of the handle's pointer. So it belongs to the handle and not to the parameter,
/// which other modules and threads may list under other paths.
struct Listing {
  /// The least of the paths: a tied parameter's first depends on the order of declaration.
  const std::string& name() const { return paths.begin()->first; }

  void operator()(detail::Contents* /*contents*/) { owner = nullptr; }

  std::shared_ptr<detail::Contents> owner;
  /// For each path, the module's own handle, to which another parameter may since be assigned.
  std::map<std::string, std::weak_ptr<const MutableTensor>> paths{};
};

/// Another handle on the parameter, whose listing is still to be given its paths.
inline Parameter with_listing(const MutableTensor& parameter) {
  detail::Contents* contents = parameter.contents().get();
  return Parameter(
      std::shared_ptr<detail::Contents>(contents, Listing{contents->shared_from_this()}));
}

/// Null if no module gave out the handle.
inline Listing* listing_of(const Parameter& parameter) {
  return std::get_deleter<Listing>(parameter.contents());
}

}  // namespace frit::nn
