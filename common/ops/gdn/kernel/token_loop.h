// The loop of the kernels that run token by token.
//
// A workgroup takes one sequence, with some value channels of one head's state in registers. Tokens
// pass through LDS a few at a time. A row of threads prepares each, once for all value channels.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/square.h"
#include "common/ops/gdn/kernel/token_state.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(chip.h)
#include LOCKSTEP_CHIP_KERNELS(isa.h)

namespace lockstep::reproducible {

using Pair = Floats<2>;

// A workgroup's sizes and its LDS.
template <int kKeyDim, int kSlice>
struct Shape {
  static constexpr int kKeys = kKeyDim / kSide;
  static constexpr int kValues = kSlice / kSide;
  // Decodes wait for memory, so they keep to the LDS and the registers with which many workgroups
  // fit a compute unit.
  static constexpr bool kFetchesAhead = kSlice != kGdnDecodeSlice;
  static constexpr int kStaged = kFetchesAhead ? kSide : 4;
  template <typename T>
  using Kept = std::conditional_t<kFetchesAhead, T, const T&>;
  using Mover = StateMover<kKeys, kValues, (LOCKSTEP_CHIP::kLdsBytes > 64 * 1024 ? 4 : 2),
                           LOCKSTEP_CHIP::LdsBarrier>;
  // A thread's values, and then the token's two scalars.
  static constexpr int kOthers = Max(2 * kValues, 4);
  using Others = Panel<kOthers>;

  static constexpr int kPanelBytes = kStaged * Panel<kKeys>::kPitch;
  static constexpr int kTokenBytes = 2 * kPanelBytes + kStaged * Others::kPitch;
  static constexpr int kBytes = kTokenBytes + Mover::kLdsBytes;
};

// What a step of the recurrence takes. `probe` is q or w.
template <typename Shape>
struct Token {
  Floats<Shape::kKeys> k;
  Floats<Shape::kKeys> probe;
  Floats<Shape::kValues> values;
  Pair scalars;
};

// The tensors that an operator's tokens come from. Copies, since every barrier would have the
// kernel's argument read and the addresses computed again.
struct Sources {
  // Tokens past the sequence's end repeat its last, and are not used.
  LOCKSTEP_DEVICE int Inside(int token) const { return Min(token, sequence.length - 1); }
  LOCKSTEP_DEVICE char* VectorOf(const gdn::Tensor& tensor, int head, int token) const {
    return const_cast<char*>(sequence.View(tensor, head, 0).origin) +
           int64_t{Inside(token)} * tensor.token_stride;
  }

  const gdn::Sequence& sequence;
  int first_column;
  DataType type;
  gdn::Tensor k;
  gdn::Tensor probe;
  int probe_head;
  gdn::Tensor values;
  gdn::Tensor output;
};

template <int kCount>
LOCKSTEP_DEVICE Floats<kCount> WidenHalves(DataType type, Registers<2 * kCount> words) {
  if (type == DataType::kBf16)
    return FloatsOf<kCount>([&](int i) { return gdn::WidenBf16(words, i); });
  return FloatsOf<kCount>(
      [&](int i) { return gdn::WidenHalf<DataType::kF16>(words[i / 2], i % 2); });
}

template <DataType kType, int kCount>
LOCKSTEP_DEVICE void StoreHalves(char* address, Floats<kCount> values) {
  Vector<uint16_t, kCount> halves;
  Unroll<kCount>([&](int i) { halves[i] = Narrow<kType>(values[i]); });
  WriteGlobal(address, halves);
}

// Brings tokens to LDS, one for each row of threads.
template <typename Shape, typename Operator>
class Stage {
  static constexpr int kKeys = Shape::kKeys;
  static constexpr int kValues = Shape::kValues;

 public:
  LOCKSTEP_DEVICE Stage(const Sources& from, LdsAddress lds, const Operator& op)
      : from_(from),
        op_(op),
        keys_{lds},
        probes_{lds + Shape::kPanelBytes},
        others_{lds + 2 * Shape::kPanelBytes} {}

  LOCKSTEP_DEVICE void Fetch(int first) {
    const gdn::Sequence& sequence = from_.sequence;
    const int token = first + ThreadRow();
    Unroll<kKeys / 4>([&](int i) {
      const int byte = 2 * KeyChannel(ThreadColumn(), 4 * i);
      SetPart(k_, i,
              ReadGlobal<Words<8>>(from_.VectorOf(from_.k, sequence.key_head, token) + byte));
      SetPart(probe_, i,
              ReadGlobal<Words<8>>(from_.VectorOf(from_.probe, from_.probe_head, token) + byte));
    });
    values_ = ReadRegisters<2 * kValues>(from_.VectorOf(from_.values, sequence.head, token) +
                                         2 * (from_.first_column + kValues * ThreadColumn()));
    scalars_ = op_.ReadScalars(from_.Inside(token));
  }

