// The softmax of flash attention, cut into steps that fit between matrix instructions.
//
// Scores are transposed: a lane holds 16 of a block's 32 scores for each of its rows, and one other
// lane holds the rest. So nothing crosses lanes in the usual round.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/kernel/builtins.h"

namespace lockstep {

inline constexpr float kInfinity = __builtin_inff();
inline constexpr int kLaneScores = 16;

LOCKSTEP_DEVICE float Exp2(float x) { return __builtin_amdgcn_exp2f(x); }
LOCKSTEP_DEVICE float Log2(float x) { return __builtin_amdgcn_logf(x); }
LOCKSTEP_DEVICE float Reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
LOCKSTEP_DEVICE float MaxOf(float a, float b) { return __builtin_fmaxf(a, b); }

// The results of matrix instructions, kCount values for each of a lane's kRows rows.
template <typename Sums, int kRows, int kCount>
struct RowSums {
  static constexpr int kPerSums = sizeof(Sums) / sizeof(float);
  Sums sums[kRows][kCount / kPerSums];

  LOCKSTEP_DEVICE float Get(int row, int i) const { return sums[row][i / kPerSums][i % kPerSums]; }
  // Replaces each value of a row by change(value, i).
  template <typename Change>
  LOCKSTEP_DEVICE void Update(int row, const Change& change) {
    Unroll<kCount>([&](int i) { sums[row][i / kPerSums][i % kPerSums] = change(Get(row, i), i); });
  }
  LOCKSTEP_DEVICE void Scale(int row, float factor) {
    Unroll<kCount / kPerSums>([&](int i) { sums[row][i] *= factor; });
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
//   Pair(x)          x from both lanes of a row
//   Any(condition)   whether it holds in some lane
//   Narrow(x, y)     both rounded to nearest-even in the type of the operands
//   kPackedMath      whether instructions on two floats run under matrix instructions
template <typename Chip, int kRows>
class OnlineSoftmax {
  static constexpr int kRowPairs = kLaneScores / 2;
  using Floats = Vector<float, 2>;

 public:
  static constexpr int kPairs = kRows * kRowPairs;

  // A score times `scale`, which is positive, is a logit in log2 units.
  LOCKSTEP_DEVICE explicit OnlineSoftmax(float scale) : scale_(scale) {}

  // Step 1, for each pair in order: this lane's largest score of the block, or the reference.
  template <typename Scores>
  LOCKSTEP_DEVICE void FindPeak(const Scores& scores, int pair) {
    const int row = pair / kRowPairs;
    const float first = scores.Get(row, pair % kRowPairs * 2);
    const float second = scores.Get(row, pair % kRowPairs * 2 + 1);
    float& peak = rows_[row].peak;
    if (pair % kRowPairs == 0) peak = rows_[row].reference;
    peak = MaxOf(MaxOf(peak, first), second);
    KeepHere(peak, pair);
  }

  // Step 2, once every earlier block is in `output`. A row keeps its reference score until another
  // outweighs it 256 times, so the output is seldom rescaled. Other rows never affect that.
  template <typename Scores, typename Output>
  LOCKSTEP_DEVICE void Rebase(Scores& scores, Output& output) {
    bool outgrown = false;
    Unroll<kRows>([&](int row) { outgrown |= rows_[row].peak > rows_[row].limit; });
    if (!Chip::Any(outgrown)) [[likely]]
      return;
    Unroll<kRows>([&](int row) { RebaseRow(scores, output, row); });
  }

  // Step 3: the weights. Successive steps serve different pairs, so none waits for the last.
  static constexpr int kWeighSteps = 4 * kPairs + 7;
  // The step after which the first `pairs` pairs are ready.
  static constexpr int LastStepOf(int pairs) { return 4 * pairs + 6; }

  // Seven of the first and last steps are empty. The items are the others.
  static constexpr int kWeighItems = 4 * kPairs;
  static constexpr int StepOf(int item) {
    const int left = kWeighItems - item;
    return item + (item == 0 ? 0 : item < 3 ? 3 : left > 4 ? 4 : left > 1 ? 5 : 7);
  }
  // For all but the last two pairs.
  static constexpr int LastItemOf(int pairs) { return LastStepOf(pairs) - 4; }

  template <typename Scores>
  LOCKSTEP_DEVICE void Weigh(const Scores& scores, int step) {
    const int kind = step % 4;
    const int pair = step / 4 - (kind == 0 ? 0 : kind == 2 ? 2 : 1);
    if (pair < 0 || pair >= kPairs) return;
    Floats& weights = weights_[pair];
    if (kind == 0) {
      weights = Exponents(scores, pair);
    } else if (kind == 2) {
      narrow_[pair] = Chip::Narrow(weights[0], weights[1]);
    } else {
      weights[kind / 2] = Exp2(weights[kind / 2]);
    }
  }

  // The `index`th run of kBytes of rounded weights, as an operand of a matrix instruction.
  template <int kBytes>
  LOCKSTEP_DEVICE Words<kBytes> Weights(int index) const {
    Words<kBytes> run;
    Unroll<kBytes / 4>([&](int i) { run[i] = narrow_[index * (kBytes / 4) + i]; });
    return run;
  }

  // Step 4, for each pair once it is weighed: the denominator.
  LOCKSTEP_DEVICE void AddUp(int pair) {
    Floats& total = rows_[pair / kRowPairs].total;
    if constexpr (Chip::kPackedMath) {
      total += weights_[pair];
    } else {
      total[0] = total[0] + weights_[pair][0] + weights_[pair][1];
    }
    KeepHere(total[0], pair);
  }

  // After the last block: the logit that has weight 1, and the sum of the weights.
  LOCKSTEP_DEVICE float ReferenceLogit(int row) const { return rows_[row].reference * scale_; }
  LOCKSTEP_DEVICE float Total(int row) const {
    const Floats total = rows_[row].total;
    const Floats both = Chip::Pair(Chip::kPackedMath ? total[0] + total[1] : total[0]);
    return both[0] + both[1];
  }

 private:
  static constexpr float kHeadroom = 8;
  // Beyond this, the rounding of a scaled reference score would show in the weights.
  static constexpr float kLargeLogit = 1024;

  struct Row {
    float reference = -kInfinity;
    float limit = -kInfinity;  // A score above it calls for RebaseRow().
    float bias = 0;
    float peak = 0;
    Floats total = {};  // This lane's share.
  };

  // The compiler would move a row's chain to where its result is used, out of the matrix's shadow.
  static LOCKSTEP_DEVICE void KeepHere(float result, int pair) {
    if (pair % kRowPairs == kRowPairs - 1) PrecomputePerLane(BitCast<int>(result));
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
  LOCKSTEP_DEVICE void RebaseRow(Scores& scores, Output& output, int index) {
    Row& row = rows_[index];
    const float headroom = kHeadroom * Reciprocal(scale_);
    const Floats peaks = Chip::Pair(row.peak);
    const float peak = MaxOf(peaks[0], peaks[1]);
    // The two tests round differently. Without the first, another row's visit could decide.
    const bool raise = peak > row.limit && peak - row.reference > headroom;
    const float factor = raise ? Exp2((row.reference - peak) * scale_) : 1;
    output.Scale(index, factor);
    row.total *= factor;
    if (raise) row.reference = peak;

    // A row with a large reference comes here in every block, and subtracts it before scaling.
    const bool seen_none = row.reference == -kInfinity;
    const bool large = !(__builtin_fabsf(ReferenceLogit(index)) < kLargeLogit);
    const float shift = large && !seen_none ? row.reference : 0;
    scores.Update(index, [&](float score, int) { return score - shift; });
    row.bias = large ? 0 : -ReferenceLogit(index);
    row.limit = large ? -kInfinity : row.reference + headroom;
  }

  float scale_;
  Row rows_[kRows];
  Floats weights_[kPairs];
  uint32_t narrow_[kPairs];
};

}  // namespace lockstep
