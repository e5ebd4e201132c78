// The softmax of flash attention, cut into ops that fit between matrix instructions.
//
// Scores are transposed: a lane holds a half or a quarter of a block's scores for each of its rows,
// and the row's other lanes hold the rest. So nothing crosses lanes in the usual step.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"

namespace lockstep {

inline constexpr float kInfinity = __builtin_inff();

LOCKSTEP_DEVICE float Exp2(float x) { return __builtin_amdgcn_exp2f(x); }
LOCKSTEP_DEVICE float Log2(float x) { return __builtin_amdgcn_logf(x); }
LOCKSTEP_DEVICE float Reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
LOCKSTEP_DEVICE float MaxOf(float a, float b) { return __builtin_fmaxf(a, b); }

constexpr int LaneScores(FragmentLayout layout) { return kBlockKeys / layout.Groups(); }

// Combines the values of a row's lanes, and gives each the same bits.
template <typename Chip, FragmentLayout kLayout, int kDistance = kLayout.extent, typename Combine>
LOCKSTEP_DEVICE float AcrossLanes(float value, const Combine& combine) {
  if constexpr (kDistance == kLayout.wave_size) {
    return value;
  } else {
    const Vector<float, 2> both = Chip::template BothLanes<kDistance>(value);
    return AcrossLanes<Chip, kLayout, 2 * kDistance>(combine(both[0], both[1]), combine);
  }
}

template <typename Chip, FragmentLayout kLayout>
LOCKSTEP_DEVICE float SumOfLanes(float value) {
  return AcrossLanes<Chip, kLayout>(value, [](float a, float b) { return a + b; });
}

// The results of matrix instructions, kCount values for each of a lane's kRows rows.
template <typename Accumulator, int kRows, int kCount>
struct RowAccumulators {
  static constexpr int kTileRegisters = sizeof(Accumulator) / sizeof(float);
  Accumulator tiles[kRows][kCount / kTileRegisters];

  LOCKSTEP_DEVICE float Get(int row, int i) const {
    return tiles[row][i / kTileRegisters][i % kTileRegisters];
  }
  LOCKSTEP_DEVICE void Set(int row, int i, float value) {
    tiles[row][i / kTileRegisters][i % kTileRegisters] = value;
  }
  // Replaces each value of a row by change(value, i).
  template <typename Change>
  LOCKSTEP_DEVICE void Update(int row, const Change& change) {
    Unroll<kCount>([&](int i) { Set(row, i, change(Get(row, i), i)); });
  }
  LOCKSTEP_DEVICE void Scale(int row, float factor) {
    Unroll<kCount / kTileRegisters>([&](int i) { tiles[row][i] *= factor; });
  }
  LOCKSTEP_DEVICE float SumOfSquares(int row) const {
    Vector<float, 4> squares = {};
    Unroll<kCount / 4>([&](int i) {
      const Vector<float, 4> values = {Get(row, 4 * i), Get(row, 4 * i + 1), Get(row, 4 * i + 2),
                                       Get(row, 4 * i + 3)};
      squares = __builtin_elementwise_fma(values, values, squares);
    });
    return (squares[0] + squares[2]) + (squares[1] + squares[3]);
  }
};

// Chip gives:
//   BothLanes<d>(x)  x from two lanes that lie d apart
//   Any(condition)   whether it holds in some lane
//   Narrow(x, y)     both rounded to nearest-even in the type of the operands
//   NarrowProbs      the same for P, where a tie may go either way
//   kPackedMath      whether instructions on two floats run under matrix instructions
template <typename Chip, FragmentLayout kLayout, int kRows, bool kIsInterleaved>
class OnlineSoftmax {
  static constexpr int kRowPairs = LaneScores(kLayout) / 2;
  using Floats = Vector<float, 2>;

 public:
  static constexpr int kPairs = kRows * kRowPairs;

  // A score times `scale`, which is positive, is a logit in log2 units.
  LOCKSTEP_DEVICE explicit OnlineSoftmax(float scale) : scale_(scale) {}

  // First, for each pair of scores in order: the row max so far, as this lane sees it.
  template <typename Scores>
  LOCKSTEP_DEVICE void UpdateRowMax(const Scores& scores, int pair) {
    const int row = pair / kRowPairs;
    const float first = scores.Get(row, pair % kRowPairs * 2);
    const float second = scores.Get(row, pair % kRowPairs * 2 + 1);
    float& new_max = rows_[row].new_max;
    if (pair % kRowPairs == 0) new_max = rows_[row].row_max;
    new_max = MaxOf(MaxOf(new_max, first), second);
    KeepHere(new_max, pair);
  }

  // Second, once every earlier block is in `acc_o`. A row keeps its old max until a score outweighs
  // it 256 times, so the accumulator is seldom rescaled. Other rows never affect that.
  template <typename Scores, typename Output>
  LOCKSTEP_DEVICE void Rescale(Scores& scores, Output& acc_o) {
    bool needed = false;
    Unroll<kRows>([&](int row) { needed |= rows_[row].new_max > rows_[row].rescale_above; });
    if (!Chip::Any(needed)) [[likely]]
      return;
    Unroll<kRows>([&](int row) { RescaleRow(scores, acc_o, row); });
  }

