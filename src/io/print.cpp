// Lays out tensors as NumPy does with its default print options.

#include <algorithm>
#include <array>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "frit/memory.hpp"
#include "frit/tensor.hpp"
#include "io/float_text.hpp"

namespace frit {
namespace {

constexpr std::size_t kLineWidth = 75;
/// A tensor with more elements than this shows only `kEdgeItems` at each end of each axis.
constexpr std::int64_t kSummaryThreshold = 1000;
constexpr std::int64_t kEdgeItems = 3;
/// Stands among positions for those that are left out.
constexpr std::int64_t kGap = -1;

/// For each axis, the positions that are shown.
using Selection = std::vector<std::vector<std::int64_t>>;

bool is_summarized(const Tensor& x) { return x.size() > kSummaryThreshold; }

Selection select_positions(const Tensor& x) {
  Selection selection;
  for (const std::int64_t extent : x.shape()) {
    std::vector<std::int64_t>& positions = selection.emplace_back();
    for (std::int64_t position = 0; position < extent; ++position) {
      if (is_summarized(x) && position == kEdgeItems && extent > 2 * kEdgeItems) {
        positions.push_back(kGap);
        position = extent - kEdgeItems;
      }
      positions.push_back(position);
    }
  }
  return selection;
}

/// The selected elements in row-major order. No others are read.
template <typename T>
std::vector<T> gather(const Memory& memory, const Selection& selection) {
  std::vector<std::int64_t> offsets{0};
  for (std::size_t axis = 0; axis < selection.size(); ++axis) {
    std::vector<std::int64_t> inner;
    for (const std::int64_t offset : offsets) {
      for (const std::int64_t position : selection[axis]) {
        if (position != kGap) inner.push_back(offset + position * memory.strides[axis]);
      }
    }
    offsets = std::move(inner);
  }
  std::vector<T> values;
  values.reserve(offsets.size());
  for (const std::int64_t offset : offsets) {
    values.push_back(static_cast<const T*>(memory.data)[offset]);
  }
  return values;
}

/// How elements are spelled: as those of an array, or as a number on its own.
enum class Spelling : std::uint8_t { kArray, kNumber };

template <typename T>
std::vector<std::string> spell_integers(const Memory& memory, const Selection& selection) {
  const char* const true_text = selection.empty() ? "True" : " True";
  std::vector<std::string> words;
  for (const T value : gather<T>(memory, selection)) {
    words.push_back(memory.dtype != bool_ ? std::to_string(value)
                                          : (value != 0 ? true_text : "False"));
  }
  return words;
}

std::vector<double> gather_floats(const Memory& memory, const Selection& selection) {
  if (memory.dtype == float64) return gather<double>(memory, selection);
  if (memory.dtype == float32) {
    const std::vector<float> values = gather<float>(memory, selection);
    return {values.begin(), values.end()};
  }
  const std::vector<std::uint16_t> bits = gather<std::uint16_t>(memory, selection);
  return copy_from({.data = bits.data(), .dtype = memory.dtype, .shape = {std::ssize(bits)}})
      .to_vector<double>();
}

std::vector<std::string> spell_floats(const Memory& memory, const Selection& selection,
                                      Spelling spelling) {
  const std::vector<double> values = gather_floats(memory, selection);
  if (spelling == Spelling::kNumber) return {io::float_text(values.front(), memory.dtype)};
  return io::aligned_float_texts(values, memory.dtype);
}

template <typename Part>
std::vector<std::string> spell_complex(const Memory& memory, const Selection& selection,
                                       Spelling spelling) {
  std::vector<double> reals;
  std::vector<double> imags;
  for (const auto& [real, imag] : gather<std::array<Part, 2>>(memory, selection)) {
    reals.push_back(real);
    imags.push_back(imag);
  }
  if (spelling == Spelling::kNumber)
    return {io::complex_text(reals.front(), imags.front(), dtype_of<Part>())};
  return io::aligned_complex_texts(reals, imags, dtype_of<Part>());
}

std::vector<std::string> words_for(const Tensor& x, const Selection& selection, Spelling spelling) {
  const Memory memory = memory_of(x);
  switch (memory.dtype) {
    case int8: return spell_integers<std::int8_t>(memory, selection);
    case int16: return spell_integers<std::int16_t>(memory, selection);
    case int32: return spell_integers<std::int32_t>(memory, selection);
    case int64: return spell_integers<std::int64_t>(memory, selection);
    case bool_:
    case uint8: return spell_integers<std::uint8_t>(memory, selection);
    case uint16: return spell_integers<std::uint16_t>(memory, selection);
    case uint32: return spell_integers<std::uint32_t>(memory, selection);
    case uint64: return spell_integers<std::uint64_t>(memory, selection);
    case float16:
    case bfloat16:
    case float32:
    case float64: return spell_floats(memory, selection, spelling);
    case complex64: return spell_complex<float>(memory, selection, spelling);
    case complex128: return spell_complex<double>(memory, selection, spelling);
  }
  internal_error("the dtype is unknown");
}

/// What sets `repr` apart from `to_string`.
struct Style {
  std::string_view prefix;
  std::string_view comma;
  std::size_t line_width;
};

/// The width of the last line.
std::size_t column_at_end(const std::string& text) { return text.size() - (text.rfind('\n') + 1); }

/// Sets the elements of a tensor that is not empty in nested brackets.
class Typesetter {
 public:
  Typesetter(const Tensor& x, const Style& style)
      : style_(style),
        selection_(select_positions(x)),
        words_(words_for(x, selection_, Spelling::kArray)),
        text_(style.prefix) {
    std::size_t width = 0;
    for (const std::string& word : words_) width = std::max(width, word.size());
    for (std::string& word : words_) word.insert(0, width - word.size(), ' ');
  }

