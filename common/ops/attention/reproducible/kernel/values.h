// The weighted sum of a block's values: from the digits of both, or by FMAs for a key whose values
// the digits do not hold exactly.
//
// A lane of the slicing wave has adjacent channels, which go to one tile each. So row r of tile t
// is channel r * tiles + t of the chunk.
#pragma once

#include <cstdint>
#include <utility>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/arithmetic.h"
#include "common/ops/attention/reproducible/kernel/digits.h"
#include "common/ops/attention/reproducible/kernel/inputs.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"
#include "common/ops/attention/reproducible/kernel/softmax.h"

namespace lockstep::reproducible::attention {

inline constexpr int kWeightWords = 2 * kPanels;
inline constexpr int kValueOrders = 2 * kDigits - 1;

// The table has each key's power times kGain, or for a key that is left to FMAs one of these: the
// second if it has a huge finite value. As factors they make its weight vanish. Its digits then
// hold the upper 23 bits of each float.
inline constexpr uint32_t kWideKey = 0x80000000;
inline constexpr uint32_t kHugeKey = 0x80000001;
inline constexpr int kDroppedBits = 9;

// The tiles of a chunk of values.
template <Widths kWidths>
inline constexpr int kValueTiles = kWidths.ValueChunk() / kWaveRows;

// One chunk of the values of a lane's eight keys in one panel, or of four of them.
template <Widths kWidths, int kKeys = kRun>
class ValuePanel {
 public:
  // Lane `first_lane` and those after it have the addresses of the panel's vectors. Channels that
  // the call lacks repeat its last.
  LOCKSTEP_DEVICE void Fetch(const AttentionParams& call, StoredType type, const char* vector,
                             int first_lane, int chunk, Lane lane) {
    const unsigned channel =
        Min(chunk * kWidths.ValueChunk() + lane.Row() * kTiles, call.options.v_dim - kTiles);
    const unsigned offset = channel * type.bytes;
    const int first = PinnedPerLane(4 * (first_lane + lane.FirstKey(0)));
    const char* runs[kKeys];
    Unroll<kKeys>([&](int i) { runs[i] = AddressFrom(first + 4 * i, vector) + offset; });
    ReadRuns<kTiles>(type, stored_, [&](int i, int) { return runs[i]; });
  }

  // Calls put(offset in the stage, value). The keys start `skipped` after the lane's first.
  template <typename Put>
  LOCKSTEP_DEVICE void Slice(StoredType type, const AttentionWork& work, int block_key, int panel,
                             int skipped, Lane lane, const Put& put) const {
    const int first_key = lane.FirstKey(panel) + skipped;
    Digits<kWords> digits[kTiles];
    Unroll<kWords>([&](int word) {
      Run values[4];
      WidenRuns(type, stored_, 4 * word, values);
      Channels rounded[4];
      const Floats<4> scales = Round(work, block_key + first_key + 4 * word, values, rounded);
      if (lane.Row() == 0) put(kWidths.DigitBytes() + 4 * first_key + 16 * word, scales);
      Unroll<kTiles>([&](int tile) {
        SetDigits<true>(digits[tile], word, FloatsOf<4>([&](int i) { return rounded[i][tile]; }),
                        0);
        // The compiler would keep the floats, and pack all at the end.
        for (const auto& words : digits[tile].of) Chip::Pin(words[word]);
      });
    });
    const int own = PieceOffset<kWeightWords>(0, 0, panel / 2) + panel % 2 * kRun + skipped +
                    lane.number * kChunkBytes;
    Unroll<kTiles * kDigits>([&](int i) {
      Words<kKeys> words;
      Unroll<kWords>([&](int word) { words[word] = digits[i / kDigits].of[i % kDigits][word]; });
      put(own + PieceOffset<kWeightWords>(i / kDigits, i % kDigits, 0), words);
    });
  }

 private:
  static constexpr int kTiles = kValueTiles<kWidths>;
  static constexpr int kWords = kKeys / 4;
  using Channels = Floats<kTiles>;

