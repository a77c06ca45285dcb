#include "nn/targets.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace frit::nn {
namespace {

bool is_ending_of(std::string_view path, std::string_view target) {
  return path.ends_with(target) &&
         (path.size() == target.size() || path[path.size() - target.size() - 1] == '.');
}

std::set<std::string> last_names(const Named<Module*>& layers) {
  std::set<std::string> names;
  for (const auto& [path, layer] : layers) names.insert(path.substr(path.rfind('.') + 1));
  return names;
}

}  // namespace

Named<Module*> targeted(std::string_view op, std::string_view kind, Named<Module*> layers,
                        const std::vector<std::string>& targets) {
  if (layers.empty()) fail<ValueError>("{}: the model has no {} layer.", op, kind);
  if (targets.empty()) return layers;
  for (const std::string& target : targets) {
    const auto is_named = [&](const auto& entry) { return is_ending_of(entry.first, target); };
    if (std::ranges::any_of(layers, is_named)) continue;
    fail<ValueError>("{}: no {} layer has a path that ends in '{}'. Theirs end in '{}'.", op, kind,
                     target, fmt::join(last_names(layers), "', '"));
  }
  std::erase_if(layers, [&](const auto& entry) {
    return std::ranges::none_of(
        targets, [&](const std::string& target) { return is_ending_of(entry.first, target); });
  });
  return layers;
}

}  // namespace frit::nn
