// The whole operator's pass that needs no state. A workgroup is one wave, and takes one chunk.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/prefix_sum.h"
#include "common/ops/gdn/kernel/records.h"
#include "common/ops/gdn/kernel/token_gates.h"
#include "common/ops/gdn/kernel/work.h"

namespace lockstep::gdn {

// Computes one chunk's factors T and P for one head; docs/internals/kernels.md defines them. Both
// are B (I + A)^-1 for some lower triangle B. They are found by substitution, in f32 and tile by
// tile, so that no power of A arises: on repeated keys those are huge and cancel.
//
// Results are computed transposed, which leaves them in the lanes that a first operand needs.
template <typename Mma, DataType kType>
class Factoriser {
  using Accumulator = Mma::Accumulator;
  static constexpr int kWaveSize = Mma::kLayout.wave_size;
  using Tokens = PerItem<float, kWaveSize>;
  static constexpr int kRun = Mma::kLayout.run;
  static constexpr int kSide = kChunk / kTile;

  // A token's strength is beta k.k. Its crowding sums, over the chunk's earlier tokens, the squared
  // and decayed cosine of the two keys times that token's strength. 63 random keys give about 0.3.
  static constexpr float kMostStrength = 1.125F;
  static constexpr float kMostCrowding = 0.875F;
  // Added to a strength: the residuals of one key round alike, however weakly it is written.
  static constexpr float kLeastStrength = 0.125F;
  static constexpr float kLeastSquare = 1e-30F;
  // A token's recall limit is this many times the RMS of its v, over its strength.
  static constexpr float kMostReplaced = 1.6F;
  // At the state limit, an ordinary key recalls this multiple of the chunk's least recall limit. A
  // refined chunk's map has further bits.
  static constexpr float kStateLimit = 0.6F;
  static constexpr float kRefinedStateLimit = 128;
  // So few tokens may end a run that began in an earlier chunk, and add little else to the state.
  static constexpr int kFewWriters = kChunk / 2;

  // Tiles on the diagonal lie in LDS by columns, padded against bank conflicts.
  static constexpr int kColumnBytes = 4 * kTile + 16;
  static constexpr int kDiagonalBytes = kTile * kColumnBytes + 64;
  // Tables with a float for each token.
  enum Table : uint8_t {
    kGate,
    kKeyNorm,
    kWeight,
    kQueryNorm,
    kCrowdWeight,
    kWritten,  // The RMS of what the token adds to the state, for each unit of its k.
    kInverseLength,
    kSensitivity,  // What its k S counts for against its recall limit.
    kTables
  };

 public:
  static constexpr int kLdsBytes =
      kSide * kDiagonalBytes + 4 * kChunk * kTables + Tokens::kScanBytes;

  LOCKSTEP_DEVICE Factoriser(const WholeParams& params, const Sequence& sequence, int chunk,
                             LdsAddress lds)
      : params_(params), sequence_(sequence), chunk_(chunk), lds_(lds) {}

  LOCKSTEP_DEVICE void Run() {
    const int last = sequence_.LastToken(chunk_);
    TokenGates gates[Tokens::kPerLane];
    Tokens::ForEach([&](int reg, int token) {
      gates[reg] = TokenGates(params_.gates, sequence_, chunk_ * kChunk + Min(token, last));
    });
    MultiplyVectors();
    const auto or_zero = [&](int token, float value) { return token <= last ? value : 0; };
    FillTables(
        Tokens::Of([&](int reg, int token) { return or_zero(token, gates[reg].G(params_.gates)); }),
        Tokens::Of(
            [&](int reg, int token) { return or_zero(token, gates[reg].Beta(params_.gates)); }));
    const int first_refined = FirstRefined(ApplyDecays());
    StoreScales(first_refined);
    InvertDiagonal();
    Saturate();
    StoreP();
    if (first_refined != kUnrefined) [[unlikely]] {
      StoreRefinedT();
      return;
    }
    StoreT();
  }

