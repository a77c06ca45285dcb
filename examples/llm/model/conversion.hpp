#pragma once

// Writing a model as a GGUF file that llama.cpp runs too.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "model.hpp"

namespace llm {

/// Which format each matrix gets. All choices are llama.cpp's.
class Recipe {
 public:
  /// The name is one of `names`, in either case. Unless it `is_pure`, the output matrix, which
  /// matters most, gets at least 6 bits, and a mix such as "q4_k_m" gives more to some others too.
  Recipe(std::string name, bool is_pure);

  /// With commas between them.
  static std::string names();

  /// For the matrix of that name, with rows of that length.
  std::string_view format_for(const Model& model, std::string_view name, std::int64_t length) const;

  /// Whether it keeps 11 bits or more of each weight.
  bool is_fine() const { return format_ == "f16" || format_ == "f32"; }

  /// GGUF's number for it.
  std::uint32_t file_type() const { return file_type_; }

 private:
  std::string_view format_;
  std::uint32_t file_type_ = 0;
  bool is_mix_ = false, is_pure_;
};

/// Merges the model's adapters, if it has any, and rounds its matrices. The metadata has the
/// tokenizer's entries. `report` is told how many tensors are done, and of how many.
void save_gguf(const std::filesystem::path& path, Model model, frit::Metadata metadata,
               const Recipe& recipe, const std::function<void(std::size_t, std::size_t)>& report);

/// GGUF has the rows of Llama's queries and keys in another order than a folder has. These two
/// turn the model's tensor of that name, or an adapter's with the same rows, to and from GGUF's.
Tensor to_gguf_order(const Config& config, std::string_view name, const Tensor& rows);
Tensor from_gguf_order(const Config& config, std::string_view name, const Tensor& rows);

}  // namespace llm
