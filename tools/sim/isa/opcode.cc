#include "tools/sim/isa/opcode.h"

#include <stdexcept>

#include "absl/strings/str_split.h"

namespace lockstep::sim {

void OpcodeTable::Add(std::string_view names, const Opcode& opcode) {
  for (const absl::string_view piece : absl::StrSplit(std::string(names), ' ')) {
    const std::string name(piece);
    if (!opcodes_.emplace(name, opcode).second) throw std::logic_error(name + " is defined twice");
  }
}

const Opcode* OpcodeTable::Find(std::string_view name) const {
  const auto found = opcodes_.find(name);
  return found == opcodes_.end() ? nullptr : &found->second;
}

}  // namespace lockstep::sim
