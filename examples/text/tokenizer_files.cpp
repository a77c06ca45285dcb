#include "tokenizer_files.hpp"

#include <simdjson.h>

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <utility>

#include "common/hub.hpp"
#include "common/json_file.hpp"
#include "common/text_file.hpp"
#include "unicode.hpp"
#include "vocabulary.hpp"
#include "word_splitter.hpp"

namespace text {
namespace {

using Json = nlohmann::json;

struct TokenizerFile {
  /// All but the two long lists.
  Json settings;
  std::vector<std::string> spellings, merges;
  std::vector<std::int32_t> types;

  void set_token(std::uint64_t token, std::string_view spelling, TokenType type) {
    constexpr std::uint64_t kMostTokens = 4'000'000;
    if (token >= kMostTokens) throw std::runtime_error("it has a token past number 4,000,000.");
    while (spellings.size() <= token) {
      spellings.push_back(spellings.size() < token ? unused_spelling(spellings.size()) : "");
      types.push_back(static_cast<std::int32_t>(TokenType::unused));
    }
    spellings[token] = spelling;
    types[token] = static_cast<std::int32_t>(type);
  }
};

/// Missing is the same as null.
const Json& field(const Json& json, const char* key) {
  static const Json kNull;
  return json.contains(key) ? json[key] : kNull;
}

[[noreturn]] void lacks(const std::string& what, const Json& value) {
  throw std::runtime_error("its " + what + ", " + value.dump() +
                           ", is not supported. Only the "
                           "tokenizers of GPT-2, SmolLM, Llama and Qwen are.");
}

/// Older files have a pair as one string, with a space between.
std::string to_merge(simdjson::dom::element merge) {
  if (merge.is_string()) return std::string(std::string_view(merge));
  return std::string(std::string_view(merge.at(0)))
      .append(" ")
      .append(std::string_view(merge.at(1)));
}

/// The lists take up to 17 MB, which simdjson reads ten times as fast as nlohmann's parser does.
TokenizerFile parse(const std::filesystem::path& path) {
  const simdjson::padded_string bytes = simdjson::padded_string::load(path.string());
  const std::size_t mark = std::string_view(bytes).starts_with("\uFEFF") ? 3 : 0;
  simdjson::dom::parser parser;
  const simdjson::dom::object root =
      parser.parse(bytes.data() + mark, bytes.size() - mark, /*realloc_if_needed=*/false);
  TokenizerFile file;
  for (const auto [key, value] : root)
    if (key != "model") file.settings[std::string(key)] = Json::parse(simdjson::minify(value));
  const simdjson::dom::object model = root["model"];
  Json& options = file.settings["model"] = {{"type", "BPE"}};
  for (const auto [key, value] : model)
    if (key != "vocab" && key != "merges")
      options[std::string(key)] = Json::parse(simdjson::minify(value));
  if (options["type"] != "BPE") lacks("model", options["type"]);
  const bool has_bytes = field(options, "byte_fallback") == true;
  for (const auto [spelling, token] : simdjson::dom::object(model["vocab"])) {
    const bool is_byte =
        has_bytes && spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>');
    file.set_token(token, spelling, is_byte ? TokenType::byte : TokenType::normal);
  }
  const simdjson::dom::array merges = model["merges"];
  file.merges.reserve(merges.size());
  for (const simdjson::dom::element merge : merges) file.merges.push_back(to_merge(merge));
  return file;
}

/// The steps of a stage, which may be null, one step or a sequence of them under `key`.
Json steps_of(const Json& stage, const char* key) {
  if (stage.is_null()) return Json::array();
  return field(stage, "type") == "Sequence" ? stage.at(key) : Json::array({stage});
}

/// Whether the steps have all that `expected` has, after taking their defaults.
bool matches(const Json& steps, const Json& expected) {
  return std::ranges::equal(steps, expected, [](const Json& step, const Json& wanted) {
    Json whole = {{"use_regex", true}, {"split", true}};
    whole.update(step);
    Json changed = whole;
    changed.update(wanted);
    return changed == whole;
  });
}

/// How tokenizer.json writes a rule.
Json steps_for(const SplittingRule& rule) {
  Json bytes = {{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", true}};
  if (rule.name == "gpt-2") return Json::array({bytes});
  if (rule.name == "smollm")
    return Json::array({{{"type", "Digits"}, {"individual_digits", true}}, bytes});
  bytes["use_regex"] = false;
  const Json split = {{"type", "Split"},
                      {"pattern", {{"Regex", rule.pattern}}},
                      {"behavior", "Isolated"},
                      {"invert", false}};
  return Json::array({split, bytes});
}

void describe_byte_level(const Json& normalizers, const Json& splitters, bool ignores_merges,
                         frit::Metadata& metadata) {
  const auto rule = std::ranges::find_if(splitting_rules(), [&](const SplittingRule& each) {
    return matches(splitters, steps_for(each));
  });
  if (rule == splitting_rules().end()) lacks("pre_tokenizer", splitters);
  const bool composes = matches(normalizers, R"([{"type": "NFC"}])"_json);
  if (!composes && !normalizers.empty()) lacks("normalizer", normalizers);
  metadata["tokenizer.ggml.model"] = "gpt2";
  metadata["tokenizer.ggml.pre"] = rule->name;
  if (composes != rule->composes) metadata["tokenizer.frit.nfc"] = composes;
  if (ignores_merges != rule->ignores_merges)
    metadata["tokenizer.frit.ignore_merges"] = ignores_merges;
}

/// llama.cpp merges by score, so each token gets that of the first merge that makes it.
std::vector<float> scores_of(const TokenizerFile& file) {
  StringIndex index(file.spellings);
  for (std::size_t i = 0; i < file.spellings.size(); ++i) index.add(i);
  std::vector<float> scores(file.spellings.size(), -1e9F);
  for (std::size_t rank = file.merges.size(); rank-- > 0;)
    if (const std::optional<std::size_t> token = index.find(replaced(file.merges[rank], " ", "")))
      scores[*token] = -static_cast<float>(rank);
  return scores;
}

void describe_sentencepiece(const Json& normalizers, const Json& splitters,
                            frit::Metadata& metadata) {
  const Json prepend = {{"type", "Prepend"}, {"prepend", kSpaceMark}},
             replace = {{"type", "Replace"},
                        {"pattern", {{"String", " "}}},
                        {"content", kSpaceMark}},
             metaspace = {{"type", "Metaspace"}, {"replacement", kSpaceMark}, {"split", false}};
  bool adds_space = matches(normalizers, Json::array({prepend, replace}));
  if (splitters.empty()) {
    if (!adds_space && !matches(normalizers, Json::array({replace})))
      lacks("normalizer", normalizers);
  } else {
    if (!matches(splitters, Json::array({metaspace}))) lacks("pre_tokenizer", splitters);
    if (!normalizers.empty()) lacks("normalizer", normalizers);
    const std::string scheme = splitters[0].value("prepend_scheme", "always");
    adds_space = scheme != "never";
    metadata["tokenizer.frit.prepend_scheme"] = scheme;
  }
  metadata["tokenizer.ggml.model"] = "llama";
  metadata["tokenizer.ggml.pre"] = "default";
  metadata["tokenizer.ggml.add_space_prefix"] = adds_space;
}

/// A post-processor may put one token before each text.
void describe_start(const Json& processors, frit::Metadata& metadata) {
  metadata["tokenizer.ggml.add_bos_token"] = false;
  for (const Json& step : processors) {
    if (field(step, "type") == "ByteLevel") continue;  // It changes only offsets.
    if (field(step, "type") != "TemplateProcessing") lacks("post_processor", step);
    const Json& first = field(step.at("single").at(0), "SpecialToken");
    if (first.is_null()) continue;
    const Json& tokens = step.at("special_tokens").at(first.at("id").get<std::string>()).at("ids");
    if (tokens.size() != 1 || !step.at("single").at(1).contains("Sequence"))
      lacks("post_processor", step);
    metadata["tokenizer.ggml.add_bos_token"] = true;
    metadata["tokenizer.ggml.bos_token_id"] = tokens[0].get<std::uint32_t>();
  }
}

void add_tokens(TokenizerFile& file, bool normalizer_adds_spaces) {
  for (const Json& token : field(file.settings, "added_tokens")) {
    const bool is_special = field(token, "special") == true;
    if (field(token, "lstrip") == true || field(token, "rstrip") == true ||
        field(token, "single_word") == true ||
        (field(token, "normalized") == true && normalizer_adds_spaces && !is_special))
      lacks("added token", token);
    file.set_token(token.at("id"), token.at("content").get<std::string>(),
                   is_special ? TokenType::control : TokenType::added);
  }
}

frit::Metadata to_metadata(TokenizerFile file) {
  const Json &model = file.settings["model"],
             normalizers = steps_of(field(file.settings, "normalizer"), "normalizers"),
             splitters = steps_of(field(file.settings, "pre_tokenizer"), "pretokenizers");
  const Json unset = Json::array({nullptr, "", 0});
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"})
    if (const Json& value = field(model, key); std::ranges::count(unset, value) == 0)
      lacks(key, value);
  const bool is_sentencepiece = field(model, "byte_fallback") == true,
             ignores_merges = field(model, "ignore_merges") == true;
  add_tokens(file, is_sentencepiece && splitters.empty());
  frit::Metadata metadata;
  if (is_sentencepiece) {
    if (ignores_merges) lacks("ignore_merges", true);
    describe_sentencepiece(normalizers, splitters, metadata);
    metadata["tokenizer.ggml.scores"] = scores_of(file);
  } else {
    describe_byte_level(normalizers, splitters, ignores_merges, metadata);
  }
  describe_start(steps_of(field(file.settings, "post_processor"), "processors"), metadata);
  metadata["tokenizer.ggml.tokens"] = std::move(file.spellings);
  metadata["tokenizer.ggml.token_type"] = std::move(file.types);
  metadata["tokenizer.ggml.merges"] = std::move(file.merges);
  return metadata;
}

/// From tokenizer_config.json.
void add_settings(const Json& settings, frit::Metadata& metadata) {
  const std::vector<std::string>& spellings = metadata.texts("tokenizer.ggml.tokens");
  for (const auto& [name, key] : {std::pair("bos_token", "tokenizer.ggml.bos_token_id"),
                                  std::pair("eos_token", "tokenizer.ggml.eos_token_id"),
                                  std::pair("unk_token", "tokenizer.ggml.unknown_token_id"),
                                  std::pair("pad_token", "tokenizer.ggml.padding_token_id")}) {
    const Json &given = field(settings, name),
               &token = given.is_object() ? given.at("content") : given;
    if (token.is_null()) continue;
    const auto found = std::ranges::find(spellings, token.get<std::string>());
    if (found != spellings.end())
      metadata.try_emplace(key, static_cast<std::uint32_t>(found - spellings.begin()));
  }
  const Json& templates = field(settings, "chat_template");
  if (templates.is_string()) metadata["tokenizer.chat_template"] = templates.get<std::string>();
  for (const Json& each : templates)
    if (field(each, "name") == "default")
      metadata["tokenizer.chat_template"] = each.at("template").get<std::string>();
}

/// From generation_config.json.
void add_stop_tokens(const Json& settings, frit::Metadata& metadata) {
  std::vector<std::int32_t> stops;
  for (const Json& token : field(settings, "eos_token_id"))  // One number is a list of one.
    if (token >= 0 && token < metadata.texts("tokenizer.ggml.tokens").size())
      stops.push_back(token);
  if (stops.empty()) return;
  metadata.try_emplace("tokenizer.ggml.eos_token_id", static_cast<std::uint32_t>(stops[0]));
  metadata["tokenizer.frit.stop_token_ids"] = std::move(stops);
}

/// What transformers adds to a tokenizer.model, whose own tokens keep their types.
void complete_sentencepiece(const Json& added, const Json& settings, frit::Metadata& metadata) {
  TokenizerFile file;
  file.spellings = metadata.texts("tokenizer.ggml.tokens");
  for (const std::int64_t type : metadata.integers("tokenizer.ggml.token_type"))
    file.types.push_back(static_cast<std::int32_t>(type));
  const std::size_t own = file.spellings.size();
  // Older folders do not say which are special, and no text may become one that is.
  for (const auto& [spelling, token] : added.items())
    if (token >= own) file.set_token(token, spelling, TokenType::control);
  for (const auto& [number, token] : field(settings, "added_tokens_decoder").items()) {
    if (std::stoull(number) < own) continue;
    file.set_token(std::stoull(number), token.at("content").get<std::string>(),
                   field(token, "special") == true ? TokenType::control : TokenType::added);
  }
  const std::vector<double> given = metadata.numbers("tokenizer.ggml.scores");
  std::vector<float> scores(given.begin(), given.end());
  scores.resize(file.spellings.size());
  metadata["tokenizer.ggml.scores"] = std::move(scores);
  metadata["tokenizer.ggml.tokens"] = std::move(file.spellings);
  metadata["tokenizer.ggml.token_type"] = std::move(file.types);
  metadata["tokenizer.ggml.add_bos_token"] = field(settings, "add_bos_token") != false;
  if (field(settings, "add_prefix_space") == false)
    metadata["tokenizer.ggml.add_space_prefix"] = false;
  if (field(settings, "legacy") == false) metadata["tokenizer.frit.prepend_scheme"] = "first";
}

Json optional_json(const std::string& model, const char* file) {
  const auto path = common::find_optional_file(model, file);
  return path ? common::read_json(*path, std::identity()) : Json();
}

frit::Metadata read_vocabulary(const std::string& model) {
  if (const auto path = common::find_optional_file(model, "tokenizer.json"))
    return read_tokenizer_json(*path);
  const auto path = common::find_optional_file(model, "tokenizer.model");
  if (!path)
    return read_tokenizer_json(common::find_file(model, "tokenizer.json"));  // It says why.
  frit::Metadata metadata = read_sentencepiece(*path);
  complete_sentencepiece(optional_json(model, "added_tokens.json"),
                         optional_json(model, "tokenizer_config.json"), metadata);
  return metadata;
}

}  // namespace

frit::Metadata read_tokenizer_json(const std::filesystem::path& path) try {
  return to_metadata(parse(path));
} catch (const std::exception& error) {
  throw std::runtime_error("'" + path.string() + "' does not serve: " + error.what());
}

frit::Metadata read_tokenizer(const std::string& model) {
  frit::Metadata metadata = read_vocabulary(model);
  if (const auto path = common::find_optional_file(model, "tokenizer_config.json"))
    common::read_json(*path, [&](const Json& json) { add_settings(json, metadata); });
  if (const auto path = common::find_optional_file(model, "generation_config.json"))
    common::read_json(*path, [&](const Json& json) { add_stop_tokens(json, metadata); });
  if (const auto path = common::find_optional_file(model, "chat_template.jinja"))
    metadata["tokenizer.chat_template"] = common::to_utf8(common::read_text(*path, "UTF-8").text);
  return metadata;
}

}  // namespace text