  // Third, P = exp2(scale * (score - row max)). A pair takes four ops: scale, exp2, exp2, round.
  // Successive ops serve different pairs, so none waits for the last.
  static constexpr int kExpOps = 4 * kPairs + 7;
  // The op after which the first `pairs` pairs are ready.
  static constexpr int LastExpOp(int pairs) { return 4 * pairs + 6; }

  // Seven of the first and last ops are empty. This numbers the others densely.
  static constexpr int kDenseExpOps = 4 * kPairs;
  static constexpr int ExpOpOfDense(int dense) {
    const int left = kDenseExpOps - dense;
    return dense + (dense == 0 ? 0 : dense < 3 ? 3 : left > 4 ? 4 : left > 1 ? 5 : 7);
  }
  // For all but the last two pairs.
  static constexpr int LastDenseExpOp(int pairs) { return LastExpOp(pairs) - 4; }

  template <typename Scores>
  LOCKSTEP_DEVICE void Exp(const Scores& scores, int op) {
    const int kind = op % 4;
    const int pair = op / 4 - (kind == 0 ? 0 : kind == 2 ? 2 : 1);
    if (pair < 0 || pair >= kPairs) return;
    Floats& probs = probs_[pair];
    if (kind == 0) {
      probs = Exponents(scores, pair);
    } else if (kind == 2) {
      narrow_probs_[pair] = Chip::NarrowProbs(probs[0], probs[1]);
    } else {
      probs[kind / 2] = Exp2(probs[kind / 2]);
    }
  }

  // The `index`th run of kBytes of the rounded P, as an operand of a matrix instruction.
  template <int kBytes>
  LOCKSTEP_DEVICE Words<kBytes> Probs(int index) const {
    Words<kBytes> run;
    Unroll<kBytes / 4>([&](int i) { run[i] = narrow_probs_[index * (kBytes / 4) + i]; });
    return run;
  }

  // Fourth, for each pair once its P is ready.
  LOCKSTEP_DEVICE void UpdateRowSum(int pair) {
    Floats& row_sum = rows_[pair / kRowPairs].row_sum;
    if constexpr (Chip::kPackedMath) {
      row_sum += probs_[pair];
    } else {
      row_sum[0] = row_sum[0] + probs_[pair][0] + probs_[pair][1];
    }
    KeepHere(row_sum[0], pair);
  }

  // After the last block: the logit whose P is 1, and the sum of P.
  LOCKSTEP_DEVICE float MaxLogit(int row) const { return rows_[row].row_max * scale_; }
  LOCKSTEP_DEVICE float RowSum(int row) const {
    const Floats row_sum = rows_[row].row_sum;
    return SumOfLanes<Chip, kLayout>(Chip::kPackedMath ? row_sum[0] + row_sum[1] : row_sum[0]);
  }

 private:
  static constexpr float kRescaleThreshold = 8;  // In log2 units.
  // Beyond this, the rounding of a scaled row max would show in P.
  static constexpr float kLargeLogit = 1024;

  struct Row {
    float row_max = -kInfinity;  // As of the last rescale.
    float rescale_above = -kInfinity;
    float bias = 0;
    float new_max = 0;    // Of this lane, with the next block.
    Floats row_sum = {};  // This lane's share.
  };

  // The compiler would move a row's chain to where its result is used, out of the matrix's shadow.
  static LOCKSTEP_DEVICE void KeepHere(float result, int pair) {
    if (kIsInterleaved && pair % kRowPairs == kRowPairs - 1)
      PrecomputePerLane(BitCast<int>(result));
  }

  template <typename Scores>
  LOCKSTEP_DEVICE Floats Exponents(const Scores& scores, int pair) const {
    const int row = pair / kRowPairs;
    const float first = scores.Get(row, pair % kRowPairs * 2);
    const float second = scores.Get(row, pair % kRowPairs * 2 + 1);
    const float bias = rows_[row].bias;
    if constexpr (Chip::kPackedMath) {
      return __builtin_elementwise_fma(Floats{first, second}, Floats(scale_), Floats(bias));
    } else {
      return {__builtin_fmaf(first, scale_, bias), __builtin_fmaf(second, scale_, bias)};
    }
  }

  template <typename Scores, typename Output>
  LOCKSTEP_DEVICE void RescaleRow(Scores& scores, Output& acc_o, int index) {
    Row& row = rows_[index];
    const float threshold = kRescaleThreshold * Reciprocal(scale_);
    const float new_max =
        AcrossLanes<Chip, kLayout>(row.new_max, [](float a, float b) { return MaxOf(a, b); });
    // The two tests round differently. Without the first, another row's visit could decide.
    const bool raise = new_max > row.rescale_above && new_max - row.row_max > threshold;
    const float factor = raise ? Exp2((row.row_max - new_max) * scale_) : 1;
    acc_o.Scale(index, factor);
    row.row_sum *= factor;
    if (raise) row.row_max = new_max;

    // A row with a large max comes here in every step, and subtracts it before scaling.
    const bool seen_none = row.row_max == -kInfinity;
    const bool large = !(__builtin_fabsf(MaxLogit(index)) < kLargeLogit);
    const float shift = large && !seen_none ? row.row_max : 0;
    scores.Update(index, [&](float score, int) { return score - shift; });
    row.bias = large ? 0 : -MaxLogit(index);
    row.rescale_above = large ? -kInfinity : row.row_max + threshold;
  }

  float scale_;
  Row rows_[kRows];
  Floats probs_[kPairs];
  uint32_t narrow_probs_[kPairs];
};

}  // namespace lockstep
