// Instructions that move values between lanes or registers.
#include <bit>

#include "tools/sim/fault.h"
#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/vector_alu.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {
namespace {

int SelectedLane(const Wave& wave, const Instruction& in) {
  return static_cast<int>(wave.ReadScalar(in.operands[2]) % wave.LaneCount());
}

void ReadFirstLane(Wave& wave, const Instruction& in) {
  const int lane = wave.Exec() == 0 ? 0 : std::countr_zero(wave.Exec());
  wave.WriteScalar(in.operands[0], (*wave.Vector(in.operands[1]))[lane]);
}

void ReadLane(Wave& wave, const Instruction& in) {
  wave.WriteScalar(in.operands[0], (*wave.Vector(in.operands[1]))[SelectedLane(wave, in)]);
}

void WriteLane(Wave& wave, const Instruction& in) {
  (*wave.Vector(in.operands[0]))[SelectedLane(wave, in)] = wave.ReadScalar(in.operands[1]);
}

// Exchanges lane l + kDistance of the first register with lane l of the second.
template <int kDistance>
void Swap(Wave& wave, const Instruction& in) {
  Lanes& x = *wave.Vector(in.operands[0]);
  Lanes& y = *wave.Vector(in.operands[1]);
  const Lanes old_x = x;
  const Lanes old_y = y;
  ForEachLane(wave.Exec(), [&](int lane) {
    if ((lane & kDistance) == kDistance) x[lane] = old_y[lane - kDistance];
    if ((lane & kDistance) == 0) y[lane] = old_x[lane + kDistance];
  });
}

void MovePair(Wave& wave, const Instruction& in) {
  std::array<Lanes, 2> halves;
  for (int half = 0; half < 2; ++half) {
    const Operand& source = in.operands[1 + half];
    const int word = (in.modifiers.op_sel >> half) & 1;
    if (source.IsVector()) {
      halves[half] = wave.Vector(source)[word];
    } else {
      halves[half].fill(wave.ReadScalar(source) >> (32 * word));
    }
  }
  for (int half = 0; half < 2; ++half) {
    WriteLanes(wave.Vector(in.operands[0])[half], halves[half].data(), wave.Exec());
  }
}

// Gathers within a row of 16 lanes, or from the neighbouring row.
template <int kRowFlip>
void PermuteRow(Wave& wave, const Instruction& in) {
  const u64 selects =
      (wave.ReadScalar(in.operands[2]) & UINT32_MAX) | (wave.ReadScalar(in.operands[3]) << 32);
  const u64 readable = (in.modifiers.op_sel & 1) != 0 ? wave.AllLanes() : wave.Exec();
  const bool zero_invalid = (in.modifiers.op_sel & 2) != 0;
  const Lanes source = *wave.Vector(in.operands[1]);
  Lanes& destination = *wave.Vector(in.operands[0]);
  ForEachLane(wave.Exec(), [&](int lane) {
    const int from =
        ((lane & ~15) ^ kRowFlip) + static_cast<int>((selects >> (4 * (lane & 15))) & 15);
    if (Bit(readable, from)) {
      destination[lane] = source[from];
    } else if (zero_invalid) {
      destination[lane] = 0;
    }
  });
}

// An inactive lane reads as 0.
template <typename SourceLane>
void Gather(Wave& wave, const Operand& to, const Operand& from, SourceLane source_lane) {
  Lanes result = {};
  const Lanes& source = *wave.Vector(from);
  ForEachLane(wave.Exec(), [&](int lane) {
    const int other = source_lane(lane);
    if (Bit(wave.Exec(), other)) result[lane] = source[other];
  });
  WriteLanes(*wave.Vector(to), result.data(), wave.Exec());
}

int AddressedLane(Wave& wave, const Instruction& in, int lane) {
  return static_cast<int>(((*wave.Vector(in.operands[1]))[lane] + in.modifiers.offset) / 4 %
                          wave.LaneCount());
}

void PermuteBackward(Wave& wave, const Instruction& in) {
  Gather(wave, in.operands[0], in.operands[2],
         [&](int lane) { return AddressedLane(wave, in, lane); });
}

void PermuteForward(Wave& wave, const Instruction& in) {
  Lanes result = {};
  ForEachLane(wave.Exec(), [&](int lane) {
    result[AddressedLane(wave, in, lane)] = (*wave.Vector(in.operands[2]))[lane];
  });
  WriteLanes(*wave.Vector(in.operands[0]), result.data(), wave.Exec());
}

void Swizzle(Wave& wave, const Instruction& in) {
  const u32 pattern = in.immediate;
  if (pattern >= 0xC000) Raise(Rule::kUnsupported, "the rotate and FFT modes of ds_swizzle_b32");
  Gather(wave, in.operands[0], in.operands[1], [pattern](int lane) -> int {
    if (pattern >= 0x8000) return (lane & ~3) + ExtractBits(pattern, 2 * (lane & 3), 2);
    const u32 kept = lane & (32 | (pattern & 31));
    return (kept | ExtractBits(pattern, 5, 5)) ^ ExtractBits(pattern, 10, 5);
  });
}

}  // namespace

void AddCrossLane(OpcodeTable& table) {
  const auto add = [&](std::string_view name, std::string_view roles, Traits traits, auto execute) {
    table.Add(name, {.unit = Unit::kVector, .roles = roles, .traits = traits, .execute = execute});
  };
  add("v_readfirstlane_b32", "w", {.reads_one_lane = true}, ReadFirstLane);
  add("v_readlane_b32", "w", {.reads_one_lane = true, .selects_lane = true}, ReadLane);
  add("v_writelane_b32", "x", {.selects_lane = true}, WriteLane);
  add("v_swap_b32", "xx", {}, Swap<0>);
  add("v_pk_mov_b32", "w", {}, MovePair);
  add("v_permlane16_swap_b32", "xx", {.permutes_lanes = true}, Swap<16>);
  add("v_permlane32_swap_b32", "xx", {.permutes_lanes = true}, Swap<32>);
  add("v_permlane16_b32", "w", {.permutes_lanes = true}, PermuteRow<0>);
  add("v_permlanex16_b32", "w", {.permutes_lanes = true}, PermuteRow<16>);

  // These pass through the LDS crossbar without touching its memory.
  const auto add_lds = [&](std::string_view name, auto execute) {
    table.Add(name, {.unit = Unit::kLds, .roles = "w", .queue = Queue::kLds, .execute = execute});
  };
  add_lds("ds_bpermute_b32", PermuteBackward);
  add_lds("ds_permute_b32", PermuteForward);
  add_lds("ds_swizzle_b32", Swizzle);
}

}  // namespace lockstep::sim
