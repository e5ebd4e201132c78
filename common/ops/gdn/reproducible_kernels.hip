// The reproducible gated delta net. docs/internals/reproducible.md gives the order of operations.
//
// A workgroup takes one sequence token by token, with 32 value channels of one head's state in
// registers. A row of threads has two of them, and each thread a sixteenth of the key channels.
// Tokens pass through LDS 16 at a time, one to each row of threads.
#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/functions.h"
#include "common/device/reproducible/square.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(chip.h)

namespace lockstep::reproducible {
namespace {

using LOCKSTEP_CHIP::kXcds;

using Pair = Floats<2>;
using Work = gdn::Work<kGdnSlice>;

// Tokens past the sequence's end repeat its last, and are not used.
LOCKSTEP_DEVICE char* VectorOf(const Work& work, const gdn::Tensor& tensor, int head, int token) {
  return const_cast<char*>(work.sequence.View(tensor, head, 0).origin) +
         int64_t{Min(token, work.sequence.length - 1)} * tensor.token_stride;
}

// 0 if the tensor is absent.
LOCKSTEP_DEVICE float ScalarOf(const Work& work, const gdn::Tensor& tensor, int token,
                               int channel = 0) {
  if (tensor.data == nullptr) return 0;
  return ReadGlobal<float>(VectorOf(work, tensor, work.sequence.head, token) + 4 * channel);
}

// A thread's entries of the state.
template <int kKeys>
struct State {
  LOCKSTEP_DEVICE Pair Times(Floats<kKeys> x) const {
    Pair acc = 0;
    Unroll<kKeys>(
        [&](int i) { acc = __builtin_elementwise_fma(entries[i], Pair(ForBroadcast(x, i)), acc); });
    return {SumAcrossRow(acc[0]), SumAcrossRow(acc[1])};
  }
  LOCKSTEP_DEVICE void Add(Pair update, Floats<kKeys> k) {
    Unroll<kKeys>([&](int i) {
      entries[i] = __builtin_elementwise_fma(update, Pair(ForBroadcast(k, i)), entries[i]);
    });
  }

  Pair entries[kKeys] = {};
};

// Moves a thread's entries between registers and the matrices in memory.
template <int kKeys>
class StateMemory {
 public:
  LOCKSTEP_DEVICE StateMemory(const gdn::Batch& batch, const gdn::States& states, const Work& work)
      : batch_(batch), states_(states), work_(work) {
    const int number = work.sequence.number;
    slot_ = states.indices == nullptr ? number : ReadConstant(states.indices, number);
  }

  LOCKSTEP_DEVICE State<kKeys> Initial() const {
    State<kKeys> state;
    if (states_.input == nullptr || !HasSlot()) return state;
    const char* const slot = states_.input + slot_ * states_.slot_stride;
    Unroll<2 * kKeys>([&](int i) {
      state.entries[i / 2][i % 2] =
          Type() == DataType::kF32 ? ReadGlobal<float>(slot + 4 * Element(i))
                                   : FloatFromBf16(ReadGlobal<uint16_t>(slot + 2 * Element(i)));
    });
    return state;
  }

  LOCKSTEP_DEVICE void StoreFinal(const State<kKeys>& state) const {
    if (states_.output == nullptr || !HasSlot()) return;
    StoreIn(states_.output + slot_ * states_.slot_stride, Type(), state);
  }

  // `matrices` has one for each head.
  LOCKSTEP_DEVICE void StoreIn(char* matrices, DataType type, const State<kKeys>& state) const {
    Unroll<2 * kKeys>([&](int i) {
      Store(matrices + Element(i) * SizeOf(type), type, state.entries[i / 2][i % 2]);
    });
  }

 private:
  LOCKSTEP_DEVICE bool HasSlot() const { return slot_ >= 0 && slot_ < states_.slots; }
  LOCKSTEP_DEVICE DataType Type() const {
    return states_.is_bf16 != 0 ? DataType::kBf16 : DataType::kF32;
  }

  LOCKSTEP_DEVICE unsigned Element(int i) const {
    const int key = ThreadColumn() * kKeys + i / 2;
    const int value = work_.first_column + 2 * ThreadRow() + i % 2;
    return work_.sequence.head * batch_.key_dim * batch_.value_dim +
           (states_.is_value_major != 0 ? value * batch_.key_dim + key
                                        : key * batch_.value_dim + value);
  }

