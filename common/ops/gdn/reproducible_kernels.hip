// The gated delta net token by token: reproducible mode, and in every mode the decodes.
// docs/internals/reproducible.md gives the order of operations.
//
// A workgroup takes one sequence, with some value channels of one head's state in registers. Tokens
// pass through LDS a few at a time. A row of threads prepares each, once for all value channels.
#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/functions.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/slots.h"
#include "common/ops/gdn/kernel/square.h"
#include "common/ops/gdn/kernel/token_gates.h"
#include "common/ops/gdn/kernel/token_state.h"
#include "common/ops/gdn/kernel/work.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(chip.h)
#include LOCKSTEP_CHIP_KERNELS(isa.h)

namespace lockstep::reproducible {
namespace {

using LOCKSTEP_CHIP::kLdsBytes;
using LOCKSTEP_CHIP::kWaveSize;
using LOCKSTEP_CHIP::kXcds;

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
  using Mover =
      StateMover<kKeys, kValues, (kLdsBytes > 64 * 1024 ? 4 : 2), LOCKSTEP_CHIP::LdsBarrier>;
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
  const auto step = [&](int i, const Token<Shape>& token) __attribute__((flatten)) {
    const auto output = op.Step(token);
    kept = i == ThreadColumn() ? output : kept;
  };
  if (!Shape::kFetchesAhead || count < kStaged || op.EndsRunsAtEachToken()) {
#pragma nounroll
    for (int i = 0; i < count; ++i) {
      step(i, stage.Read(i));
      if (op.EndsRunsAtEachToken() || i + 1 == kStaged) op.End(first + i + 1);
    }
    return kept;
  }
  // A token's steps depend on each other, so two tokens fill each other's gaps.
  Token<Shape> next[] = {stage.Read(0), stage.Read(1)};
  Unroll<kStaged / 2>([&](int pair) __attribute__((flatten)) {
    const Token<Shape> now[] = {next[0], next[1]};
    if (2 * pair + 2 < kStaged) Unroll<2>([&](int i) { next[i] = stage.Read(2 * pair + 2 + i); });
    SchedBarrier();
    Unroll<2>([&](int i) __attribute__((flatten)) { step(2 * pair + i, now[i]); });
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

template <typename Shape>
struct WholeOperator {
  static constexpr int kKeys = Shape::kKeys;
  using Scalars = gdn::TokenGates;

  LOCKSTEP_DEVICE Scalars ReadScalars(int token) const { return {gates, sequence, token}; }

  LOCKSTEP_DEVICE void Start() { state = mover.Receive(initial, fetched); }

  LOCKSTEP_DEVICE void Prepare(Token<Shape>& token, const Scalars& stored) const {
    token.scalars = {Exp2(stored.G(gates) * gdn::kLog2E), stored.Beta(gates)};
    if (params.normalises == 0) return;
    token.k = Normalised(token.k);
    token.probe = Normalised(token.probe);
  }

  LOCKSTEP_DEVICE void Begin(int /*first*/) const {}

  LOCKSTEP_DEVICE Floats<Shape::kValues> Step(const Token<Shape>& token) {
    state.Scale(ForBroadcast(token.scalars[0]));
    state.Add((token.values - state.Times(token.k)) * token.scalars[1], token.k);
    return state.Times(token.probe) * scale;
  }

  LOCKSTEP_DEVICE bool EndsRunsAtEachToken() const { return params.checkpoints.every.value == 1; }
  LOCKSTEP_DEVICE void End(int tokens) {
    if (params.checkpoints.width == 0) return;
    mover.Store(gdn::CheckpointAfter(FreshKernelArgument<gdn::WholeParams>(), sequence, tokens),
                state);
  }

  static LOCKSTEP_DEVICE Floats<kKeys> Normalised(Floats<kKeys> x) {
    float square = Dot<kKeys>(x, x) + gdn::kNormEpsilon;
    if (square == __builtin_inff()) [[unlikely]] {
      x *= gdn::kOverlongShrink;
      square = Dot<kKeys>(x, x);
    }
    return x * ForBroadcast(gdn::InverseRoot(square));
  }

  const gdn::WholeParams& params;
  const gdn::Sequence& sequence;
  const Shape::Mover& mover;
  gdn::StateMatrix initial;
  float scale = params.scale;
  Shape::template Kept<gdn::Gates> gates = params.gates;
  Shape::Mover::Fetched fetched = mover.Fetch(initial);
  State<kKeys, Shape::kValues> state = {};
};

template <typename Shape>
struct ScanOperator {
  static constexpr int kKeys = Shape::kKeys;
  static constexpr int kValues = Shape::kValues;
  using Scalars = Pair;

  // 0 if the tensor is absent.
  LOCKSTEP_DEVICE float ScalarOf(const gdn::Tensor& tensor, int token, int channel = 0) const {
    if (tensor.data == nullptr) return 0;
    return ReadGlobal<float>(from.VectorOf(tensor, from.sequence.head, token) + 4 * channel);
  }

  // Its own gate, and that of its chunk's last token.
  LOCKSTEP_DEVICE Pair ReadScalars(int token) const {
    return {ScalarOf(params.g, token), ScalarOf(params.g, token | (gdn::kChunk - 1))};
  }

  LOCKSTEP_DEVICE void Start() { state = mover.Receive(slots.Input(), mover.Fetch(slots.Input())); }

  LOCKSTEP_DEVICE void Prepare(Token<Shape>& token, Pair gates) const {
    token.scalars = Exp2((gates[1] - gates[0]) * params.g_to_log2);
  }

  // A chunk starts with the snapshot, which its tokens read, and with all of its decay.
  LOCKSTEP_DEVICE void Begin(int first) {
    if (first % gdn::kChunk != 0) return;
    const gdn::Sequence& sequence = from.sequence;
    const int chunk =
        first / gdn::kChunk + (params.chunk_offsets == nullptr
                                   ? sequence.number * sequence.Chunks()
                                   : ReadConstant(params.chunk_offsets, sequence.number));
    if (chunk < params.h_chunks) {
      const int64_t in_chunk = int64_t{sequence.head} * 2 * kSide * kKeys * params.batch.value_dim;
      mover.Store({params.h + (chunk * params.h_chunk_stride + in_chunk), true,
                   params.states.is_value_major != 0},
                  state);
    }
    Unroll<kValues * kKeys>([&](int i) {
      snapshot.columns[i / kKeys][i % kKeys] =
          FloatFromBf16(Bf16FromFloat(state.columns[i / kKeys][i % kKeys]));
    });
    const int last = first + gdn::kChunk - 1;
    state.Scale(ForBroadcast(Exp2(ScalarOf(params.g, last) * params.g_to_log2)));
    if (params.gk.data == nullptr) return;
    state.Scale(FloatsOf<kKeys>([&](int i) {
      return Exp2(ScalarOf(params.gk, last, KeyChannel(ThreadColumn(), i)) * params.gk_to_log2);
    }));
  }

  LOCKSTEP_DEVICE Floats<kValues> Step(const Token<Shape>& token) {
    const Floats<kValues> v_new = token.values - snapshot.Times(token.probe);
    state.Add(v_new * token.scalars[0], token.k);
    return v_new;
  }

  static constexpr bool EndsRunsAtEachToken() { return false; }
  LOCKSTEP_DEVICE void End(int /*tokens*/) const {}

  const gdn::ScanParams& params;
  const Sources& from;
  const gdn::Slots& slots;
  const Shape::Mover& mover;
  State<kKeys, kValues> state = {};
  State<kKeys, kValues> snapshot = {};
};

template <int kKeyDim, int kSlice>
LOCKSTEP_DEVICE void WholeWorkgroup() {
  using Sizes = Shape<kKeyDim, kSlice>;
  PrefetchKernelArgument<sizeof(gdn::WholeParams)>();
  const auto& params = KernelArgument<gdn::WholeParams>();
  const auto item = gdn::GridItem::Find<kXcds>(params.grid);
  if (item.place >= params.grid.places) return;
  const auto sequence = gdn::Sequence::Find(params.batch, item.place, item.head);
  const gdn::StateMatrix initial = gdn::InitialState(params, sequence);
  if (sequence.length > params.longest_decode) return;

  const LdsAddress lds = AllocateLds<Sizes::kBytes>();
  const int first_column = item.slice * kSlice;
  const typename Sizes::Mover mover(params.batch.value_dim, first_column, lds + Sizes::kTokenBytes);
  WholeOperator<Sizes> op = {params, sequence, mover, initial};
  const DataType type = params.is_f16 != 0 ? DataType::kF16 : DataType::kBf16;
  RunRecurrence<Sizes>(
      {sequence, first_column, type, params.k, params.q, sequence.key_head, params.v, params.o},
      lds, op);
  mover.Store(gdn::FinalState(FreshKernelArgument<gdn::WholeParams>(), sequence), op.state);
}

template <int kKeyDim, int kSlice>
LOCKSTEP_DEVICE void ScanWorkgroup(const gdn::ScanParams& params) {
  using Sizes = Shape<kKeyDim, kSlice>;
  const auto [sequence, first_column] = gdn::Work<kSlice>::template Find<kXcds>(params.batch);
  const LdsAddress lds = AllocateLds<Sizes::kBytes>();
  const typename Sizes::Mover mover(params.batch.value_dim, first_column, lds + Sizes::kTokenBytes);
  const gdn::Slots slots(params.batch, params.states, sequence);
  const Sources from = {sequence, first_column,  DataType::kBf16, params.k,
                        params.w, sequence.head, params.u,        params.v_new};
  ScanOperator<Sizes> op = {params, from, slots, mover};
  RunRecurrence<Sizes>(from, lds, op);
  mover.Store(slots.Output(), op.state);
}

// Four decodes on a compute unit keep memory busy, and divide a batch that is a power of two
// evenly.
constexpr int WavesPerSimd(int key_dim, int slice) {
  return (slice == kGdnDecodeSlice && key_dim < 256 ? 4 : 1) * 64 / kWaveSize;
}

}  // namespace

#define LOCKSTEP_DEFINE_TOKEN_KERNEL(name, key_dim, slice)                                    \
  LOCKSTEP_KERNEL(kThreads)                                                                   \
  __attribute__((                                                                             \
      amdgpu_waves_per_eu(WavesPerSimd(key_dim, slice), WavesPerSimd(128, kGdnDecodeSlice)))) \
  name(gdn::WholeParams /*params*/) {                                                         \
    WholeWorkgroup<key_dim, slice>();                                                         \
  }
#define LOCKSTEP_DEFINE_TOKEN_SCAN_KERNEL(name, key_dim, slice) \
  LOCKSTEP_KERNEL(kThreads) name(gdn::ScanParams params) { ScanWorkgroup<key_dim, slice>(params); }

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_GDN_TOKEN_KERNELS(LOCKSTEP_DEFINE_TOKEN_KERNEL)
LOCKSTEP_GDN_TOKEN_SCAN_KERNELS(LOCKSTEP_DEFINE_TOKEN_SCAN_KERNEL)
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::reproducible
