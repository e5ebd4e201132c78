// The reads of a feed whose LDS has whole chunks, in a ring of slots. The chip adds the copies, the
// barrier, and the transposing read of k.
#pragma once

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/columns.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/records.h"

namespace lockstep::gdn {

template <typename Mma, SlotLayout kSlot, TileLayout kKeyPanel, TileLayout kValueTile>
class SlotReader {
 public:
  static constexpr int kPanel = kKeyPanel.row_bytes / 2;
  static constexpr bool kHasSteps = false;

  LOCKSTEP_DEVICE explicit SlotReader(const Place<Mma::kLayout>& place) : place_(place) {}

  static LOCKSTEP_DEVICE void StartStep() {}
  LOCKSTEP_DEVICE void ForgetAddresses() { slot_ = Pinned(slot_); }

  LOCKSTEP_DEVICE Mma::Operand KeyRows(int panel, int token_tile, int fragment) const {
    return ReadKeyFragment<Mma, kPanel>(Panel(0, panel), place_, token_tile, fragment);
  }
  LOCKSTEP_DEVICE Mma::Operand QueryRows(int panel, int token_tile, int fragment) const {
    return ReadKeyFragment<Mma, kPanel>(Panel(kSlot.queries, panel), place_, token_tile, fragment);
  }
  LOCKSTEP_DEVICE auto FactorTile(Factor factor, int row, int column) const {
    return FactorPlan::Read(slot_ + kSlot.factors + factor * FactorPlan::kBytes, place_, row,
                            column);
  }
  LOCKSTEP_DEVICE LdsAddress Scales() const { return slot_ + kSlot.scales; }
  LOCKSTEP_DEVICE auto Values() const { return SlotRows<kValueTile>{slot_, kSlot.values}; }

 protected:
  LOCKSTEP_DEVICE SlotRows<kKeyPanel> Panel(int first, int panel) const {
    return {slot_, first + panel * kKeyPanel.Bytes()};
  }

  const Place<Mma::kLayout>& place_;
  LdsAddress slot_ = 0;
};

}  // namespace lockstep::gdn
