// What a wave computes for one chunk of the scan, as pieces that each chip's loop places among its
// copies and barriers. Tokens past a sequence's end arrive as zeros.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/scan_careful.h"
#include "common/ops/gdn/kernel/scan_state.h"

namespace lockstep::gdn {

// A chunk of the scan has two steps, each of which starts by collecting and ends by publishing:
//   v_new = u - w S, and the updates are v_new E(g_L - g), for the wave's tokens
//   S = S E(g_L) E(gk_L) + k^T updates, for the wave's key channels
template <typename Mma, int kSlice, int kXcds>
class ScanWave : public RecurrentWave<Mma, kSlice, kXcds> {
  using Base = RecurrentWave<Mma, kSlice, kXcds>;
  using Base::kRun, Base::kTiles, Base::place_, Base::state_, Base::work_;

 public:
  struct Gates {
    Words<4> tokens[kRun];
    Words<4> last;
  };
  // The last token's, for the lane's key channels.
  struct KeyGates {
    Words<16> quads[kRun / 2];
  };

  LOCKSTEP_DEVICE ScanWave(const ScanParams& params, LdsAddress exchange)
      : Base(params.batch, params.states, exchange),
        params_(params),
        low_updates_(exchange + Base::kLastExchange, place_),
        snapshots_(params, work_.sequence) {}

  LOCKSTEP_DEVICE bool HasKeyGates() const { return params_.gk.data != nullptr; }

  LOCKSTEP_DEVICE GlobalView K(int chunk) const {
    return AtChunk(work_.sequence.View(params_.k, work_.sequence.key_head, KeyBytes()), chunk);
  }
  LOCKSTEP_DEVICE GlobalView W(int chunk) const {
    return AtChunk(HeadView(params_.w, KeyBytes()), chunk);
  }
  LOCKSTEP_DEVICE GlobalView U(int chunk) const { return AtChunk(work_.Values(params_.u), chunk); }
  LOCKSTEP_DEVICE GlobalView G(int chunk) const {
    return AtChunk(HeadView(params_.g, params_.g.data == nullptr ? 0 : 4), chunk);
  }
  // One row: that of the chunk's last token.
  LOCKSTEP_DEVICE GlobalView Gk(int chunk) const {
    GlobalView view = AtChunk(HeadView(params_.gk, 2 * KeyBytes()), chunk)
                          .From({work_.sequence.LastToken(chunk), 0});
    view.rows = chunk < this->Chunks() ? 1 : 0;
    return view;
  }

  template <typename Rows>
  LOCKSTEP_DEVICE Gates ReadGates(const Rows& from, int chunk) const {
    Gates gates;
    Unroll<kRun>([&](int row) {
      gates.tokens[row] = from.template Read<4>({place_.FirstToken(), 0}, {row, 0});
    });
    gates.last = from.template Read<4>({work_.sequence.LastToken(chunk) & (kChunk - 1), 0});
    return gates;
  }

  template <typename Rows>
  LOCKSTEP_DEVICE KeyGates ReadKeyGates(const Rows& from) const {
    KeyGates gates;
    Unroll<kRun / 2>([&](int quad) {
      gates.quads[quad] = from.template Read<16>({0, 4 * state_.first_key()},
                                                 {0, 4 * Base::State::KeyOffset(4 * quad)});
    });
    return gates;
  }

  // Right after PublishState(), so that the state is rounded once.
  LOCKSTEP_DEVICE void StoreSnapshot(int chunk) const { state_.StoreBf16(snapshots_.Of(chunk)); }

  // Decays the state, and notes how far each token's update will.
  LOCKSTEP_DEVICE void ApplyGates(const Gates& gates) {
    const auto last = BitCast<float>(gates.last);
    Unroll<kRun>([&](int row) {
      const auto bits = BitCast<uint32_t>(
          Mma::Exp2((last - BitCast<float>(gates.tokens[row])) * params_.g_to_log2));
      // An exponential is not negative, so this makes any NaN canonical.
      constexpr uint32_t kNan = 0x7FC00000;
      token_decay_[row] = BitCast<float>(bits < kNan ? bits : kNan);
    });
    const float decay = Mma::Exp2(last * params_.g_to_log2);
    state_.Decay([&](int) { return decay; });
  }

  LOCKSTEP_DEVICE void ApplyKeyGates(const KeyGates& gates) {
    state_.Decay([&](int element) {
      return Mma::Exp2(BitCast<float>(gates.quads[element / 4][element % 4]) * params_.gk_to_log2);
    });
  }

  LOCKSTEP_DEVICE void MultiplyWS(const Base::KeyRows& w) {
    Unroll<kTiles>([&](int tile) { MultiplyWS(w, tile); });
  }
  LOCKSTEP_DEVICE void MultiplyWS(const Base::KeyRows& w, int tile) {
    v_new_[tile] = this->shared_state_.Multiply(w.fragments, tile);
  }

  LOCKSTEP_DEVICE void PublishUpdates(const Base::Values& u) {
    Unroll<kTiles>([&](int tile) { PublishUpdates(u, tile); });
  }
  LOCKSTEP_DEVICE void PublishUpdates(const Base::Values& u, int tile) {
    Unroll<kRun>(
        [&](int row) { v_new_[tile][row] = this->ValueOf(u, row, tile) - v_new_[tile][row]; });
    const auto update = [&](int row) { return v_new_[tile][row] * token_decay_[row]; };
    this->updates_.Publish(tile, Truncated<kRun>(update));
    low_updates_.Publish(tile,
                         Truncated<kRun>([&](int row) { return CutOffByTruncation(update(row)); }));
  }
  LOCKSTEP_DEVICE void CollectUpdates() {
    this->updates_.Collect();
    low_updates_.Collect();
  }

  // The state must have decayed.
  LOCKSTEP_DEVICE void UpdateState(const Base::KeyColumns& k) {
    Unroll<kTiles>([&](int tile) { state_.Add(k.fragments, this->updates_, tile); });
    Unroll<kTiles>([&](int tile) { state_.Add(k.fragments, low_updates_, tile); });
  }

  LOCKSTEP_DEVICE void StoreNewValues(int chunk) const {
    this->StoreValues(AtChunk(work_.Values(params_.v_new), chunk), v_new_);
  }

  // After the last chunk. Whatever was not finite has reached the state by then.
  template <typename LdsBarrier>
  LOCKSTEP_DEVICE void Finish(const LdsBarrier& lds_barrier) {
    FiniteProbe probe;
    state_.AddTo(probe);
    if (this->shared_state_.AnyWave(probe.FiredInAnyLane(), lds_barrier)) [[unlikely]] {
      CarefulWave<Mma, kSlice, kXcds, LdsBarrier> careful(FreshKernelArgument<ScanParams>(),
                                                          this->exchange_, lds_barrier);
      careful.Run();
      careful.StoreFinalState(state_);
      return;
    }
    state_.StoreFinal();
  }

 private:
  LOCKSTEP_DEVICE int KeyBytes() const { return 2 * params_.batch.key_dim; }
  LOCKSTEP_DEVICE GlobalView HeadView(const Tensor& tensor, int row_bytes) const {
    return work_.sequence.View(tensor, work_.sequence.head, row_bytes);
  }

  ScanParams params_;
  // What bf16 drops of the updates. On repeated keys those nearly cancel, and their errors do not.
  Base::TokenExchange low_updates_;
  Snapshots snapshots_;
  float token_decay_[kRun];
  Mma::Accumulator v_new_[kTiles];
};

}  // namespace lockstep::gdn
