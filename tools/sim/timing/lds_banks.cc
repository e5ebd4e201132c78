#include "tools/sim/timing/lds_banks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

namespace lockstep::sim {
namespace {

constexpr int kMostBanks = 64;

struct Phases {
  int banks;
  int count = 0;
  std::array<uint64_t, 8> lanes = {};
};

Phases Adjacent(int banks, int width) {
  Phases phases = {.banks = banks, .count = kMaxLanes / width};
  for (int i = 0; i < phases.count; ++i) {
    phases.lanes[i] = (~uint64_t{0} >> (kMaxLanes - width)) << (i * width);
  }
  return phases;
}

// Each half of the wave has these phases. A hexadecimal digit is four lanes.
Phases PerHalf(int banks, std::initializer_list<uint64_t> half) {
  Phases phases = {.banks = banks};
  for (const int shift : {0, 32}) {
    for (const uint64_t lanes : half) phases.lanes[phases.count++] = lanes << shift;
  }
  return phases;
}

Phases PhasesOf(Arch arch, const Switches& switches, uint32_t bytes, bool is_write) {
  const int dwords = bytes <= 4 ? 1 : bytes <= 8 ? 2 : 4;
  const bool is_wide = arch == Arch::kGfx1250 || (arch == Arch::kGfx950 && !is_write &&
                                                  (dwords > 1 || !switches.narrow_dword_reads));
  const int banks = is_wide ? kMostBanks : 32;
  if (dwords < 4 || is_write || arch == Arch::kGfx1250) return Adjacent(banks, banks / dwords);
  if (arch == Arch::kGfx950) return PerHalf(banks, {0x0FF0F00F, 0xF00F0FF0});
  return PerHalf(banks, {0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000});
}

int PhaseCycles(int banks, const Lanes& addresses, uint64_t lanes, uint32_t bytes) {
  std::array<uint8_t, kMostBanks> counts = {};
  std::array<std::array<uint32_t, 2 * kMaxLanes>, kMostBanks> dwords;
  for (; lanes != 0; lanes &= lanes - 1) {
    const uint32_t address = addresses[std::countr_zero(lanes)];
    for (uint32_t dword = address / 4; dword <= (address + bytes - 1) / 4; ++dword) {
      const uint32_t bank = dword & (banks - 1);
      const auto seen = std::span(dwords[bank]).first(counts[bank]);
      if (std::ranges::find(seen, dword) == seen.end()) dwords[bank][counts[bank]++] = dword;
    }
  }
  return std::ranges::max(counts);
}

}  // namespace

LdsCycles LdsAccessCycles(Arch arch, const Switches& switches, const Lanes& addresses,
                          uint64_t lanes, uint32_t bytes, bool is_write) {
  const Phases phases = PhasesOf(arch, switches, bytes, is_write);
  LdsCycles cycles;
  for (const uint64_t phase : std::span(phases.lanes).first(phases.count)) {
    if ((phase & lanes) == 0) continue;
    const int taken = PhaseCycles(phases.banks, addresses, phase & lanes, bytes);
    cycles.total += taken;
    cycles.conflicts += taken - 1;
  }
  return cycles;
}

}  // namespace lockstep::sim
