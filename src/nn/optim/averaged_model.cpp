#include "frit/optim/averaged_model.hpp"

#include "frit/autodiff.hpp"
#include "nn/shared.hpp"
#include "nn/states.hpp"

namespace frit::detail {
namespace {

/// Its parameters and then its buffers, each once.
nn::Named<MutableTensor> distinct_tensors(const nn::Module& module) {
  nn::Named<MutableTensor> all;
  for (const auto& [path, each] : module.named_parameters()) all.emplace_back(path, each);
  for (const auto& [path, each] : module.named_buffers()) all.emplace_back(path, each);
  return all;
}

bool is_averaged(const MutableTensor& tensor, const optim::AveragingOptions& options) {
  const Contents& contents = *tensor.contents();
  return (contents.is_parameter || options.use_buffers) && contents.quantized == nullptr &&
         (is_floating(tensor->dtype()) || is_complex(tensor->dtype()));
}

/// A quantised one gives its blocks.
TensorDict values_by_path(const nn::Module& module) {
  TensorDict values;
  for (const auto& [path, each] : distinct_tensors(module)) {
    const QuantizedTensor* blocks = each.contents()->quantized.get();
    blocks != nullptr ? values.set(path, *blocks) : values.set(path, *each);
  }
  return values;
}

}  // namespace

void start_average(nn::Module& average, const optim::AveragingOptions& options) {
  nn::fraction("AveragedModel", "decay", options.decay.value_or(0));
  for (const auto& [path, each] : distinct_tensors(average)) {
    if (is_averaged(each, options)) nn::put(each, nn::values_of(each, nn::widened(each->dtype())));
  }
}

void update_average(nn::Module& average, const nn::Buffer& count, const nn::Module& model,
                    const optim::AveragingOptions& options) {
  const TensorDict present = values_by_path(model);
  nn::Differences(values_by_path(average), present).refuse("update_parameters");
  const no_grad untracked;
  const auto earlier = count->item<double>();
  const double share = options.decay ? 1 - nn::fraction("AveragedModel", "decay", *options.decay)
                                     : 1 / (earlier + 1);
  nn::Changes changes;
  for (const auto& [path, own] : distinct_tensors(average)) {
    if (const QuantizedTensor* blocks = present.quantized(path)) {
      changes.add(own, blocks->to_device(own->device()), own->dtype());
      continue;
    }
    const bool averages = is_averaged(own, options);
    const DType dtype = averages ? nn::widened(own->dtype()) : present.at(path).dtype();
    const Tensor value = asarray(present.at(path), {dtype, own->device()});
    changes.add(own, averages && earlier > 0 ? own + share * (value - own) : value);
  }
  changes.add(count, count + 1);
  changes.commit();
}

}  // namespace frit::detail
