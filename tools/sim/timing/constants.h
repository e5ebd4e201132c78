// The timing model's numbers that vary with the device or are fitted.
// docs/internals/timing-model.md gives the source of these and of the others.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "tools/sim/device.h"

namespace lockstep::sim {

inline constexpr uint32_t kCacheLineBytes = 128;

// Timings on which sources disagree.
struct Switches {
  // gfx950: v_exp_f32 and its like run under an MFMA.
  bool transcendental_overlap = true;
  // gfx950: a packed f32 instruction takes 8 cycles rather than 4.
  bool slow_packed_f32 = false;
  // gfx950: 4-byte LDS reads use 32 banks, half a wave at a time, rather than 64.
  bool narrow_dword_reads = false;
  // gfx1250: SCHED_MODE bit 4, rather than bit 2, lets a wave issue under its own WMMA.
  bool overlap_on_bit_4 = false;

  // Turns the switch of that name, spelt as above, away from its default.
  absl::Status Flip(std::string_view name);
};

// One compute unit, in cycles.
struct CoreTiming {
  int issue;  // Between two instructions of a wave, or of one kind on a SIMD.
  int transcendental;
  int quarter_rate;
  int valu_latency;  // Until a dependent instruction may issue; 0 where the issue interval hides
                     // it.
  int transcendental_latency;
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

const CoreTiming& CoreTimingOf(Arch arch);
MemoryTiming MemoryTimingOf(const Device& device);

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
double ClockMegahertz(const Device& device, WorkKind kind);

}  // namespace lockstep::sim
