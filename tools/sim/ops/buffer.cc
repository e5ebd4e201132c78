// Raw buffers: memory behind a descriptor that checks the range.
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/transfer.h"
#include "tools/sim/workgroup.h"

namespace lockstep::sim {
namespace {

// The last three operands: vector offset, descriptor and scalar offset.
class Buffer {
 public:
  Buffer(Wave& wave, const Instruction& in)
      : wave_(wave),
        is_gfx1250_(wave.GetArch() == Arch::kGfx1250),
        immediate_(in.modifiers.offset) {
    const auto operands = std::span(in.operands).last(3);
    if (in.modifiers.vector_offset) vector_offsets_ = wave.Vector(operands[0]);
    scalar_offset_ = wave.ReadScalar(operands[2]);
    const u32* words = &wave.registers.scalar[operands[1].first];
    if (is_gfx1250_) {
      base_ = words[0] | (u64{words[1] & LowBits(25)} << 32);
      size_ = (words[1] >> 25) | (u64{words[2]} << 7) | (u64{words[3] & LowBits(6)} << 39);
      if (words[3] >> 30 != 0) Raise(Rule::kUndefined, "the descriptor's type is not buffer");
      if ((words[3] >> 28 & 1) != 0) Raise(Rule::kUnsupported, "a swizzled buffer");
      return;
    }
    base_ = words[0] | (u64{words[1] & LowBits(16)} << 32);
    size_ = words[2];
    if (words[1] >> 31 != 0 || ExtractBits(words[3], 23, 1) != 0) {
      Raise(Rule::kUnsupported, "a buffer that is swizzled or adds the lane number");
    }
    if (size_ != 0 && ExtractBits(words[3], 15, 4) == 0) {
      Raise(Rule::kUndefined, "the descriptor's data format is 0, which marks it as unbound");
    }
  }

  [[nodiscard]] u64 Address(int lane) const { return base_ + scalar_offset_ + Offset(lane); }

  // The range is checked per dword. Returns how many leading bytes pass.
  [[nodiscard]] u32 BytesInRange(int lane, u32 bytes) const {
    const u64 offset = Offset(lane);
    if (scalar_offset_ + offset + bytes <= size_) return bytes;
    const u32 unit = std::min(bytes, 4U);
    u32 passed = 0;
    for (u32 start = 0; start < bytes; start += unit) {
      const bool ends_in_range = scalar_offset_ + offset + start + unit <= size_;
      if (ends_in_range) passed += unit;
      if (!ends_in_range && !is_gfx1250_) CheckUndisputed(lane, offset + start);
    }
    return passed;
  }

  // Bytes that are out of range read as zeros.
  [[nodiscard]] const uint8_t* Read(int lane, u32 bytes, LaneBytes& storage) const {
    const u32 valid = BytesInRange(lane, bytes);
    if (valid == bytes) return wave_.ReadGlobal(lane, Address(lane), bytes);
    storage = {};
    if (valid > 0) std::memcpy(storage.data(), wave_.ReadGlobal(lane, Address(lane), valid), valid);
    return storage.data();
  }

 private:
  [[nodiscard]] u64 Offset(int lane) const {
    return u64{vector_offsets_ == nullptr ? 0 : (*vector_offsets_)[lane]} + immediate_;
  }

  // The manuals test only where an access starts, without the scalar offset, and leave open whether
  // the sum wraps. AMD's emulator, matched to gfx950 silicon, tests where it ends, with that
  // offset.
  void CheckUndisputed(int lane, u64 offset) const {
    if (static_cast<u32>(offset) >= size_ || wave_.GetDispatch().waivers.buffer_range) return;
    RaiseAtLane(Rule::kDisputed, lane, "sources differ on whether offset ", offset,
                " with scalar offset ", scalar_offset_, " is within a buffer of ", size_, " bytes");
  }

  Wave& wave_;
  bool is_gfx1250_;
  u32 immediate_;
  u32 scalar_offset_;
  const Lanes* vector_offsets_ = nullptr;
  u64 base_;
  u64 size_;
};

void Load(const TransferFormat& format, Wave& wave, const Instruction& in) {
  const Buffer buffer(wave, in);
  Lanes* registers = wave.Vector(in.operands[0]);
  LaneBytes storage;
  ForEachLane(wave.Exec(), [&](int lane) {
    ToRegisters(format, buffer.Read(lane, format.bytes, storage), registers, lane);
  });
}

void LoadToLds(const TransferFormat& format, Wave& wave, const Instruction& in) {
  const Buffer buffer(wave, in);
  const DirectToLds lds(wave, in, format);
  LaneBytes storage;
  ForEachLane(wave.Exec(),
              [&](int lane) { lds.Write(lane, buffer.Read(lane, format.bytes, storage)); });
}

void Store(const TransferFormat& format, Wave& wave, const Instruction& in) {
  const Buffer buffer(wave, in);
  const Lanes* registers = wave.Vector(in.operands[0]);
  ForEachLane(wave.Exec(), [&](int lane) {
    const u32 valid = buffer.BytesInRange(lane, format.bytes);
    if (valid == 0) return;
    wave.WriteGlobal(lane, buffer.Address(lane), valid,
                     FromRegisters(format, registers, lane).data());
  });
}

void Atomic(const AtomicOperation& operation, Wave& wave, const Instruction& in) {
  const Buffer buffer(wave, in);
  const Operand& data = in.operands[0];
  ForEachLane(wave.Exec(), [&](int lane) {
    if (buffer.BytesInRange(lane, 4) == 4) {
      ApplyAtomic(operation, wave, lane, buffer.Address(lane), data,
                  data.is_written ? &data : nullptr);
    } else if (data.is_written) {
      (*wave.Vector(data))[lane] = 0;
    }
  });
}

}  // namespace

void AddBuffer(OpcodeTable& table) {
  const auto add = [&](const std::string& names, Opcode opcode, const auto& variant, auto execute) {
    opcode.unit = Unit::kVectorMemory;
    opcode.execute = [&variant, execute](Wave& wave, const Instruction& in) {
      execute(variant, wave, in);
    };
    table.Add(names, opcode);
  };
  for (const TransferFormat& format : LoadFormats()) {
    add(Mnemonics("buffer_load_", format), {.roles = "w", .queue = Queue::kVectorLoad}, format,
        Load);
    // The manuals ask for a wait state after a write of m0 only for global and scratch loads.
    add(absl::StrCat("buffer_load_", format.old_name, "+lds"), {.queue = Queue::kVectorLoad},
        format, LoadToLds);
  }
  for (const TransferFormat& format : StoreFormats()) {
    add(Mnemonics("buffer_store_", format),
        {.roles = "d", .queue = StoreQueue(table), .stored_operand = 0}, format, Store);
  }
  for (const AtomicOperation& operation : AtomicOperations()) {
    const std::string name =
        absl::StrCat("buffer_atomic_", table.IsGfx1250() ? operation.name : operation.old_name);
    add(name, {.roles = "d", .queue = StoreQueue(table)}, operation, Atomic);
    add(name + "+return", {.roles = "x", .queue = Queue::kVectorLoad}, operation, Atomic);
  }
}

}  // namespace lockstep::sim
