#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::optim {

/// The options of `AveragedModel`.
struct AveragingOptions {
  /// The share of the average that each update keeps. Left out, all updates count alike.
  std::optional<double> decay{};
  /// Whether floating-point buffers are averaged too, and not copied.
  bool use_buffers = false;
};

}  // namespace frit::optim

namespace frit::detail {
/// Checks the options, and widens the half-precision tensors, in which small changes would be lost.
void start_average(nn::Module& average, const optim::AveragingOptions& options);
void update_average(nn::Module& average, const nn::Buffer& count, const nn::Module& model,
                    const optim::AveragingOptions& options);
}  // namespace frit::detail

namespace frit::optim {

/// A second model, whose weights are the average of the first's over time, in `float32` or wider.
template <std::derived_from<nn::Module> Model>
class AveragedModel : public nn::Module {
 public:
  /// It takes another model of the same kind. The first update replaces all of that one's values.
  explicit AveragedModel(Model twin, const AveragingOptions& options = {})
      : module(add("module", std::move(twin))), options_(options) {
    detail::start_average(module, options_);
  }

  /// Takes the model's present weights into the average. After an error nothing has changed.
  void update_parameters(const nn::Module& model) {
    detail::update_average(module, n_averaged, model, options_);
  }

  /// Calls `module`.
  template <typename... Inputs>
  auto operator()(Inputs&&... inputs) {
    return detail::call_module(module, std::forward<Inputs>(inputs)...);
  }

  nn::Buffer& n_averaged = add_buffer("n_averaged", zeros({}, {int64, "cpu"}));
  Model& module;

 private:
  AveragingOptions options_;
};

}  // namespace frit::optim
#pragma GCC visibility pop
