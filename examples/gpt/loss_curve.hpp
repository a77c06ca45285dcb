#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace gpt {

/// Steps with their losses.
using Series = std::vector<std::pair<std::int64_t, double>>;

/// Draws both series as an SVG file, which is replaced whole.
void write_loss_curve(const std::filesystem::path& path, const std::string& title,
                      const Series& training, const Series& validation);

}  // namespace gpt
