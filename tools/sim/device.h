#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/runtime/arch.h"

namespace lockstep::sim {

inline constexpr int kSimdsPerCu = 4;
inline constexpr int kMaxWorkgroupThreads = 1024;

// What one compute unit of an architecture offers. Sources: AMD's CDNA 3, 4 and 5 ISA guides.
struct ChipLimits {
  int wave_size;
  int registers;  // Per lane of a SIMD, accumulation registers included.
  int register_granule;
  int waves_per_simd;
  int lds_bytes;
  int lds_granule;
};

const ChipLimits& LimitsOf(Arch arch);

// A product that the simulator can stand in for.
struct Device {
  std::string_view name;
  Arch arch;
  int compute_units;
  int xcds;
  int peak_mhz;
  int memory_gib;
};

std::span<const Device> Devices();

// The device of that name in either case, or null.
const Device* FindDevice(std::string_view name);

// The flagship of an architecture.
const Device& DefaultDevice(Arch arch);

// How many workgroups one compute unit holds at a time; 0 if not even one fits.
int WorkgroupsPerCu(Arch arch, int threads, int registers, int64_t lds_bytes);

}  // namespace lockstep::sim
