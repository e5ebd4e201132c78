// A tiling's places, drawn for people.
#pragma once

#include <string>

#include "tools/layout/layout.h"

namespace lockstep::layout {

// The matrix, with the wave, lane and register in each cell.
std::string TextByElement(const Tiling& tiling, const Grid<Place>& places);

// One line per lane and one column per register field, with the row and column in each cell.
std::string TextByLane(const Tiling& tiling, const Grid<Place>& places);

// The picture of TextByElement, coloured by lane.
std::string Svg(const Tiling& tiling, const Grid<Place>& places);

}  // namespace lockstep::layout
