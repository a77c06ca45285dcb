// Reads SentencePiece's own file. The numbers of its fields are those of sentencepiece_model.proto.

#include <fstream>
#include <iterator>
#include <protozero/pbf_reader.hpp>
#include <stdexcept>

#include "tokenizer_files.hpp"

namespace text {
namespace {

using protozero::pbf_reader;
constexpr auto kNumber = protozero::pbf_wire_type::varint,
               kBytes = protozero::pbf_wire_type::length_delimited;

[[noreturn]] void lacks(const std::string& what) {
  throw std::runtime_error(what + ", which is not supported. Only tokenizers like Llama 2's are.");
}

std::int32_t number(pbf_reader message, std::uint32_t field, std::int32_t otherwise) {
  return message.next(field, kNumber) ? message.get_int32() : otherwise;
}

protozero::data_view bytes(pbf_reader message, std::uint32_t field) {
  return message.next(field, kBytes) ? message.get_view() : protozero::data_view("");
}

float score_of(pbf_reader piece) {
  return piece.next(2, protozero::pbf_wire_type::fixed32) ? piece.get_float() : 0;
}

}  // namespace

frit::Metadata read_sentencepiece(const std::filesystem::path& path) try {
  std::ifstream stream(path, std::ios::binary);
  const std::string content(std::istreambuf_iterator<char>(stream), {});
  pbf_reader model(content);
  const pbf_reader trainer(bytes(model, 2)), normalizer(bytes(model, 3));
  constexpr std::int32_t kUnigram = 1, kBpe = 2, kNormal = 1;
  if (number(trainer, 3, kUnigram) != kBpe) lacks("its model is not BPE");
  if (number(trainer, 24, 0) != 0) lacks("its spaces end words");
  if (!bytes(normalizer, 2).empty() || number(normalizer, 4, 1) != 0 ||
      number(normalizer, 5, 1) == 0)
    lacks("it normalises text");
  std::vector<std::string> spellings;
  std::vector<float> scores;
  std::vector<std::int32_t> types;
  while (model.next(1, kBytes)) {
    const pbf_reader piece = model.get_message();
    spellings.push_back(bytes(piece, 1).to_string());
    scores.push_back(score_of(piece));
    types.push_back(number(piece, 3, kNormal));  // GGUF has the same numbers.
  }
  return {{"tokenizer.ggml.model", "llama"},
          {"tokenizer.ggml.pre", "default"},
          {"tokenizer.ggml.add_space_prefix", number(normalizer, 3, 1) != 0},
          {"tokenizer.ggml.tokens", std::move(spellings)},
          {"tokenizer.ggml.scores", std::move(scores)},
          {"tokenizer.ggml.token_type", std::move(types)}};
} catch (const protozero::exception&) {
  throw std::runtime_error("'" + path.string() + "' is no whole SentencePiece model.");
} catch (const std::exception& error) {
  throw std::runtime_error("'" + path.string() + "' does not serve: " + error.what());
}

}  // namespace text
