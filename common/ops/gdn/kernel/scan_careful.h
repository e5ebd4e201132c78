// The scan's careful path, on which a workgroup computes again what did not come out finite.
//
// Sums in the matrix unit's order can overflow although the results fit. This path runs token by
// token on the vector units. Finite results keep their bits, which therefore still depend on no
// later token and no other value channel.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/scan_state.h"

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
  LOCKSTEP_DEVICE CarefulWave(const ScanParams& params, LdsAddress area,
                              const LdsBarrier& lds_barrier)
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

  LOCKSTEP_DEVICE void Run() {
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
            ReadValues(fresh.u, token) - Recall(snapshot, ReadKeys(fresh.w, sequence.head, token));
        const float weight = Mma::Exp2((last_gate - ReadScalar(fresh.g, token)) * fresh.g_to_log2);
        state_.AddOuterProduct(ReadKeys(fresh.k, sequence.key_head, token), v_new * weight);
        Repair(fresh.v_new, token, v_new);
      }
      if (AllAreSpoiled(Recall(state_, Keys(0)))) return;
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
  LOCKSTEP_DEVICE Sums Recall(const State& state, Keys keys) const {
    constexpr float kRoom = 4 * kKeyDim;
    return SumOverKeys(state.Times(keys * (1 / kRoom))) * kRoom;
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
