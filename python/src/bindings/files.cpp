#include "bindings/files.hpp"

#include <filesystem>
#include <string_view>

#include "bindings/quantized.hpp"
#include "conversion/arguments.hpp"
#include "frit/io.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

constexpr std::string_view kSave = "save";

Returned<"Any"> load_any(PathLike path, DeviceLike device, bool mmap) {
  const std::filesystem::path file = to_path("load", path);
  const LoadOptions options{.device = to_optional_device("load", device), .mmap = mmap};
  const auto loaded = without_gil([&] { return frit::detail::load_either(file, options); });
  if (const Tensor* x = std::get_if<Tensor>(&loaded)) return {wrap(*x)};
  return {to_dict(std::get<TensorDict>(loaded))};
}

/// Python's own floats keep all their digits.
Tensor to_saved(std::string_view op, nb::handle object) {
  Tensor x = *TensorArgument(op, object, host());
  if ((!is_plain_number(object) && !is_list_or_tuple(object)) || !is_inexact(x.dtype())) return x;
  return to_tensor(op, object, {is_complex(x.dtype()) ? complex128 : float64, host()});
}

void save_any(PathLike path,
              Hinted<"_TensorLike | Mapping[str, _TensorLike | QuantizedTensor]"> tensors,
              Hinted<"Mapping[str, object]"> metadata, bool compress, Integer shard_bytes) {
  const std::filesystem::path file = to_path(kSave, path);
  const SaveOptions options{to_metadata(kSave, metadata), compress,
                            to_optional_integer(kSave, shard_bytes)};
  if (is_mapping(tensors))
    return without_gil([&, held = to_tensor_dict(kSave, tensors)] { save(file, held, options); });
  if (quantized_in(tensors) != nullptr)
    fail<TypeError>("save: a quantised tensor needs a name. Save a dict, as GGUF or safetensors.");
  if (!options.metadata.empty() || compress || options.shard_bytes)
    fail<ValueError>("{}: metadata, compress and shard_bytes need a dict of tensors.", kSave);
  without_gil([&, held = to_saved(kSave, tensors)] { save(file, held); });
}

}  // namespace

std::filesystem::path to_path(std::string_view op, nb::handle object) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), static_cast<void*>(&encoded)) == 0) {
    const nb::python_error error;
    const nb::str reason(error.value());
    if (error.matches(PyExc_TypeError)) fail<TypeError>("{}: {}.", op, reason.c_str());
    fail<ValueError>("{}: the path cannot name a file: {}.", op, reason.c_str());
  }
  return nb::steal<nb::bytes>(encoded).c_str();
}

TensorDict to_tensor_dict(std::string_view op, nb::handle mapping) {
  if (!is_mapping(mapping))
    fail<TypeError>("{}: expected a dict of tensors, but got an object of type {}.", op,
                    class_of(mapping));
  TensorDict tensors;
  for (const nb::handle key : mapping.attr("keys")()) {
    const std::string name = exact_text(op, "a tensor's name", key);
    const nb::object value = mapping[key];
    if (const QuantizedTensor* const quantized = blocks_in(value)) {
      tensors.set(name, *quantized);
    } else {
      tensors.set(name, to_saved(std::string(op) + ": '" + name + "'", value));
    }
  }
  return tensors;
}

StateDict to_dict(const TensorDict& tensors) {
  StateDict dict;
  for (const auto& [name, x] : tensors) {
    const QuantizedTensor* const quantized = tensors.quantized(name);
    dict[from_text(name)] = quantized != nullptr ? nb::cast(*quantized) : nb::object(wrap(x));
  }
  return dict;
}

void bind_files(nb::module_& module) {
  module.def(
      "load", load_any, "path"_a, nb::kw_only(), "device"_a = nb::none(), "mmap"_a = false,
      "A tensor from an npy file, or a dict of them from an npz, safetensors or GGUF file or\n"
      "the index of a sharded checkpoint. The content decides, not the name. Quantised entries\n"
      "stay quantised. With `mmap`, the file is mapped instead of read, and must not be changed\n"
      "in place while its tensors live.");
  module.def(
      "load_metadata",
      [](PathLike path) {
        const std::filesystem::path file = to_path("load_metadata", path);
        return from_metadata(without_gil([&] { return load_metadata(file); }));
      },
      "path"_a,
      "What a file has beside its tensors: strings for safetensors and an index's shards, and\n"
      "for GGUF also numbers, bools and lists, which `save` gives their types again.");
  module.def(
      "save", save_any, "path"_a, "tensors"_a, nb::kw_only(), "metadata"_a = nb::none(),
      "compress"_a = false, "shard_bytes"_a = nb::none(),
      "Writes a tensor to \".npy\", or a dict of them to \".npz\", \".gguf\", \".safetensors\"\n"
      "or, in shards, \".safetensors.index.json\". An older file is replaced atomically.\n"
      "`metadata` is for GGUF and safetensors, and `compress` for npz. `shard_bytes` splits a\n"
      "GGUF file, and for an index is by default 5 GB.");
}

}  // namespace frit::python
