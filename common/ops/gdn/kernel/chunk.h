// What a wave computes for one chunk, as pieces that each chip's loop places among its copies and
// barriers. docs/internals/kernels.md derives the formulas. Tokens past a sequence's end arrive as
// zeros.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/careful.h"
#include "common/ops/gdn/kernel/extension.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/state.h"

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
    Unroll<kTiles>(
        [&](int tile) { v_new_[tile] = this->shared_state_.Multiply(w.fragments, tile); });
  }

  LOCKSTEP_DEVICE void PublishUpdates(const Base::Values& u) {
    Unroll<kTiles>([&](int tile) {
      Unroll<kRun>(
          [&](int row) { v_new_[tile][row] = this->ValueOf(u, row, tile) - v_new_[tile][row]; });
      const auto update = [&](int row) { return v_new_[tile][row] * token_decay_[row]; };
      this->updates_.Publish(tile, Truncated<kRun>(update));
      low_updates_.Publish(
          tile, Truncated<kRun>([&](int row) { return CutOffByTruncation(update(row)); }));
    });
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
      careful.RunScan();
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

// A chunk of the whole operator has three steps. T, P and the scales are from FactorChunk():
//   residuals = v - key_scale k S, for the wave's tokens
//   updates = update_scale T residuals, and o = query_scale q S + P residuals, for the same
//   S = decay S + k^T updates, for the wave's key channels
// The second ends with FixUp(), which does nothing for most chunks.
template <typename Mma, int kSlice, int kXcds>
class FusedWave : public RecurrentWave<Mma, kSlice, kXcds> {
  using Base = RecurrentWave<Mma, kSlice, kXcds>;
  using Base::kRun, Base::kTiles, Base::place_, Base::state_, Base::work_;

 public:
  // The barriers in FixUp() if the chunk is refined.
  static constexpr int kBarriersToRefine = 3;

  struct Scales {
    Words<kScaleBytes> tokens[kRun];
    MarkedDecay decay;
  };
  // For each tile of columns, the lane's part of T and then that of P.
  struct Factors {
    Words<4 * kRun> tiles[kChunk / kTile];
  };

  LOCKSTEP_DEVICE FusedWave(const FusedParams& params, LdsAddress exchange)
      : Base(params.batch, params.states, exchange),
        params_(params),
        residuals_(exchange + Base::kLastExchange, place_),
        low_residuals_(exchange + Base::kUpdateExchange, place_),
        low_updates_(exchange, place_) {}

  LOCKSTEP_DEVICE GlobalView Q(int chunk) const { return KeyView(params_.q, chunk); }
  LOCKSTEP_DEVICE GlobalView K(int chunk) const { return KeyView(params_.k, chunk); }
  LOCKSTEP_DEVICE GlobalView V(int chunk) const { return AtChunk(work_.Values(params_.v), chunk); }
  LOCKSTEP_DEVICE GlobalView ScaleRows(int chunk) const {
    return Records(params_.scales, kScaleBytes, chunk);
  }
  // The first half of the tokens have only that half's columns. The rest of their rows is not used.
  LOCKSTEP_DEVICE GlobalView FactorRows(int chunk, bool both_halves = true) const {
    return Records(params_.factors, both_halves ? kFactorBytes : kFactorBytes / 2, chunk);
  }
  LOCKSTEP_DEVICE bool HasBothHalves() const { return place_.wave >= kWaves / 2; }

  template <typename Rows>
  LOCKSTEP_DEVICE Scales ReadScales(const Rows& from) const {
    Scales scales;
    Unroll<kRun>([&](int row) {
      scales.tokens[row] = from.template Read<kScaleBytes>({place_.FirstToken(), 0}, {row, 0});
    });
    scales.decay = ReadDecay(from);
    return scales;
  }

  template <typename Rows>
  static LOCKSTEP_DEVICE bool IsRefined(const Rows& scales) {
    return IsRefined(ReadDecay(scales));
  }

  template <typename Rows>
  LOCKSTEP_DEVICE Factors ReadFactors(const Rows& from) const {
    constexpr int kReads = 4 * kRun / kChunkBytes;
    Factors factors;
    Unroll<kChunk / kTile * kReads>([&](int i) {
      SetPart(
          factors.tiles[i / kReads], i % kReads,
          from.template Read<kChunkBytes>({place_.OperandToken(), 4 * place_.FirstRow()},
                                          {0, i / kReads * 4 * kTile + i % kReads * kChunkBytes}));
    });
    return factors;
  }

  LOCKSTEP_DEVICE void MultiplyKS(const Base::KeyRows& k) {
    Unroll<kTiles>([&](int tile) { r_[tile] = this->shared_state_.Multiply(k.fragments, tile); });
  }

  LOCKSTEP_DEVICE void MultiplyQS(const Base::KeyRows& q) {
    Unroll<kTiles>(
        [&](int tile) { from_state_[tile] = this->shared_state_.Multiply(q.fragments, tile); });
  }

  LOCKSTEP_DEVICE void PublishResiduals(const Base::Values& v, const Scales& scales) {
    Unroll<kTiles>([&](int tile) {
      Unroll<kRun>([&](int row) {
        r_[tile][row] = __builtin_fmaf(-BitCast<float>(scales.tokens[row][0]), r_[tile][row],
                                       this->ValueOf(v, row, tile));
      });
      residuals_.Publish(tile, HighPart<Mma>(r_[tile]));
    });
  }
  LOCKSTEP_DEVICE void CollectResiduals() { residuals_.Collect(); }

  // Decays what MultiplyQS() read from the state, and the state unless FixUp() still needs it.
  LOCKSTEP_DEVICE void ApplyScales(const Scales& scales) {
    const float decay = scales.decay.RefinesChunk() ? 1 : BitCast<float>(scales.decay.bits);
    state_.Decay([&](int) { return decay; });
    state_.Pin();
    Unroll<kTiles * kRun>([&](int i) {
      from_state_[i / kRun][i % kRun] *= BitCast<float>(scales.tokens[i % kRun][1]);
    });
  }

  LOCKSTEP_DEVICE void MultiplyResiduals(const Factors& factors) {
    Unroll<kChunk / kTile>([&](int i) {
      // In the first tokens' second tile lie extensions.
      const Words<4 * kRun> words = factors.tiles[i] & (i == 1 && place_.wave == 0 ? 0 : ~0U);
      SetPart(t_[i / 2], i % 2, Part<2 * kRun>(words, 0));
      SetPart(p_[i / 2], i % 2, Part<2 * kRun>(words, 1));
    });
    Unroll<kTiles>([&](int tile) { solved_[tile] = residuals_.Multiply(t_, tile); });
    Unroll<kTiles>([&](int tile) { o_[tile] = residuals_.Multiply(p_, tile, from_state_[tile]); });
  }

  LOCKSTEP_DEVICE void PublishUpdates(const Scales& scales) const {
    Unroll<kTiles>(
        [&](int tile) { this->updates_.Publish(tile, HighPart<Mma>(Updates(scales, tile))); });
  }

  // After PublishUpdates(). key_columns() gives the chunk's k, and lds_barrier() is a barrier that
  // waits for the wave's LDS accesses.
  template <typename KeyColumns, typename LdsBarrier>
  LOCKSTEP_DEVICE void FixUp(int chunk, const Scales& scales, const KeyColumns& key_columns,
                             const LdsBarrier& lds_barrier) {
    // A residual that is not finite shows in every row of its column.
    float probe = solved_[0][0];
    UnrollRange<1, kTiles>([&](int tile) { probe += solved_[tile][0]; });
    if (AnyLane(!IsFinite(probe))) [[unlikely]] {
      ShieldEarlierTokens();
    }
    if (IsRefined(scales.decay)) [[unlikely]] {
      const auto k_rows = this->ReadKeyRows(RarelyReadRows{{K(chunk)}});
      const auto q_rows = this->ReadKeyRows(RarelyReadRows{{Q(chunk)}});
      Unroll<kTiles>(
          [&](int tile) { this->shared_state_.Publish(tile, state_.AsLowOperand(tile)); });
      state_.Decay([&](int) { return BitCast<float>(scales.decay.Unmarked()); });
      const Extensions extensions = ReadExtensions(chunk);
      lds_barrier();
      Unroll<kTiles>([&](int tile) {
        SchedBarrier();  // Wide slices have no registers for all tiles at once.
        this->shared_state_.Collect(tile);
        ApplyLowState(k_rows, q_rows, scales, tile);
      });
      lds_barrier();
      const Remainders parts = RemaindersOf(extensions);
      Unroll<kTiles>([&](int tile) {
        SchedBarrier();
        residuals_.Collect(tile);  // Keeping them would have taken too many registers.
        residuals_.RemoveNonFinite(tile);
        low_residuals_.Collect(tile);
        RefineOutput(parts, scales, tile);
        RefineUpdates(parts, scales, tile);
      });
      lds_barrier();
      low_updates_.Collect();
      PublishUpdates(scales);
      const typename Base::KeyColumns k = key_columns();
      Unroll<kTiles>([&](int tile) { state_.Add(k.fragments, low_updates_, tile); });
    }
  }

  LOCKSTEP_DEVICE void CollectUpdates() { this->updates_.Collect(); }

  LOCKSTEP_DEVICE void UpdateState(const Base::KeyColumns& k) {
    Unroll<kTiles>([&](int tile) { state_.Add(k.fragments, this->updates_, tile); });
  }

  LOCKSTEP_DEVICE void StoreOutput(int chunk) {
    this->StoreValues(AtChunk(work_.Values(params_.o), chunk), o_);
    FiniteProbe probe;
    Unroll<kTiles>([&](int tile) { probe.Add(o_[tile]); });
    doubts_output_ |= probe.FiredInAnyLane();
  }

  // After the last chunk.
  template <typename LdsBarrier>
  LOCKSTEP_DEVICE void Finish(const LdsBarrier& lds_barrier) {
    FiniteProbe probe;
    state_.AddTo(probe);
    if (this->shared_state_.AnyWave(probe.FiredInAnyLane() || doubts_output_, lds_barrier))
        [[unlikely]] {
      CarefulWave<Mma, kSlice, kXcds, LdsBarrier> careful(FreshKernelArgument<FusedParams>(),
                                                          this->exchange_, lds_barrier);
      careful.RunFused();
      careful.StoreFinalState(state_);
      return;
    }
    state_.StoreFinal();
  }

 private:
  using Operand = Mma::Operand;
  using Accumulator = Mma::Accumulator;

  // In the order of an operand's elements.
  struct Extensions {
    Operand of_t[kTokenFragments];
    Words<2 * kRun> of_p[kTokenFragments];
  };
  struct Remainders {
    Operand t_middle[kTokenFragments];
    Operand t_low[kTokenFragments];
    Operand p_low[kTokenFragments];
  };

  template <typename Rows>
  static LOCKSTEP_DEVICE MarkedDecay ReadDecay(const Rows& scales) {
    return {scales.template Read<4>({0, kDecayInScales})[0]};
  }
  static LOCKSTEP_DEVICE bool IsRefined(MarkedDecay decay) {
    return MarkedDecay{BitCast<uint32_t>(Uniform(BitCast<int>(decay.bits)))}.RefinesChunk();
  }

  LOCKSTEP_DEVICE Accumulator Updates(const Scales& scales, int tile) const {
    Accumulator updates;
    Unroll<kRun>([&](int row) {
      updates[row] = solved_[tile][row] * BitCast<float>(scales.tokens[row][2]);
    });
    return updates;
  }

  // P's zeros do not keep a NaN or an infinity from earlier tokens. So the output is computed again
  // without those residuals, and is NaN from each one's token on.
  LOCKSTEP_DEVICE void ShieldEarlierTokens() {
    // Pinned, or the triangle would be computed before the loop and take registers in it.
    const int last_seen = PinnedPerLane(place_.OperandToken() - place_.FirstRow());
    Operand sees[kTokenFragments];
    Unroll<kTokenFragments>([&](int fragment) {
      sees[fragment] = Truncated<2 * kRun>([&](int i) {
        return kDepth * fragment + kTile * (i / kRun) + i % kRun <= last_seen ? 1.0F : 0.0F;
      });
    });
    Unroll<kTiles>([&](int tile) {
      SchedBarrier();
      const Accumulator spoiled = residuals_.MultiplyNonFinite(sees, tile);
      residuals_.RemoveNonFinite(tile);
      o_[tile] = residuals_.Multiply(p_, tile, from_state_[tile]);
      Unroll<kRun>(
          [&](int row) { o_[tile][row] = spoiled[row] > 0 ? __builtin_nanf("") : o_[tile][row]; });
    });
  }

  // Zeros beyond the diagonal.
  LOCKSTEP_DEVICE Extensions ReadExtensions(int chunk) const {
    const Coord first = ExtensionsOf(place_.wave);
    const GlobalRows rows = {
        Records(params_.factors, first.byte + (place_.wave + 1) * kExtensionTileBytes, chunk)};
    const GlobalRows of_p = {
        Records(FreshKernelArgument<FusedParams>().p_extensions, (place_.wave + 1) * kTile, chunk)};
    const int column = PinnedPerLane(place_.FirstRow());
    Extensions extensions;
    Unroll<kChunk / kTile>([&](int i) {
      SetPart(extensions.of_t[i / 2], i % 2,
              rows.Read<2 * kRun>(first + Coord{place_.index, 2 * column},
                                  {0, i * kExtensionTileBytes}));
      SetPart(extensions.of_p[i / 2], i % 2,
              of_p.Read<kRun>({place_.OperandToken(), column}, {0, i * kTile}));
    });
    return extensions;
  }

  // Adds the state's low part to the output, and publishes the residuals' low parts with it. Where
  // beta is near 2 the state forgets nothing, so the errors of reading it in bf16 would pile up.
  LOCKSTEP_DEVICE void ApplyLowState(const Base::KeyRows& k, const Base::KeyRows& q,
                                     const Scales& scales, int tile) {
    Accumulator recalled = this->shared_state_.Multiply(k.fragments, tile);
    Accumulator refined = this->shared_state_.Multiply(q.fragments, tile);
    Unroll<kRun>([&](int row) {
      recalled[row] *= BitCast<float>(scales.tokens[row][0]);
      refined[row] =
          __builtin_fmaf(refined[row], BitCast<float>(scales.tokens[row][1]), o_[tile][row]);
    });
    low_residuals_.Publish(tile, LowPart<Mma>(r_[tile], recalled));
    ReplaceOutput(refined, scales, tile);
  }

  // What the bf16 factors lack. T's 24 bits take three parts in all.
  LOCKSTEP_DEVICE Remainders RemaindersOf(const Extensions& extensions) const {
    Remainders parts;
    Unroll<kTokenFragments>([&](int fragment) {
      const auto of_t = [&](int i) {
        return ExtensionOfT::Remainder(extensions.of_t[fragment], i, WidenBf16(t_[fragment], i));
      };
      parts.t_middle[fragment] = Truncated<2 * kRun>(of_t);
      parts.t_low[fragment] =
          Truncated<2 * kRun>([&](int i) { return CutOffByTruncation(of_t(i)); });
      parts.p_low[fragment] = Truncated<2 * kRun>([&](int i) {
        return ExtensionOfP::Remainder(extensions.of_p[fragment], i, WidenBf16(p_[fragment], i));
      });
    });
    return parts;
  }

  // Publishes only their low parts.
  LOCKSTEP_DEVICE void RefineUpdates(const Remainders& parts, const Scales& scales, int tile) {
    Accumulator rest = residuals_.Multiply(parts.t_low, tile);
    rest = low_residuals_.Multiply(parts.t_middle, tile, rest);
    rest = low_residuals_.Multiply(t_, tile, rest);
    solved_[tile] += residuals_.Multiply(parts.t_middle, tile, rest);
    low_updates_.Publish(tile, LowPart<Mma>(Updates(scales, tile)));
  }

  LOCKSTEP_DEVICE void RefineOutput(const Remainders& parts, const Scales& scales, int tile) {
    const Accumulator with_low_p = residuals_.Multiply(parts.p_low, tile, o_[tile]);
    ReplaceOutput(low_residuals_.Multiply(p_, tile, with_low_p), scales, tile);
  }

  // Earlier tokens keep their bits, which must not depend on the tokens that follow.
  LOCKSTEP_DEVICE void ReplaceOutput(const Accumulator& refined, const Scales& scales, int tile) {
    Unroll<kRun>([&](int row) {
      const MarkedDecay decay = {scales.tokens[row][3]};
      o_[tile][row] = decay.RefinesOutput() ? refined[row] : o_[tile][row];
    });
  }

  LOCKSTEP_DEVICE GlobalView KeyView(const Tensor& tensor, int chunk) const {
    return AtChunk(work_.sequence.View(tensor, work_.sequence.key_head, 2 * params_.batch.key_dim),
                   chunk);
  }
  LOCKSTEP_DEVICE GlobalView Records(Tensor tensor, int row_bytes, int chunk) const {
    return AtChunk(work_.sequence.View(tensor, work_.sequence.head, row_bytes), chunk);
  }

  FusedParams params_;
  // The state's place passes to its low part, and then to the low updates. The low residuals borrow
  // that of the updates, which a refined chunk publishes again.
  Base::TokenExchange residuals_;
  Base::TokenExchange low_residuals_;
  Base::TokenExchange low_updates_;
  Operand t_[kTokenFragments];
  Operand p_[kTokenFragments];
  Accumulator r_[kTiles];           // k S, and then the residuals.
  Accumulator from_state_[kTiles];  // q S
  Accumulator solved_[kTiles];      // T residuals
  Accumulator o_[kTiles];
  bool doubts_output_ = false;
};

}  // namespace lockstep::gdn
