#include "frit/nn/attention.hpp"

#include <new>

#include "bindings/nn/bindings.hpp"

namespace frit::python {
namespace {

using namespace nb::literals;
using nn::KVCache;

constexpr std::string_view kMultihead = "MultiheadAttention";

Returned<"Tensor | None"> wrap_if_defined(const Tensor& x) {
  return {x.defined() ? nb::object(wrap(x)) : nb::none()};
}

void bind_cache(nb::module_& module) {
  nb::class_<KVCache>(module, "KVCache", nb::is_final(),
                      "The keys and values of the positions seen so far. A new position costs its\n"
                      "own row: the memory grows by doubling, and is written in place.")
      .def(
          "__init__",
          [](KVCache* self, Integer capacity) {
            new (self) KVCache(to_integer("KVCache", capacity));
          },
          "capacity"_a = 0, "It makes room for `capacity` positions at the first `append`.")
      .def_prop_ro("length", &KVCache::length, "How many positions it holds.")
      .def_prop_ro(
          "keys", [](const KVCache& self) { return wrap_if_defined(self.keys()); },
          "Of shape (..., length, width), or None while there are none.")
      .def_prop_ro(
          "values", [](const KVCache& self) { return wrap_if_defined(self.values()); },
          "As `keys`.")
      .def(
          "append",
          [](KVCache& self, TensorLike keys, TensorLike values) {
            const TensorsAmong all("KVCache", {keys, values});
            const KeepGil keep_gil;
            self.append(all.required(keys), all.required(values));
          },
          "keys"_a, "values"_a, "Adds positions. All but the length must be as for earlier ones.")
      .def("clear", &KVCache::clear, "Forgets all positions.")
      .def("__copy__", [](const KVCache& self) { return self; })
      .def("__deepcopy__", [](const KVCache& self, nb::handle /*memo*/) { return self; });
}

auto attend(TensorLike query, TensorLike key, TensorLike value, TensorLike mask,
            RealNumber dropout_p, bool is_causal, RealNumber scale, bool enable_gqa,
            KVCache* cache) {
  constexpr std::string_view kOp = "scaled_dot_product_attention";
  const TensorsAmong all(kOp, {query, key, value, mask});
  std::optional<KeepGil> keep_gil;
  if (cache != nullptr) keep_gil.emplace();
  return wrap(
      nn::scaled_dot_product_attention(all.required(query), all.required(key), all.required(value),
                                       {all.optional(mask), to_double(kOp, dropout_p), is_causal,
                                        to_optional_double(kOp, scale), enable_gqa, cache}));
}

/// From the attributes of Python's layer.
nn::RotaryEmbedding to_rotary(nb::handle layer) {
  constexpr std::string_view kOp = "RotaryEmbedding";
  if (!nb::hasattr(layer, "interleaved"))
    fail<TypeError>("{}: expected one, but got an object of type {}.", kOp, class_of(layer));
  return nn::RotaryEmbedding(to_integer(kOp, layer.attr("dim")),
                             {to_double(kOp, layer.attr("base")),
                              static_cast<bool>(nb::bool_(layer.attr("interleaved")))});
}

Returned<"tuple[Tensor, Any]"> multihead(nb::handle layer, TensorLike query, TensorLike key,
                                         TensorLike value, TensorLike key_padding_mask,
                                         bool need_weights, TensorLike attn_mask, bool average,
                                         bool is_causal, KVCache* cache, nb::handle rotary) {
  const nb::object out_proj = layer.attr("out_proj"), out_weight = out_proj.attr("weight");
  const TensorsAmong all(kMultihead, {out_weight, query, key, value});
  const auto member = [&](const char* name) { return all.optional(layer.attr(name)); };
  const frit::detail::Multihead apply{
      member("in_proj_weight"),
      member("q_proj_weight"),
      member("k_proj_weight"),
      member("v_proj_weight"),
      member("in_proj_bias"),
      all.required(out_weight),
      all.optional(out_proj.attr("bias")),
      to_integer(kMultihead, layer.attr("num_heads")),
      nb::bool_(layer.attr("training")) ? to_double(kMultihead, layer.attr("dropout")) : 0,
      static_cast<bool>(nb::bool_(layer.attr("batch_first")))};
  const auto turning = rotary.is_none() ? std::nullopt : std::optional(to_rotary(rotary));
  std::optional<KeepGil> keep_gil;
  if (cache != nullptr) keep_gil.emplace();
  const auto [output, weights] =
      apply(all.required(query), all.required(key), all.required(value),
            {all.optional(key_padding_mask), need_weights, all.optional(attn_mask), average,
             is_causal, cache, turning ? &*turning : nullptr});
  return {nb::make_tuple(wrap(output), wrap_if_defined(weights).object)};
}

auto new_multihead(Integer width, Integer heads, RealNumber dropout, bool bias, Integer kdim,
                   Integer vdim, DTypeLike dtype, DeviceLike device) {
  const CreationOptions place = to_options(kMultihead, dtype, device);
  return members_of(nn::MultiheadAttention(
      to_integer(kMultihead, width), to_integer(kMultihead, heads),
      {to_double(kMultihead, dropout), bias, to_optional_integer(kMultihead, kdim),
       to_optional_integer(kMultihead, vdim), false, place.dtype, place.device}));
}

}  // namespace

void bind_attention(nb::module_& module) {
  bind_cache(module);
  module.def(
      "scaled_dot_product_attention", attend, "query"_a, "key"_a, "value"_a,
      "attn_mask"_a = nb::none(), "dropout_p"_a = 0.0, "is_causal"_a = false, nb::kw_only(),
      "scale"_a = nb::none(), "enable_gqa"_a = false, "cache"_a = nb::none(),
      "softmax(query @ key.mT * scale) @ value, for shapes (..., heads, length, width). A bool\n"
      "mask is true where attention is allowed, and a float one is added to the scores. A query\n"
      "that may see no key gives zeros. With a cache, the keys and values are added to it, and\n"
      "the queries, which come after the positions that it had, attend to all that it holds.");
  module.def("check_rotary", [](nb::handle layer) { to_rotary(layer); });
  module.def("rotate", [](nb::handle layer, TensorLike x, Integer offset) {
    constexpr std::string_view kOp = "RotaryEmbedding";
    return wrap(to_rotary(layer)(*TensorArgument(kOp, x), to_integer(kOp, offset)));
  });
  module.def("multihead", multihead, "layer"_a, "query"_a, "key"_a, "value"_a,
             "key_padding_mask"_a.none(), "need_weights"_a, "attn_mask"_a.none(), "average"_a,
             "is_causal"_a, "cache"_a.none(), "rotary"_a.none());
  module.def("new_multihead", new_multihead, "width"_a, "heads"_a, "dropout"_a, "bias"_a,
             "kdim"_a.none(), "vdim"_a.none(), "dtype"_a.none(), "device"_a.none());
}

}  // namespace frit::python
