#include "chat_template.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "jinja.hpp"

namespace text {
namespace {

[[noreturn]] void refuse(const std::string& cause, std::string_view source) {
  // The first of these marks that the template has gives the advice.
  constexpr auto kMarks = std::to_array<std::pair<const char*, const char*>>({
      {"strftime_now", "llama3.2"},
      {"Cutting Knowledge Date", "llama3.1"},
      {"<|start_header_id|>", "llama3"},
      {"</think>", "qwen3"},
      {"<|im_start|>", "chatml"},
      {"[INST]", "llama2"},
      {"<|user|>", "zephyr"},
  });
  std::string message = cause + ". If you know its format, name that with --chat-format: one of " +
                        std::string(kChatFormats) + ".";
  const auto* nearest = std::ranges::find_if(
      kMarks, [&](const auto& each) { return source.find(each.first) != std::string_view::npos; });
  if (nearest != kMarks.end())
    message.append(" The nearest may be ").append(nearest->second) += '.';
  throw std::runtime_error(message);
}

std::string run(const JinjaTemplate& given, const Messages& messages, bool prompts_reply) try {
  nlohmann::json variables = {{"add_generation_prompt", prompts_reply},
                              {"tools", nullptr},
                              {"bos_token", given.bos_token},
                              {"eos_token", given.eos_token}};
  for (const auto& [role, content] : messages)
    variables["messages"].push_back({{"role", role}, {"content", content}});
  return jinja::render(given.source, std::move(variables), given.date);
} catch (const std::runtime_error& error) {
  refuse(std::string("the model's chat template is unknown: ") + error.what(), given.source);
}

struct Sample {
  Messages messages;
  bool prompts_reply;
  std::string text;
};

std::vector<Sample> samples_of(const JinjaTemplate& given) {
  const Message system{"system", " Rules\n"}, first{"user", " One\n"}, second{"user", "\nTwo "},
      reply{"assistant", "\n Yes \n"}, reasoned{"assistant", "<think>\nHm\n</think>\n\nNo"};
  std::vector<Sample> samples;
  const auto add = [&](const Messages& messages, bool prompts_reply) {
    samples.push_back({messages, prompts_reply, run(given, messages, prompts_reply)});
  };
  add({first}, true);
  add({first, reply}, false);
  add({system, first, reply, second, reasoned}, false);
  add({system, first, reasoned, second, reply, first}, true);
  return samples;
}

/// What the template writes in the place of a system message that is not there.
std::optional<std::string> default_system_prompt(const JinjaTemplate& given) {
  const std::string mark = "PLACE_OF_THE_PROMPT";
  const std::string with = run(given, {{"system", mark}, {"user", "Hi"}}, true),
                    without = run(given, {{"user", "Hi"}}, true);
  const std::size_t at = with.find(mark);
  if (at == std::string::npos || without.size() + mark.size() < with.size()) return std::nullopt;
  return without.substr(at, without.size() + mark.size() - with.size());
}

}  // namespace

ChatTemplate recognise_template(const JinjaTemplate& given, const FormatWriter& write) {
  if (given.source.empty())
    refuse("the model has no chat template, and may not be made for chat", "");
  const std::vector<Sample> samples = samples_of(given);
  const std::optional<std::string> system_prompt = default_system_prompt(given);
  for (int style = 0; style <= std::ranges::count(kChatFormats, ','); ++style) {
    for (const int choices : {0, 1, 2, 3}) {
      ChatTemplate format{static_cast<ChatStyle>(style), choices % 2 == 1, choices >= 2,
                          system_prompt};
      const auto agrees = [&](const Sample& each) {
        return write(format, each.messages, each.prompts_reply) == each.text;
      };
      if (std::ranges::all_of(samples, agrees)) return format;
    }
  }
  refuse("the model's chat template is unknown: no format writes quite the same", given.source);
}

ChatTemplate template_named(std::string_view name) {
  std::string_view rest = kChatFormats;
  const bool is_llama3 = name.starts_with("llama3");
  for (int style = 0; !rest.empty(); ++style) {
    const std::string_view first = rest.substr(0, rest.find(','));
    if (first == name) return {static_cast<ChatStyle>(style), is_llama3, is_llama3};
    rest.remove_prefix(std::min(rest.size(), first.size() + 2));
  }
  throw std::invalid_argument("--chat-format must be one of " + std::string(kChatFormats) +
                              ", not '" + std::string(name) + "'.");
}

}  // namespace text
