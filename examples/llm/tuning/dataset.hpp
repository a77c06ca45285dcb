#pragma once

// Conversations to learn from.

#include <cstdint>
#include <string>
#include <vector>

#include "text/chat_format.hpp"

namespace llm {

/// Each ends with a token of the assistant's.
using Dataset = std::vector<text::Conversation>;

/// From JSON Lines, each like {"messages": [{"role": "user", "content": "Hi"}, ...]}. An error
/// gives the file's `name` and the line's number. A conversation must fit the `context`.
Dataset parse_dataset(const std::string& lines, const std::string& name,
                      const text::ChatFormat& format, std::int64_t context);

}  // namespace llm
