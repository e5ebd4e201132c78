// Where the elements of a matrix lie in the registers of a workgroup.
#pragma once

#include <string>
#include <vector>

#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/lane_map.h"

namespace lockstep::layout {

struct Extent {
  int rows = 1, columns = 1;

  [[nodiscard]] int Count() const { return rows * columns; }
};

// One operand of an instruction, repeated. A wave holds a grid of adjacent tiles, a grid of waves
// covers one pass, and a grid of passes covers the matrix. Each grid is numbered row by row, and a
// lane's registers run through the tiles of one pass, then those of the next.
struct Tiling {
  const sim::MatrixInstruction* instruction = nullptr;
  sim::MatrixOptions options;
  sim::MatrixOperand operand = sim::MatrixOperand::kAccumulator;
  Extent tiles, waves, passes;

  [[nodiscard]] sim::OperandShape TileShape() const {
    return sim::ShapeOf(*instruction, options, operand);
  }
  [[nodiscard]] Extent MatrixExtent() const;
  [[nodiscard]] int Lanes() const { return sim::LaneCount(*instruction); }
  [[nodiscard]] int Threads() const { return Lanes() * waves.Count(); }
  [[nodiscard]] int RegistersPerLane() const {
    return TileShape().registers * tiles.Count() * passes.Count();
  }
  [[nodiscard]] int ElementsPerLane() const { return RegistersPerLane() * 32 / TileShape().bits; }
};

struct Place {
  int wave, lane;
  int element;  // Counted from the low bits of the lane's first register.
};

template <typename Cell>
using Grid = std::vector<std::vector<Cell>>;

// The place of each element, by row and column, within the top left corner of that extent.
Grid<Place> PlacesOf(const Tiling& tiling, Extent corner);

// "v3", or "v3[31:16]" for part of a register. A 6-bit element may run on, as in "v0[35:30]".
std::string RegisterName(const Tiling& tiling, int element);

// "A", "D", "scale-a" and so on.
std::string OperandName(sim::MatrixOperand operand);

// Names the instruction, the operand and its sizes.
std::string Title(const Tiling& tiling);

}  // namespace lockstep::layout
