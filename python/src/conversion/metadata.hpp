#pragma once

// Metadata to and from dicts. frit/_metadata.py decides the values' types.

#include <string>
#include <string_view>

#include "conversion/arguments.hpp"
#include "frit/io.hpp"

namespace frit::python {

/// `None` stands for none.
Metadata to_metadata(std::string_view op, nb::handle mapping);
Returned<"dict[str, Any]"> from_metadata(const Metadata& metadata);

inline bool is_mapping(nb::handle object) { return nb::hasattr(object, "keys"); }

/// Unlike `to_text`, it changes nothing.
std::string exact_text(std::string_view op, const char* what, nb::handle object);

/// A file's text. Bytes that are not UTF-8 become surrogates, as in a path.
nb::object from_text(std::string_view text);

}  // namespace frit::python
