#pragma once

// Recurrent layers, which are `scan`s, and their cells, which take one step. A half-precision state
// is carried from step to step in `float32`.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The formula of a step.
enum class Recurrence : std::uint8_t { kRNN, kGRU, kLSTM };

/// What a plain RNN applies.
enum class Nonlinearity : std::uint8_t { kTanh, kRelu };

/// The hidden state, and for an LSTM the cell's. One that is undefined starts as zeros.
struct RecurrentState {
  Tensor h{}, c{};
};

/// The options of the cells.
struct RecurrentCellOptions {
  bool bias = true;
  /// Only for `RNNCell`.
  Nonlinearity nonlinearity = Nonlinearity::kTanh;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// One step. Use it as `RNNCell`, `GRUCell` or `LSTMCell`.
template <Recurrence kKind>
class RecurrentCell : public Module, public Definition {
 public:
  RecurrentCell(std::int64_t input_size, std::int64_t hidden_size,
                const RecurrentCellOptions& options = {})
      : input_size_(input_size), hidden_size_(hidden_size), options_(options) {
    initialize();
  }
  explicit RecurrentCell(Blank /*blank*/) {}

  /// The next state, for an input of shape (batch, input_size) or (input_size).
  RecurrentState forward(const Tensor& x, const RecurrentState& state = {}) const;
  /// The same as `forward`.
  RecurrentState operator()(const Tensor& x, const RecurrentState& state = {}) const {
    check_not_replaced();
    return forward(x, state);
  }
  std::string class_name() const override;

  Parameter &weight_ih = add_parameter("weight_ih"), &weight_hh = add_parameter("weight_hh");
  Parameter& bias_ih = add_optional_parameter("bias_ih");
  Parameter& bias_hh = add_optional_parameter("bias_hh");

 private:
  Arguments arguments() override;
  void initialize() override;

  std::int64_t input_size_ = 0, hidden_size_ = 0;
  RecurrentCellOptions options_;
};
extern template class RecurrentCell<Recurrence::kRNN>;
extern template class RecurrentCell<Recurrence::kGRU>;
extern template class RecurrentCell<Recurrence::kLSTM>;
using RNNCell = RecurrentCell<Recurrence::kRNN>;
using GRUCell = RecurrentCell<Recurrence::kGRU>;
using LSTMCell = RecurrentCell<Recurrence::kLSTM>;

/// The options of the recurrent layers.
struct RecurrentOptions {
  std::int64_t num_layers = 1;
  /// Only for `RNN`.
  Nonlinearity nonlinearity = Nonlinearity::kTanh;
  bool bias = true;
  /// Whether inputs and outputs are (batch, length, width), and not (length, batch, width).
  bool batch_first = false;
  /// The share to drop of each layer's output but the last's.
  double dropout = 0;
  bool bidirectional = false;
  /// Only for `LSTM`: if it is not 0, the hidden state is projected to that width.
  std::int64_t proj_size = 0;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// The options of a call of a recurrent layer.
struct RecurrentCallOptions {
  /// Each part is (layers * directions, batch, width).
  RecurrentState state{};
  /// How many steps each sequence has. Its other inputs are not read, and its other outputs are 0.
  Tensor lengths{};
};

/// The last layer's hidden state at each step, and each layer's last state.
struct Recurred {
  Tensor output;
  RecurrentState state;
};

/// Layers of cells over whole sequences. Use it as `RNN`, `GRU` or `LSTM`. Its parameters have
/// names such as "weight_ih_l0" and "bias_hh_l1_reverse".
template <Recurrence kKind>
class Recurrent : public Module, public Definition {
 public:
  Recurrent(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {})
      : input_size_(input_size), hidden_size_(hidden_size), options_(options) {
    initialize();
  }
  explicit Recurrent(Blank /*blank*/) {}

  /// The batch axis may be left out, here and in the state.
  Recurred forward(const Tensor& x, const RecurrentCallOptions& options = {}) const;
  /// The same as `forward`.
  Recurred operator()(const Tensor& x, const RecurrentCallOptions& options = {}) const {
    check_not_replaced();
    return forward(x, options);
  }
  std::string class_name() const override;

  /// The parameters of one layer in one direction. Those that it lacks are handles on nothing.
  struct Weights {
    Parameter &weight_ih, &weight_hh, &bias_ih, &bias_hh, &weight_hr;
  };
  /// Throws `IndexError` past the last layer.
  const Weights& weights(std::size_t layer, bool reverse = false) const;

 private:
  Arguments arguments() override;
  void add_parts() override;
  void initialize() override;

  std::int64_t input_size_ = 0, hidden_size_ = 0;
  RecurrentOptions options_;
  /// Both directions of each layer.
  std::vector<Weights> weights_;
};
extern template class Recurrent<Recurrence::kRNN>;
extern template class Recurrent<Recurrence::kGRU>;
extern template class Recurrent<Recurrence::kLSTM>;
using RNN = Recurrent<Recurrence::kRNN>;
using GRU = Recurrent<Recurrence::kGRU>;
using LSTM = Recurrent<Recurrence::kLSTM>;

}  // namespace frit::nn
#pragma GCC visibility pop
