// A module's tensors by name: reading them, loading them, and lending others for one call.

#include <map>
#include <set>

#include "frit/autodiff.hpp"
#include "frit/dtype_info.hpp"
#include "frit/evaluation.hpp"
#include "frit/nn/functional_call.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "internal/loops.hpp"
#include "internal/mutation.hpp"
#include "nn/listing.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::nn {
namespace {

/// The parameters and persistent buffers under all their paths.
Named<MutableTensor> stored(const Module& module) {
  Named<MutableTensor> found;
  std::set<std::string> names;
  for (const auto& [name, tensor] : tensors_of(module)) {
    if (!names.insert(name).second)
      fail<ValueError>("Module: two of its parts have the path '{}'. Rename one.", name);
    if (tensor->contents()->persistent) found.emplace_back(name, *tensor);
  }
  return found;
}

/// Whether this is the count of a batch norm whose statistics the state has. Older and converted
/// weights lack it, and PyTorch then keeps its own.
bool is_optional(std::string_view name, const TensorDict& state) {
  constexpr std::string_view kCount = "num_batches_tracked";
  return name.ends_with(kCount) &&
         state.contains(fmt::format("{}running_mean", name.substr(0, name.size() - kCount.size())));
}

/// Batch norm widens its running statistics at their first update, so a run that resumes in a model
/// that was converted to a half type must not round them.
DType dtype_to_load(std::string_view name, const MutableTensor& target, const Tensor& given) {
  if (target.contents()->quantized != nullptr) return float32;  // Its format does the rounding.
  const bool is_statistic = !target.contents()->is_parameter &&
                            (name.ends_with("running_mean") || name.ends_with("running_var"));
  const DType own = target->dtype();
  return is_statistic && is_floating(own) && given.dtype() != own ? widened(own) : own;
}

Tensor differ(const Tensor& a, const Tensor& b) { return any((a != b) & ((a == a) | (b == b))); }

/// Whether the conversion did more than round a float.
Tensor loses(const Tensor& given, const Tensor& converted) {
  const Tensor kept = converted.to_device(given.device());
  if (is_floating(kept.dtype()) || is_complex(kept.dtype()))
    return any(isfinite(given) & ~isfinite(kept));
  return differ(astype(kept, given.dtype()), given) | any((kept < 0) != (given < 0));
}

/// The values of a state for their parameters and buffers. What is wrong with them is known only
/// once they have been evaluated, which happens in one go.
class Loader {
 public:
  void add(const std::string& name, const MutableTensor& target, const TensorDict& state) {
    const QuantizedTensor* blocks = state.quantized(name);
    const Tensor entry = blocks != nullptr ? dequantize(*blocks) : state.at(name);
    internal::check_parameter_can_take("load_state_dict", target, entry);
    const Tensor given = stop_gradient(entry);
    const Tensor value = asarray(given, {dtype_to_load(name, target, given), target->device()});
    if (!can_cast(given.dtype(), value.dtype())) {
      suspect(
          loses(given, value),
          fmt::format(
              "{} has values that {} cannot hold. Convert it with astype, or the model with to.",
              name, value.dtype()));
    }
    const auto [first, is_first] = firsts_.try_emplace(&*target, name, value);
    if (is_first) return take(name, target, value, blocks);
    suspect(differ(first->second.second, value),
            fmt::format("{} is tied to {} and has other values. Leave one out, or untie them.",
                        name, first->second.first));
  }

  void commit(Differences& differences) const {
    eval(faults_);
    for (std::size_t i = 0; i < faults_.size(); ++i) {
      if (faults_[i].item<bool>()) differences.unfit.push_back(descriptions_[i]);
    }
    differences.refuse("load_state_dict");
    changes_.commit();
  }

 private:
  void take(const std::string& name, const MutableTensor& target, const Tensor& value,
            const QuantizedTensor* blocks) {
    if (const QuantizedTensor* old = target.contents()->quantized.get()) {
      if (blocks != nullptr)
        return changes_.add(target, blocks->to_device(target->device()), target->dtype());
      suspect(any(~isfinite(value)),
              fmt::format("{} has NaN or infinities, which {} cannot hold.", name, old->format()));
    }
    changes_.add(target, value);
  }

