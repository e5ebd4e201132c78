// The gated delta net token by token: reproducible mode, and in every mode the decodes.
// docs/internals/reproducible.md gives the order of operations.
#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/functions.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/slots.h"
#include "common/ops/gdn/kernel/square.h"
#include "common/ops/gdn/kernel/token_gates.h"
#include "common/ops/gdn/kernel/token_loop.h"
#include "common/ops/gdn/kernel/token_state.h"
#include "common/ops/gdn/kernel/work.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(chip.h)
#include LOCKSTEP_CHIP_KERNELS(isa.h)

namespace lockstep::reproducible {
namespace {

using LOCKSTEP_CHIP::kWaveSize;
using LOCKSTEP_CHIP::kXcds;

template <typename Shape>
struct WholeOperator {
  static constexpr int kKeys = Shape::kKeys;
  using Scalars = gdn::TokenGates;
  using Held = State<kKeys, Shape::kValues>;

  LOCKSTEP_DEVICE Scalars ReadScalars(int token) const { return {gates, sequence, token}; }

  LOCKSTEP_DEVICE void Start() { state = mover.Receive(initial, fetched); }

  LOCKSTEP_DEVICE void Prepare(Token<Shape>& token, const Scalars& stored) const {
    token.scalars = {Exp2(stored.G(gates) * gdn::kLog2E), stored.Beta(gates)};
    if (normalises == 0) return;
    token.k = Normalised(token.k);
    token.probe = Normalised(token.probe);
  }

  LOCKSTEP_DEVICE void Begin(int /*first*/) const {}

  LOCKSTEP_DEVICE void Update(const Token<Shape>& token, Floats<Shape::kValues> recalled) {
    state.Add((token.values - recalled) * token.scalars[1], token.k);
  }
  LOCKSTEP_DEVICE Floats<Shape::kValues> Step(const Token<Shape>& token) {
    state.Scale(ForBroadcast(token.scalars[0]));
    Update(token, state.Times(token.k));
    return state.Times(token.probe) * scale;
  }

  // A token's steps depend on each other, so its output is found beside the next token's S k.
  template <typename Stage, typename Give>
  LOCKSTEP_DEVICE void StepThroughAll(const Stage& stage, const Give& give) {
    Token<Shape> now = stage.Read(0);
    Token<Shape> next = stage.Read(1);
    state.Scale(ForBroadcast(now.scalars[0]));
    Floats<Shape::kValues> recalled = state.Times(now.k);
    Unroll<Shape::kStaged - 1>([&](int i) __attribute__((flatten)) {
      Update(now, recalled);
      const auto updated = state;
      const Floats<kKeys> q = now.probe;
      now = next;
      LOCKSTEP_CHIP::WaitLds();  // Once, or the compiler would wait before each part's first use.
      if (i + 2 < Shape::kStaged) next = stage.Read(i + 2);
      state.Scale(ForBroadcast(now.scalars[0]));
      const auto both = Held::TimesBoth(state, now.k, updated, q);
      recalled = both.first;
      give(both.second * scale);
    });
    Update(now, recalled);
    give(state.Times(now.probe) * scale);
  }

  LOCKSTEP_DEVICE bool EndsRunsAtEachToken() const { return every == 1; }
  LOCKSTEP_DEVICE void End(int tokens) {
    if (checkpoints == 0) return;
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
  Shape::template Kept<int> checkpoints = params.checkpoints.width;
  Shape::template Kept<int> every = params.checkpoints.every.value;
  Shape::template Kept<int> normalises = params.normalises;
  Shape::template Kept<gdn::Gates> gates = params.gates;
  Shape::Mover::Fetched fetched = mover.Fetch(initial);
  Held state = {};
};

template <typename Shape>
struct ScanOperator {
  static constexpr int kKeys = Shape::kKeys;
  static constexpr int kValues = Shape::kValues;
  using Scalars = Pair;
  using Held = State<kKeys, kValues>;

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

  LOCKSTEP_DEVICE Floats<kValues> Update(const Token<Shape>& token, Floats<kValues> recalled) {
    const Floats<kValues> v_new = token.values - recalled;
    state.Add(v_new * token.scalars[0], token.k);
    return v_new;
  }
  LOCKSTEP_DEVICE Floats<kValues> Step(const Token<Shape>& token) {
    return Update(token, snapshot.Times(token.probe));
  }

  template <typename Stage, typename Give>
  LOCKSTEP_DEVICE void StepThroughAll(const Stage& stage, const Give& give) {
    Token<Shape> next[] = {stage.Read(0), stage.Read(1)};
    Unroll<Shape::kStaged / 2>([&](int pair) __attribute__((flatten)) {
      const Token<Shape> now[] = {next[0], next[1]};
      if (2 * pair + 2 < Shape::kStaged)
        Unroll<2>([&](int i) { next[i] = stage.Read(2 * pair + 2 + i); });
      const auto both = Held::TimesBoth(snapshot, now[0].probe, snapshot, now[1].probe);
      give(Update(now[0], both.first));
      give(Update(now[1], both.second));
    });
  }

  static constexpr bool EndsRunsAtEachToken() { return false; }
  LOCKSTEP_DEVICE void End(int /*tokens*/) const {}

  const gdn::ScanParams& params;
  const Sources& from;
  const gdn::Slots& slots;
  const Shape::Mover& mover;
  Held state = {};
  Held snapshot = {};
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
