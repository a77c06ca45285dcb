#include "loss_curve.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include "text_file.hpp"

namespace common {
namespace {

constexpr double kLeft = 60, kRight = 700, kTop = 50, kBottom = 370;

/// A file's name may hold any bytes at all.
std::string as_xml(const std::string& bytes) {
  std::u32string given, text;
  try {
    given = from_utf8(bytes);
  } catch (const std::invalid_argument&) {
    for (const char byte : bytes) given += static_cast<unsigned char>(byte);
  }
  for (const char32_t each : given) {
    const bool is_allowed = each >= ' ' && each != 0xfffe && each != 0xffff;
    text += each == '&'   ? U"&amp;"
            : each == '<' ? U"&lt;"
            : each == '>' ? U"&gt;"
                          : std::u32string(1, is_allowed ? each : U'\uFFFD');
  }
  return to_utf8(text);
}

/// Runs from 0 to a round number, in round steps.
struct Axis {
  explicit Axis(double most) {
    const double unit = std::pow(10, std::floor(std::log10(most / 5)));
    const double ratio = most / 5 / unit;
    tick = unit * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    ticks = static_cast<int>(std::ceil(most / tick));
  }

  double between(double first, double last, double value) const {
    return std::round(10 * (first + (last - first) * value / (tick * ticks))) / 10;
  }

  double tick;
  int ticks;
};

void write_text(std::ostream& svg, double x, double y, const char* style, const auto& text) {
  svg << R"(<text x=")" << x << R"(" y=")" << y << R"(" )" << style << '>' << text << "</text>\n";
}

void write_grid(std::ostream& svg, const Axis& steps, const Axis& losses, const std::string& unit) {
  for (int i = 0; i <= losses.ticks; ++i) {
    const double y = losses.between(kBottom, kTop, i * losses.tick);
    svg << R"(<path stroke="#ddd" d="M)" << kLeft << ' ' << y << 'H' << kRight << "\"/>\n";
    write_text(svg, kLeft - 8, y + 4, R"(text-anchor="end")", i * losses.tick);
  }
  for (int i = 0; i <= steps.ticks; ++i) {
    write_text(svg, steps.between(kLeft, kRight, i * steps.tick), kBottom + 18,
               R"(text-anchor="middle")", std::llround(i * steps.tick));
  }
  write_text(svg, (kLeft + kRight) / 2, kBottom + 38, R"(text-anchor="middle")", "step");
  write_text(svg, -(kTop + kBottom) / 2, 18, R"-(text-anchor="middle" transform="rotate(-90)")-",
             "loss (nats per " + unit + ")");
}

}  // namespace

void write_loss_curve(const std::filesystem::path& path, const std::string& title,
                      const std::string& unit, const Series& training, const Series& validation) {
  double last_step = 5, highest = 0.5;
  for (const Series* series : {&training, &validation}) {
    for (const auto& [step, loss] : *series) {
      last_step = std::max(last_step, static_cast<double>(step));
      highest = std::max(highest, loss);
    }
  }
  const Axis steps(last_step), losses(highest);
  const std::filesystem::path partial = path.string() + ".part";
  std::ofstream svg(partial);
  svg << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 420" font-family="sans-serif")"
      << R"( font-size="12"><rect width="730" height="420" fill="white"/>)" << '\n';
  write_text(svg, kLeft, 28, R"(font-size="16")", as_xml(title));
  write_grid(svg, steps, losses, unit);
  const auto draw = [&](const Series& series, const char* name, const std::string& color,
                        double y) {
    if (series.empty()) return;
    svg << R"(<polyline fill="none" stroke-width="2" stroke-linecap="round" stroke=")" << color
        << R"(" points=")";
    for (const auto& [step, loss] : series) {
      svg << steps.between(kLeft, kRight, static_cast<double>(step)) << ','
          << losses.between(kBottom, kTop, loss) << ' ';
    }
    svg << "\"/>\n";
    write_text(svg, kRight, y, (R"(text-anchor="end" fill=")" + color + '"').c_str(), name);
  };
  draw(training, "training", "#1f6fb2", 22);
  draw(validation, "validation", "#c8501e", 38);
  svg << "</svg>\n";
  svg.close();
  if (!svg) throw std::runtime_error("'" + partial.string() + "' cannot be written.");
  std::filesystem::rename(partial, path);
}

}  // namespace common