 private:
  LOCKSTEP_DEVICE GlobalRows RowsOf(const Tensor& tensor, int head, int row_bytes) const {
    return {AtChunk(sequence_.View(tensor, head, row_bytes), chunk_)};
  }

  LOCKSTEP_DEVICE LdsAddress TableAt(Table table) const {
    return lds_ + kSide * kDiagonalBytes + 4 * kChunk * table;
  }
  // A table's entries for the lane's rows, or for its column, of a tile that has those tokens.
  LOCKSTEP_DEVICE Accumulator OfRows(Table table, int tile) const {
    Words<4 * kRun> words;
    Unroll<kRun / 4>([&](int i) {
      SetPart(words, i,
              ReadLds<16>(TableAt(table) + 4 * (kTile * tile + place_.FirstRow() + 4 * i)));
    });
    return BitCast<Accumulator>(words);
  }
  LOCKSTEP_DEVICE float OfColumn(Table table, int tile) const {
    return BitCast<float>(ReadLds<4>(TableAt(table) + 4 * (kTile * tile + place_.index)));
  }

  LOCKSTEP_DEVICE LdsAddress DiagonalAt(int tile, int column, int row) const {
    return lds_ + tile * kDiagonalBytes + column * kColumnBytes + 4 * row;
  }
  LOCKSTEP_DEVICE void ShareDiagonal(int tile, const Accumulator& acc) const {
    Unroll<kRun / 4>([&](int i) {
      Share(DiagonalAt(tile, place_.index, place_.FirstRow() + 4 * i), Part<16>(acc, i));
    });
  }

  LOCKSTEP_DEVICE void MultiplyVectors() {
    // An iteration takes a cache line of each token. Both operands have k in the same order.
    constexpr int kLineBytes = 128;
    constexpr int kLineFragments = kLineBytes / (2 * kDepth);
    const int key_bytes = 2 * params_.batch.key_dim;
    const int value_bytes = 2 * params_.batch.value_dim;
    const GlobalRows keys = RowsOf(params_.k, sequence_.key_head, key_bytes);
    const GlobalRows queries = RowsOf(params_.q, sequence_.key_head, key_bytes);
    const GlobalRows values = RowsOf(params_.v, sequence_.head, value_bytes);
#pragma nounroll
    for (int byte = 0; byte < Max(key_bytes, value_bytes); byte += kLineBytes) {
      typename Mma::Operand k[kLineFragments][kSide];
      typename Mma::Operand q[kLineFragments][kSide];
      typename Mma::Operand v[kLineFragments][kSide];
      Unroll<kSide * kLineFragments>([&](int i) {
        const int tile = i / kLineFragments;
        const int fragment = i % kLineFragments;
        const Coord at = {kTile * tile + place_.index,
                          byte + 2 * kDepth * fragment + 4 * place_.FirstRow()};
        k[fragment][tile] = keys.Read<4 * kRun>(at);
        q[fragment][tile] = queries.Read<4 * kRun>(at);
        v[fragment][tile] = values.Read<4 * kRun>(at);
      });
      SchedBarrier();
      Unroll<kSide * kSide * kLineFragments>([&](int n) {
        const int i = n / kLineFragments / kSide;
        const int j = n / kLineFragments % kSide;
        const int fragment = n % kLineFragments;
        if (j > i) return;
        kkt_[i][j] = Product<Mma, kType>(k[fragment][i], k[fragment][j], kkt_[i][j]);
        scores_[i][j] = Product<Mma, kType>(k[fragment][j], q[fragment][i], scores_[i][j]);
        if (j < i) return;
        query_squares_[i] = Product<Mma, kType>(q[fragment][i], q[fragment][i], query_squares_[i]);
        value_squares_[i] = Product<Mma, kType>(v[fragment][i], v[fragment][i], value_squares_[i]);
      });
    }
  }

  // squares(i) is a tile whose diagonal has the squared lengths of those tokens' vectors.
  template <typename Squares>
  LOCKSTEP_DEVICE Tokens SquaredLengths(const Squares& squares) const {
    Unroll<kSide>([&](int i) { ShareDiagonal(i, squares(i)); });
    return Tokens::Of([&](int, int token) {
      return BitCast<float>(ReadLds<4>(DiagonalAt(token / kTile, token % kTile, token % kTile)));
    });
  }