  // Gives the four keys' entries of the table.
  static LOCKSTEP_DEVICE Floats<4> Round(const AttentionWork& work, int first_key,
                                         const Run (&values)[4], Channels (&rounded)[4]) {
    const auto channels = [&](int i) {
      return BitCast<Channels>(Part<sizeof(Channels)>(values[i], 0));
    };
    uint32_t largest[4];
    uint32_t lost[4];
    Floats<4> scales;
    Unroll<4>([&](int i) {
      largest[i] = LargerBits(Bits(LargestMagnitude<kTiles>(0, channels(i))), Bits(kLeastPower));
    });
    WithinGroup(largest, LargerBits);
    Unroll<4>([&](int i) {
      scales[i] = PowerOf(largest[i]);
      const Rounding<kTiles> key(channels(i), scales[i]);
      rounded[i] = key.rounded;
      lost[i] = key.LostBits();
    });
    scales *= kGain;
    const bool may_be_huge = LargerBits(LargerBits(largest[0], largest[1]),
                                        LargerBits(largest[2], largest[3])) >= Bits(kHuge);
    const uint32_t any_lost = lost[0] | lost[1] | lost[2] | lost[3];
    if (AnyLane(any_lost << 1 != 0 || may_be_huge)) [[unlikely]] {
      // The lowest bit now says that a finite value is huge. A NaN may have hidden it so far.
      Unroll<4>([&](int i) { lost[i] <<= 1; });
      if (AnyLane(may_be_huge || (any_lost & kLostNan) != 0)) [[unlikely]] {
        Unroll<4 * kTiles>([&](int i) {
          const uint32_t size = Bits(__builtin_fabsf(values[i / kTiles][i % kTiles]));
          lost[i / kTiles] |= size - Bits(kHuge) < Bits(kInfinity) - Bits(kHuge) ? 1 : 0;
        });
      }
      WithinGroup(lost, [](uint32_t a, uint32_t b) { return a | b; });
      Unroll<4>([&](int i) {
        // Nobody sees a repetition of another key.
        const bool is_real = NearestSeen(work, first_key + i) == first_key + i;
        const float mark = is_real ? BitCast<float>((lost[i] & 1) != 0 ? kHugeKey : kWideKey) : 1;
        scales[i] = lost[i] != 0 ? mark : scales[i];
        const auto upper = BitCast<Words<sizeof(Channels)>>(channels(i)) >> kDroppedBits;
        rounded[i] = lost[i] != 0 ? BitCast<Channels>(upper) : rounded[i];
      });
    }
    return scales;
  }

  StoredRun stored_[kKeys];
};

// A lane's accumulators for kTiles tiles of each chunk.
template <Widths kWidths, int kTiles>
class Accumulators {
 public:
  static constexpr int kChunks = kWidths.ValueChunks();
  struct Chunk {
    Results of[kTiles];
  };

  // Raises the row max to that, and gives what the row sum must be multiplied by.
  LOCKSTEP_DEVICE void Raise(float row_max) {
    const float rescale = Weight(state.row_max - row_max);
    state.row_max = row_max;
    state.row_sum *= rescale;
    Scale(rescale);
  }

  // Adds the first chunk, and then moves on to the next. `stage` has its sliced values.
  // weights(panel) gives the lane's, and each pass calls start(tile).
  template <typename WeightsOf, typename Start>
  LOCKSTEP_DEVICE void AddChunk(const AttentionParams& call, const AttentionWork& work,
                                int block_key, const WeightsOf& weights, LdsAddress stage,
                                int first_tile, const Start& start) {
    const LdsAddress tiles = stage + PieceOffset<kWeightWords>(first_tile, 0, 0);
    const LdsAddress table = stage + kWidths.DigitBytes();
    AddWideKeys(work, block_key, weights, tiles, table);
    const float least_units = LeastWeightUnits(OperandType(call));
    float ceiling = kInfinity;
    bool is_first = true;
#pragma nounroll
    while (AddPass(weights, tiles, table, least_units, is_first, ceiling, start)) [[unlikely]]
      is_first = false;
    Rotate(chunks);
  }

