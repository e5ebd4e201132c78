// The careful path, on which a workgroup computes again what did not come out finite.
//
// The chunked form multiplies q and k before it normalises them, and sums in the matrix unit's
// order, so it can overflow although the recurrence does not. This path runs the recurrence token
// by token on the vector units. Finite results keep their bits, which therefore still depend on no
// later token and no other value channel.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/state.h"

namespace lockstep::gdn {

// All four waves run it together, each with its usual part of the state. It reads the kernel's
// argument anew wherever it needs it, since there are not the scalar registers to keep it.
template <typename Mma, int kSlice, int kXcds, typename LdsBarrier>
class CarefulWave {
  using State = WaveState<Mma, kSlice>;
  using Keys = State::Keys;
  using Sums = Vector<float, 4>;
  static constexpr int kTiles = State::kTiles;
  static constexpr int kRun = State::kRun;
  static constexpr int kWaveSize = Mma::kLayout.wave_size;

 public:
  template <typename Params>
  LOCKSTEP_DEVICE CarefulWave(const Params& params, LdsAddress area, const LdsBarrier& lds_barrier)
      : batch_(params.batch),
        work_(Work<kSlice>::template Find<kXcds>(batch_)),
        state_(batch_, params.states, work_, place_),
        area_(area),
        lds_barrier_(lds_barrier) {
    state_.LoadInitial();
  }

  // After a run. `chunked` is what the main loop made of the state.
  LOCKSTEP_DEVICE void StoreFinalState(const State& chunked) {
    state_.PreferFinite(chunked);
    state_.StoreFinal();
  }

  LOCKSTEP_DEVICE void RunFused() {
    const int key_head = work_.sequence.key_head;
#pragma nounroll
    for (int token = 0; token < work_.sequence.length; ++token) {
      const auto& params = FreshKernelArgument<FusedParams>();
      Keys k = ReadKeys(params.k, key_head, token);
      Keys q = ReadKeys(params.q, key_head, token);
      const Sums v = ReadValues(params.v, token);
      const float beta = ReadScalar(params.beta, token);
      const float decay = Mma::Exp2(ReadScalar(params.g, token) * kLog2E);
      if (params.normalises != 0) Normalise(k, q);
      state_.Decay([&](int) { return decay; });
      const Sums updates = (v - Product(state_, k)) * beta;
      state_.AddOuterProduct(k, updates);
      if (AllAreSpoiled(updates)) return;
      Repair(params.o, token, Product(state_, q) * params.scale);
    }
  }

  LOCKSTEP_DEVICE void RunScan() {
    const Sequence& sequence = work_.sequence;
#pragma nounroll
    for (int chunk = 0; chunk < sequence.Chunks(); ++chunk) {
      const auto& params = FreshKernelArgument<ScanParams>();
      const Buffer h = Snapshots(params, sequence).Of(chunk);
      State stored = state_;
      stored.LoadBf16(h);
      State snapshot = state_;
      snapshot.PreferFinite(stored);
      snapshot.StoreBf16(h);

      const int last = chunk * kChunk + sequence.LastToken(chunk);
      const float last_gate = ReadScalar(params.g, last);
      const float decay = Mma::Exp2(last_gate * params.g_to_log2);
      const GlobalRows gk = RowOf(params.gk, sequence.head, 4 * batch_.key_dim, last);
      state_.Decay([&](int element) {
        const int key = state_.first_key() + State::KeyOffset(element);
        return decay * Mma::Exp2(BitCast<float>(gk.Read<4>({0, 4 * key})) * params.gk_to_log2);
      });
#pragma nounroll
      for (int token = chunk * kChunk; token <= last; ++token) {
        const auto& fresh = FreshKernelArgument<ScanParams>();
        const Sums v_new =
            ReadValues(fresh.u, token) - Product(snapshot, ReadKeys(fresh.w, sequence.head, token));
        const float weight = Mma::Exp2((last_gate - ReadScalar(fresh.g, token)) * fresh.g_to_log2);
        state_.AddOuterProduct(ReadKeys(fresh.k, sequence.key_head, token), v_new * weight);
        Repair(fresh.v_new, token, v_new);
      }
      if (AllAreSpoiled(Product(state_, Keys(0)))) return;
    }
  }