  const gdn::Batch& batch_;
  const gdn::States& states_;
  const Work& work_;
  int slot_;
};

// What a step of the recurrence takes. `probe` is q or w.
template <int kKeys>
struct Token {
  Floats<kKeys> k;
  Floats<kKeys> probe;
  Pair values;
  Pair scalars;
};

// The tensors that an operator's tokens come from.
struct Sources {
  const gdn::Tensor& k;
  const gdn::Tensor& probe;
  int probe_head;
  const gdn::Tensor& values;
  const gdn::Tensor& output;
};

// The operator gives:
//   ReadScalars(token)   two numbers from memory
//   Prepare(token)       what is done once for all value channels
//   Begin(first)         what precedes each 16 tokens
//   Step(token)          the output, after it has updated the state
template <int kKeys, typename Operator>
LOCKSTEP_DEVICE void RunRecurrence(const Work& work, const Sources& from, Operator& op) {
  constexpr int kPanelBytes = kSide * Panel<kKeys>::kPitch;
  const Panel<kKeys> keys = {AllocateLds<2 * kPanelBytes + kSide * Panel<4>::kPitch>()};
  const Panel<kKeys> probes = {keys.At(kSide, 0)};
  const Panel<4> others = {probes.At(kSide, 0)};
  const gdn::Sequence& sequence = work.sequence;
  if (sequence.length == 0) return;

  Words<2 * kKeys> k;
  Words<2 * kKeys> probe;
  Words<4> values;
  Pair scalars;
  const auto fetch = [&](int token) {
    const int byte = 2 * kKeys * ThreadColumn();
    k = ReadGlobal<Words<2 * kKeys>>(VectorOf(work, from.k, sequence.key_head, token) + byte);
    probe = ReadGlobal<Words<2 * kKeys>>(VectorOf(work, from.probe, from.probe_head, token) + byte);
    values = ReadGlobal<Words<4>>(VectorOf(work, from.values, sequence.head, token) +
                                  2 * work.first_column + 4 * ThreadColumn());
    scalars = op.ReadScalars(token);
  };
  fetch(ThreadRow());
#pragma nounroll
  for (int first = 0; first < sequence.length; first += kSide) {
    Token<kKeys> staged = {WidenBf16<kKeys>(k), WidenBf16<kKeys>(probe), WidenBf16<2>(values),
                           scalars};
    op.Prepare(staged);
    LdsBarrier();
    keys.Write(ThreadRow(), ThreadColumn(), staged.k);
    probes.Write(ThreadRow(), ThreadColumn(), staged.probe);
    others.Write(ThreadRow(), ThreadColumn(),
                 {staged.values[0], staged.values[1], staged.scalars[0], staged.scalars[1]});
    LdsBarrier();
    fetch(first + kSide + ThreadRow());
    op.Begin(first);

    // Each thread of a row keeps one token's output.
    const int count = Min(sequence.length - first, kSide);
    Pair kept = 0;
#pragma unroll 2
    for (int i = 0; i < count; ++i) {
      const Floats<4> other = others.Read(i, ThreadRow());
      const Pair output = op.Step(
          {keys.Read(i, ThreadColumn()), probes.Read(i, ThreadColumn()), other.lo, other.hi});
      kept = i == ThreadColumn() ? output : kept;
    }
    if (from.output.data == nullptr || ThreadColumn() >= count) continue;
    Store(VectorOf(work, from.output, sequence.head, first + ThreadColumn()) +
              2 * work.first_column + 4 * ThreadRow(),
          DataType::kBf16, kept);
  }
}

template <int kKeys>
struct WholeOperator {
  LOCKSTEP_DEVICE Pair ReadScalars(int token) const {
    return {ScalarOf(work, params.g, token), ScalarOf(work, params.beta, token)};
  }

  LOCKSTEP_DEVICE void Prepare(Token<kKeys>& token) const {
    token.scalars[0] = Exp2(token.scalars[0] * gdn::kLog2E);
    if (params.normalises == 0) return;
    token.k = Normalised(token.k);
    token.probe = Normalised(token.probe);
  }

  LOCKSTEP_DEVICE void Begin(int /*first*/) const {}

  LOCKSTEP_DEVICE Pair Step(const Token<kKeys>& token) {
    Unroll<kKeys>([&](int i) { state.entries[i] *= token.scalars[0]; });
    state.Add((token.values - state.Times(token.k)) * token.scalars[1], token.k);
    return state.Times(token.probe) * params.scale;
  }

  static LOCKSTEP_DEVICE float SquaredLength(Floats<kKeys> x) {
    float squares = 0;
    Unroll<kKeys>([&](int i) { squares = __builtin_fmaf(x[i], x[i], squares); });
    return SumAcrossRow(squares);
  }

