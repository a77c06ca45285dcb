#pragma once

namespace frit::gpu {

class Device;

/// Lists `runtime::Fft`, with the CPU's bits.
void add_fft(Device& device);

}  // namespace frit::gpu
