// `scan`'s own derivative would add to the weight's gradient at each step, which is a pass over all
// of it for a few rows, and would run the lower layers' loops twice. So a sweep keeps what its
// steps computed, and its backward loop leaves that gradient to one matmul over all steps.

#include "nn/sequences/recurrence.hpp"

#include <algorithm>

#include "frit/autocast.hpp"
#include "frit/autodiff.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "frit/loops.hpp"
#include "frit/nn/layers.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "internal/mutation.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

using detail::Tensors;

Tensors followed_by(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Tensors mask_of(const Sweep& sweep) {
  return sweep.is_active.defined() ? Tensors{sweep.is_active} : Tensors{};
}

/// The next state and the output. `mask` is empty, or says which sequences have this step.
std::pair<CellState, Tensor> masked(CellState next, const CellState& state, const Tensors& mask,
                                    DType dtype) {
  const Tensor output = astype(mask.empty() ? next[0] : where(mask[0], next[0], 0), dtype);
  for (std::size_t i = 0; i < next.size() && !mask.empty(); ++i)
    next[i] = where(mask[0], next[i], state[i]);
  return {next, output};
}

/// The last state, and stacks: the outputs, and with `keeps` also each step's projection of the
/// hidden state and the state that it started from.
std::pair<CellState, Tensors> run_forward(const Cell& cell, const Sweep& sweep, bool keeps) {
  const autocast off(std::nullopt);
  const DType dtype = sweep.from_input.dtype();
  const auto step = [&](const CellState& state, const std::pair<Tensor, Tensors>& slices) {
    const Tensor from_hidden = linear(astype(state[0], dtype), sweep.weight, sweep.bias);
    CellState next = cell.advance(slices.first, from_hidden, state);
    if (sweep.projection.defined())
      next[0] = astype(linear(astype(next[0], dtype), sweep.projection), state[0].dtype());
    const auto [kept, output] = masked(next, state, slices.second, dtype);
    return std::pair(kept, keeps ? followed_by({output, from_hidden}, state) : Tensors{output});
  };
  return scan(step, sweep.start, std::pair(sweep.from_input, mask_of(sweep)),
              {.reverse = sweep.reverse});
}

/// A sweep without a projection, as a function of the tensors that may have gradients.
class KeepingSweep {
 public:
  KeepingSweep(const Cell& cell, const Sweep& sweep)
      : cell_(cell),
        is_active_(sweep.is_active),
        reverse_(sweep.reverse),
        has_bias_(sweep.bias.defined()),
        parts_(std::ssize(sweep.start)) {}

  static Tensors inputs_of(const Sweep& sweep) {
    const Tensors all = followed_by(sweep.start, {sweep.from_input, sweep.weight});
    return sweep.bias.defined() ? followed_by(all, {sweep.bias}) : all;
  }

  /// The last state, and then `run_forward`'s stacks.
  Tensors forward(const Tensors& inputs, bool keeps) const {
    const auto [last, stacks] = run_forward(cell_, sweep_of(inputs), keeps);
    return followed_by(last, stacks);
  }

  Tensors backward(const Tensors& inputs, const Tensors& outputs, const Tensors& cotangents) const {
    // What was kept has no derivative, so a higher one is left to `scan`.
    if (std::ranges::any_of(inputs, internal::is_tracked)) {
      const auto plain = [&](const Tensors& own) { return forward(own, false); };
      return std::get<0>(
          vjp(plain, inputs).second({cotangents.begin(), cotangents.begin() + parts_ + 1}));
    }
    const autocast off(std::nullopt);
    const Sweep sweep = sweep_of(inputs);
    const Tensor& from_hidden = outputs[parts_ + 1];
    const CellState states(outputs.begin() + parts_ + 2, outputs.end());
    const auto [by_start, stacks] =
        scan(std::bind_front(&KeepingSweep::step_back, this, sweep.weight), state_in(cotangents),
             Slices(sweep.from_input, from_hidden, states, cotangents[parts_], mask_of(sweep)),
             {.reverse = !reverse_});
    const Tensor by_hidden = flatten(stacks.back(), 0, 1);
    const Tensor hidden = flatten(astype(states[0], by_hidden.dtype()), 0, 1);
    const Tensors gradients =
        followed_by(by_start, {stacks[0], matmul(matrix_transpose(by_hidden), hidden)});
    return has_bias_ ? followed_by(gradients, {sum(by_hidden, {.axis = 0})}) : gradients;
  }

 private:
  /// The two projections, the state, the output's cotangent and the mask.
  using Slices = std::tuple<Tensor, Tensor, CellState, Tensor, Tensors>;

  CellState state_in(const Tensors& all) const { return {all.begin(), all.begin() + parts_}; }

  Sweep sweep_of(const Tensors& inputs) const {
    return {inputs[parts_],
            state_in(inputs),
            inputs[parts_ + 1],
            has_bias_ ? inputs.back() : Tensor(),
            {},
            is_active_,
            reverse_};
  }

  /// Its outputs are the cotangents of the two projections, which only a GRU tells apart.
  std::pair<CellState, Tensors> step_back(const Tensor& weight, const CellState& by_next,
                                          const Slices& slices) const {
    const Tensors& mask = std::get<4>(slices);
    const auto step = [&](const Tensor& from_input, const Tensor& from_hidden,
                          const CellState& state) {
      return masked(cell_.advance(from_input, from_hidden, state), state, mask, weight.dtype());
    };
    auto [by_input, by_hidden, by_state] =
        vjp(step, std::get<0>(slices), std::get<1>(slices), std::get<2>(slices))
            .second({by_next, std::get<3>(slices)});
    const Tensors outputs =
        cell_.kind == Recurrence::kGRU ? Tensors{by_input, by_hidden} : Tensors{by_input};
    by_state[0] += matmul(outputs.back(), weight);
    return {by_state, outputs};
  }

  Cell cell_;
  Tensor is_active_;
  bool reverse_, has_bias_;
  std::ptrdiff_t parts_;
};

}  // namespace

