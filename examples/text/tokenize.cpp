// Shows what a model's tokenizer and chat format make of texts and conversations.

#include <nlohmann/json.hpp>

#include "chat_format.hpp"
#include "common/command_line.hpp"
#include "tokenizer.hpp"

namespace {

using Json = nlohmann::json;

cxxopts::ParseResult parse(int count, char** words) {
  cxxopts::Options options("tokenize", R"(Answers each line of JSON on standard input with one:
  {"text": "Hello"} gives its tokens, and those of a document that starts with it;
  {"tokens": [1, 2]} gives the text that each adds, and what is left at the end;
  {"messages": [{"role": "user", "content": "Hello"}], "prompt": true} gives a chat's tokens.
)");
  options.positional_help("MODEL").add_options()  //
      ("model", "A GGUF file, a folder or a name on the Hugging Face Hub",
       cxxopts::value<std::string>())  //
      ("chat-format", "Overrules the template: " + std::string(text::kChatFormats),
       with_default(""))  //
      ("save", "Write the tokenizer alone to this .gguf file", cxxopts::value<std::string>());
  options.parse_positional("model");
  return parse_command_line(options, count, words);
}

Json decode(const text::Tokenizer& tokenizer, const text::Tokens& tokens) {
  text::Decoder decoder(tokenizer, /*starts_text=*/true);
  std::vector<std::string> parts;
  for (const text::Token token : tokens) parts.push_back(decoder.add(token));
  parts.push_back(decoder.finish());
  return {{"parts", parts}};
}

Json chat(const text::ChatFormat& format, const Json& request) {
  std::vector<text::Message> messages;
  for (const Json& message : request.at("messages"))
    messages.push_back({message.at("role"), message.at("content")});
  const text::Conversation result = format.encode(messages, request.value("prompt", false));
  return {{"tokens", result.tokens}, {"is_reply", result.is_reply}, {"stop", format.stop_tokens()}};
}

void run(int count, char** words) {
  const cxxopts::ParseResult given = parse(count, words);
  const auto model = given["model"].as<std::string>();
  const text::Tokenizer tokenizer = std::filesystem::is_regular_file(model)
                                        ? text::Tokenizer(frit::load_metadata(model))
                                        : text::Tokenizer::load(model);
  if (given.count("save") > 0) {
    frit::save(given["save"].as<std::string>(), frit::TensorDict(),
               {.metadata = tokenizer.metadata(tokenizer.size())});
  }
  std::optional<text::ChatFormat> format;
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    if (request.contains("messages")) {
      if (!format) format.emplace(tokenizer, given["chat-format"].as<std::string>());
      std::cout << chat(*format, request);
    } else if (request.contains("tokens")) {
      std::cout << decode(tokenizer, request["tokens"]);
    } else {
      const std::string content = request.at("text");
      std::cout << Json{{"tokens", tokenizer.encode(content)},
                        {"document", tokenizer.encode_document(content)}};
    }
    std::cout << '\n' << std::flush;
  }
}

}  // namespace

int main(int count, char** words) { return run_program("tokenize", run, count, words); }
