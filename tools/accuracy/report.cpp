#include "accuracy/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace frit::accuracy {
namespace {

constexpr std::string_view kBegin = "<!-- begin: written by ./dev accuracy -->\n";
constexpr std::string_view kEnd = "<!-- end: written by ./dev accuracy -->\n";

// Rounded up, so that the figure is itself a bound.
std::string error_text(double error) {
  if (error >= 1e4) return fmt::format("{:.3g}", error);
  return fmt::format("{:.3f}", std::ceil(error * 1000) / 1000);
}

std::string input_text(const Worst& worst) {
  return fmt::format("{:a}", fmt::join(worst.input, ", "));
}

std::string count_text(std::int64_t count) {
  std::string text = std::to_string(count);
  for (auto i = std::ssize(text) - 3; i > 0; i -= 3) text.insert(i, ",");
  return text;
}

std::string table(DType dtype, std::span<const Finding> findings) {
  std::string rows;
  for (const Finding& finding : findings) {
    if (finding.dtype != dtype) continue;
    rows += fmt::format("| `{}` | {} | {}{} | `{}` | {} |\n", finding.function, finding.bound,
                        error_text(finding.worst.error), finding.holds() ? "" : " **fails**",
                        input_text(finding.worst), count_text(finding.worst.count));
  }
  if (rows.empty()) return "";
  return fmt::format(
      "\n### {}\n\n| function | bound | worst error | worst input | inputs |\n"
      "|---|--:|--:|---|--:|\n{}",
      name_of(dtype), rows);
}

}  // namespace

std::string describe(const Finding& finding) {
  const Worst& worst = finding.worst;
  std::string line =
      fmt::format("{:4} {:10} {:10} {:>6} of {} ULP in {:>13} inputs, at {} ({:.9g})",
                  finding.holds() ? "ok" : "FAIL", finding.function, name_of(finding.dtype),
                  error_text(worst.error), finding.bound, count_text(worst.count),
                  input_text(worst), fmt::join(worst.input, ", "));
  if (worst.doubt > 0.01 && worst.error < finding.bound)
    line += fmt::format("; the references differ by {} ULP", error_text(worst.doubt));
  return line;
}

void write_tables(const std::filesystem::path& document, std::span<const Finding> findings) {
  std::ifstream before(document);
  const std::string text(std::istreambuf_iterator<char>(before), {});
  const std::size_t begin = text.find(kBegin);
  const std::size_t end = text.find(kEnd, begin);
  if (end == std::string::npos)
    throw std::runtime_error(document.string() + " is missing, or lacks the two marker comments");

  std::ofstream after(document);
  after << text.substr(0, begin) << kBegin;
  for (const DType dtype : all_dtypes()) after << table(dtype, findings);
  after << '\n' << text.substr(end) << std::flush;
  if (!after) throw std::runtime_error("cannot write " + document.string());
}

}  // namespace frit::accuracy
