#pragma once

// Paths, and dicts of tensors.

#include <filesystem>
#include <string_view>

#include "conversion/arguments.hpp"
#include "conversion/metadata.hpp"
#include "frit/io.hpp"

namespace frit::python {

using PathLike = Hinted<"str | bytes | os.PathLike[str] | os.PathLike[bytes]">;
using TensorMapping = Hinted<"Mapping[str, _TensorLike]">;
using StateDict = nb::typed<nb::dict, nb::str, Tensor>;

std::filesystem::path to_path(std::string_view op, nb::handle object);

/// Arrays and lists become tensors on the CPU. Quantised entries stay quantised both ways.
TensorDict to_tensor_dict(std::string_view op, nb::handle mapping);
StateDict to_dict(const TensorDict& tensors);

}  // namespace frit::python
