#include "frit/nn/attention.hpp"

#include <new>

#include "bindings/nn/classes.hpp"

namespace frit::python {
namespace {

using nn::KVCache;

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
            const std::array<nb::handle, 2> both{keys, values};
            const KeepGil keep_gil;
            self.append(to_tensor_among("KVCache", keys, both),
                        to_tensor_among("KVCache", values, both));
          },
          "keys"_a, "values"_a, "Adds positions. All but the length must be as for earlier ones.")
      .def("clear", &KVCache::clear, "Forgets all positions.")
      .def("__copy__", [](const KVCache& self) { return self; })
      .def("__deepcopy__", [](const KVCache& self, nb::handle /*memo*/) { return self; });
}

/// A call that is given one writes to it.
struct CacheArgument {
  [[maybe_unused]] friend KVCache* hint_of(CacheArgument* /*type*/) { return nullptr; }
  friend void from_python(Call& call, KVCache* given, CacheArgument& value) {
    value.cache = given;
    call.writes = call.writes || given != nullptr;
  }

  KVCache* cache;
};

struct RotaryArgument {
  [[maybe_unused]] friend Hinted<"frit.nn.RotaryEmbedding"> hint_of(RotaryArgument* /*type*/) {
    return {};
  }
  friend void from_python(Call& call, nb::handle given, RotaryArgument& value) {
    if (!given.is_none() && !nb::hasattr(given, "interleaved"))
      fail<TypeError>("RotaryEmbedding: expected one, but got an object of type {}.",
                      class_of(given));
    from_python(call, given, value.layer);
  }

  Loaded<nn::RotaryEmbedding> layer;
};

Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
              double dropout_p, bool is_causal, std::optional<double> scale, bool enable_gqa,
              CacheArgument cache, std::optional<std::int64_t> window, const Tensor& slopes) {
  return nn::scaled_dot_product_attention(
      query, key, value,
      {mask, dropout_p, is_causal, scale, enable_gqa, cache.cache, window, slopes});
}

Returned<"tuple[Tensor, Any]"> multihead(const Loaded<nn::MultiheadAttention>& layer,
                                         const Tensor& query, const Tensor& key,
                                         const Tensor& value, const Tensor& key_padding_mask,
                                         bool need_weights, const Tensor& attn_mask, bool average,
                                         bool is_causal, CacheArgument cache,
                                         const RotaryArgument& rotary,
                                         std::optional<std::int64_t> window, const Tensor& slopes) {
  const auto [output, weights] =
      layer->forward(query, key, value,
                     {key_padding_mask, need_weights, attn_mask, average, is_causal, cache.cache,
                      rotary.layer.get(), window, slopes});
  return {nb::make_tuple(wrap(output), wrap_if_defined(weights).object)};
}

void bind_attention_layers(nb::module_& module) {
  bind_layer<nn::RotaryEmbedding>(
      module,
      {"RotaryEmbedding",
       "Marks positions by turning pairs of the first `dim` features.\n\n"
       "Pair i turns by base^(-2 i / dim) radians for each position. An `interleaved` pair is two\n"
       "neighbours, as in GPT-J, and another has one feature from each half, as in Llama."},
      [](const Loaded<nn::RotaryEmbedding>& layer, const Tensor& x, std::int64_t offset) {
        return layer->forward(x, offset);
      },
      "x"_a, "offset"_a = 0,
      "For an input of shape (..., length, width) whose first position is `offset`.");
  const nn::MultiheadCallOptions defaults;
  bind_layer<nn::MultiheadAttention>(
      module,
      {"MultiheadAttention",
       "Projects its inputs, attends with several heads, and projects the result."},
      multihead, "query"_a, "key"_a, "value"_a, "key_padding_mask"_a = nb::none(),
      "need_weights"_a = defaults.need_weights, "attn_mask"_a = nb::none(),
      "average_attn_weights"_a = defaults.average_attn_weights, "is_causal"_a = defaults.is_causal,
      nb::kw_only(), "cache"_a = nb::none(), "rotary"_a = nb::none(), "window"_a = nb::none(),
      "alibi_slopes"_a = nb::none(),
      "The output, and the weights or None. A bool mask is true where attention is forbidden.\n\n"
      "`is_causal`, `cache`, `window` and `alibi_slopes` are as for "
      "`scaled_dot_product_attention`,\n"
      "and masks cover the cache's keys too. `rotary` is applied to each head's queries and keys.");
}

}  // namespace

void bind_attention(nb::module_& module) {
  bind_cache(module);
  bind_attention_layers(module);
  const nn::AttentionOptions defaults;
  bind_function(
      module, "scaled_dot_product_attention", attend, "query"_a, "key"_a, "value"_a,
      "attn_mask"_a = nb::none(), "dropout_p"_a = defaults.dropout_p,
      "is_causal"_a = defaults.is_causal, nb::kw_only(), "scale"_a = nb::none(),
      "enable_gqa"_a = defaults.enable_gqa, "cache"_a = nb::none(), "window"_a = nb::none(),
      "alibi_slopes"_a = nb::none(),
      "softmax(query @ key.mT * scale) @ value, for shapes (..., heads, length, width). A bool\n"
      "mask is true where attention is allowed, and a float one is added to the scores. A query\n"
      "that may see no key gives zeros. With a cache, the keys and values are added to it, and\n"
      "the queries, which come after the positions that it had, attend to all that it holds.\n\n"
      "With a `window`, a query sees only the keys that are fewer than so many positions from its\n"
      "own. Each score falls by its head's `alibi_slopes` for each position between the two.");
  bind_function(
      module, "alibi_slopes",
      [](std::int64_t heads, std::optional<DType> dtype, std::optional<Device> device) {
        return nn::alibi_slopes(heads, {dtype, device});
      },
      "num_heads"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
      "The slopes of Press et al.'s ALiBi, which fall geometrically from head to head, to 1/256.");
}

}  // namespace frit::python
