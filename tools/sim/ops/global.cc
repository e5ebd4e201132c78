// Global, flat and scratch memory, and gfx1250's per-lane copies to and from LDS.
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/sim/ops/dropped_writes.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/transfer.h"
#include "tools/sim/ops/values.h"
#include "tools/sim/workgroup.h"

namespace lockstep::sim {
namespace {

// The address of each lane: a register pair, or a scalar base and a 32-bit offset. Scratch has the
// same operands, all 32 bits wide and optional.
class Addresses {
 public:
  Addresses(Wave& wave, const Instruction& in, size_t vector_operand, u32 bytes) {
    const Operand& vector = in.operands[vector_operand];
    base_ = in.modifiers.offset;
    if (in.operands.back().IsScalar()) base_ += wave.ReadScalar(in.operands.back());
    if (vector.IsVector()) registers_ = std::span(wave.Vector(vector), vector.count);
    is_signed_ = wave.GetArch() == Arch::kGfx1250;
    scale_ = in.modifiers.scale_offset ? bytes : 1;
  }

  u64 operator[](int lane) const {
    if (registers_.empty()) return base_;
    const u32 low = registers_[0][lane];
    if (registers_.size() == 2) return base_ + (low | (u64{registers_[1][lane]} << 32));
    return base_ + ((is_signed_ ? i64{static_cast<i32>(low)} : i64{low}) * scale_);
  }

