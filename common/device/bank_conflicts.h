// Counts LDS bank conflicts, so that tests can prove a layout free of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <set>

namespace lockstep {

// How a chip serves one kind of LDS access. Lanes conflict only within a phase.
struct LdsPhases {
  int lanes = 0;
  int lane_bytes = 0;
  int banks = 0;  // Of four bytes each.
  // The phase of each run of four lanes among 32. Further lanes repeat this in later phases.
  std::array<int, 8> phase_of_quad = {};

  // Phases of `phase_lanes` adjacent lanes, which is at most 32.
  static constexpr LdsPhases Adjacent(int lanes, int lane_bytes, int banks, int phase_lanes) {
    LdsPhases phases = {.lanes = lanes, .lane_bytes = lane_bytes, .banks = banks};
    for (int quad = 0; quad < 8; ++quad) phases.phase_of_quad.at(quad) = quad * 4 / phase_lanes;
    return phases;
  }
};

// The cycles that one access loses, given each lane's address. Lanes share a dword for free.
template <typename AddressOfLane>
int BankConflicts(const LdsPhases& phases, AddressOfLane address) {
  std::map<int, std::map<int, std::set<int>>> dwords;  // By phase, then by bank.
  for (int lane = 0; lane < phases.lanes; ++lane) {
    const int phase = lane / 32 * 8 + phases.phase_of_quad.at(lane % 32 / 4);
    for (int byte = 0; byte < phases.lane_bytes; byte += 4) {
      const int dword = (address(lane) + byte) / 4;
      dwords[phase][dword % phases.banks].insert(dword);
    }
  }
  int lost = 0;
  for (const auto& [phase, banks] : dwords) {
    size_t deepest = 0;
    for (const auto& [bank, in_bank] : banks) deepest = std::max(deepest, in_bank.size());
    lost += static_cast<int>(deepest) - 1;
  }
  return lost;
}

}  // namespace lockstep
