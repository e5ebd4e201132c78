#include "tools/bench/calibrate/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace lockstep::bench {
namespace {

constexpr int kLeft = 70;
constexpr int kTop = 50;
constexpr int kSide = 520;
constexpr double kBand = 0.25;
// Okabe and Ito's palette, which colour-blind readers can tell apart.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                 "#e69f00", "#56b4e9", "#000000"};

// Both axes span the same whole decades.
struct Axes {
  int first_decade;
  int last_decade;

  double Along(double microseconds) const {
    return kSide * (std::log10(microseconds) - first_decade) / (last_decade - first_decade);
  }
  double X(double microseconds) const { return kLeft + Along(microseconds); }
  double Y(double microseconds) const { return kTop + kSide - Along(microseconds); }
};

Axes AxesFor(std::span<const CalibrationRow> rows) {
  double least = 1;
  double most = 10;
  for (const CalibrationRow& row : rows) {
    if (!row.run.ok()) continue;
    least = std::min({least, row.measured.microseconds, row.run->timing.microseconds});
    most = std::max({most, row.measured.microseconds, row.run->timing.microseconds});
  }
  return {static_cast<int>(std::floor(std::log10(least))),
          static_cast<int>(std::ceil(std::log10(most)))};
}

std::string Text(double x, double y, const std::string& anchor, const std::string& text) {
  return absl::StrFormat("<text x=\"%.0f\" y=\"%.0f\" text-anchor=\"%s\">%s</text>\n", x, y, anchor,
                         absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
}

std::string Line(double x1, double y1, double x2, double y2, const std::string& style) {
  return absl::StrFormat("<path d=\"M%.1f %.1fL%.1f %.1f\" %s/>\n", x1, y1, x2, y2, style);
}

std::string Dot(double x, double y, size_t series) {
  return absl::StrFormat("<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\" opacity=\".7\"/>\n",
                         x, y, kColours[series % kColours.size()]);
}

std::string Frame(const Axes& axes) {
  std::string svg;
  for (int decade = axes.first_decade; decade <= axes.last_decade; ++decade) {
    const double value = std::pow(10, decade);
    const std::string label = absl::StrFormat("%.10g", value);
    svg += Line(axes.X(value), kTop, axes.X(value), kTop + kSide, "stroke=\"#ddd\"");
    svg += Line(kLeft, axes.Y(value), kLeft + kSide, axes.Y(value), "stroke=\"#ddd\"");
    svg += Text(axes.X(value), kTop + kSide + 18, "middle", label);
    svg += Text(kLeft - 6, axes.Y(value) + 4, "end", label);
  }
  const double least = std::pow(10, axes.first_decade);
  const double most = std::pow(10, axes.last_decade);
  for (const double ratio : {1 - kBand, 1.0, 1 + kBand}) {
    const double from = std::max(least, least / ratio);
    const double to = std::min(most, most / ratio);
    svg += Line(axes.X(from), axes.Y(from * ratio), axes.X(to), axes.Y(to * ratio),
                ratio == 1 ? "stroke=\"#555\"" : R"(stroke="#999" stroke-dasharray="4 4")");
  }
  return svg + Text(kLeft + kSide / 2.0, kTop + kSide + 40, "middle", "measured (microseconds)") +
         "<g transform=\"rotate(-90)\">" +
         Text(-kTop - kSide / 2.0, 16, "middle", "modelled (microseconds)") + "</g>\n";
}

}  // namespace

std::string CalibrationPlot(std::span<const CalibrationRow> rows) {
  const Axes axes = AxesFor(rows);
  std::string svg = absl::StrFormat(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
      "font-family=\"sans-serif\" font-size=\"13\">\n"
      "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s",
      kLeft + kSide + 40, kTop + kSide + 55, Frame(axes));
  if (const ErrorSummary summary = Summarise(rows); summary.ran > 0) {
    svg += Text(kLeft + kSide / 2.0, kTop - 20, "middle",
                absl::StrFormat("%d of %d rows: median error %.1f%%, 90th percentile %.1f%%. "
                                "Dashes mark %.0f%%.",
                                summary.ran, summary.rows, 100 * *summary.median,
                                100 * *summary.percentile_90, 100 * kBand));
  }
  std::map<std::string, size_t> series;
  for (const CalibrationRow& row : rows) {
    if (!row.run.ok()) continue;
    const size_t index = series.emplace(row.measured.op, series.size()).first->second;
    svg += Dot(axes.X(row.measured.microseconds), axes.Y(row.run->timing.microseconds), index);
  }
  double y = kTop;
  for (const auto& [op, index] : series) {
    y += 18;
    svg += Dot(kLeft + 16, y - 4, index) + Text(kLeft + 26, y, "start", op);
  }
  return svg + "</svg>\n";
}

}  // namespace lockstep::bench