  // Adds a segment to those before it.
  LOCKSTEP_DEVICE void Add(const Accumulators& segment) {
    const Join join(state, segment.state);
    Unroll<kChunks * kTiles>([&](int i) {
      Results& own = chunks[i / kTiles].of[i % kTiles];
      own = join(own, segment.chunks[i / kTiles].of[i % kTiles]);
    });
  }

  RowState state;
  Chunk chunks[kChunks] = {};

 private:
  LOCKSTEP_DEVICE void Scale(float factor) {
    Unroll<kChunks * kTiles>([&](int i) { chunks[i / kTiles].of[i % kTiles] *= factor; });
  }

  // Takes the scaled weights below `ceiling`, but for those too small beside the largest of them.
  // Says whether any is left.
  template <typename WeightsOf, typename Start>
  LOCKSTEP_DEVICE bool AddPass(const WeightsOf& weights, LdsAddress tiles, LdsAddress table,
                               float least_units, bool is_first, float& ceiling,
                               const Start& start) {
    Run scaled[kPanels];
    const auto each = [&](const auto& visit) {
      Unroll<kPanels * kRun>(
          [&](int i) { scaled[i / kRun][i % kRun] = visit(scaled[i / kRun][i % kRun]); });
    };
    CompilerFence();
    const LdsAddress own = Opaque(table + 4 * Lane().FirstKey(0));
    Unroll<kPanels>([&](int panel) { scaled[panel] = weights(panel) * ReadTable(own, panel); });
    if (!is_first) [[unlikely]] {
      CompilerFence();
      each([&](float weight) { return weight < ceiling ? weight : 0; });
    }
    // A wide key's weight has a sign, so neither of these finds it.
    auto largest = static_cast<int>(Bits(kLeastWeightPower));
    uint32_t least = ~0U;
    each([&](float weight) {
      largest = Max(largest, BitCast<int>(weight));
      least = Bits(weight) < least ? Bits(weight) : least;
      return weight;
    });
    const float power = PowerOf(AcrossGroups(largest, Max));
    const float unit = power * (1 / kUnitsPerWeightPower);
    ceiling = least_units * unit;
    bool is_any_left = false;
    if (AnyLane(least < Bits(ceiling))) [[unlikely]] {
      int left = 0;
      each([&](float weight) {
        left = Max(left, BitCast<int>(weight < ceiling ? weight : 0));
        return weight < ceiling ? 0 : weight;
      });
      is_any_left = AnyLane(left > 0);
    }

    Digits<kWeightWords> digits;
    const Run per_unit = Chip::ForBroadcast(Quotient(kUnitsPerWeightPower, power));
    Unroll<kPanels>([&](int panel) {
      const Run rounded = Fma<Run>(scaled[panel], per_unit, kUnsignedRounder);
      Unroll<2>([&](int i) { SetDigits<false>(digits, 2 * panel + i, rounded, 4 * i); });
    });
    const float factor = unit * (1 / kUnitsPerPower) * state.Shrink();
    float high[kResults];
    float low[kResults];
    MultiplyTiles<kTiles, kValueOrders>(
        tiles, digits, start, [&](int tile, int step, int i, const auto& sums) {
          if (step == 0) high[i] = Joined(sums[1][i], sums[2][i]);
          if (step == 1) high[i] = Fma(static_cast<float>(sums[0][i]), 0x1p16F, high[i]);
          if (step == 2) low[i] = Joined(sums[3][i], sums[4][i]);
          if (step != 3) return;
          Results& own = chunks[0].of[tile];
          own[i] = Fma<float>(Fma(high[i], 0x1p16F, low[i]), factor, own[i]);
        });
    return is_any_left;
  }

