// Branches, waits, barriers and the wave's modes.
#include <utility>

#include "tools/sim/fault.h"
#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/workgroup.h"

namespace lockstep::sim {
namespace {

using Execute = void (*)(Wave&, const Instruction&);

void AddBranches(OpcodeTable& table) {
  const auto add_if = [&](std::string_view name, bool (*is_taken)(const Wave&)) {
    const auto execute = [is_taken](Wave& wave, const Instruction& in) {
      if (is_taken(wave)) wave.Jump(wave.NextAddress() + (4 * static_cast<i16>(in.immediate)));
    };
    table.Add(name, {.unit = Unit::kBranch, .execute = execute});
  };
  add_if("s_branch", [](const Wave&) { return true; });
  add_if("s_cbranch_scc0", [](const Wave& wave) { return !wave.registers.scc; });
  add_if("s_cbranch_scc1", [](const Wave& wave) { return wave.registers.scc; });
  add_if("s_cbranch_vccz", [](const Wave& wave) { return wave.Mask(kVcc) == 0; });
  add_if("s_cbranch_vccnz", [](const Wave& wave) { return wave.Mask(kVcc) != 0; });
  add_if("s_cbranch_execz", [](const Wave& wave) { return wave.Exec() == 0; });
  add_if("s_cbranch_execnz", [](const Wave& wave) { return wave.Exec() != 0; });

  const auto add = [&](std::string_view names, Execute execute) {
    table.Add(names, {.unit = Unit::kBranch, .execute = execute});
  };
  add("s_setpc_b64 s_set_pc_i64",
      [](Wave& wave, const Instruction& in) { wave.Jump(wave.ReadScalar(in.operands[0])); });
  add("s_add_pc_i64", [](Wave& wave, const Instruction& in) {
    wave.Jump(wave.NextAddress() + wave.ReadScalar(in.operands[0]));
  });
  add("s_endpgm", [](Wave& wave, const Instruction&) { wave.End(); });
  add("s_trap s_code_end",
      [](Wave&, const Instruction&) { Raise(Rule::kUndefined, "the wave has reached a trap"); });
  table.Add("s_getpc_b64 s_get_pc_i64",
            {.roles = "w", .execute = [](Wave& wave, const Instruction& in) {
               wave.WriteScalar(in.operands[0], wave.NextAddress());
             }});
}

void AddControlOp(OpcodeTable& table, std::string_view names, Execute execute) {
  table.Add(names, {.unit = Unit::kControl, .execute = execute});
}

template <Queue... kCovered>
void WaitForCount(Wave& wave, const Instruction& in) {
  (wave.Wait(kCovered, in.immediate & 63), ...);
}

template <Queue kQueue>
void WaitWithLds(Wave& wave, const Instruction& in) {
  wave.Wait(kQueue, (in.immediate >> 8) & 63);
  wave.Wait(Queue::kLds, in.immediate & 63);
}

void AddWaits(OpcodeTable& table) {
  AddControlOp(table, "s_waitcnt", [](Wave& wave, const Instruction& in) {
    const u32 lgkmcnt = ExtractBits(in.immediate, 8, 4);
    wave.Wait(Queue::kVectorLoad, (in.immediate & 15) | ((in.immediate >> 14) << 4));
    wave.Wait(Queue::kLds, lgkmcnt);
    wave.Wait(Queue::kScalar, lgkmcnt);
  });
  AddControlOp(table, "s_wait_loadcnt", WaitForCount<Queue::kVectorLoad>);
  AddControlOp(table, "s_wait_storecnt", WaitForCount<Queue::kVectorStore>);
  AddControlOp(table, "s_wait_dscnt", WaitForCount<Queue::kLds>);
  AddControlOp(table, "s_wait_kmcnt", WaitForCount<Queue::kScalar>);
  AddControlOp(table, "s_wait_asynccnt", WaitForCount<Queue::kAsyncLoad, Queue::kAsyncStore>);
  AddControlOp(table, "s_wait_tensorcnt", WaitForCount<Queue::kTensor>);
  AddControlOp(table, "s_wait_loadcnt_dscnt", WaitWithLds<Queue::kVectorLoad>);
  AddControlOp(table, "s_wait_storecnt_dscnt", WaitWithLds<Queue::kVectorStore>);
  AddControlOp(table, "s_wait_idle", [](Wave& wave, const Instruction&) {
    for (int queue = 1; queue < kQueues; ++queue) wave.Wait(static_cast<Queue>(queue), 0);
  });
}

// Calls `action` unless the hardware treats this barrier as a no-op.
void OnBarrier(Wave& wave, i16 id, void (Wave::*action)(BarrierScope)) {
  constexpr int kWorkgroupId = -1;
  constexpr int kClusterId = -3;
  if (id == kWorkgroupId) {
    if (wave.GetDispatch().WavesPerWorkgroup() > 1) (wave.*action)(BarrierScope::kWorkgroup);
  } else if (id == kClusterId) {
    if (wave.registers.cluster_id != 0) (wave.*action)(BarrierScope::kCluster);
  } else {
    Raise(Rule::kUnsupported, "the named barrier ", id);
  }
}

void Signal(Wave& wave, const Instruction& in) {
  OnBarrier(wave, static_cast<i16>(wave.ReadScalar(in.operands[0])), &Wave::Signal);
}

void AddBarriers(OpcodeTable& table) {
  AddControlOp(table, "s_barrier", [](Wave& wave, const Instruction&) {
    wave.Signal(BarrierScope::kWorkgroup);
    wave.Await(BarrierScope::kWorkgroup);
  });
  AddControlOp(table, "s_barrier_signal", Signal);
  AddControlOp(table, "s_barrier_signal_isfirst", [](Wave& wave, const Instruction& in) {
    wave.registers.scc = !wave.GetWorkgroup().AnyWaveHasSignalled();
    Signal(wave, in);
  });
  AddControlOp(table, "s_barrier_wait", [](Wave& wave, const Instruction& in) {
    OnBarrier(wave, static_cast<i16>(in.immediate), &Wave::Await);
  });
}

// On gfx1250, MODE holds bits 9:8 of the register numbers: destination first, then the sources.
constexpr int kFirstMsbBit = 12;

void ApplyRegisterMsbs(Registers& registers) {
  for (int slot = 0; slot < 4; ++slot) {
    registers.slot_offsets[slot] =
        256 * ExtractBits(registers.mode, kFirstMsbBit + (2 * ((slot + 1) % 4)), 2);
  }
}

// The bits of a hardware register that s_getreg and s_setreg name.
struct HardwareField {
  static constexpr u32 kMode = 1;
  static constexpr u32 kScheduleMode = 26;
  static constexpr u32 kStatus2 = 28;

