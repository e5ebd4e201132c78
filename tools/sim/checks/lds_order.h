#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/sim/checks/counters.h"

namespace lockstep::sim {

// A memory instruction that touches LDS, and what its wave knows to be complete.
struct LdsAccessor {
  const Instruction* instruction = nullptr;
  int wave = 0;
  const Counters* counters = nullptr;  // Its last ticket is this instruction's.
  // What each wave had retired when it signalled the last barrier that this wave passed.
  std::span<const Tickets> published;
  bool may_overwrite_early = false;
};

// Finds LDS accesses that nothing orders. An access is ordered before another wave's only by a wait
// that retires it and then a barrier. That holds or fails whichever wave the simulator runs first.
class LdsOrder {
 public:
  LdsOrder(Arch arch, uint32_t bytes, int waves);

  // Names the instruction that makes the following accesses.
  void Begin(const LdsAccessor& accessor);

  void Read(int lane, uint32_t address, uint32_t bytes);

  // Unordered writes of one value agree on the result, so they are allowed.
  void Write(int lane, uint32_t address, uint32_t bytes, bool changes_value);

 private:
  // An access: ticket, wave and queue. 0 is none.
  using Tag = uint32_t;
  static constexpr uint32_t kRemembered = 64;

  [[nodiscard]] bool IsOrdered(Tag earlier) const;
  [[noreturn]] void RaiseUnordered(int lane, uint32_t cell, Tag earlier, const char* now,
                                   const char* before) const;
  void SplitCellsIfNeeded(uint32_t address, uint32_t bytes);

  Arch arch_;
  LdsAccessor accessor_;
  Tag tag_ = 0;
  Tag known_ordered_ = 0;
  int plane_ = 0;

  // A cell is a dword until something smaller is accessed, and then a byte.
  int cell_shift_ = 2;
  std::vector<Tag> writers_;
  // By cell, earlier writes of the same value, which may still land after the last.
  std::multimap<uint32_t, Tag> equal_writers_;
  // Reads since the last write. Each wave has a plane for LDS instructions and one for copies.
  std::vector<uint64_t> reading_planes_;
  std::vector<std::vector<Tag>> readers_;
  // For diagnoses: each wave's latest instructions, by queue and ticket.
  std::vector<std::array<std::array<std::pair<Tag, const Instruction*>, kRemembered>, kQueues>>
      recent_;
};

}  // namespace lockstep::sim