  LOCKSTEP_DEVICE void Commit() const {
    Token<Shape> token = {WidenHalves<kKeys>(from_.type, k_),
                          WidenHalves<kKeys>(from_.type, probe_),
                          WidenHalves<kValues>(from_.type, values_)};
    op_.Prepare(token, scalars_);
    keys_.Write(ThreadRow(), ThreadColumn(), token.k);
    probes_.Write(ThreadRow(), ThreadColumn(), token.probe);
    others_.Write(ThreadRow(), ThreadColumn(), FloatsOf<Shape::kOthers>([&](int i) {
                    return i < kValues ? token.values[i % kValues]
                                       : token.scalars[(i - kValues) % 2];
                  }));
  }

  // Both, in the waves that have a token.
  LOCKSTEP_DEVICE void Load(int first) {
    if (Uniform(ThreadRow()) >= Min(Shape::kStaged, from_.sequence.length - first)) return;
    Fetch(first);
    Commit();
  }

  LOCKSTEP_DEVICE Token<Shape> Read(int i) const {
    const Floats<Shape::kOthers> other = others_.Read(i, ThreadRow());
    return {keys_.Read(i, ThreadColumn()), probes_.Read(i, ThreadColumn()),
            FloatsOf<kValues>([&](int j) { return other[j]; }),
            Pair{other[kValues], other[kValues + 1]}};
  }

 private:
  const Sources& from_;
  const Operator& op_;
  Panel<kKeys> keys_;
  Panel<kKeys> probes_;
  Shape::Others others_;
  Words<2 * kKeys> k_;
  Words<2 * kKeys> probe_;
  Registers<2 * kValues> values_;
  Operator::Scalars scalars_;
};

// Each thread of a row gets one token's output.
template <typename Shape, typename Operator>
LOCKSTEP_DEVICE auto RunStagedTokens(const Stage<Shape, Operator>& stage, Operator& op, int first,
                                     int count) {
  constexpr int kStaged = Shape::kStaged;
  Floats<Shape::kValues> kept = 0;
  if (!Shape::kFetchesAhead || count < kStaged || op.EndsRunsAtEachToken()) {
#pragma nounroll
    for (int i = 0; i < count; ++i) {
      const auto output = op.Step(stage.Read(i));
      kept = i == ThreadColumn() ? output : kept;
      if (op.EndsRunsAtEachToken() || i + 1 == kStaged) op.End(first + i + 1);
    }
    return kept;
  }
  static_assert(!Shape::kFetchesAhead || kStaged == kSide, "The outputs must fill the row.");
  op.StepThroughAll(stage, [&](Floats<Shape::kValues> output) __attribute__((flatten)) {
    Unroll<Shape::kValues>([&](int i) { kept[i] = ShiftIntoRow(kept[i], output[i]); });
  });
  op.End(first + kStaged);
  return kept;
}

// The operator gives:
//   Scalars, ReadScalars(token)  what else a token has in memory
//   Start()                      receives the state, whose loads are under way
//   Prepare(token, scalars)      what is done once for all value channels
//   Begin(first)                 what precedes the tokens that are staged together
//   Step(token)                  the output, after it has updated the state
//   StepThroughAll(stage, give)  the same for a full stage; calls give(output) for each token
//   EndsRunsAtEachToken(), End(tokens)  what follows the staged tokens, or else each
template <typename Shape, typename Operator>
LOCKSTEP_DEVICE void RunRecurrence(const Sources& from, LdsAddress lds, Operator& op) {
  constexpr int kStaged = Shape::kStaged;
  const gdn::Sequence& sequence = from.sequence;
  Stage<Shape, Operator> stage(from, lds, op);
  stage.Load(0);
  op.Start();
#pragma nounroll
  for (int first = 0; first < sequence.length; first += kStaged) {
    LOCKSTEP_CHIP::LdsBarrier();
    if (Shape::kFetchesAhead) stage.Fetch(first + kStaged);
    op.Begin(first);
    const int count = Min(sequence.length - first, kStaged);
    const auto outputs = RunStagedTokens(stage, op, first, count);
    if (from.output.data != nullptr && ThreadColumn() < count) {
      char* const output = from.VectorOf(from.output, sequence.head, first + ThreadColumn()) +
                           2 * (from.first_column + Shape::kValues * ThreadRow());
      from.type == DataType::kF16 ? StoreHalves<DataType::kF16>(output, outputs)
                                  : StoreHalves<DataType::kBf16>(output, outputs);
    }
    if (first + kStaged >= sequence.length) break;
    LOCKSTEP_CHIP::LdsBarrier();
    Shape::kFetchesAhead ? stage.Commit() : stage.Load(first + kStaged);
  }
}

}  // namespace lockstep::reproducible
