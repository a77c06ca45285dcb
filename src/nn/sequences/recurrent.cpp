#include "frit/nn/recurrent.hpp"

#include "frit/detail/checked_index.hpp"
#include "frit/joining.hpp"
#include "frit/nn/layers.hpp"
#include "nn/sequences/lengths.hpp"
#include "nn/sequences/recurrence.hpp"

namespace frit::nn {
namespace {

constexpr std::array kRecurrences{"RNN", "GRU", "LSTM"};

Argument nonlinearity_argument(Nonlinearity& value) {
  return {"nonlinearity",
          Choice(&value, {{"tanh", Nonlinearity::kTanh}, {"relu", Nonlinearity::kRelu}})};
}

Cell checked_cell(std::string_view op, Recurrence kind, Nonlinearity nonlinearity) {
  if (kind != Recurrence::kRNN && nonlinearity != Nonlinearity::kTanh)
    fail<ValueError>("{}: only a plain RNN has a choice of nonlinearity.", op);
  return {kind, nonlinearity};
}

/// The parts of the given state, which must have the shape `leading` and then their widths.
CellState start_from(std::string_view op, const Cell& cell, const RecurrentState& given,
                     const Shape& leading, const Tensor& weight_hh, const Tensor& x) {
  const bool is_lstm = cell.kind == Recurrence::kLSTM;
  if (!is_lstm && given.c.defined()) fail<ValueError>("{}: only an LSTM has a cell's state.", op);
  const CreationOptions wide{widened(result_type(x.dtype(), weight_hh.dtype())), x.device()};
  const auto part = [&](std::string_view what, const Tensor& value, std::int64_t width) {
    Shape shape = leading;
    shape.push_back(width);
    check_shape_of(op, what, value, shape);
    return value.defined() ? astype(as_wide_floats(op, what, value), *wide.dtype)
                           : zeros(shape, wide);
  };
  CellState state{part("the hidden state", given.h, weight_hh.shape()[1])};
  if (is_lstm) state.push_back(part("the cell's state", given.c, weight_hh.shape()[0] / 4));
  return state;
}

RecurrentState rounded_state(const CellState& state, DType dtype) {
  return {astype(state[0], dtype), state.size() > 1 ? astype(state[1], dtype) : Tensor()};
}

void check_recurrent_input(std::string_view op, const Tensor& x, std::int64_t rank,
                           std::string_view axes, const Cell& cell, const Tensor& weight_ih,
                           const Tensor& weight_hh) {
  if (!weight_ih.defined() || !weight_hh.defined())
    fail<ValueError>("{}: it lacks the weights of a layer or a direction. Make a new one.", op);
  if (weight_ih.ndim() != 2 || weight_hh.ndim() != 2 || weight_hh.shape()[0] % cell.gates() != 0 ||
      weight_ih.shape()[0] != weight_hh.shape()[0]) {
    fail<ValueError>("{}: weights of shapes {} and {} must be matrices with the rows of {} gates.",
                     op, weight_ih.shape(), weight_hh.shape(), cell.gates());
  }
  as_wide_floats(op, "the input", x);
  if ((x.ndim() != rank && x.ndim() != rank - 1) || x.shape().back() != weight_ih.shape()[1]) {
    fail<ValueError>("{}: the input must be ({}, {}), with or without the batch, not {}.", op, axes,
                     weight_ih.shape()[1], x.shape());
  }
}

/// All of a cell's parameters start within `1 / sqrt(hidden_size)` of zero.
void make_cell(const auto& weights, const Cell& cell, std::int64_t inputs, std::int64_t hidden,
               std::int64_t outputs, bool bias, const CreationOptions& creation) {
  const std::int64_t rows = zeros({cell.gates(), hidden}, creation).size();
  weights.weight_ih = linear_parameter({rows, inputs}, hidden, creation);
  weights.weight_hh = linear_parameter({rows, outputs}, hidden, creation);
  if (!bias) return;
  weights.bias_ih = linear_parameter({rows}, hidden, creation);
  weights.bias_hh = linear_parameter({rows}, hidden, creation);
}

}  // namespace

template <Recurrence kKind>
std::string RecurrentCell<kKind>::class_name() const {
  return kRecurrences[static_cast<std::size_t>(kKind)] + std::string("Cell");
}

template <Recurrence kKind>
Arguments RecurrentCell<kKind>::arguments() {
  Arguments all{.required = {{"input_size", &input_size_, kShownOnly},
                             {"hidden_size", &hidden_size_, kShownOnly}},
                .optional = {{"bias", &options_.bias, kShownOnly}}};
  if (kKind == Recurrence::kRNN)
    all.optional.push_back(nonlinearity_argument(options_.nonlinearity));
  all.optional.push_back({"device", &options_.device, kInitOnly});
  all.optional.push_back({"dtype", &options_.dtype, kInitOnly});
  return all;
}

template <Recurrence kKind>
void RecurrentCell<kKind>::initialize() {
  const std::string op = RecurrentCell::class_name();
  make_cell(*this, checked_cell(op, kKind, options_.nonlinearity),
            at_least(op, "input_size", input_size_, 1),
            at_least(op, "hidden_size", hidden_size_, 1), hidden_size_, options_.bias,
            placement(op, options_));
}

template <Recurrence kKind>
RecurrentState RecurrentCell<kKind>::forward(const Tensor& x, const RecurrentState& state) const {
  const std::string op = RecurrentCell::class_name();
  const Cell cell{kKind, options_.nonlinearity};
  check_recurrent_input(op, x, 2, "batch", cell, weight_ih, weight_hh);
  const CellState start =
      start_from(op, cell, state, {x.shape().begin(), x.shape().end() - 1}, weight_hh, x);
  const Tensor from_input = linear(x, weight_ih, bias_ih);
  const Tensor from_hidden = linear(astype(start[0], from_input.dtype()), weight_hh, bias_hh);
  // Under `autocast`, the state stays as wide as the weights, so that small changes add up.
  return rounded_state(cell.advance(from_input, from_hidden, start),
                       result_type(x.dtype(), weight_hh->dtype()));
}

template <Recurrence kKind>
std::string Recurrent<kKind>::class_name() const {
  return kRecurrences[static_cast<std::size_t>(kKind)];
}

template <Recurrence kKind>
Arguments Recurrent<kKind>::arguments() {
  Arguments all{.required = {{"input_size", &input_size_, kShownOnly},
                             {"hidden_size", &hidden_size_, kShownOnly}},
                .optional = {{"num_layers", &options_.num_layers}}};
  std::vector<Argument>& list = all.optional;
  if (kKind == Recurrence::kRNN) list.push_back(nonlinearity_argument(options_.nonlinearity));
  list.push_back({"bias", &options_.bias, kShownOnly});
  list.push_back({"batch_first", &options_.batch_first});
  list.push_back({"dropout", &options_.dropout});
  list.push_back({"bidirectional", &options_.bidirectional});
  if (kKind == Recurrence::kLSTM) list.push_back({"proj_size", &options_.proj_size, kShownOnly});
  list.push_back({"device", &options_.device, kInitOnly});
  list.push_back({"dtype", &options_.dtype, kInitOnly});
  return all;
}

template <Recurrence kKind>
void Recurrent<kKind>::add_parts() {
  constexpr std::int64_t kMostLayers = 1024;
  const std::string op = Recurrent::class_name();
  if (at_least(op, "num_layers", options_.num_layers, 1) > kMostLayers)
    fail<ValueError>("{}: num_layers must be at most {}, not {}.", op, kMostLayers,
                     options_.num_layers);
  while (std::ssize(weights_) < 2 * options_.num_layers) {
    const auto part = [&](std::string_view name) -> Parameter& {
      return add_optional_parameter(fmt::format("{}_l{}{}", name, weights_.size() / 2,
                                                weights_.size() % 2 == 1 ? "_reverse" : ""));
    };
    weights_.push_back({part("weight_ih"), part("weight_hh"), part("bias_ih"), part("bias_hh"),
                        part("weight_hr")});
  }
}

template <Recurrence kKind>
auto Recurrent<kKind>::weights(std::size_t layer, bool reverse) const -> const Weights& {
  const char* op = kRecurrences[static_cast<std::size_t>(kKind)];
  return weights_[2 * detail::checked_index(op, layer, options_.num_layers) + (reverse ? 1 : 0)];
}

template <Recurrence kKind>
void Recurrent<kKind>::initialize() {
  const std::string op = Recurrent::class_name();
  const Cell cell = checked_cell(op, kKind, options_.nonlinearity);
  at_least(op, "input_size", input_size_, 1);
  at_least(op, "hidden_size", hidden_size_, 1);
  fraction(op, "dropout", options_.dropout);
  const std::int64_t projected = at_least(op, "proj_size", options_.proj_size, 0);
  if (projected >= (kKind == Recurrence::kLSTM ? hidden_size_ : 1))
    fail<ValueError>("{}: proj_size {} needs an LSTM with a larger hidden_size.", op, projected);
  const CreationOptions creation = placement(op, options_);
  const std::int64_t outputs = projected > 0 ? projected : hidden_size_;
  const std::int64_t directions = options_.bidirectional ? 2 : 1;
  Recurrent::add_parts();
  for (std::int64_t number = 0; number < options_.num_layers * directions; ++number) {
    const Weights& own = weights(number / directions, number % directions == 1);
    make_cell(own, cell, number < directions ? input_size_ : directions * outputs, hidden_size_,
              outputs, options_.bias, creation);
    if (projected > 0)
      own.weight_hr = linear_parameter({projected, hidden_size_}, hidden_size_, creation);
  }
}

template <Recurrence kKind>
Recurred Recurrent<kKind>::forward(const Tensor& x, const RecurrentCallOptions& options) const {
  const std::string op = Recurrent::class_name();
  const Cell cell{kKind, options_.nonlinearity};
  const std::string_view axes = options_.batch_first ? "batch, length" : "length, batch";
  const Weights& first = weights(0);
  check_recurrent_input(op, x, 3, axes, cell, first.weight_ih, first.weight_hh);
  const bool has_batch = x.ndim() == 3, swaps = has_batch && options_.batch_first;
  Tensor y = swaps ? transpose(x, 0, 1) : has_batch ? x : expand_dims(x, 1);
  const std::int64_t length = y.shape()[0], batch = y.shape()[1];
  const std::int64_t directions = options_.bidirectional ? 2 : 1;
  const std::int64_t sweeps = options_.num_layers * directions;
  const CellState starts =
      start_from(op, cell, options.state, has_batch ? Shape{sweeps, batch} : Shape{sweeps},
                 first.weight_hh, x);
  Tensor is_active;
  if (options.lengths.defined()) {
    const Tensor lengths =
        checked_lengths(op, "lengths", options.lengths, batch, length, x.device());
    is_active =
        reshape(arange(length, {int64, x.device()}), {length, 1, 1}) < expand_dims(lengths, 1);
    y = where(is_active, y, 0);
  }
  std::vector<std::vector<Tensor>> ends(starts.size());
  for (std::int64_t layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0) y = dropout(y, options_.dropout, {.training = training()});
    std::vector<Tensor> outputs;
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      const auto& [weight_ih, weight_hh, bias_ih, bias_hh, weight_hr] =
          weights(layer, direction == 1);
      check_recurrent_input(op, y, 3, axes, cell, weight_ih, weight_hh);
      const Tensor from_input = linear(y, weight_ih, bias_ih);
      const auto operand = [&](const Tensor& given) {
        return given.defined() ? astype(given, from_input.dtype()) : given;
      };
      CellState start;
      for (const Tensor& all : starts)
        start.push_back(reshape(all[layer * directions + direction], {batch, all.shape().back()}));
      const auto [output, last] =
          run_sweep(cell, {from_input, start, operand(weight_hh), operand(bias_hh),
                           operand(weight_hr), is_active, direction == 1});
      outputs.push_back(output);
      for (std::size_t i = 0; i < last.size(); ++i) ends[i].push_back(last[i]);
    }
    y = directions == 1 ? outputs[0] : concat(outputs, {.axis = -1});
  }
  CellState last;
  for (std::size_t i = 0; i < ends.size(); ++i)
    last.push_back(reshape(stack(ends[i]), starts[i].shape()));
  return {swaps       ? transpose(y, 0, 1)
          : has_batch ? y
                      : squeeze(y, 1),
          rounded_state(last, result_type(x.dtype(), first.weight_hh->dtype()))};
}

template class RecurrentCell<Recurrence::kRNN>;
template class RecurrentCell<Recurrence::kGRU>;
template class RecurrentCell<Recurrence::kLSTM>;
template class Recurrent<Recurrence::kRNN>;
template class Recurrent<Recurrence::kGRU>;
template class Recurrent<Recurrence::kLSTM>;

}  // namespace frit::nn
