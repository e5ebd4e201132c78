#include "tools/layout/layout.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/runtime/arch.h"
#include "tools/sim/matrix/lane_map.h"

namespace lockstep::layout {
namespace {

Grid<Place> PlacesInOneTile(const Tiling& tiling) {
  const sim::OperandShape shape = tiling.TileShape();
  Grid<Place> places(shape.rows, std::vector<Place>(shape.columns));
  for (int lane = 0; lane < tiling.Lanes(); ++lane) {
    for (int element = 0; element < shape.ElementsPerLane(); ++element) {
      const auto cell =
          sim::CellAt(*tiling.instruction, tiling.options, tiling.operand, lane, element);
      if (cell) places[cell->row][cell->column] = {.wave = 0, .lane = lane, .element = element};
    }
  }
  return places;
}

// A row or column number, taken apart.
struct Digits {
  int in_tile, tile, wave, pass;
};

Digits Split(int index, int tile_size, int tiles, int waves) {
  const int tile = index / tile_size;
  return {index % tile_size, tile % tiles, tile / tiles % waves, tile / tiles / waves};
}

}  // namespace

Extent Tiling::MatrixExtent() const {
  const sim::OperandShape shape = TileShape();
  return {shape.rows * tiles.rows * waves.rows * passes.rows,
          shape.columns * tiles.columns * waves.columns * passes.columns};
}

Grid<Place> PlacesOf(const Tiling& tiling, Extent corner) {
  const sim::OperandShape shape = tiling.TileShape();
  const Extent whole = tiling.MatrixExtent();
  const Grid<Place> in_tile = PlacesInOneTile(tiling);
  Grid<Place> places(std::min(corner.rows, whole.rows));
  for (int row = 0; auto& line : places) {
    const Digits r = Split(row++, shape.rows, tiling.tiles.rows, tiling.waves.rows);
    for (int column = 0; column < std::min(corner.columns, whole.columns); ++column) {
      const Digits c = Split(column, shape.columns, tiling.tiles.columns, tiling.waves.columns);
      const int pass = (r.pass * tiling.passes.columns) + c.pass;
      const int tile = (pass * tiling.tiles.Count()) + (r.tile * tiling.tiles.columns) + c.tile;
      Place place = in_tile[r.in_tile][c.in_tile];
      place.wave = (r.wave * tiling.waves.columns) + c.wave;
      place.element += tile * shape.ElementsPerLane();
      line.push_back(place);
    }
  }
  return places;
}

std::string RegisterName(const Tiling& tiling, int element) {
  const int bits = tiling.TileShape().bits;
  if (bits == 32) return absl::StrFormat("v%d", element);
  const int low = element * bits % 32;
  return absl::StrFormat("v%d[%d:%d]", element * bits / 32, low + bits - 1, low);
}

std::string OperandName(sim::MatrixOperand operand) {
  return std::array{"A", "B", "D", "scale-a", "scale-b"}.at(static_cast<int>(operand));
}

std::string Title(const Tiling& tiling) {
  const Extent extent = tiling.MatrixExtent();
  return absl::StrFormat(
      "%s of %s on %s: %dx%d elements of %d bits; waves %d, lanes %d, registers %d",
      OperandName(tiling.operand), std::string(tiling.instruction->name),
      std::string(ArchName(tiling.instruction->arch)), extent.rows, extent.columns,
      tiling.TileShape().bits, tiling.waves.Count(), tiling.Lanes(), tiling.RegistersPerLane());
}

}  // namespace lockstep::layout
