// What the memory families share: how bytes map to registers, transposes, and atomic operations.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "tools/sim/isa/opcode.h"
#include "tools/sim/lanes.h"

namespace lockstep::sim {

inline constexpr uint32_t kMaxLaneBytes = 16;
using LaneBytes = std::array<uint8_t, kMaxLaneBytes>;

// How one lane's bytes fill its registers.
struct TransferFormat {
  enum class Part : uint8_t { kWhole, kLowHalf, kHighHalf };

  // The ends of the mnemonics: for global memory before gfx1250, and for everything else.
  const char* old_name;
  const char* name;
  uint32_t bytes;
  bool is_signed = false;
  Part part = Part::kWhole;
};

std::span<const TransferFormat> LoadFormats();
std::span<const TransferFormat> StoreFormats();

// Both of a format's mnemonics.
std::string Mnemonics(const std::string& prefix, const TransferFormat& format);

void ToRegisters(const TransferFormat& format, const uint8_t* bytes, Lanes* registers, int lane);
LaneBytes FromRegisters(const TransferFormat& format, const Lanes* registers, int lane);

// gfx942 and gfx950 count stores with loads.
inline Queue StoreQueue(const OpcodeTable& table) {
  return table.IsGfx1250() ? Queue::kVectorStore : Queue::kVectorLoad;
}

// Each lane reads `bytes` bytes, then the lanes exchange elements.
struct Transpose {
  struct Source {
    int lane;
    int element;
  };

  uint32_t bytes;
  int element_bytes;
  Source (*source)(int lane, int element);

  void Apply(std::span<const LaneBytes> read, Lanes* registers) const;
};

extern const Transpose kTranspose16Of64;
extern const Transpose kTranspose8Of64;
extern const Transpose kTranspose16Of128Gfx1250;
extern const Transpose kTranspose8Of64Gfx1250;

// An operation on a dword of memory. Only compare-and-swap has a second operand.
struct AtomicOperation {
  const char* old_name;
  const char* name;
  uint32_t (*combine)(uint32_t old, uint32_t data, uint32_t second);

  // Returns the old value. `data` is the operand's registers.
  uint32_t Apply(Wave& wave, int lane, uint64_t address, std::span<const uint32_t> data) const;
};

std::span<const AtomicOperation> AtomicOperations();

// Applies the operation in one lane. `result` may be null.
void ApplyAtomic(const AtomicOperation& operation, Wave& wave, int lane, uint64_t address,
                 const Operand& data, const Operand* result);

// Where a lane's bytes go in a load straight to LDS on gfx942 and gfx950. Sizes below a dword fill
// one, and 12 bytes leave a gap.
class DirectToLds {
 public:
  DirectToLds(Wave& wave, const Instruction& instruction, const TransferFormat& format);

  void Write(int lane, const uint8_t* bytes) const;

 private:
  Wave& wave_;
  const TransferFormat& format_;
  Lanes addresses_;
};

}  // namespace lockstep::sim