  static LOCKSTEP_DEVICE Floats<kKeys> Normalised(Floats<kKeys> x) {
    float square = SquaredLength(x) + gdn::kNormEpsilon;
    if (square == __builtin_inff()) [[unlikely]] {
      x *= gdn::kOverlongShrink;
      square = SquaredLength(x);
    }
    return x * Divide(1, SquareRoot(square));
  }

  const gdn::FusedParams& params;
  const Work& work;
  State<kKeys> state;
};

template <int kKeys>
struct ScanOperator {
  // Its own gate, and that of its chunk's last token.
  LOCKSTEP_DEVICE Pair ReadScalars(int token) const {
    return {ScalarOf(work, params.g, token), ScalarOf(work, params.g, token | (gdn::kChunk - 1))};
  }

  LOCKSTEP_DEVICE void Prepare(Token<kKeys>& token) const {
    token.scalars[0] = Exp2((token.scalars[1] - token.scalars[0]) * params.g_to_log2);
  }

  // A chunk starts with the snapshot, which its tokens read, and with all of its decay.
  LOCKSTEP_DEVICE void Begin(int first) {
    if (first % gdn::kChunk != 0) return;
    const gdn::Sequence& sequence = work.sequence;
    const int chunk =
        first / gdn::kChunk + (params.chunk_offsets == nullptr
                                   ? sequence.number * sequence.Chunks()
                                   : ReadConstant(params.chunk_offsets, sequence.number));
    if (chunk < params.h_chunks)
      memory.StoreIn(params.h + chunk * params.h_chunk_stride, DataType::kBf16, state);
    Unroll<2 * kKeys>([&](int i) {
      snapshot.entries[i / 2][i % 2] = FloatFromBf16(Bf16FromFloat(state.entries[i / 2][i % 2]));
    });
    const int last = first + gdn::kChunk - 1;
    const float decay = Exp2(ScalarOf(work, params.g, last) * params.g_to_log2);
    Unroll<kKeys>([&](int i) { state.entries[i] *= decay; });
    if (params.gk.data == nullptr) return;
    Unroll<kKeys>([&](int i) {
      state.entries[i] *=
          Exp2(ScalarOf(work, params.gk, last, ThreadColumn() * kKeys + i) * params.gk_to_log2);
    });
  }

  LOCKSTEP_DEVICE Pair Step(const Token<kKeys>& token) {
    const Pair v_new = token.values - snapshot.Times(token.probe);
    state.Add(v_new * token.scalars[0], token.k);
    return v_new;
  }

  const gdn::ScanParams& params;
  const Work& work;
  const StateMemory<kKeys>& memory;
  State<kKeys> state;
  State<kKeys> snapshot;
};

template <int kKeyDim>
LOCKSTEP_DEVICE void WholeWorkgroup(const gdn::FusedParams& params) {
  constexpr int kKeys = kKeyDim / kSide;
  const Work work = Work::Find<kXcds>(params.batch);
  const StateMemory<kKeys> memory(params.batch, params.states, work);
  WholeOperator<kKeys> op = {params, work, memory.Initial()};
  RunRecurrence<kKeys>(work, {params.k, params.q, work.sequence.key_head, params.v, params.o}, op);
  memory.StoreFinal(op.state);
}

template <int kKeyDim>
LOCKSTEP_DEVICE void ScanWorkgroup(const gdn::ScanParams& params) {
  constexpr int kKeys = kKeyDim / kSide;
  const Work work = Work::Find<kXcds>(params.batch);
  const StateMemory<kKeys> memory(params.batch, params.states, work);
  ScanOperator<kKeys> op = {params, work, memory, memory.Initial()};
  RunRecurrence<kKeys>(work, {params.k, params.w, work.sequence.head, params.u, params.v_new}, op);
  memory.StoreFinal(op.state);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(kThreads) reproducible_gdn_64(gdn::FusedParams params) {
  WholeWorkgroup<64>(params);
}
LOCKSTEP_KERNEL(kThreads) reproducible_gdn_128(gdn::FusedParams params) {
  WholeWorkgroup<128>(params);
}
LOCKSTEP_KERNEL(kThreads) reproducible_gdn_scan_64(gdn::ScanParams params) {
  ScanWorkgroup<64>(params);
}
LOCKSTEP_KERNEL(kThreads) reproducible_gdn_scan_128(gdn::ScanParams params) {
  ScanWorkgroup<128>(params);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::reproducible