CellState Cell::advance(const Tensor& from_input, const Tensor& from_hidden,
                        const CellState& state) const {
  const Tensor a = astype(from_input, state[0].dtype()), b = astype(from_hidden, state[0].dtype());
  if (kind == Recurrence::kRNN)
    return {nonlinearity == Nonlinearity::kTanh ? tanh(a + b) : relu(a + b)};
  if (kind == Recurrence::kGRU) {
    const Tensors x = split(a, 3, {.axis = -1}), h = split(b, 3, {.axis = -1});
    const Tensor reset = sigmoid(x[0] + h[0]), update = sigmoid(x[1] + h[1]);
    const Tensor fresh = tanh(x[2] + reset * h[2]);
    return {fresh + update * (state[0] - fresh)};
  }
  const Tensors gates = split(a + b, 4, {.axis = -1});
  const Tensor memory = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(memory), memory};
}

std::pair<Tensor, CellState> run_sweep(const Cell& cell, const Sweep& sweep) {
  const Tensors inputs = KeepingSweep::inputs_of(sweep);
  if (sweep.projection.defined() || std::ranges::none_of(inputs, internal::is_tracked)) {
    const auto [last, stacks] = run_forward(cell, sweep, false);
    return {stacks[0], last};
  }
  const KeepingSweep keeping(cell, sweep);
  Tensors outputs = detail::flat_custom_vjp(
      "a recurrent layer", [&](const Tensors& own) { return keeping.forward(own, true); },
      std::bind_front(&KeepingSweep::backward, keeping), inputs);
  const Tensor stack = outputs[sweep.start.size()];
  outputs.resize(sweep.start.size());
  return {stack, outputs};
}

}  // namespace frit::nn
