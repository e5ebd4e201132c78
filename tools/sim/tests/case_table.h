// Reads the tables of cases that README.md describes.
#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "common/runtime/arch.h"

namespace lockstep::sim {

struct Value {
  std::string name;          // A register, "mem", or a setting of the launch.
  std::optional<int> index;  // A thread, or a byte of memory.
  uint32_t bits = 0;
};

struct Case {
  int line = 0;
  Arch arch = Arch::kGfx942;
  std::vector<Value> setup;
  std::string code;
  std::vector<Value> expected;
  std::vector<std::string> diagnosis;  // Empty if the kernel must run.
};

// One case for each chip and variant. Throws std::runtime_error on a malformed line.
std::vector<Case> ReadCases(std::istream& table);

}  // namespace lockstep::sim
