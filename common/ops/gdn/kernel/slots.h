// Where one head of one sequence has its states in the caller's pools. Null stands for zeros, or
// for a state that is not wanted.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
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
    if (entry >= table.width || OwnSlot() == kNoSlot) return In(nullptr, 0);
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
  static constexpr int kNoSlot = -1;

  LOCKSTEP_DEVICE int OwnSlot() const {
    if (states_.indices == nullptr) return sequence_.number;
    const int slot = ReadConstant(states_.indices, sequence_.number * states_.index_stride);
    return slot >= least_index_ && slot < states_.slots ? slot : kNoSlot;
  }
  LOCKSTEP_DEVICE StateMatrix InOwnSlot(char* pool) const {
    const int slot = OwnSlot();
    return In(slot == kNoSlot ? nullptr : pool, slot * states_.slot_stride);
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

// For a sequence that may have a checkpoint after each token. One of those may have its own slot.
LOCKSTEP_DEVICE StateMatrix FinalState(const WholeParams& params, const Sequence& sequence) {
  const Checkpoints& table = params.checkpoints;
  const Slots slots = SlotsOf(params, sequence);
  StateMatrix state = slots.Output();
  if (table.every.value != 1 || sequence.length > table.width) return state;
#pragma nounroll
  for (int entry = 0; entry < Max(sequence.length, 1) && state.data != nullptr; ++entry) {
    if (slots.Checkpoint(table, entry).data == state.data) state.data = nullptr;
  }
  return state;
}

}  // namespace lockstep::gdn
