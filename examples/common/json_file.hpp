#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace common {

/// Gives what `use` makes of a file's content, or an error with the file's name.
auto read_json(const std::filesystem::path& path, const auto& use) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw std::runtime_error("'" + path.string() + "' cannot be read.");
  try {
    return use(nlohmann::json::parse(stream));
  } catch (const std::exception& error) {
    throw std::runtime_error("'" + path.string() + "' does not serve: " + error.what());
  }
}

}  // namespace common
