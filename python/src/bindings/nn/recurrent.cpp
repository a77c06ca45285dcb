#include "frit/nn/recurrent.hpp"

#include "bindings/nn/classes.hpp"

namespace frit::python {
namespace {

using nn::Recurrence;

/// An LSTM's state is a pair, and another's is one tensor.
template <Recurrence kKind>
struct StateArgument {
  static constexpr bool kIsPair = kKind == Recurrence::kLSTM;
  using Hint = std::conditional_t<kIsPair, Hinted<"Sequence[Tensor]">, TensorLike>;

  [[maybe_unused]] friend Hint hint_of(StateArgument* /*type*/) { return {}; }
  friend void from_python(Call& call, nb::handle given, StateArgument& value) {
    const bool is_pair = (nb::isinstance<nb::tuple>(given) || nb::isinstance<nb::list>(given)) &&
                         nb::len(given) == 2;
    if (!kIsPair && is_pair && tensor_in(nb::object(given[0])) != nullptr)
      fail<TypeError>("{}: hx must be one tensor. Only an LSTM's is a pair.", call.op);
    if (!kIsPair || given.is_none()) return from_python(call, given, value.state.h);
    if (!is_pair)
      fail<TypeError>("{}: hx must be the pair (h, c), not an object of type {}.", call.op,
                      class_of(given));
    from_python(call, nb::object(given[0]), value.state.h);
    from_python(call, nb::object(given[1]), value.state.c);
  }

  static nb::object wrapped(const nn::RecurrentState& given) {
    return kIsPair ? nb::object(nb::make_tuple(wrap(given.h), wrap(given.c)))
                   : nb::object(wrap(given.h));
  }

  nn::RecurrentState state;
};

template <Recurrence kKind>
void bind_recurrence(nb::module_& module, const PythonClass& cell, const PythonClass& layer) {
  using State = StateArgument<kKind>;
  bind_layer<nn::RecurrentCell<kKind>>(
      module, cell,
      [](const Loaded<nn::RecurrentCell<kKind>>& self, const Tensor& x, const State& hx) {
        return Returned<"Any">{State::wrapped(self->forward(x, hx.state))};
      },
      "input"_a, "hx"_a = nb::none(), "The next state. Left out, `hx` is zeros.");
  bind_layer<nn::Recurrent<kKind>>(
      module, layer,
      [](const Loaded<nn::Recurrent<kKind>>& self, const Tensor& x, const State& hx,
         const Tensor& lengths) {
        const auto [output, last] = self->forward(x, {hx.state, lengths});
        return Returned<"tuple[Tensor, Any]">{nb::make_tuple(wrap(output), State::wrapped(last))};
      },
      "input"_a, "hx"_a = nb::none(), nb::kw_only(), "lengths"_a = nb::none(),
      "The last layer's hidden state at each step, and each layer's last state.\n\n"
      "`lengths` says how many steps each sequence has. Its other inputs are not read, and its "
      "other\n"
      "outputs are 0.");
}

}  // namespace

void bind_recurrent(nb::module_& module) {
  bind_recurrence<Recurrence::kRNN>(module, {"RNNCell", "One step of `RNN`."},
                                    {"RNN", "Elman's recurrent network.", "Recurrent"});
  bind_recurrence<Recurrence::kGRU>(module, {"GRUCell", "One step of `GRU`."},
                                    {"GRU", "Layers of gated recurrent units.", "Recurrent"});
  bind_recurrence<Recurrence::kLSTM>(
      module, {"LSTMCell", "One step of `LSTM`."},
      {"LSTM", "Layers of long short-term memory. Its state is the pair (h, c).", "Recurrent"});
}

}  // namespace frit::python
