#include <cstring>
#include <string>

#include "tools/sim/fault.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/transfer.h"
#include "tools/sim/ops/values.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {
namespace {

// The operands are the data, the base, and an offset in a register or a constant.
u64 AddressOf(const Wave& wave, const Instruction& in, u32 bytes) {
  const u64 scale = in.modifiers.scale_offset ? bytes : 1;
  const u64 address = wave.ReadScalar(in.operands[1]) + (wave.ReadScalar(in.operands[2]) * scale) +
                      in.modifiers.offset;
  if (address % std::min(bytes, 4U) != 0) {
    Raise(Rule::kUndefined, "scalar memory ignores the low bits of the unaligned address 0x",
          absl::Hex(address));
  }
  return address;
}

Opcode ScalarMemoryOp(std::string_view roles, decltype(Opcode::execute) execute) {
  return {.unit = Unit::kScalarMemory,
          .roles = roles,
          .queue = Queue::kScalar,
          .execute = std::move(execute)};
}

void Load(Wave& wave, const Instruction& in) {
  const u32 bytes = 4 * in.operands[0].count;
  std::memcpy(&wave.registers.scalar[in.operands[0].first],
              wave.ReadGlobal(kWholeWave, AddressOf(wave, in, bytes), bytes), bytes);
}

template <typename T>
void LoadPart(Wave& wave, const Instruction& in) {
  T value;
  std::memcpy(&value, wave.ReadGlobal(kWholeWave, AddressOf(wave, in, sizeof(T)), sizeof(T)),
              sizeof(T));
  wave.WriteScalar(in.operands[0], value);
}

void Store(Wave& wave, const Instruction& in) {
  const u32 bytes = 4 * in.operands[0].count;
  wave.WriteGlobal(kWholeWave, AddressOf(wave, in, bytes), bytes,
                   &wave.registers.scalar[in.operands[0].first]);
}

void Atomic(const AtomicOperation& operation, Wave& wave, const Instruction& in) {
  const auto data =
      std::span(wave.registers.scalar).subspan(in.operands[0].first, in.operands[0].count);
  const u32 old = operation.Apply(wave, kWholeWave, AddressOf(wave, in, 4), data);
  if (in.modifiers.returns) data[0] = old;
}

}  // namespace

void AddScalarMemory(OpcodeTable& table) {
  table.Add(
      "s_load_dword s_load_dwordx2 s_load_dwordx4 s_load_dwordx8 s_load_dwordx16 "
      "s_load_b32 s_load_b64 s_load_b96 s_load_b128 s_load_b256 s_load_b512",
      ScalarMemoryOp("w", Load));
  table.Add("s_load_u8", ScalarMemoryOp("w", LoadPart<uint8_t>));
  table.Add("s_load_i8", ScalarMemoryOp("w", LoadPart<int8_t>));
  table.Add("s_load_u16", ScalarMemoryOp("w", LoadPart<u16>));
  table.Add("s_load_i16", ScalarMemoryOp("w", LoadPart<i16>));
  table.Add("s_store_dword s_store_dwordx2 s_store_dwordx4", ScalarMemoryOp("", Store));
  table.Add("s_dcache_wb s_dcache_inv", ScalarMemoryOp("", [](Wave&, const Instruction&) {}));
  for (const AtomicOperation& operation : AtomicOperations()) {
    const auto execute = [&operation](Wave& wave, const Instruction& in) {
      Atomic(operation, wave, in);
    };
    const std::string name = std::string("s_atomic_") + operation.old_name;
    table.Add(name, ScalarMemoryOp("", execute));
    table.Add(name + "+return", ScalarMemoryOp("x", execute));
  }
}

}  // namespace lockstep::sim
