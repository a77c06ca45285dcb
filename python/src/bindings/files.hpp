#pragma once

// Paths, dicts of tensors and metadata.

#include <filesystem>
#include <string_view>

#include "conversion/arguments.hpp"
#include "frit/io.hpp"

namespace frit::python {

using PathLike = Hinted<"str | bytes | os.PathLike[str] | os.PathLike[bytes]">;
using TensorMapping = Hinted<"Mapping[str, _TensorLike]">;
using StateDict = nb::typed<nb::dict, nb::str, Tensor>;

std::filesystem::path to_path(std::string_view op, nb::handle object);

/// Arrays and lists become tensors on the CPU.
TensorDict to_tensor_dict(std::string_view op, nb::handle mapping);
StateDict to_dict(const TensorDict& tensors);

/// `None` stands for none.
Metadata to_metadata(std::string_view op, nb::handle mapping);

}  // namespace frit::python