  template <typename WeightsOf>
  LOCKSTEP_DEVICE void AddWideKeys(const AttentionWork& work, int block_key,
                                   const WeightsOf& weights, LdsAddress tiles, LdsAddress table) {
    uint64_t wide[2] = {};
    Unroll<kBlock / kWaveSize>([&](int i) {
      const int first = i * kWaveSize;
      const uint32_t entry = ReadLds<4>(table + 4 * (first + Lane().number))[0];
      wide[first / 64] |= __builtin_amdgcn_ballot_w64(entry >= kWideKey) << first % 64;
    });
#pragma nounroll
    while ((wide[0] | wide[1]) != 0) [[unlikely]] {
      const bool is_low = wide[0] != 0;
      const uint64_t keys = is_low ? wide[0] : wide[1];
      wide[0] = is_low ? keys & (keys - 1) : 0;
      wide[1] = is_low ? wide[1] : keys & (keys - 1);
      const int key = __builtin_ctzll(keys) + (is_low ? 0 : 64);
      const Lane lane = Lane::Fresh();
      const bool is_seen =
          (SeenKeys(FreshKernelArgument<AttentionParams>(), work, lane, block_key + key) & 1) != 0;
      if (!AnyLane(is_seen)) continue;
      const float weight = WeightOf(weights, key, lane);
      const bool shrinks =
          (weight > 0) & !state.is_shrunk & (ReadLds<4>(table + 4 * key)[0] == kHugeKey);
      if (AnyLane(shrinks)) [[unlikely]] {
        Scale(shrinks ? kShrink : 1);
        state.is_shrunk |= shrinks;
      }
      AddWideKey(weight, tiles, key, is_seen, lane);
    }
  }

  template <typename WeightsOf>
  static LOCKSTEP_DEVICE float WeightOf(const WeightsOf& weights, int key, Lane lane) {
    Run of_panel = weights(0);
    UnrollRange<1, kPanels>(
        [&](int i) { of_panel = Either(i == key / kPanelKeys, weights(i), of_panel); });
    return FromLane(key / kRun % kGroups * kWaveRows + lane.Row(), ElementAt(of_panel, key % kRun));
  }

  LOCKSTEP_DEVICE void AddWideKey(float weight, LdsAddress tiles, int key, bool is_seen,
                                  Lane lane) {
    const int panel = key / kPanelKeys;
    const int group = key / kRun % kGroups;
    // The lanes of a group share the reading of its channels.
    constexpr int kCount = kTiles * kResults;
    uint32_t values[CeilDiv(kCount, kWaveRows)];
    Unroll<CeilDiv(kCount, kWaveRows)>([&](int i) {
      const int result = (i * kWaveRows + lane.Row()) % kCount;
      const int source = group * kWaveRows + lane.Group() * kResults + result % kResults;
      const LdsAddress top = tiles + PieceOffset<kWeightWords>(result / kResults, 0, panel / 2) +
                             source * kChunkBytes + panel % 2 * kRun + key % kRun;
      uint32_t upper = 0;
      Unroll<kDigits>([&](int digit) {
        upper = upper * 256 + ReadWithoutImplicitWait<int8_t>(
                                  LdsPointer<int8_t>(top + PieceOffset<kWeightWords>(0, digit, 0)));
      });
      values[i] = (upper + Bits(kSignedRounder)) << kDroppedBits;
    });
    // A tiny weight on a huge value may count, so it is the values that shrink.
    const bool is_shrunk = state.Shrink() != 1;
    const Results factor = Chip::ForBroadcast(is_shrunk ? weight : weight * kGain);
    const Results shrink = Chip::ForBroadcast(is_shrunk ? kGain * kShrink : 1);
    // A weight of 0 would pass on a NaN.
    const uint32_t mask = Opaque(is_seen ? ~0U : 0U);
    uint32_t seen[kCount];
    [&]<int... kResult>(std::integer_sequence<int, kResult...>) {
      ((seen[kResult] = FromRow<kResult % kWaveRows>(values[kResult / kWaveRows]) & mask), ...);
    }(std::make_integer_sequence<int, kCount>());
    Unroll<kTiles>([&](int tile) {
      const Results channels =
          FloatsOf<kResults>([&](int i) { return BitCast<float>(seen[tile * kResults + i]); });
      chunks[0].of[tile] = Fma(factor, channels * shrink, chunks[0].of[tile]);
    });
  }
};

}  // namespace lockstep::reproducible::attention
