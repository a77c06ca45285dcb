#include "conversion.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <stdexcept>
#include <utility>

#include "frit/error.hpp"
#include "frit/evaluation.hpp"
#include "frit/views.hpp"

namespace llm {
namespace {

struct FileType {
  std::string_view name;
  std::uint32_t number;
  /// The format for rows that this one's blocks do not divide.
  std::string_view fallback = "f16";
};
constexpr std::array<FileType, 17> kFileTypes{{{"f32", 0},
                                               {"f16", 1},
                                               {"bf16", 32},
                                               {"q8_0", 7},
                                               {"q6_k", 18, "q8_0"},
                                               {"q5_k_m", 17},
                                               {"q5_k", 16, "q5_1"},
                                               {"q5_1", 9},
                                               {"q5_0", 8},
                                               {"q4_k_m", 15},
                                               {"q4_k", 14, "q5_0"},
                                               {"q4_1", 3},
                                               {"q4_0", 2},
                                               {"iq4_nl", 25},
                                               {"mxfp4", 38},
                                               {"q3_k", 11, "q4_0"},
                                               {"q2_k", 10, "q4_0"}}};

const FileType& file_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kFileTypes, name, &FileType::name);
  if (found != kFileTypes.end()) return *found;
  throw std::invalid_argument("there is no format '" + std::string(name) + "'. Choose from " +
                              Recipe::names() + ".");
}

std::optional<frit::DType> float_type(std::string_view format) {
  if (format == "f32") return frit::float32;
  if (format == "f16") return frit::float16;
  if (format == "bf16") return frit::bfloat16;
  return {};
}

bool has_part(std::string_view name, std::string_view part) { return name.find(part) != name.npos; }

/// Whether a mix gives this matrix 6 bits: the values and the way down, in the first and the last
/// eighth of the blocks, and in every third between them.
bool is_favoured(const Config& config, std::string_view name) {
  if (!has_part(name, ".attn_v.") && !has_part(name, ".ffn_down.")) return false;
  const std::int64_t block = std::stoll(std::string(name.substr(name.find('.') + 1)));
  const std::int64_t eighth = config.layers / 8;
  return block < eighth || block >= 7 * config.layers / 8 || (block - eighth) % 3 == 2;
}

/// Each head's rows are read as a matrix of that shape, and transposed.
Tensor reordered(const Config& config, std::string_view name, const Tensor& rows,
                 std::int64_t first, std::int64_t second) {
  const bool is_turned = has_part(name, ".attn_q.") || has_part(name, ".attn_k.");
  if (config.family != "llama" || config.rotary.interleaved || !is_turned) return rows;
  const Tensor heads = reshape(rows, {rows.shape()[0] / config.head_width, first, second, -1});
  return reshape(transpose(heads, 1, 2), rows.shape());
}

/// Takes the parameter out of a linear layer, with the adapter merged in. One layer at a time is
/// thus held as floats.
nn::Parameter merged(Model& model, const std::string& name, const nn::Parameter& parameter) {
  if (!name.starts_with("blk.") || parameter->ndim() != 2) return parameter;
  auto& layer = dynamic_cast<nn::Linear&>(model.submodule(name.substr(0, name.rfind('.'))));
  if (layer.lora_a.defined()) nn::merge_lora(layer);
  return std::exchange(layer.weight, nn::Parameter());
}

void add_rounded(frit::TensorDict& tensors, const std::string& name, const Tensor& values,
                 std::string_view format) try {
  if (const std::optional<frit::DType> dtype = float_type(format)) {
    tensors.set(name, astype(values, *dtype));
    if (!all(isfinite(tensors.at(name))).item<bool>())
      throw frit::ValueError("it has a value that is NaN, infinite or too large.");
  } else {
    tensors.set(name, quantize(values, format));
    eval(tensors.quantized(name)->bytes());
  }
} catch (const frit::ValueError& error) {
  throw std::runtime_error(name + " cannot be stored as " + std::string(format) + ": " +
                           error.what());
}

}  // namespace

Recipe::Recipe(std::string name, bool is_pure) : is_pure_(is_pure) {
  for (char& each : name) each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  const FileType& type = file_type_named(name);
  is_mix_ = type.name.ends_with("_m");
  format_ = type.name.substr(0, type.name.size() - (is_mix_ ? 2 : 0));
  file_type_ = type.number;
}

std::string Recipe::names() {
  std::string all;
  for (const FileType& type : kFileTypes) all.append(all.empty() ? "" : ", ").append(type.name);
  return all;
}

std::string_view Recipe::format_for(const Model& model, std::string_view name,
                                    std::int64_t length) const {
  std::string_view format = format_;
  if (!is_pure_ && !float_type(format) && format != "q8_0") {
    const bool is_output = name == (model.is_tied() ? "token_embd.weight" : "output.weight");
    if (is_output || (is_mix_ && is_favoured(model.config, name))) format = "q6_k";
  }
  while (!float_type(format) && length % frit::quantized_format(format).block_size != 0)
    format = file_type_named(format).fallback;
  return format;
}

void save_gguf(const std::filesystem::path& path, Model model, frit::Metadata metadata,
               const Recipe& recipe, const std::function<void(std::size_t, std::size_t)>& report) {
  const Config& config = model.config;
  nn::Named<nn::Parameter> parameters = model.named_parameters();
  std::erase_if(parameters, [](const auto& entry) { return has_part(entry.first, ".lora_"); });
  frit::TensorDict tensors;
  for (const auto& [name, parameter] : parameters) {
    const nn::Parameter weight = merged(model, name, parameter);
    const std::string_view format =
        weight->ndim() == 1 ? "f32" : recipe.format_for(model, name, weight->shape()[1]);
    if (weight.quantized() != nullptr && weight.quantized()->format() == format) {
      tensors.set(name, *weight.quantized());
    } else {
      add_rounded(tensors, name, to_gguf_order(config, name, weight), format);
    }
    report(tensors.size(), parameters.size());
  }
  if (!config.rotary.divisors.empty())
    tensors.set(kDivisorsName, frit::asarray(config.rotary.divisors));

  std::erase_if(metadata, [](const auto& entry) { return entry.first.starts_with("split."); });
  metadata.merge(to_gguf(config));
  metadata["general.file_type"] = recipe.file_type();
  metadata["general.quantization_version"] = std::uint32_t{2};
  frit::save(path, tensors, {.metadata = std::move(metadata)});
}

Tensor to_gguf_order(const Config& config, std::string_view name, const Tensor& rows) {
  return reordered(config, name, rows, 2, config.head_width / 2);
}

Tensor from_gguf_order(const Config& config, std::string_view name, const Tensor& rows) {
  return reordered(config, name, rows, config.head_width / 2, 2);
}

}  // namespace llm
