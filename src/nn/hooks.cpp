#include "frit/nn/module.hpp"

namespace frit::nn {
namespace {

HookHandle add_hook(auto& hooks, auto hook) {
  std::erase_if(hooks, [](const auto& each) { return each.first.is_removed(); });
  return hooks.emplace_back(HookHandle(), std::move(hook)).first;
}

Tensor through_hooks(const auto& hooks, Tensor value, auto&... earlier) {
  for (const auto& [handle, hook] : std::vector(hooks)) {  // A copy, since one may add another.
    if (handle.is_removed()) continue;
    if (Tensor other = hook(earlier..., value); other.defined()) value = std::move(other);
  }
  return value;
}

}  // namespace

Tensor Layer::operator()(const Tensor& x) {
  check_not_replaced();
  if (pre_hooks_.empty() && hooks_.empty()) return forward(x);
  const Tensor input = through_hooks(pre_hooks_, x, *this);
  Tensor output = forward(input);
  return through_hooks(hooks_, std::move(output), *this, input);
}

HookHandle Layer::register_forward_pre_hook(PreHook hook) {
  return add_hook(pre_hooks_, std::move(hook));
}

HookHandle Layer::register_forward_hook(Hook hook) { return add_hook(hooks_, std::move(hook)); }

}  // namespace frit::nn
