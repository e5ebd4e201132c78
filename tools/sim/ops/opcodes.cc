#include "tools/sim/ops/opcodes.h"

#include <vector>

namespace lockstep::sim {

const OpcodeTable& OpcodesOf(Arch arch) {
  static const auto* const all_tables = [] {
    auto* tables = new std::vector<OpcodeTable>(kArchs.begin(), kArchs.end());
    for (OpcodeTable& table : *tables) {
      for (const auto add : {AddScalarAlu, AddControl, AddVectorInteger, AddVectorFloat,
                             AddVectorCompare, AddVectorConvert, AddCrossLane, AddMatrix,
                             AddScalarMemory, AddLds, AddGlobal, AddBuffer, AddTensor}) {
        add(table);
      }
    }
    return tables;
  }();
  return all_tables->at(static_cast<size_t>(arch));
}

}  // namespace lockstep::sim
