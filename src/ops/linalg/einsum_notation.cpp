#include "ops/linalg/einsum_notation.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include "ops/shared.hpp"

namespace frit::ops {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kArrow = "->";

std::string describe(Label label) {
  return label < 0 ? "an axis under \"...\"" : fmt::format("label {}", static_cast<char>(label));
}

/// One operand's part of the text, or the output's.
struct Term {
  explicit Term(std::string_view text) {
    for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
      const char next = rest.front();
      if (rest.starts_with(kEllipsis) && !ellipsis_at) {
        ellipsis_at = letters.size();
        rest.remove_prefix(kEllipsis.size() - 1);
      } else if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
        letters.push_back(Label{next});
      } else if (next != ' ') {
        fail<ValueError>(
            R"(einsum: "{}" may hold only the letters a to z and A to Z, and one "...".)", text);
      }
    }
  }

  /// With that many axes in place of the ellipsis.
  Labels labels(std::int64_t unnamed) const {
    return replace_axes(letters, ellipsis_at.value_or(0), 0, count_from(-unnamed, unnamed));
  }

  Labels letters;
  std::optional<std::size_t> ellipsis_at;
};

Labels label_axes(std::string_view text, const Shape& shape) {
  const Term term(text);
  const std::int64_t unnamed = std::ssize(shape) - std::ssize(term.letters);
  if (unnamed < 0 || (unnamed > 0 && !term.ellipsis_at)) {
    fail<ValueError>(R"(einsum: "{}" names {} axes, but its operand has shape {}.{})", text,
                     term.letters.size(), shape,
                     unnamed > 0 ? R"( Write "..." for the others.)" : "");
  }
  return term.labels(unnamed);
}

void note_extents(const Labels& labels, const Shape& shape, Subscripts& subscripts) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto first =
        static_cast<std::size_t>(std::ranges::find(labels, labels[axis]) - labels.begin());
    if (shape[first] != shape[axis]) {
      fail<ValueError>("einsum: {} asks for a diagonal of shape {}, but {} != {}.",
                       describe(labels[axis]), shape, shape[first], shape[axis]);
    }
    std::int64_t& extent = subscripts.extents.try_emplace(labels[axis], 1).first->second;
    if (extent == 1) extent = shape[axis];
    if (shape[axis] != 1 && shape[axis] != extent) {
      fail<ValueError>(
          "einsum: {} has extent {} in shape {}, but {} in an earlier operand. They must be equal "
          "or 1.",
          describe(labels[axis]), shape[axis], shape, extent);
    }
  }
}

/// The ellipsis's axes, and then in alphabetical order the letters that appear once.
Labels implicit_output(const Subscripts& subscripts) {
  Labels output;
  for (const auto& [label, extent] : subscripts.extents) {
    std::int64_t count = 0;
    for (const Labels& input : subscripts.inputs) count += std::ranges::count(input, label);
    if (label < 0 || count == 1) output.push_back(label);
  }
  return output;
}

Labels explicit_output(std::string_view text, const Subscripts& subscripts) {
  const Term term(text);
  const auto& extents = subscripts.extents;
  const std::int64_t unnamed = std::distance(extents.begin(), extents.lower_bound(0));
  if (unnamed > 0 && !term.ellipsis_at) {
    fail<ValueError>(R"(einsum: the output "{}" has no "..." for the operands' {} unnamed axes.)",
                     text, unnamed);
  }
  Labels output = term.labels(unnamed);
  for (const Label label : output) {
    if (!extents.contains(label))
      fail<ValueError>(R"(einsum: the output "{}" has {}, which no operand has.)", text,
                       describe(label));
    if (std::ranges::count(output, label) > 1)
      fail<ValueError>(R"(einsum: the output "{}" has {} more than once.)", text, describe(label));
  }
  return output;
}

}  // namespace

Subscripts parse_subscripts(std::string_view text, const std::vector<Tensor>& operands) {
  const std::size_t arrow = text.find(kArrow);
  std::string_view rest = text.substr(0, arrow);
  if (const auto terms = std::ranges::count(rest, ',') + 1; terms != std::ssize(operands)) {
    fail<ValueError>(R"(einsum: "{}" is for {} operands, but the call has {}.)", text, terms,
                     operands.size());
  }
  Subscripts subscripts;
  for (const Tensor& operand : operands) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
    subscripts.inputs.push_back(label_axes(term, operand.shape()));
    note_extents(subscripts.inputs.back(), operand.shape(), subscripts);
  }
  subscripts.output = arrow == std::string_view::npos
                          ? implicit_output(subscripts)
                          : explicit_output(text.substr(arrow + kArrow.size()), subscripts);
  return subscripts;
}

}  // namespace frit::ops