 private:
  u64 base_;
  std::span<const Lanes> registers_;
  bool is_signed_;
  i64 scale_;
};

template <bool kIsScratch>
void Load(const TransferFormat& format, Wave& wave, const Instruction& in) {
  const Addresses addresses(wave, in, 1, format.bytes);
  Lanes* registers = wave.Vector(in.operands[0]);
  ForEachLane(wave.Exec(), [&](int lane) {
    const uint8_t* bytes = kIsScratch ? wave.Scratch(lane, addresses[lane], format.bytes)
                                      : wave.ReadGlobal(lane, addresses[lane], format.bytes);
    ToRegisters(format, bytes, registers, lane);
  });
}

template <bool kIsScratch>
void Store(const TransferFormat& format, Wave& wave, const Instruction& in) {
  const Addresses addresses(wave, in, 0, format.bytes);
  ForEachLane(wave.Exec(), [&](int lane) {
    const LaneBytes bytes = FromRegisters(format, wave.Vector(in.operands[1]), lane);
    if (kIsScratch) {
      std::memcpy(wave.Scratch(lane, addresses[lane], format.bytes), bytes.data(), format.bytes);
    } else {
      wave.WriteGlobal(lane, addresses[lane], format.bytes, bytes.data());
    }
  });
}

void LoadToLds(const TransferFormat& format, Wave& wave, const Instruction& in) {
  const Addresses addresses(wave, in, 0, format.bytes);
  const DirectToLds lds(wave, in, format);
  ForEachLane(wave.Exec(), [&](int lane) {
    lds.Write(lane, wave.ReadGlobal(lane, addresses[lane], format.bytes));
  });
}

template <bool kIsLoad>
void CopyAsync(const TransferFormat& format, Wave& wave, const Instruction& in) {
  const Addresses global(wave, in, kIsLoad ? 1 : 0, format.bytes);
  Lanes lds = *wave.Vector(in.operands[kIsLoad ? 0 : 1]);
  for (u32& address : lds) address += in.modifiers.offset;
  wave.BeginLdsAccess();
  wave.ObserveLds(lds, format.bytes, /*is_write=*/kIsLoad);
  Workgroup& workgroup = wave.GetWorkgroup();
  // A load whose write is dropped does not fetch either.
  ForEachLane(kIsLoad ? LanesThatWriteLds(wave, lds) : wave.Exec(), [&](int lane) {
    if (kIsLoad) {
      workgroup.WriteLds(lane, lds[lane], format.bytes,
                         wave.ReadGlobal(lane, global[lane], format.bytes));
    } else {
      wave.WriteGlobal(lane, global[lane], format.bytes,
                       workgroup.ReadLds(lane, lds[lane], format.bytes));
    }
  });
}

void LoadTransposed(Wave& wave, const Instruction& in) {
  if (wave.Exec() != wave.AllLanes()) {
    Raise(Rule::kUndefined, "a transposing load needs every lane active");
  }
  const Transpose& transpose = kTranspose16Of128Gfx1250;
  const Addresses addresses(wave, in, 1, transpose.bytes);
  std::array<LaneBytes, kMaxLanes> read;
  for (int lane = 0; lane < wave.LaneCount(); ++lane) {
    std::copy_n(wave.ReadGlobal(lane, addresses[lane], transpose.bytes), transpose.bytes,
                read[lane].begin());
  }
  transpose.Apply(std::span(read).first(wave.LaneCount()), wave.Vector(in.operands[0]));
}

// A returning atomic has its result before the address and the data.
void Atomic(const AtomicOperation& operation, bool returns, Wave& wave, const Instruction& in) {
  const size_t first = returns ? 1 : 0;
  const Addresses addresses(wave, in, first, 4);
  ForEachLane(wave.Exec(), [&](int lane) {
    ApplyAtomic(operation, wave, lane, addresses[lane], in.operands[first + 1],
                returns ? in.operands.data() : nullptr);
  });
}

void AddTransfers(OpcodeTable& table) {
  using Transfer = void (*)(const TransferFormat&, Wave&, const Instruction&);
  const auto add = [&](const std::string& names, Opcode opcode, const TransferFormat& format,
                       Transfer transfer) {
    opcode.unit = Unit::kVectorMemory;
    opcode.execute = [&format, transfer](Wave& wave, const Instruction& in) {
      transfer(format, wave, in);
    };
    table.Add(names, opcode);
  };
  for (const TransferFormat& format : LoadFormats()) {
    const Opcode load = {.roles = "w", .queue = Queue::kVectorLoad};
    add(Mnemonics("global_load_", format), load, format, Load<false>);
    add(Mnemonics("flat_load_", format), load, format, Load<false>);
    add(Mnemonics("scratch_load_", format), load, format, Load<true>);
    add(Mnemonics("global_load_lds_", format),
        {.queue = Queue::kVectorLoad, .traits = {.reads_m0 = true}}, format, LoadToLds);
  }
  for (const TransferFormat& format : StoreFormats()) {
    const Opcode store = {.queue = StoreQueue(table), .stored_operand = 1};
    add(Mnemonics("global_store_", format), store, format, Store<false>);
    add(Mnemonics("flat_store_", format), store, format, Store<false>);
    add(Mnemonics("scratch_store_", format), store, format, Store<true>);
    add(absl::StrCat("global_load_async_to_lds_", format.name),
        {.roles = "d", .queue = Queue::kAsyncLoad}, format, CopyAsync<true>);
    add(absl::StrCat("global_store_async_from_lds_", format.name), {.queue = Queue::kAsyncStore},
        format, CopyAsync<false>);
  }
}

}  // namespace

void AddGlobal(OpcodeTable& table) {
  AddTransfers(table);
  const auto add = [&](const std::string& names, std::string_view roles, Queue queue,
                       auto execute) {
    table.Add(names,
              {.unit = Unit::kVectorMemory, .roles = roles, .queue = queue, .execute = execute});
  };
  for (const AtomicOperation& operation : AtomicOperations()) {
    for (const bool returns : {false, true}) {
      const std::string name =
          absl::StrCat("_atomic_", table.IsGfx1250() ? operation.name : operation.old_name,
                       returns ? "+return" : "");
      add(absl::StrCat("global", name, " flat", name), returns ? "w" : "",
          returns ? Queue::kVectorLoad : StoreQueue(table),
          [&operation, returns](Wave& wave, const Instruction& in) {
            Atomic(operation, returns, wave, in);
          });
    }
  }
  add("global_load_tr16_b128", "w", Queue::kVectorLoad, LoadTransposed);
  add("global_load_tr8_b64", "w", Queue::kVectorLoad, [](Wave&, const Instruction&) {
    Raise(Rule::kDisputed, "AMD's manual and its emulator give this load different lane maps");
  });

  // There is one coherent memory, so cache operations only count.
  const auto nothing = [](Wave&, const Instruction&) {};
  add("buffer_inv global_inv", "", Queue::kVectorLoad, nothing);
  add("buffer_wbl2 global_wb global_wbinv", "", StoreQueue(table), nothing);
  add("global_prefetch_b8 flat_prefetch_b8", "", Queue::kNone, nothing);
}

}  // namespace lockstep::sim
