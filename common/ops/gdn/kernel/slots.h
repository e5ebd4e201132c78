// Where one head of one sequence has its states in the caller's pools. Null stands for zeros, or
// for a state that is not wanted.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"

namespace lockstep::gdn {

// One head's state in memory.
struct StateMatrix {
  char* data = nullptr;
  bool is_bf16 = false;
  bool is_value_major = false;
};

// An index outside its pool counts as padding.
class Slots {
 public:
  LOCKSTEP_DEVICE Slots(const Batch& batch, const States& states, const Sequence& sequence,
                        int least_index = 0)
      : states_(states),
        sequence_(sequence),
        least_index_(least_index),
        in_slot_(int64_t{sequence.head} *
                 (batch.key_dim * batch.value_dim * (states.is_bf16 != 0 ? 2 : 4))) {}

  LOCKSTEP_DEVICE StateMatrix Input() const { return InOwnSlot(const_cast<char*>(states_.input)); }
  LOCKSTEP_DEVICE StateMatrix Output() const { return InOwnSlot(states_.output); }

  LOCKSTEP_DEVICE StateMatrix Checkpoint(const Checkpoints& table, int entry) const {
    if (entry >= table.width) return In(nullptr, 0);
    const bool is_consecutive = table.is_consecutive != 0;
    const int index =
        ReadConstant(table.indices, sequence_.number * table.row_stride +
                                        (is_consecutive ? 0 : entry * table.entry_stride));
    const int64_t slot = is_consecutive ? int64_t{index} * table.width + entry : index;
    const bool exists = index >= least_index_ && slot < table.slots;
    return In(exists ? table.states : nullptr, slot * table.slot_stride);
  }

  // The head's matrix in the slot at that offset.
  LOCKSTEP_DEVICE StateMatrix In(char* pool, int64_t offset) const {
    return {pool == nullptr ? nullptr : pool + (offset + in_slot_), states_.is_bf16 != 0,
            states_.is_value_major != 0};
  }

 private:
  LOCKSTEP_DEVICE StateMatrix InOwnSlot(char* pool) const {
    if (states_.indices == nullptr) return In(pool, sequence_.number * states_.slot_stride);
    const int slot = ReadConstant(states_.indices, sequence_.number * states_.index_stride);
    const bool exists = slot >= least_index_ && slot < states_.slots;
    return In(exists ? pool : nullptr, slot * states_.slot_stride);
  }

  const States& states_;
  const Sequence& sequence_;
  int least_index_;
  int64_t in_slot_;
};

LOCKSTEP_DEVICE Slots SlotsOf(const WholeParams& params, const Sequence& sequence) {
  return {params.batch, params.states, sequence, params.least_index};
}

LOCKSTEP_DEVICE StateMatrix InitialState(const WholeParams& params, const Sequence& sequence) {
  const Checkpoints& table = params.checkpoints;
  const Slots slots = SlotsOf(params, sequence);
  const int accepted = table.accepted == nullptr
                           ? 0
                           : ReadConstant(table.accepted, sequence.number * table.accepted_stride);
  StateMatrix state = accepted > 0 ? slots.Checkpoint(table, accepted - 1) : slots.Input();
  if (params.has_initial_state != nullptr &&
      Uniform(ReadConstant(params.has_initial_state, sequence.number)) == 0) {
    state.data = nullptr;
  }
  return state;
}

// The checkpoint after so many tokens, which are at least 1.
LOCKSTEP_DEVICE StateMatrix CheckpointAfter(const WholeParams& params, const Sequence& sequence,
                                            int tokens) {
  const Checkpoints& table = params.checkpoints;
  const bool exists = table.every.Remainder(tokens) == 0 &&
                      (table.every.value > 1 || sequence.length <= table.width);
  return SlotsOf(params, sequence)
      .Checkpoint(table, exists ? table.every.Quotient(tokens) - 1 : table.width);
}

}  // namespace lockstep::gdn