  // NaN if the square has overflowed, which leaves the token to the careful path.
  LOCKSTEP_DEVICE float Norm(float square) const {
    const float norm = params_.normalises != 0 ? Mma::InverseRoot(square + kNormEpsilon) : 1.0F;
    return IsFinite(square) ? norm : __builtin_nanf("");
  }

  // Also finds each token's scales.
  LOCKSTEP_DEVICE void FillTables(const Tokens& log_decay, const Tokens& beta) {
    // Any stronger decay gives 0 too, and would only cost the later tokens' sums their precision.
    constexpr float kStrongest = -160;
    Tokens gate = Tokens::Of([&](int reg, int) {
      const float log2 = Canonical(log_decay.values[reg]) * kLog2E;
      return log2 < kStrongest ? kStrongest : log2;
    });
    const LdsAddress sums = gate.PrefixSum(TableAt(kTables));
    const auto last = BitCast<float>(ReadLds<4>(sums + 4 * sequence_.LastToken(chunk_)));
    key_squares_ = SquaredLengths([&](int i) { return kkt_[i][i]; });
    const Tokens query_squares = SquaredLengths([&](int i) { return query_squares_[i]; });
    const Tokens value_squares = SquaredLengths([&](int i) { return value_squares_[i]; });
    const float per_channel = __builtin_amdgcn_rcpf(static_cast<float>(params_.batch.value_dim));
    Tokens::ForEach([&](int reg, int token) {
      const auto set = [&](Table table, float value) { Share(TableAt(table) + 4 * token, value); };
      const float g = gate.values[reg];
      const float of_key = Norm(key_squares_.values[reg]);
      const float weight = Canonical(beta.values[reg]) * of_key;
      const float of_query = Norm(query_squares.values[reg]) * params_.scale;
      const float strength = __builtin_fabsf(weight * of_key * key_squares_.values[reg]);
      const float inverse_length = Mma::InverseRoot(key_squares_.values[reg] + kLeastSquare);
      strengths_.values[reg] = strength;
      set(kCrowdWeight, (strength + kLeastStrength) * inverse_length * inverse_length);
      set(kGate, g);
      set(kKeyNorm, of_key);
      set(kWeight, weight);
      set(kQueryNorm, of_query);
      const float mean_square = value_squares.values[reg] * per_channel;
      const float size = IsFinite(mean_square) ? __builtin_amdgcn_sqrtf(mean_square) : 0;
      // No limit applies to a token that does not write.
      const float sensitivity =
          strength == 0
              ? 0
              : __builtin_fminf(strength * of_key * __builtin_amdgcn_rcpf(kMostReplaced * size),
                                __FLT_MAX__);
      set(kWritten, __builtin_fabsf(weight) * size);
      set(kInverseLength, inverse_length);
      set(kSensitivity, sensitivity);
      inverse_state_limit_ = __builtin_fmaxf(inverse_state_limit_,
                                             sensitivity * sensitivity * key_squares_.values[reg]);
      const float decay = Mma::Exp2(g);
      const float limit = __builtin_amdgcn_rcpf(sensitivity * decay);
      scales_[kRecallLimit].values[reg] = __builtin_fminf(limit * limit, __FLT_MAX__);
      scales_[kKeyScale].values[reg] = of_key * decay;
      scales_[kQueryScale].values[reg] = of_query * decay;
      scales_[kUpdateScale].values[reg] = weight * Mma::Exp2(last - g);
    });
    decay_ = Mma::Exp2(last);
  }

