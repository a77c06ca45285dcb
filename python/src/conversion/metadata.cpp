#include "conversion/metadata.hpp"

#include <nanobind/stl/string.h>

#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace frit::python {
namespace {

constexpr const char* kKeepBytes = "surrogateescape";

/// Makes a key's value from what `encode` gave for it.
struct ValueMaker {
  MetadataValue operator()(nb::handle pair) const {
    return of_type(nb::cast<std::string>(pair[0]), pair[1],
                   std::make_index_sequence<std::variant_size_v<MetadataValue::Variant>>());
  }

  template <std::size_t... kIndices>
  MetadataValue of_type(const std::string& type, nb::handle object,
                        std::index_sequence<kIndices...> /*all*/) const {
    MetadataValue value;
    const auto is_made_as = [&]<typename Held>(Held example) {
      if (MetadataValue(std::move(example)).type() != type) return false;
      value = held<Held>(type, object);
      return true;
    };
    if ((is_made_as(std::variant_alternative_t<kIndices, MetadataValue::Variant>()) || ...))
      return value;
    fail<TypeError>("{}: the metadata's '{}' cannot be a {}.", op, key, type);
  }

  template <typename Held>
  Held held(const std::string& type, nb::handle object) const {
    if constexpr (std::is_same_v<Held, MetadataValue>) {
      return (*this)(object);
    } else if constexpr (std::is_same_v<Held, std::string>) {
      PyObject* const encoded = PyUnicode_AsEncodedString(object.ptr(), "utf-8", kKeepBytes);
      if (const auto bytes = nb::steal<nb::bytes>(encoded); bytes.is_valid())
        return {bytes.c_str(), bytes.size()};
      PyErr_Clear();
    } else if constexpr (std::is_arithmetic_v<Held>) {
      if (Held number{}; nb::try_cast(object, number)) return number;
    } else {
      Held list;
      for (const nb::handle item : object)
        list.push_back(held<typename Held::value_type>(type, item));
      return list;
    }
    fail<ValueError>("{}: the metadata's '{}' is a {}, which cannot hold {}.", op, key, type,
                     nb::repr(object).c_str());
  }

  std::string_view op, key;
};

/// Makes the object for a key's value.
struct ObjectMaker {
  nb::object operator()(const MetadataValue& value) const {
    return decode(key, value.type(), std::visit(*this, value.variant()));
  }
  nb::object operator()(const std::string& text) const { return from_text(text); }

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  nb::object operator()(Number number) const {
    return nb::cast(number);
  }

  template <typename Item>
  nb::object operator()(const std::vector<Item>& items) const {
    nb::list list;
    for (const Item& item : items) list.append((*this)(item));
    return list;
  }

  nb::object decode, key;
};

nb::object typing_rule(const char* name) {
  return nb::getattr(nb::module_::import_("frit._metadata"), name);
}

}  // namespace

Metadata to_metadata(std::string_view op, nb::handle mapping) {
  Metadata metadata;
  if (mapping.is_none()) return metadata;
  if (!is_mapping(mapping))
    fail<TypeError>("{}: metadata must be a dict, not an object of type {}.", op,
                    class_of(mapping));
  const nb::object encode = typing_rule("encode");
  for (const nb::handle key : mapping.attr("keys")()) {
    const std::string name = exact_text(op, "the metadata's key", key);
    metadata[name] = ValueMaker{op, name}(encode(from_text(op), key, mapping[key]));
  }
  return metadata;
}

Returned<"dict[str, Any]"> from_metadata(const Metadata& metadata) {
  const nb::object decode = typing_rule("decode");
  const nb::dict dict;
  for (const auto& [name, value] : metadata) {
    const nb::object key = from_text(name);
    dict[key] = ObjectMaker{decode, key}(value);
  }
  return {dict};
}

std::string exact_text(std::string_view op, const char* what, nb::handle object) {
  std::string text;
  if (!PyUnicode_Check(object.ptr()))
    fail<TypeError>("{}: {} must be a str, not an object of type {}.", op, what, class_of(object));
  if (!nb::try_cast(object, text))
    fail<ValueError>("{}: {} '{}' has no form in UTF-8.", op, what, to_text(object));
  return text;
}

nb::object from_text(std::string_view text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), kKeepBytes));
}

}  // namespace frit::python
