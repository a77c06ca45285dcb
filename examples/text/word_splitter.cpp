#include "word_splitter.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "unicode.hpp"

namespace text {
namespace {

// The last two patterns are compared with those in tokenizer.json, so their spelling matters.
constexpr std::array kRules{
    SplittingRule{.name = "gpt-2",
                  .pattern = R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+))"
                             R"(|\s+(?!\S)|\s+)"},
    // GPT-2's, on what lies between digits. Each digit is a word.
    SplittingRule{.name = "smollm",
                  .pattern = R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|[^\s\p{L}\p{N}]+)|\p{N})"
                             R"(|\s+(?![^\s\p{N}])|\s+)"},
    SplittingRule{.name = "llama-bpe",
                  .pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                             R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                  .ignores_merges = true},
    SplittingRule{.name = "qwen2",
                  .pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                             R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                  .composes = true}};

SplittingRule rule_named(std::string_view name) {
  if (name == "llama3" || name == "llama-v3") name = "llama-bpe";
  if (name == "deepseek-r1-qwen") name = "qwen2";
  const auto found = std::ranges::find(kRules, name, &SplittingRule::name);
  if (found != kRules.end()) return *found;
  throw std::runtime_error("the tokenizer splits words by the rule '" + std::string(name) +
                           "' (tokenizer.ggml.pre). Only gpt-2, smollm, llama-bpe and qwen2 are "
                           "known.");
}

void check(UErrorCode status) {
  if (U_FAILURE(status))
    throw std::runtime_error(std::string("the text cannot be split: ") + u_errorName(status) + ".");
}

}  // namespace

std::span<const SplittingRule> splitting_rules() { return kRules; }

WordSplitter::WordSplitter(const frit::Metadata& metadata)
    : rule_(rule_named(metadata.text("tokenizer.ggml.pre", "none"))) {
  rule_.composes = metadata.boolean("tokenizer.frit.nfc", rule_.composes);
  rule_.ignores_merges = metadata.boolean("tokenizer.frit.ignore_merges", rule_.ignores_merges);
  UErrorCode status = U_ZERO_ERROR;
  pattern_.reset(
      icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(rule_.pattern), 0, status));
  check(status);
}

void WordSplitter::for_each_word(std::string_view text,
                                 const std::function<void(std::string_view)>& use) const {
  std::string normal;
  if (rule_.composes) text = normal = composed(text);
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer input(
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size.
      utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  const std::unique_ptr<icu::RegexMatcher> matcher(pattern_->matcher(status));
  check(status);
  matcher->reset(input.getAlias());
  matcher->setStackLimit(0, status);
  // Each character starts some match, so the words leave no gaps.
  for (std::size_t start = 0; matcher->find(status);) {
    const auto end = static_cast<std::size_t>(matcher->end64(status));
    use(text.substr(start, end - start));
    start = end;
  }
  check(status);
}

}  // namespace text
