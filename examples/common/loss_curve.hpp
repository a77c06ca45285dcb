#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace common {

/// Steps with their losses.
using Series = std::vector<std::pair<std::int64_t, double>>;

/// Draws both series as an SVG file, which is replaced whole. The losses are in nats per `unit`,
/// such as "token".
void write_loss_curve(const std::filesystem::path& path, const std::string& title,
                      const std::string& unit, const Series& training, const Series& validation);

}  // namespace common
