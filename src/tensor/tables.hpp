#pragma once

// Constants that take long to compute and are needed again, such as a Fourier transform's twiddle
// factors. Users must never get one, since another library could write to it.

#include "base/function_ref.hpp"
#include "base/key.hpp"
#include "frit/tensor.hpp"

namespace frit::tensor {

/// The computed table with that key on the device. If it is not kept, `make` gives it on the CPU.
Tensor table(Key key, Device device, FunctionRef<Tensor()> make);

void forget_tables();

}  // namespace frit::tensor