  // Updates shrink as the keys grow, and f16 has too little range for that. So they count in a
  // power of two near the inverse of the keys' length. A key of zeros gets none, which could
  // overflow.
  LOCKSTEP_DEVICE float TakeOutUpdateUnit() {
    float squares = 0;
    Tokens::ForEach([&](int reg, int) { squares += key_squares_.values[reg] * (1.0F / kChunk); });
    constexpr int kBias = 127;
    constexpr int kMostPower = 24;
    const int of_squares = (BitCast<int>(SumOfWave<kWaveSize>(squares)) >> 23) - kBias;
    const int power = Max(-kMostPower, Min(of_squares >> 1, kMostPower));
    const auto inverse = BitCast<float>((kBias + power) << 23);
    Tokens::ForEach([&](int reg, int) {
      scales_[kUpdateScale].values[reg] *= key_squares_.values[reg] == 0 ? 0 : inverse;
    });
    decay_ *= inverse;
    return BitCast<float>((kBias - power) << 23);
  }

  LOCKSTEP_DEVICE void StoreScales(int first_refined) {
    const float unit = kType == DataType::kF16 ? TakeOutUpdateUnit() : 1;
    const Buffer record = AsBuffer(ScalesOf(ScalePlane(params_, sequence_), chunk_));
    const float most = AcrossWave<kWaveSize>(
        inverse_state_limit_, [](float a, float b) { return __builtin_fmaxf(a, b); });
    const float multiple = first_refined == kUnrefined ? kStateLimit : kRefinedStateLimit;
    Words<kScaleGroupBytes> of_chunk;
    of_chunk[kDecay] = BitCast<uint32_t>(decay_);
    of_chunk[kFirstRefined] = first_refined;
    of_chunk[kUpdateUnit] = BitCast<uint32_t>(unit);
    of_chunk[kInverseStateLimit] = BitCast<uint32_t>(
        __builtin_fminf(most * __builtin_amdgcn_rcpf(multiple * multiple), __FLT_MAX__));
    record.Store<kScaleGroupBytes>(ThreadId() == 0 ? 0 : GlobalView::kOutOfRange, of_chunk);
    Tokens::ForEach([&](int reg, int token) {
      Words<kScaleGroupBytes> group;
      Unroll<kTokenScales>([&](int i) { group[i] = BitCast<uint32_t>(scales_[i].values[reg]); });
      record.Store<kScaleGroupBytes>(ScaleOffset(token, 0), group);
    });
  }

  // Terms that the lanes of a row have yet to sum for its token.
  struct Overlaps {
    Accumulator crowding[kSide] = {};
    // What the token recalls of the chunk's earlier writes, over its limit. Writes to its own key
    // may add up, and those to other keys count by their squares.
    Accumulator recalled[kSide] = {};
  };

  // Turns k k^T into -A, and k q^T into the transpose of P's right-hand side. Above the diagonal an
  // exponential may overflow, so those entries are selected away, not multiplied by 0.
  LOCKSTEP_DEVICE Overlaps ApplyDecays() {
    Overlaps overlaps;
    Unroll<kSide>([&](int i) __attribute__((flatten)) {
      if (kRun > 4) SchedBarrier();  // Or all rows' tables would be read at once, and spill.
      Accumulator aligned = {};
      Accumulator squares = {};
      Unroll<kSide * kRun>([&](int n) {
        const int j = n / kRun;
        const int r = n % kRun;
        if (j > i) return;
        const int below = kTile * (i - j) + place_.FirstRow() + r - place_.index;
        const float decayed = kkt_[i][j][r] * Mma::Exp2(OfRows(kGate, i)[r] - OfColumn(kGate, j));
        const float entry = decayed * OfRows(kKeyNorm, i)[r] * -OfColumn(kWeight, j);
        const float score = scores_[i][j][r] * OfRows(kWeight, j)[r] *
                            Mma::Exp2(OfColumn(kGate, i) - OfRows(kGate, j)[r]);
        kkt_[i][j][r] = i > j || below > 0 ? entry : 0;
        scores_[i][j][r] = i > j || below <= 0 ? score : 0;

        const auto add = [&](Accumulator& sums, float weight) {
          const float sum = __builtin_fmaf(decayed * decayed, weight, sums[r]);
          sums[r] = i > j || below > 0 ? sum : sums[r];
        };
        const float written = OfColumn(kWritten, j);
        add(overlaps.crowding[i], OfColumn(kCrowdWeight, j));
        add(aligned, written * OfColumn(kInverseLength, j));
        add(squares, written * written);
      });
      const Accumulator sensitivity = OfRows(kSensitivity, i);
      overlaps.recalled[i] =
          (aligned * OfRows(kInverseLength, i) + squares * sensitivity) * sensitivity;
    });
    return overlaps;
  }

