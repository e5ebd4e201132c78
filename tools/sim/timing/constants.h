// The timing model's numbers that vary with the device or are fitted.
// docs/internals/timing-model.md gives the source of these and of the others.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "tools/sim/device.h"

namespace lockstep::sim {

inline constexpr uint32_t kCacheLineBytes = 128;
// Each of an XCD's four shader engines starts a wave in every fourth cycle.
inline constexpr int kCyclesPerWaveStart = 1;

// Timings on which sources disagree.
struct Switches {
  // gfx950: v_exp_f32 and its like run under an MFMA.
  bool transcendental_overlap = true;
  // gfx950: 4-byte LDS reads use 32 banks, half a wave at a time, rather than 64.
  bool narrow_dword_reads = false;
  // gfx1250: without SCHED_MODE bit 2, a wave issues nothing under its own WMMA. The ISA guide says
  // so, but AITER's attention has been measured faster than that would allow.
  bool wmma_holds_wave = false;
  // gfx1250: with that bit, vector instructions still run under the wave's WMMA. AMD's own assembly
  // tools take them not to.
  bool coexecution_with_bit_2 = false;

  // Turns the switch of that name, spelt as above, away from its default.
  absl::Status Flip(std::string_view name);
};

// One compute unit, in cycles.
struct CoreTiming {
  int issue;  // Between two instructions of a wave, or of one kind on a SIMD.
  int transcendental;
  int integer_multiply;
  // Until a dependent instruction may issue; 0 where the issue interval hides it.
  int valu_latency;
  int transcendental_latency;
  // From one issue to the same wave's next of that kind, where that takes longer than `issue`.
  int valu_to_memory;  // Counted from the VALU instruction's end, and to LDS instructions too.
  int sgpr_write_to_salu;
  int sgpr_write_to_branch;
  int salu_to_branch;
  int taken_branch;
  int barrier;        // For the last to arrive of up to four waves.
  int large_barrier;  // Of more.
  int scalar_hit;
  int lds_latency;
  int l1_bytes;
  int l1_bytes_per_cycle;
  int bytes_in_flight;
};

// What the compute units share.
struct MemoryTiming {
  double l1_hit_ns;
  double write_ns;   // Until L2 has acknowledged it.
  double l2_hit_ns;  // Round trips on an idle chip.
  double l2_miss_ns;
  double crowding_ns;          // Added to those when every compute unit is at work.
  int64_t l2_bytes;            // Per XCD.
  double l2_bytes_per_cycle;   // Per XCD.
  double fabric_bytes_per_ns;  // Per XCD, between L2 and the last level.
  double hbm_bytes_per_ns;     // Sustained.
  double launch_ns;
};

// What `lockstep calibrate --fit` adjusts, beside the clocks.
struct Fitted {
  double launch_ns;
  double l2_hit_ns;
  double l2_miss_ns;
  double crowding_ns;
  double l2_bytes_per_cycle;
  double sustained_share;  // Of the peak bandwidth of HBM and the last level.
};

inline constexpr auto kFittedConstants = std::to_array<std::pair<const char*, double Fitted::*>>({
    {"launch_ns", &Fitted::launch_ns},
    {"l2_hit_ns", &Fitted::l2_hit_ns},
    {"l2_miss_ns", &Fitted::l2_miss_ns},
    {"crowding_ns", &Fitted::crowding_ns},
    {"l2_bytes_per_cycle", &Fitted::l2_bytes_per_cycle},
    {"sustained_share", &Fitted::sustained_share},
});

const CoreTiming& CoreTimingOf(Arch arch);
// gfx942 and gfx950 get the same object.
const Fitted& FittedFor(Arch arch);
MemoryTiming MemoryTimingOf(const Device& device, const Fitted& fitted);
inline MemoryTiming MemoryTimingOf(const Device& device) {
  return MemoryTimingOf(device, FittedFor(device.arch));
}

// The power cap sets the clock, and the kind of work sets the power.
enum class WorkKind : uint8_t {
  kLight,  // The matrix units of most of the chip are idle for most of the time.
  kGemm16,
  kGemm8,
  kGemm4,
  kAttention,
};

// Work is light if its matrix time is below this share of that other time.
extern const double kLightShare;

std::string_view WorkKindName(WorkKind kind);
// If not, it runs at the peak clock.
bool HasFittedClock(const Device& device, WorkKind kind);
double ClockMegahertz(const Device& device, WorkKind kind);

}  // namespace lockstep::sim
