#pragma once

// The list of devices. A back end's driver is opened only when one of its devices is asked for.

#include <string>
#include <vector>

#include "runtime/device.hpp"

namespace frit::tensor {

runtime::Device& host_device();
runtime::Device& default_device();

/// The devices of the back ends that have been opened, which are all that can hold a tensor.
std::vector<runtime::Device*> devices_in_use();

/// Ages their cached blocks, and frees those that have long been idle.
void count_evaluation();

/// What `kernel::Kernel::source` gives. It opens no back end.
std::string print_kernel(const ir::GridKernel& kernel, std::string_view language);

/// Opens every back end, and gives its lines for `frit::info`.
std::string describe_backends();

}  // namespace frit::tensor