  explicit HardwareField(u32 immediate)
      : id(immediate & 63), offset(ExtractBits(immediate, 6, 5)), count((immediate >> 11) + 1) {}

  u32& Writable(Wave& wave) const {
    if (id == kMode) return wave.registers.mode;
    if (id == kScheduleMode && wave.GetArch() == Arch::kGfx1250)
      return wave.registers.schedule_mode;
    Raise(Rule::kUnsupported, "hardware register ", id);
  }

  u32 id;
  u32 offset;
  u32 count;
};

void AddModes(OpcodeTable& table) {
  table.Add("s_getreg_b32",
            {.roles = "w", .execute = [](Wave& wave, const Instruction& in) {
               const HardwareField field(in.immediate);
               const bool is_status =
                   field.id == HardwareField::kStatus2 && wave.GetArch() == Arch::kGfx1250;
               const u32 value = is_status ? wave.registers.cluster_id << 6 : field.Writable(wave);
               wave.WriteScalar(in.operands[0], ExtractBits(value, field.offset, field.count));
             }});
  table.Add("s_setreg_b32 s_setreg_imm32_b32", {.execute = [](Wave& wave, const Instruction& in) {
              const HardwareField field(in.immediate);
              const u32 mask = LowBits(field.count) << field.offset;
              u32& value = field.Writable(wave);
              value = (value & ~mask) | ((wave.ReadScalar(in.operands[1]) << field.offset) & mask);
              if (wave.GetArch() == Arch::kGfx1250) ApplyRegisterMsbs(wave.registers);
            }});
  AddControlOp(table, "s_round_mode", [](Wave& wave, const Instruction& in) {
    wave.registers.mode = (wave.registers.mode & ~0x0FU) | (in.immediate & 15);
  });
  AddControlOp(table, "s_denorm_mode", [](Wave& wave, const Instruction& in) {
    wave.registers.mode = (wave.registers.mode & ~0xF0U) | ((in.immediate & 15) << 4);
  });
  AddControlOp(table, "s_set_vgpr_msb", [](Wave& wave, const Instruction& in) {
    const u32 msbs = std::rotl(static_cast<uint8_t>(in.immediate), 2);
    wave.registers.mode = (wave.registers.mode & ~(0xFFU << kFirstMsbBit)) | (msbs << kFirstMsbBit);
    ApplyRegisterMsbs(wave.registers);
  });
  table.Add("s_set_gpr_idx_on", {.execute = [](Wave& wave, const Instruction& in) {
              const u32 index = wave.ReadScalar(in.operands[0]) & 0xFF;
              const u32 slots = ExtractBits(in.immediate, 8, 4);
              u32& m0 = wave.registers.scalar[kM0];
              m0 = (m0 & ~0xF0FFU) | (slots << 12) | index;
              for (int slot = 0; slot < 4; ++slot) {
                wave.registers.slot_offsets[slot] = ((slots >> slot) & 1) * index;
              }
            }});
  AddControlOp(table, "s_set_gpr_idx_off",
               [](Wave& wave, const Instruction&) { wave.registers.slot_offsets = {}; });
}

void AddHints(OpcodeTable& table) {
  const Execute nothing = [](Wave&, const Instruction&) {};
  table.Add("s_nop", {.unit = Unit::kControl, .traits = {.is_nop = true}, .execute = nothing});
  table.Add("v_nop", {.unit = Unit::kVector, .execute = nothing});
  AddControlOp(table, "s_sleep", [](Wave& wave, const Instruction&) { wave.NotePoll(); });
  // s_sendmsg only ever releases registers early in a compute kernel.
  AddControlOp(table,
               "s_setprio s_setprio_inc_wg s_clause s_delay_alu s_wait_alu s_wait_xcnt s_sendmsg "
               "s_icache_inv s_prefetch_inst s_prefetch_inst_pc_rel s_prefetch_data "
               "s_prefetch_data_pc_rel s_version",
               nothing);
}

}  // namespace

void AddControl(OpcodeTable& table) {
  AddBranches(table);
  AddWaits(table);
  AddBarriers(table);
  AddModes(table);
  AddHints(table);
}

}  // namespace lockstep::sim
