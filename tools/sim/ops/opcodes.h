#pragma once

#include "common/runtime/arch.h"
#include "tools/sim/isa/opcode.h"

namespace lockstep::sim {

const OpcodeTable& OpcodesOf(Arch arch);

// The families, each in the file of its name.
void AddScalarAlu(OpcodeTable& table);
void AddControl(OpcodeTable& table);
void AddVectorInteger(OpcodeTable& table);
void AddVectorFloat(OpcodeTable& table);
void AddVectorCompare(OpcodeTable& table);
void AddVectorConvert(OpcodeTable& table);
void AddCrossLane(OpcodeTable& table);
void AddMatrix(OpcodeTable& table);
void AddScalarMemory(OpcodeTable& table);
void AddLds(OpcodeTable& table);
void AddGlobal(OpcodeTable& table);
void AddBuffer(OpcodeTable& table);
void AddTensor(OpcodeTable& table);

}  // namespace lockstep::sim
