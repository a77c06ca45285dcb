#pragma once

// Byte-level tokenizers first cut a text into words, each family by a rule of its own.

#include <unicode/regex.h>

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "frit/io.hpp"

namespace text {

struct SplittingRule {
  /// GGUF's name for it.
  std::string_view name;
  /// What a word is.
  std::string_view pattern;
  /// Whether the text is first put in normal form C.
  bool composes = false;
  /// Whether a word that is in the vocabulary is one token, whatever the merges would make of it.
  bool ignores_merges = false;
};

std::span<const SplittingRule> splitting_rules();

class WordSplitter {
 public:
  /// From a tokenizer's metadata. A rule that is unknown is an error.
  explicit WordSplitter(const frit::Metadata& metadata);

  const SplittingRule& rule() const { return rule_; }

  void for_each_word(std::string_view text, const std::function<void(std::string_view)>& use) const;

 private:
  SplittingRule rule_;
  std::unique_ptr<icu::RegexPattern> pattern_;
};

}  // namespace text