  LOCKSTEP_DEVICE Tokens SumRows(const Accumulator (&terms)[kSide]) const {
    Unroll<kSide>([&](int i) { ShareDiagonal(i, terms[i]); });
    return Tokens::Of([&](int, int token) {
      float sum = 0;
      Unroll<kTile>([&](int column) {
        sum += BitCast<float>(ReadLds<4>(DiagonalAt(token / kTile, column, token % kTile)));
      });
      return sum;
    });
  }

  // The first token that is too crowded or too strong for bf16, or that overwrites too large a
  // value of this chunk. How many tokens write depends on the later ones, so it may decide for the
  // state but for no output.
  LOCKSTEP_DEVICE int FirstRefined(const Overlaps& overlaps) const {
    const Tokens crowding = SumRows(overlaps.crowding);
    const Tokens recalled = SumRows(overlaps.recalled);
    uint64_t tokens = 0;
    int writers = 0;
    Tokens::ForEach([&](int reg, int) {
      const bool is_crowded = crowding.values[reg] > kMostCrowding * key_squares_.values[reg];
      const bool is_strong = strengths_.values[reg] > kMostStrength;
      const bool overwrites = recalled.values[reg] > 1;
      tokens |= __builtin_amdgcn_ballot_w64(is_crowded || is_strong || overwrites)
                << (reg * kWaveSize);
      writers += __builtin_popcountll(__builtin_amdgcn_ballot_w64(strengths_.values[reg] > 0));
    });
    if (tokens != 0) return __builtin_ctzll(tokens);
    return writers <= kFewWriters ? kChunk : kUnrefined;
  }

  // Replaces each tile of -A on the diagonal by that of (I + A)^-1. A lane solves for a column.
  LOCKSTEP_DEVICE void InvertDiagonal() {
    Unroll<kSide>([&](int i) { ShareDiagonal(i, kkt_[i][i]); });
    Tokens::ForEach([&](int, int token) {
      const int tile = token / kTile;
      Vector<float, kTile> x;
      Unroll<kTile>([&](int row) { x[row] = row == token % kTile ? 1 : 0; });
      Unroll<kTile - 1>([&](int column) {
        Unroll<kTile / 4>([&](int quad) {
          const auto a = BitCast<Vector<float, 4>>(ReadLds<16>(DiagonalAt(tile, column, 4 * quad)));
          Unroll<4>([&](int i) {
            const int row = 4 * quad + i;
            if (row > column) x[row] = __builtin_fmaf(a[i], x[column], x[row]);
          });
        });
      });
      Unroll<kTile / 4>(
          [&](int quad) { Share(DiagonalAt(tile, token % kTile, 4 * quad), Part<16>(x, quad)); });
    });
    Unroll<kSide * kRun / 4>([&](int n) {
      const int i = n % kSide;
      const int first = n / kSide * 4;
      const auto x = BitCast<Vector<float, 4>>(
          ReadLds<16>(DiagonalAt(i, place_.index, place_.FirstRow() + first)));
      Unroll<4>([&](int r) { kkt_[i][i][first + r] = x[r]; });
    });
  }

  // P's substitution multiplies later tokens' rows by zeros, so those must be finite. A token's NaN
  // still spreads onward, through its residual, its scores or its scales. T feeds no earlier
  // output.
  LOCKSTEP_DEVICE void Saturate() {
    Unroll<kSide * kSide * kRun>([&](int n) {
      const int i = n / kRun / kSide;
      const int j = n / kRun % kSide;
      if (j > i) return;
      kkt_[i][j][n % kRun] =
          __builtin_amdgcn_fmed3f(kkt_[i][j][n % kRun], -__FLT_MAX__, __FLT_MAX__);
    });
  }

