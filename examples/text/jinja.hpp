#pragma once

// The part of Jinja that chat templates use for conversations without tools: `if`, `for`, `set` and
// expressions. Branches that are not taken may hold anything. Strings are indexed by byte.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace text::jinja {

/// Treats white space as transformers has Jinja do. `strftime_now` gives `date`, for Llama's format
/// alone. What it lacks is an error, and so is a template that takes far more work than real ones.
std::string render(std::string_view source, nlohmann::json variables, const std::string& date);

}  // namespace text::jinja
