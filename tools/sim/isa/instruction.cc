#include "tools/sim/isa/instruction.h"

#include "absl/strings/str_cat.h"

namespace lockstep::sim {

std::string Describe(const Instruction& instruction) {
  return absl::StrCat("`", instruction.text, "` at pc +0x", absl::Hex(instruction.offset));
}

}  // namespace lockstep::sim