  void suspect(const Tensor& is_fault, std::string description) {
    faults_.push_back(is_fault);
    descriptions_.push_back(std::move(description));
  }

  Changes changes_;
  std::map<const Tensor*, TensorDict::Entry> firsts_;
  std::vector<Tensor> faults_;
  std::vector<std::string> descriptions_;
};

}  // namespace

TensorDict Module::parameter_dict() const {
  TensorDict values;
  for (const auto& [name, each] : named_parameters()) {
    if (each.quantized() == nullptr) values.set(name, stop_gradient(each));
  }
  return values;
}

TensorDict Module::state_dict() const {
  TensorDict state;
  for (const auto& [name, target] : stored(*this)) {
    const QuantizedTensor* blocks = target.contents()->quantized.get();
    blocks != nullptr ? state.set(name, *blocks) : state.set(name, stop_gradient(target));
  }
  return state;
}

IncompatibleKeys Module::load_state_dict(const TensorDict& state, const LoadStateOptions& options) {
  const Named<MutableTensor> targets = stored(*this);
  std::set<const Tensor*> given;
  for (const auto& [name, target] : targets) {
    if (state.contains(name)) given.insert(&*target);
  }
  TensorDict wanted, offered = state;
  for (const auto& [name, target] : targets) {
    const bool is_given = state.contains(name);
    if (is_given || (!given.contains(&*target) && !is_optional(name, state)))
      wanted.set(name, target);
    // As in PyTorch, whose early versions had no tensors without axes.
    if (is_given && target->ndim() == 0 && state.at(name).shape() == Shape{1})
      offered.set(name, reshape(state.at(name), {}));
  }
  Differences differences(wanted, offered);
  IncompatibleKeys keys;
  if (!options.strict)
    keys = {std::exchange(differences.missing, {}), std::exchange(differences.unexpected, {})};
  differences.refuse("load_state_dict");
  Loader loader;
  for (const auto& [name, target] : targets) {
    if (offered.contains(name)) loader.add(name, target, offered);
  }
  loader.commit(differences);
  return keys;
}

}  // namespace frit::nn

namespace frit::detail {

TensorDict trained_parameters(const nn::Module& model) {
  TensorDict trained;
  for (const auto& [path, parameter] : model.named_parameters()) {
    if (parameter.requires_grad()) trained.set(path, *parameter);
  }
  return trained;
}

LentTensors::LentTensors(const nn::Module& model, const TensorDict& tensors) {
  std::map<std::string, MutableTensor> targets;
  for (const auto& [path, tensor] : nn::tensors_of(model)) targets.emplace(path, *tensor);
  std::set<const Tensor*> seen;
  for (const auto& [path, tensor] : tensors) {
    if (!targets.contains(path))
      fail<ValueError>("functional_call: the model has no parameter or buffer '{}'.", path);
    const MutableTensor& target = targets.at(path);
    if (!seen.insert(&*target).second)
      fail<ValueError>("functional_call: '{}' is tied to an earlier entry. Give only one.", path);
    nn::check_shape_of("functional_call", path, tensor, target->shape());
    saved_.emplace_back(target, *target.contents());
  }
  for (std::size_t i = 0; const auto& [path, tensor] : tensors) {
    Contents& contents = *saved_[i++].first.contents();
    const QuantizedTensor* blocks = contents.is_parameter ? tensors.quantized(path) : nullptr;
    static_cast<Tensor&>(contents) =
        blocks != nullptr ? dequantize(*blocks, contents.dtype()) : tensor;
    contents.quantized = blocks != nullptr ? std::make_shared<QuantizedTensor>(*blocks) : nullptr;
    contents.is_lent = true;
  }
}

LentTensors::~LentTensors() {
  for (auto& [target, before] : saved_) {
    *target.contents() = std::move(before);
    internal::forget_assignment(*target.contents());
  }
}

}  // namespace frit::detail
