// Reads the machine code that ships.
#pragma once

#include <span>
#include <string>

#include "tools/sim/isa/instruction.h"

namespace lockstep::test {

using Instructions = std::span<const sim::Instruction>;

// Counts the instructions whose text starts with a match of the regular expression.
int CountMatches(Instructions code, const std::string& pattern);

// The shortest range that a branch repeats and that holds a matrix instruction. Empty if none.
Instructions MainLoop(Instructions code);

// Whether some path from the start leads to one mnemonic without passing another.
bool ReachesWithout(Instructions code, const std::string& goal, const std::string& obstacle);

// The share of a loop's cycles in which the matrix unit is busy, for a wave that has a SIMD to
// itself and never waits. So it is an upper bound, which only the order of instructions sets.
double IssueLimitedShare(Instructions loop, int issue_cycles, int scalar_only_cycles);

}  // namespace lockstep::test
