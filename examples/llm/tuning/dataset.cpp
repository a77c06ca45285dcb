#include "dataset.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <stdexcept>

namespace llm {
namespace {

using Json = nlohmann::json;

/// Of a key that comes twice, the parser would silently keep the last.
Json parse_line(const std::string& line) try {
  std::vector<std::set<std::string>> keys;
  return Json::parse(line, [&](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second)
      throw std::runtime_error("it has the key " + parsed.dump() + " twice.");
    return true;
  });
} catch (const Json::parse_error& error) {
  throw std::runtime_error("it is not valid JSON, at byte " + std::to_string(error.byte) +
                           ". Each line must hold one whole conversation, with no brackets, commas "
                           "or comments between them.");
}

text::Message to_message(const Json& json, std::size_t number) {
  const auto refuse = [&](const std::string& why) {
    throw std::runtime_error("message " + std::to_string(number) + " " + why);
  };
  for (const std::string key : {"role", "content"}) {
    if (!json.contains(key) || !json[key].is_string())
      refuse("needs a string for \"" + key + "\".");
  }
  // Others, such as "tool_calls" or "weight", would change what is to be learnt.
  for (const auto& [key, value] : json.items()) {
    if (key != "role" && key != "content" && !value.is_null())
      refuse("has \"" + key + "\", and this program takes only \"role\" and \"content\".");
  }
  return {json["role"], json["content"]};
}

text::Conversation to_conversation(const Json& json, const text::ChatFormat& format,
                                   std::int64_t context) {
  if (!json.contains("messages") || !json["messages"].is_array()) {
    throw std::runtime_error(R"(it must be like {"messages": [{"role": "user", "content": "Hi"}, )"
                             R"({"role": "assistant", "content": "Hello"}]}.)");
  }
  if (json.contains("tools") && !json["tools"].empty())
    throw std::runtime_error("it has \"tools\", which this program lacks.");
  std::vector<text::Message> messages;
  for (const Json& each : json["messages"])
    messages.push_back(to_message(each, messages.size() + 1));
  text::Conversation conversation;
  if (!messages.empty()) conversation = format.encode(messages, false);
  auto& [tokens, is_reply] = conversation;
  while (!is_reply.empty() && !is_reply.back()) is_reply.pop_back();
  tokens.resize(is_reply.size());
  if (tokens.empty()) throw std::runtime_error("it has no message of the assistant's to learn.");
  if (std::ssize(tokens) > context) {
    throw std::runtime_error("it has " + std::to_string(tokens.size()) +
                             " tokens, and the model sees at most " + std::to_string(context) +
                             ". Shorten it, or leave it out.");
  }
  return conversation;
}

}  // namespace

Dataset parse_dataset(const std::string& lines, const std::string& name,
                      const text::ChatFormat& format, std::int64_t context) {
  Dataset dataset;
  std::istringstream stream(lines);
  std::size_t number = 1;
  for (std::string line; std::getline(stream, line); ++number) {
    if (line.find_first_not_of(" \t") == line.npos) continue;
    try {
      dataset.push_back(to_conversation(parse_line(line), format, context));
    } catch (const std::exception& error) {
      throw std::runtime_error("'" + name + "', line " + std::to_string(number) + ": " +
                               error.what());
    }
  }
  if (dataset.empty()) throw std::runtime_error("'" + name + "' has no conversations.");
  return dataset;
}

}  // namespace llm