 private:
  // An absent tensor reads as zeros and drops what is written.
  LOCKSTEP_DEVICE GlobalRows RowOf(const Tensor& tensor, int head, int row_bytes, int token) const {
    const GlobalView view =
        work_.sequence.View(tensor, head, tensor.data == nullptr ? 0 : row_bytes);
    return {view.From({token, 0})};
  }
  LOCKSTEP_DEVICE GlobalRows ValuesOf(const Tensor& tensor, int token) const {
    return RowOf(tensor, work_.sequence.head, 2 * batch_.value_dim, token);
  }
  LOCKSTEP_DEVICE Coord ValuePlace(int tile) const {
    return {0, 2 * (work_.first_column + kTiles * place_.index + tile)};
  }

  LOCKSTEP_DEVICE float ReadScalar(const Tensor& tensor, int token) const {
    return BitCast<float>(RowOf(tensor, work_.sequence.head, 4, token).template Read<4>({0, 0}));
  }

  LOCKSTEP_DEVICE Keys ReadKeys(const Tensor& tensor, int head, int token) const {
    const GlobalRows row = RowOf(tensor, head, 2 * batch_.key_dim, token);
    Keys keys;
    Unroll<2>([&](int run) {
      const auto words =
          row.Read<2 * kRun>({0, 2 * (state_.first_key() + State::KeyOffset(run * kRun))});
      Unroll<kRun>([&](int i) { keys[run * kRun + i] = WidenBf16(words, i); });
    });
    return keys;
  }

  LOCKSTEP_DEVICE Sums ReadValues(const Tensor& tensor, int token) const {
    Sums values = 0;
    Unroll<kTiles>([&](int tile) {
      values[tile] = WidenBf16(ValuesOf(tensor, token).template Read<2>(ValuePlace(tile)), 0);
    });
    return values;
  }

  // The lane that stored a value does it, so no barrier is needed.
  LOCKSTEP_DEVICE void Repair(const Tensor& tensor, int token, Sums values) const {
    if (static_cast<unsigned>(token % kChunk - place_.FirstToken()) >= kRun) return;
    const Sums stored = ReadValues(tensor, token);
    Unroll<kTiles>([&](int tile) {
      if (IsFinite(stored[tile]) || !IsFinite(values[tile])) return;
      ValuesOf(tensor, token)
          .template Write<2>(ValuePlace(tile), Words<4>{Mma::Narrow(values[tile], 0)});
    });
  }

  // Over the lanes of all waves that have this lane's value channels, in one order for all.
  LOCKSTEP_DEVICE Sums SumOverKeys(Sums part) const {
    lds_barrier_();
    WriteLds(area_ + kChunkBytes * (place_.wave * kWaveSize + place_.lane), part);
    lds_barrier_();
    Sums sums = 0;
#pragma unroll 4
    for (int other = 0; other < kWaves * kWaveSize; other += kTile) {
      sums += BitCast<Sums>(ReadLds<kChunkBytes>(area_ + kChunkBytes * (other + place_.index)));
    }
    return sums;
  }

  // With room to spare, so that no order of the sum overflows where another would not.
  LOCKSTEP_DEVICE Sums Product(const State& state, Keys keys) const {
    constexpr float kRoom = 4 * kKeyDim;
    return SumOverKeys(state.Times(keys * (1 / kRoom))) * kRoom;
  }

  LOCKSTEP_DEVICE void Normalise(Keys& k, Keys& q) const {
    Sums squares = 0;
    Unroll<2 * kRun>([&](int i) {
      const Sums x = {k[i], k[i] * kOverlongShrink, q[i], q[i] * kOverlongShrink};
      squares = __builtin_elementwise_fma(x, x, squares);
    });
    squares = SumOverKeys(squares);
    const auto normalised = [](Keys x, float square, float shrunk_square) {
      const bool fits = IsFinite(square);
      return x * (fits ? 1 : kOverlongShrink) *
             Mma::InverseRoot(fits ? square + kNormEpsilon : shrunk_square);
    };
    k = normalised(k, squares[0], squares[1]);
    q = normalised(q, squares[2], squares[3]);
  }

  // A column of the state never recovers, so NaN inputs end the path early. Every wave has the same
  // sums, and so the same answer.
  static LOCKSTEP_DEVICE bool AllAreSpoiled(Sums columns) {
    bool has_finite = false;
    Unroll<kTiles>([&](int tile) { has_finite |= IsFinite(columns[tile]); });
    return !AnyLane(has_finite);
  }

  const Batch& batch_;
  Work<kSlice> work_;
  // Pinned, or addresses that the main loop's prologue has too would stay in registers.
  Place<Mma::kLayout> place_ = {.lane = PinnedPerLane(LaneId<kWaveSize>())};
  State state_;
  LdsAddress area_;
  const LdsBarrier& lds_barrier_;
};

}  // namespace lockstep::gdn
