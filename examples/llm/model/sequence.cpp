#include "sequence.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "frit/autodiff.hpp"
#include "frit/evaluation.hpp"
#include "frit/views.hpp"

namespace llm {

Sequence::Sequence(const Model& model, Tokens tokens, std::int64_t expected)
    : context_(model.config.context), tokens_(std::move(tokens)) {
  check_length(std::ssize(tokens_));
  // A text often ends long before its limit, and a cache can grow.
  constexpr std::int64_t kMostSpare = 512;
  caches_.resize(
      static_cast<std::size_t>(model.config.layers),
      nn::KVCache(std::min(std::ssize(tokens_) + std::min(expected, kMostSpare), context_)));
}

void Sequence::check_length(std::int64_t length) const {
  if (length <= context_) return;
  throw std::length_error("the context is full: the text has " + std::to_string(length) +
                          " tokens, and the model sees at most " + std::to_string(context_) +
                          ". Start again with a shorter one, or take a model that sees more.");
}

void Sequence::push_back(std::int64_t token) {
  check_length(std::ssize(tokens_) + 1);
  tokens_.push_back(token);
}

void Sequence::assign(Tokens tokens) {
  check_length(std::ssize(tokens));
  // The last token must be read to get its logits. After an error, the last layer may lag behind.
  const std::int64_t shared = std::min({std::ranges::mismatch(tokens, tokens_).in1 - tokens.begin(),
                                        std::ssize(tokens) - 1, caches_.back().length()});
  tokens_ = std::move(tokens);
  for (nn::KVCache& cache : caches_) {
    if (cache.length() <= shared) continue;
    const Tensor keys = cache.keys(), values = cache.values();
    cache.clear();
    if (shared > 0) cache.append(narrow(keys, -2, 0, shared), narrow(values, -2, 0, shared));
  }
}

Segment Sequence::next_segment(std::int64_t most) {
  return {std::span(tokens_)
              .last(static_cast<std::size_t>(unread()))
              .first(static_cast<std::size_t>(std::min(unread(), most))),
          &caches_};
}

void predict(const Model& model, std::span<Sequence* const> sequences, Positions positions,
             const std::function<void(std::size_t, const Tensor&)>& use, std::int64_t chunk) {
  const frit::no_grad untracked;
  for (std::size_t first = 0; first < sequences.size();) {
    std::vector<Segment> batch;
    std::vector<std::int64_t> last_rows;
    std::int64_t rows = 0;
    for (std::size_t i = first; i < sequences.size() && rows < chunk; ++i) {
      rows += std::ssize(batch.emplace_back(sequences[i]->next_segment(chunk - rows)).tokens);
      last_rows.push_back(rows - 1);
    }
    const bool gives_all = positions == Positions::kAll || rows == std::ssize(batch);
    const Tensor logits =
        model.logits(model(batch, gives_all ? Tensor() : frit::asarray(last_rows)));
    for (std::size_t i = 0, start = first; i < batch.size(); ++i) {
      const bool is_read = sequences[start + i]->unread() == 0;
      if (is_read) ++first;
      if (!is_read && positions == Positions::kLast) break;
      eval(logits);
      const std::int64_t count = gives_all ? std::ssize(batch[i].tokens) : 1;
      const std::int64_t end = 1 + (gives_all ? last_rows[i] : static_cast<std::int64_t>(i));
      use(start + i, narrow(logits, 0, end - count, count));
    }
  }
}

}  // namespace llm