  std::string text() && {
    write_block(0);
    return std::move(text_);
  }

 private:
  void write_block(std::size_t axis) {
    if (axis == selection_.size()) {
      text_ += words_[next_word_++];
      return;
    }
    text_ += '[';
    for (const std::int64_t position : selection_[axis]) {
      if (position != 0) separate(axis, position == kGap ? kDots.size() : words_.front().size());
      if (position == kGap) {
        text_ += kDots;
      } else {
        write_block(axis + 1);
      }
    }
    text_ += ']';
  }

  /// Goes between two entries along `axis`. Every line keeps room for all the closing brackets.
  void separate(std::size_t axis, std::size_t next_width) {
    const std::size_t rank = selection_.size();
    std::size_t line_breaks = rank - 1 - axis;
    text_ += style_.comma;
    if (line_breaks == 0) {
      if (column_at_end(text_) + 1 + next_width + rank <= style_.line_width) {
        text_ += ' ';
        return;
      }
      text_.erase(text_.find_last_not_of(' ') + 1);
      line_breaks = 1;
    }
    text_.append(line_breaks, '\n').append(style_.prefix.size() + axis + 1, ' ');
  }

  static constexpr std::string_view kDots = "...";

  Style style_;
  Selection selection_;
  std::vector<std::string> words_;
  std::size_t next_word_ = 0;
  std::string text_;
};

std::string lay_out(const Tensor& x, const Style& style) {
  return x.size() == 0 ? fmt::format("{}[]", style.prefix) : Typesetter(x, style).text();
}

}  // namespace

std::string to_string(const Tensor& x) {
  if (x.ndim() == 0) return words_for(x, {}, Spelling::kNumber).front();
  return lay_out(x, {.prefix = "", .comma = "", .line_width = kLineWidth});
}

std::string repr(const Tensor& x) {
  constexpr Style kStyle{.prefix = "Tensor(", .comma = ",", .line_width = kLineWidth - 1};
  const std::string elements = lay_out(x, kStyle) + ",";
  const bool hides_shape = is_summarized(x) || (x.size() == 0 && x.ndim() > 1);
  const std::string details =
      fmt::format("{}dtype={}{})", hides_shape ? fmt::format("shape={}, ", x.shape()) : "",
                  x.dtype(), x.device().kind() == "cpu" ? "" : ", device=" + to_string(x.device()));
  const bool fits = column_at_end(elements) + 1 + details.size() <= kLineWidth;
  return elements + (fits ? " " : "\n" + std::string(kStyle.prefix.size(), ' ')) + details;
}

std::ostream& operator<<(std::ostream& stream, const Tensor& x) { return stream << to_string(x); }

}  // namespace frit
