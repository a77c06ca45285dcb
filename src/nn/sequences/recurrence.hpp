#pragma once

// The arithmetic of the recurrent layers. Shapes have been checked.

#include <vector>

#include "frit/nn/recurrent.hpp"

namespace frit::nn {

/// The hidden state, and for an LSTM the cell's, in `float32` or wider.
using CellState = std::vector<Tensor>;

struct Cell {
  /// How many blocks of rows its weights have.
  std::int64_t gates() const {
    return kind == Recurrence::kLSTM ? 4 : kind == Recurrence::kGRU ? 3 : 1;
  }

  /// The next state, from the projections of the input and of the hidden state. It is element-wise.
  CellState advance(const Tensor& from_input, const Tensor& from_hidden,
                    const CellState& state) const;

  Recurrence kind;
  Nonlinearity nonlinearity;
};

/// One layer in one direction. The weights have the dtype of `from_input`.
struct Sweep {
  /// (length, batch, gates * hidden): all the steps' inputs, projected by one matmul.
  Tensor from_input;
  CellState start;
  /// The last two may be undefined.
  Tensor weight, bias, projection;
  /// (length, batch, 1), and true at the steps that a sequence has. Undefined if all have all.
  Tensor is_active;
  bool reverse = false;
};

/// The hidden state at each step, in the dtype of `from_input`, and the last state.
std::pair<Tensor, CellState> run_sweep(const Cell& cell, const Sweep& sweep);

}  // namespace frit::nn