  // Takes row i of B's tiles, transposed, and leaves that of B (I + A)^-1.
  template <auto kMultiply>
  LOCKSTEP_DEVICE void Substitute(int i, Accumulator (&tiles)[kSide]) const {
    Unroll<kSide>([&](int back) __attribute__((flatten)) {
      const int j = kSide - 1 - back;
      if (j > i) return;
      tiles[j] = kMultiply(kkt_[j][j], tiles[j], {});
      Unroll<kSide>([&](int left) __attribute__((flatten)) {
        if (left < j) tiles[left] = kMultiply(kkt_[j][left], tiles[j], tiles[left]);
      });
    });
  }

  // Calls take(i, j, tile) for each tile of T - I.
  template <auto kMultiply, typename Take>
  LOCKSTEP_DEVICE void SolveForT(const Take& take) const {
    Unroll<kSide>([&](int i) __attribute__((flatten)) {
      Accumulator identity;
      Unroll<kRun>([&](int r) { identity[r] = place_.FirstRow() + r == place_.index ? 1 : 0; });
      Accumulator t[kSide] = {};
      t[i] = identity;
      Substitute<kMultiply>(i, t);
      t[i] -= identity;
      Unroll<kSide>([&](int j) __attribute__((flatten)) {
        if (j <= i) take(i, j, t[j]);
      });
    });
  }

  // The state may call for the low parts in any chunk.
  LOCKSTEP_DEVICE void StoreP() {
    Unroll<kSide>([&](int i) __attribute__((flatten)) {
      Substitute<Mma::MultiplyF32>(i, scores_[i]);
      Unroll<kSide>([&](int j) __attribute__((flatten)) {
        if (j <= i)
          StoreTile(kLowP, i, j, StoreTile(kP, i, j, scores_[i][j] * OfColumn(kQueryNorm, i)));
      });
    });
  }

  LOCKSTEP_DEVICE void StoreT() const {
    SolveForT<Mma::MultiplyF32>(
        [&](int i, int j, Accumulator t) { StoreTile(kMiddleT, i, j, StoreTile(kT, i, j, t)); });
  }

  // T keeps all of f32's bits: its errors are summed over the whole triangle and carried on in the
  // state. Those of P are summed only over a row.
  LOCKSTEP_DEVICE void StoreRefinedT() const {
    SchedBarrier();
    SolveForT<MultiplyCompensated<Mma>>([&](int i, int j, Accumulator t) {
      StoreTile(kLowT, i, j, StoreTile(kMiddleT, i, j, StoreTile(kT, i, j, t)));
    });
  }

  // In bf16. Gives what that drops.
  LOCKSTEP_DEVICE Accumulator StoreTile(Factor factor, int i, int j, Accumulator tile) const {
    AsBuffer(FactorOf(FactorPlane(params_, sequence_, factor), chunk_))
        .template Store<2 * kRun>(FactorOffset(place_, i, j), HighPart<Mma>(tile));
    return Dropped<Mma>(tile);
  }

  const WholeParams& params_;
  Sequence sequence_;
  int chunk_;
  LdsAddress lds_;
  Place<Mma::kLayout> place_;
  // Lower triangles of tiles. A tile of scores is transposed.
  Accumulator kkt_[kSide][kSide] = {};
  Accumulator scores_[kSide][kSide] = {};
  Accumulator query_squares_[kSide] = {};
  Accumulator value_squares_[kSide] = {};
  Tokens key_squares_;
  Tokens strengths_;
  Tokens scales_[kTokenScales];
  float decay_;
  float inverse_state_limit_ = 0;
};

template <typename Mma, DataType kType, int kXcds>
LOCKSTEP_DEVICE void FactorChunk(const WholeParams& params) {
  using Wave = Factoriser<Mma, kType>;
  PrefetchKernelArgument<sizeof(WholeParams)>();
  const ChunkWork work = ChunkWork::Find<kXcds>(params);
  if (work.exists) Wave(params, work.sequence, work.chunk, AllocateLds<Wave::kLdsBytes>()).Run();
}

}  // namespace lockstep::gdn
