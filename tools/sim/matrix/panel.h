// Operands rearranged for the vector code. Registers already keep adjacent rows of A and columns of
// B in adjacent lanes, so this takes whole vectors and no gather.
#pragma once

#include <array>
#include <cstdint>

#include "tools/sim/lanes.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/lane_map.h"

namespace lockstep::sim {

// A strip is 16 rows of A or columns of B, and a line is one step of k across a strip.
inline constexpr int kStrip = 16;

template <typename T>
struct alignas(32) Line : std::array<T, kStrip> {};

// The lines of the first strip in order of k, then those of the second.
template <typename T>
using Panel = std::array<Line<T>, 256>;

// `extent` is m for A and n for B.
void UnpackFloats(const MatrixInstruction& instruction, MatrixType type, int extent,
                  const Lanes* registers, Panel<float>& panel);

// Multiplies by the scales, exactly. False if one is so large that a value might overflow.
bool ApplyScales(const MatrixInstruction& instruction, int extent, const Lanes& scales, int select,
                 Panel<float>& panel);

// Pairs of int16, in k / 2 lines a strip. The order of k is arbitrary, but the same for A and B.
void UnpackIntegers(const MatrixInstruction& instruction, bool is_signed, const Lanes* registers,
                    Panel<uint32_t>& panel);

// Four adjacent rows of D, across one strip of columns.
struct Tile {
  static constexpr int kRows = 4;

  int strip_a, row;  // The first row, within its strip of A.
  int strip_b;
  Lanes* registers;
  int lane;

  [[nodiscard]] uint32_t* Row(int i) const { return &registers[i][lane]; }
};

template <typename Visit>
void ForEachTile(const MatrixInstruction& instruction, Lanes* d, Visit visit) {
  const Deal deal = AccumulatorDeal(instruction);
  for (int r = 0; r * deal.groups < instruction.m; r += Tile::kRows) {
    for (int group = 0; group < deal.groups; ++group) {
      const int row = deal.Index(group, r);
      for (int column = 0; column < instruction.n; column += kStrip) {
        visit(Tile{row / kStrip, row % kStrip, column / kStrip, d + r,
                   (group * instruction.n) + column});
      }
    }
  }
}

}  // namespace lockstep::sim
