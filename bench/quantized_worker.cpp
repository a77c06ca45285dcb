// Runs a GGUF file with the model of examples/llm. quantized_worker.py describes the commands.

#include <array>
#include <chrono>
#include <exception>
#include <iostream>
#include <iterator>
#include <optional>
#include <sstream>
#include <string>

#include "../examples/llm/model/sequence.hpp"
#include "../examples/llm/model/weights.hpp"
#include "frit/reduction.hpp"

namespace {

constexpr std::int64_t kRoom = 256;

std::int64_t likeliest_after(const llm::Model& model, llm::Sequence& text) {
  std::int64_t best = 0;
  predict(
      model, std::array{&text}, llm::Positions::kLast,
      [&](std::size_t, const frit::Tensor& logits) { best = argmax(logits).item<std::int64_t>(); });
  return best;
}

void serve(const std::string& file) {
  std::optional<llm::Model> model;
  std::optional<llm::Sequence> text;
  std::cout << '\n' << std::flush;
  for (std::string line, command; std::getline(std::cin, line);) {
    std::istringstream words(line);
    words >> command;
    const llm::Tokens tokens(std::istream_iterator<std::int64_t>(words), {});
    const auto begin = std::chrono::steady_clock::now();
    if (!model) {
      const llm::Weights weights = llm::load_weights(file);
      model.emplace(weights.config, weights.tensors);
    }
    std::int64_t best = 0;
    if (command == "start" || !text) {
      best = likeliest_after(*model, text.emplace(*model, tokens, kRoom));
    } else {
      for (const std::int64_t token : tokens) {
        text->push_back(token);
        best = likeliest_after(*model, *text);
      }
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - begin;
    std::cout << time.count() << ' ' << best << '\n' << std::flush;
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    serve(count > 1 ? arguments[1] : "");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
