#pragma once

// JSON from files that may be damaged or hostile.

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace frit::io {

/// The limit of the safetensors package, in bytes.
inline constexpr std::size_t kMaxJsonSize = 100'000'000;

struct Document {
  nlohmann::json root;
  /// The keys of the object that `parse_object` was asked to list, in the text's order.
  std::vector<std::string> keys;
};

/// Reads an object. Before it builds anything, it refuses repeated keys, deep nesting, and lists
/// that are longer than a shape can be. `listed` names a member of the object, or if empty the
/// object.
Document parse_object(std::string_view text, std::string_view listed = {});

/// The text as a JSON string. `what` is for the error if it is not UTF-8.
std::string json_string(const std::string& text, std::string_view what);

}  // namespace frit::io
