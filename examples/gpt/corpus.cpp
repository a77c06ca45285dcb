#include "corpus.hpp"

#include <algorithm>
#include <stdexcept>

#include "common/text_file.hpp"
#include "frit/index.hpp"
#include "frit/indexing.hpp"
#include "frit/views.hpp"

namespace gpt {
namespace {

/// At most `most` evenly spaced starts from `first` up to `end`.
Tensor spread(std::int64_t first, std::int64_t end, std::int64_t most) {
  return frit::arange(first, end, std::max<std::int64_t>((end - first + most - 1) / most, 1));
}

}  // namespace

Corpus::Corpus(const std::filesystem::path& path, const std::string& encoding, std::int64_t context,
               std::int64_t batch_size)
    : context_(context) {
  constexpr std::size_t kCodePoints = 0x110000;
  const common::TextFile file = common::read_text(path, encoding);
  const std::u32string& text = file.text;
  encoding_ = file.encoding;
  const std::int64_t length = std::ssize(text), needed = context + batch_size;
  if (length < needed) {
    throw std::runtime_error("'" + path.string() + "' has " + std::to_string(length) +
                             " characters, and this --context and --batch need " +
                             std::to_string(needed) + ".");
  }
  training_size_ =
      length / 10 > context && length - length / 10 >= needed ? length - length / 10 : length;
  std::vector<std::int32_t> numbers(kCodePoints, -1);
  for (const char32_t each : text) {
    numbers[each] = 0;
    digest_ = digest_ * 1'000'003 + each;
  }
  for (char32_t each = 0; each < kCodePoints; ++each) {
    if (numbers[each] < 0) continue;
    numbers[each] = static_cast<std::int32_t>(alphabet_.size());
    alphabet_ += each;
  }
  std::vector<std::int32_t> tokens(text.size());
  std::ranges::transform(text, tokens.begin(), [&](char32_t each) { return numbers[each]; });
  tokens_ = frit::asarray(tokens);
}

Tensor Corpus::training_starts() const {
  // Shuffling more would only take time. Past that, windows overlap less.
  return spread(0, training_size_ - context_,
                std::max<std::int64_t>(1 << 20, 2 * size() / context_));
}

Tensor Corpus::validation_starts() const { return spread(training_size_, size() - context_, 64); }

Tensor Corpus::loss(const Model& model, const Tensor& starts) const {
  const Tensor places = expand_dims(starts, -1) + frit::arange(context_);
  const Tensor logits = model.logits(model(take(tokens_, places)));
  return nn::cross_entropy(nn::flatten(logits, 0, 1), nn::flatten(take(tokens_, places + 1)));
}

Tokens Corpus::encode(std::u32string_view text) const {
  Tokens tokens;
  for (const char32_t each : text) {
    const std::size_t token = alphabet_.find(each);
    if (token == std::u32string::npos)
      throw std::invalid_argument("the prompt's '" + common::to_utf8({&each, 1}) +
                                  "' is nowhere in the text.");
    tokens.push_back(static_cast<std::int64_t>(token));
  }
  return tokens;
}

std::string Corpus::decode(std::int64_t token) const {
  return common::to_utf8(alphabet_.substr(static_cast<std::size_t>(token), 1));
}

}  // namespace gpt
