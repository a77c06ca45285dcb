#pragma once

// The losses as modules, which keep their options. A `weight` becomes a buffer.

#include <utility>

#include "frit/nn/definition.hpp"
#include "frit/nn/losses.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// A module that calls `kFunction` on its tensors, with these options.
template <typename Options, auto kFunction>
class Loss : public Module, public Definition {
 public:
  explicit Loss(Options options = {}) : options_(std::move(options)) { Loss::initialize(); }

  /// It takes the function's tensors.
  Tensor forward(const auto&... tensors) const {
    Options options = options_;
    if constexpr (kHasWeight) options.weight = *weight;
    if constexpr (kHasPosWeight) options.pos_weight = *pos_weight;
    return kFunction(tensors..., options);
  }
  /// The same as `forward`.
  Tensor operator()(const auto&... tensors) const {
    check_not_replaced();
    return forward(tensors...);
  }

  /// Handles on nothing, unless the options had them.
  Buffer &weight = add_optional_buffer("weight"), &pos_weight = add_optional_buffer("pos_weight");

 protected:
  Argument reduction() { return {"reduction", choice_of(&options_.reduction)}; }

  Options options_;

 private:
  static constexpr bool kHasWeight = requires(Options options) { options.weight; };
  static constexpr bool kHasPosWeight = requires(Options options) { options.pos_weight; };

  void initialize() final {
    const auto keep = [](Buffer& buffer, Tensor& given) {
      if (given.defined()) buffer = Buffer(std::exchange(given, {}));
    };
    if constexpr (kHasWeight) keep(weight, options_.weight);
    if constexpr (kHasPosWeight) keep(pos_weight, options_.pos_weight);
  }
};

/// `l1_loss` as a module.
class L1Loss : public Loss<LossOptions, l1_loss> {
  using Loss::Loss;
  Arguments arguments() override { return {.keyword_only = {reduction()}}; }
};

/// `mse_loss` as a module.
class MSELoss : public Loss<LossOptions, mse_loss> {
  using Loss::Loss;
  Arguments arguments() override { return {.keyword_only = {reduction()}}; }
};

/// `smooth_l1_loss` as a module.
class SmoothL1Loss : public Loss<SmoothL1Options, smooth_l1_loss> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.keyword_only = {reduction(), {"beta", &options_.beta}}};
  }
};

/// `huber_loss` as a module.
class HuberLoss : public Loss<HuberOptions, huber_loss> {
  using Loss::Loss;
  Arguments arguments() override { return {.optional = {reduction(), {"delta", &options_.delta}}}; }
};

/// `cross_entropy` as a module.
class CrossEntropyLoss : public Loss<CrossEntropyOptions, cross_entropy> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.optional = {{"weight", &options_.weight, kInitOnly}},
            .keyword_only = {{"ignore_index", &options_.ignore_index},
                             reduction(),
                             {"label_smoothing", &options_.label_smoothing}}};
  }
};

/// `nll_loss` as a module.
class NLLLoss : public Loss<NLLOptions, nll_loss> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.optional = {{"weight", &options_.weight, kInitOnly}},
            .keyword_only = {{"ignore_index", &options_.ignore_index}, reduction()}};
  }
};

/// `binary_cross_entropy` as a module.
class BCELoss : public Loss<LossOptions, binary_cross_entropy> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.optional = {{"weight", &options_.weight, kInitOnly}}, .keyword_only = {reduction()}};
  }
};

/// `binary_cross_entropy_with_logits` as a module.
class BCEWithLogitsLoss : public Loss<LogitLossOptions, binary_cross_entropy_with_logits> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.optional = {{"weight", &options_.weight, kInitOnly}},
            .keyword_only = {reduction(), {"pos_weight", &options_.pos_weight, kInitOnly}}};
  }
};

/// `kl_div` as a module.
class KLDivLoss : public Loss<KLDivOptions, kl_div> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.keyword_only = {{"reduction", choice_of(&options_.reduction, true)},
                             {"log_target", &options_.log_target}}};
  }
};

/// `cosine_embedding_loss` as a module.
class CosineEmbeddingLoss : public Loss<CosineEmbeddingOptions, cosine_embedding_loss> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.optional = {{"margin", &options_.margin}}, .keyword_only = {reduction()}};
  }
};

/// `triplet_margin_loss` as a module.
class TripletMarginLoss : public Loss<TripletMarginOptions, triplet_margin_loss> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.optional = {{"margin", &options_.margin},
                         {"p", &options_.p},
                         {"eps", &options_.eps},
                         {"swap", &options_.swap}},
            .keyword_only = {reduction()}};
  }
};

/// `ctc_loss` as a module.
class CTCLoss : public Loss<CTCOptions, ctc_loss> {
  using Loss::Loss;
  Arguments arguments() override {
    return {.optional = {{"blank", &options_.blank},
                         reduction(),
                         {"zero_infinity", &options_.zero_infinity}}};
  }
};

}  // namespace frit::nn
#pragma GCC visibility pop
