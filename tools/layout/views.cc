#include "tools/layout/views.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/layout/layout.h"

namespace lockstep::layout {
namespace {

std::string Align(const Grid<std::string>& table) {
  std::vector<size_t> widths(table.front().size());
  for (const auto& line : table) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const auto& line : table) {
    for (size_t i = 0; i < line.size(); ++i) {
      absl::StrAppendFormat(&text, "%*s", widths[i] + (i == 0 ? 0 : 2), line[i]);
    }
    text += '\n';
  }
  return text;
}

std::string LaneName(const Tiling& tiling, int wave, int lane) {
  return absl::StrCat(tiling.waves.Count() > 1 ? absl::StrCat("W", wave, ".") : "", "L", lane);
}

std::string Heading(const Tiling& tiling, const std::string& legend) {
  return absl::StrCat(Title(tiling), "\n", legend, "\n\n");
}

std::string PlaceLegend(const Tiling& tiling) {
  return absl::StrCat("Each cell gives the ", tiling.waves.Count() > 1 ? "wave (W), " : "",
                      "lane (L) and register (v) of the element in that row and column.");
}

// Lanes that hold the same stretch of k, or the same rows of D, share a hue.
const char* Colour(const Tiling& tiling, const Place& place) {
  constexpr std::array<std::array<const char*, 2>, 4> kShades = {{{"#cfe3f7", "#b3d1f0"},
                                                                  {"#fde2c0", "#fbd09a"},
                                                                  {"#d3edcd", "#b8e0ae"},
                                                                  {"#ead9f2", "#dbc0e8"}}};
  return kShades.at(place.lane / tiling.instruction->n).at(place.lane % 2);
}

constexpr int kCellHeight = 30;
constexpr int kLeft = 40;
constexpr int kTop = 72;

// Rules between rows and columns, `step` cells apart.
std::string Rules(Extent step, Extent extent, int cell_width, int thickness) {
  std::string path;
  for (int row = 0; row <= extent.rows; row += step.rows) {
    absl::StrAppendFormat(&path, "M0 %dh%d", row * kCellHeight, extent.columns * cell_width);
  }
  for (int column = 0; column <= extent.columns; column += step.columns) {
    absl::StrAppendFormat(&path, "M%d 0v%d", column * cell_width, extent.rows * kCellHeight);
  }
  return absl::StrFormat("<path d='%s' stroke='#222' stroke-width='%d'/>\n", path, thickness);
}

std::string Label(int x, int y, const std::string& text, const std::string& attributes = "") {
  return absl::StrFormat("<text x='%d' y='%d'%s>%s</text>\n", x, y, attributes, text);
}

}  // namespace

std::string TextByElement(const Tiling& tiling, const Grid<Place>& places) {
  Grid<std::string> table = {{""}};
  for (size_t column = 0; column < places.front().size(); ++column) {
    table.front().push_back(absl::StrCat(column));
  }
  for (size_t row = 0; row < places.size(); ++row) {
    table.push_back({absl::StrCat(row)});
    for (const Place& place : places[row]) {
      table.back().push_back(absl::StrCat(LaneName(tiling, place.wave, place.lane), ".",
                                          RegisterName(tiling, place.element)));
    }
  }
  return Heading(tiling, PlaceLegend(tiling)) + Align(table);
}

std::string TextByLane(const Tiling& tiling, const Grid<Place>& places) {
  Grid<std::string> table(1 + tiling.Threads(),
                          std::vector<std::string>(1 + tiling.ElementsPerLane(), "-"));
  table[0][0] = "";
  for (int element = 0; element < tiling.ElementsPerLane(); ++element) {
    table[0][1 + element] = RegisterName(tiling, element);
  }
  for (int thread = 0; thread < tiling.Threads(); ++thread) {
    table[1 + thread][0] = LaneName(tiling, thread / tiling.Lanes(), thread % tiling.Lanes());
  }
  for (size_t row = 0; row < places.size(); ++row) {
    for (int column = 0; const Place& place : places[row]) {
      table[1 + (place.wave * tiling.Lanes()) + place.lane][1 + place.element] =
          absl::StrCat(row, ",", column++);
    }
  }
  return Heading(tiling, "Each cell gives the row and column of the element in that register.") +
         Align(table);
}

std::string Svg(const Tiling& tiling, const Grid<Place>& places) {
  const Extent extent = {static_cast<int>(places.size()), static_cast<int>(places.front().size())};
  const std::string title = Title(tiling);
  const size_t longest = std::max(RegisterName(tiling, tiling.ElementsPerLane() - 1).size(),
                                  LaneName(tiling, tiling.waves.Count() - 1, 63).size());
  const int cell_width = (6 * static_cast<int>(longest)) + 14;
  const int width = kLeft + 10 + std::max<int>(extent.columns * cell_width, 8 * title.size());
  const int height = kTop + (extent.rows * kCellHeight) + 10;
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%1$d' height='%2$d' viewBox='0 0 %1$d %2$d' "
      "font-family='monospace' font-size='10'>\n<rect width='%1$d' height='%2$d' fill='#fff'/>\n",
      width, height);
  absl::StrAppend(&svg, Label(kLeft, 22, title, " font-size='13' font-weight='bold'"),
                  Label(kLeft, 42, PlaceLegend(tiling), " font-size='12'"), "<g transform='",
                  absl::StrFormat("translate(%d %d)", kLeft, kTop), "' text-anchor='middle'>\n");
  for (int column = 0; column < extent.columns; ++column) {
    svg += Label((column * cell_width) + (cell_width / 2), -7, absl::StrCat(column));
  }
  for (int row = 0; row < extent.rows; ++row) {
    const int y = row * kCellHeight;
    svg += Label(-16, y + 19, absl::StrCat(row));
    for (int x = 0; const Place& place : places[row]) {
      absl::StrAppendFormat(&svg, "<rect x='%d' y='%d' width='%d' height='%d' fill='%s'/>\n", x, y,
                            cell_width - 1, kCellHeight - 1, Colour(tiling, place));
      const int middle = x + (cell_width / 2);
      svg += Label(middle, y + 12, LaneName(tiling, place.wave, place.lane), " font-weight='bold'");
      svg += Label(middle, y + 24, RegisterName(tiling, place.element));
      x += cell_width;
    }
  }
  const Extent tile = {tiling.TileShape().rows, tiling.TileShape().columns};
  svg += Rules(tile, extent, cell_width, 1);
  if (tiling.waves.Count() > 1) {
    svg += Rules({tile.rows * tiling.tiles.rows, tile.columns * tiling.tiles.columns}, extent,
                 cell_width, 3);
  }
  return svg + "</g>\n</svg>\n";
}

}  // namespace lockstep::layout
