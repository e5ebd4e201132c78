// q . k from the digits of both, or by FMAs for a pair whose digits may not be accurate enough.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/arithmetic.h"
#include "common/ops/attention/reproducible/kernel/digits.h"
#include "common/ops/attention/reproducible/kernel/inputs.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"

namespace lockstep::reproducible::attention {

// The product of the two lowest digits is left out.
inline constexpr int kScoreOrders = 4;
// A stage's second table, after that of the units.
inline constexpr int kRisksOffset = 4 * kBlock;

// One chunk of a query or a key.
template <Widths kWidths>
struct SlicedVector {
  static constexpr int kRuns = ChunkOfVector<kWidths>::kRuns;
  static constexpr int kWords = 2 * kRuns;

  static LOCKSTEP_DEVICE SlicedVector Of(const Run (&values)[kRuns]) {
    float own = 0;
    Unroll<kRuns>([&](int i) { own = LargestMagnitude<kRun>(own, values[i]); });
    const uint32_t largest = AcrossGroups(LargerBits(Bits(own), Bits(kLeastPower)), LargerBits);
    const float power = PowerOf(largest);
    SlicedVector sliced;
    uint32_t lost = 0;
    Unroll<kRuns>([&](int i) {
      const Rounding<kRun> run(values[i], power);
      lost = run.LostBits(lost);
      Unroll<2>([&](int j) { SetDigits<true>(sliced.digits, 2 * i + j, run.rounded, 4 * j); });
    });
    // The compiler would keep the floats, and pack them after the branch.
    Unroll<kDigits * kWords>([&](int i) { Chip::Pin(sliced.digits.of[i / kWords][i % kWords]); });
    sliced.risk = sliced.unit = power * (1 / kUnitsPerPower);
    if (AnyLane(lost << 1 != 0 || largest >= Bits(kHuge))) [[unlikely]] {
      float inexact = (lost & kLostNan) != 0 ? kInfinity : 0;
      const float same_power = Opaque(power);  // Or what was lost would be kept in registers.
      Unroll<kRuns>([&](int i) {
        const Rounding<kRun> run(values[i], same_power);
        Unroll<kRun>([&](int j) { inexact += run.lost[j] != 0 ? 1 : 0; });
      });
      inexact = AcrossGroups(inexact, [](float a, float b) { return a + b; });
      sliced.risk = largest >= Bits(kHuge) ? kInfinity : (inexact + 1) * sliced.unit;
    }
    return sliced;
  }

  // put(offset, value) writes to the tables.
  template <typename Put>
  LOCKSTEP_DEVICE void PutInTables(int tile, Lane lane, const Put& put) const {
    if (lane.Group() >= 2) return;
    put(lane.Group() * kRisksOffset + 4 * lane.OperandKey(tile), lane.Group() == 0 ? unit : risk);
  }

  Digits<kWords> digits;
  float unit;
  // The unit, times one more than the values that it does not hold exactly.
  float risk;
};

// One chunk of the wave's queries.
template <Widths kWidths>
struct QueryChunk {
  using Sliced = SlicedVector<kWidths>;

  static LOCKSTEP_DEVICE QueryChunk Read(const AttentionParams& call, const AttentionWork& work,
                                         int chunk) {
    const Lane lane = Lane::Fresh();
    const Query query = QueryOf(call, work, lane);
    const char* const vector = query.In(call.q, work);
    ChunkOfVector<kWidths> stored;
    stored.Fetch(call, {call.options.q_type}, vector, chunk, lane);
    Run values[Sliced::kRuns];
    stored.Widen(
        call, {call.options.q_type}, [&] { return vector; },
        [&] { return RowOptions(call, work, query).Position(); }, values);
    const Sliced sliced = Sliced::Of(values);
    const float risk = sliced.risk * NeedPerRisk(call.options.qk_dim);
    uint32_t worst[] = {Bits(risk)};
    WithinGroup(worst, LargerBits);
    return {sliced.digits, 256 * sliced.unit, risk, UniformFloat(BitCast<float>(worst[0]))};
  }

  Digits<Sliced::kWords> digits;
  float unit;        // Of the lowest order that is kept.
  float risk;        // Times NeedPerRisk().
  float worst_risk;  // Of all rows.
};

// A lane's scores in kCount adjacent panels.
template <Widths kWidths, int kCount>
class Scores {
 public:
  // Reads the units of a tile's keys. `tables` starts with the key of panel 0.
  LOCKSTEP_DEVICE void ReadUnits(LdsAddress tables, int tile) {
    const LdsAddress own = Opaque(tables + 4 * Lane().FirstKey(0));
    const int first = tile / kPanelTiles * kPanelKeys + tile % kPanelTiles * kResults;
    Unroll<kResults / 4>([&](int i) {
      SetPart(units_[tile % 2], i, BitCast<Floats<4>>(ReadLds<16>(own + 4 * first + 16 * i)));
    });
  }

  // One of kFinishingSteps, which turn the sums of a tile's result `i` into the chunk's score.
  LOCKSTEP_DEVICE void Finish(int tile, int step, int i, const Sums (&sums)[kScoreOrders],
                              const QueryChunk<kWidths>& query) {
    if (step == 0) high_[i] = Joined(sums[0][i], sums[1][i]);
    if (step == 1) low_[i] = Joined(sums[2][i], sums[3][i]);
    if (step == 2) high_[i] = Fma(high_[i], 0x1p16F, low_[i]) * query.unit;
    if (step != 3) return;
    chunk_[tile / kPanelTiles][tile % kPanelTiles * kResults + i] = high_[i] * units_[tile % 2][i];
  }

  // Adds the chunk to kSome panels from `first` on.
  template <int kSome>
  LOCKSTEP_DEVICE void AddChunk(const AttentionWork& work, int first_key,
                                const QueryChunk<kWidths>& query, LdsAddress tables, int first) {
    const float scale = __builtin_fabsf(work.logit_scale);
    constexpr int kKeys = kSome * kPanelKeys;
    uint32_t worst_key = 0;
    Unroll<CeilDiv(kKeys, kWaveSize)>([&](int i) {
      const int key = first * kPanelKeys + i * kWaveSize + Lane().number % kKeys;
      worst_key = LargerBits(worst_key, ReadLds<4>(tables + kRisksOffset + 4 * key)[0]);
    });
    if (AnyLane(!(query.worst_risk * BitCast<float>(worst_key) * scale <= 1))) [[unlikely]] {
      const auto& call = FreshKernelArgument<AttentionParams>();
      const Lane lane = Lane::Fresh();
      const LdsAddress risks = tables + kRisksOffset + 4 * lane.FirstKey(0);
      Unroll<kSome>([&](int i) {
        const int panel = first + i;
        const Run of_keys = ReadTable(risks, panel);
        const uint32_t refused =
            Refuse(chunk_[panel], FloatsOf<kRun>([&](int j) { return query.risk * of_keys[j]; }),
                   scale, SeenKeys(call, work, lane, first_key + lane.FirstKey(panel)));
        refused_ |= Flags{refused} << panel * kRun;
        SchedBarrier();
      });
    }
    Unroll<kSome>([&](int i) {
      of[first + i] =
          kWidths.KeyChunks() == 1 ? chunk_[first + i] : of[first + i] + chunk_[first + i];
    });
  }

  // Adds the chunk by FMAs where its digits were refused. Only that can make a score NaN.
  LOCKSTEP_DEVICE void AddRefused(const AttentionParams& call, const AttentionWork& work,
                                  int first_key, int chunk) {
    if (!AnyLane(refused_ != 0)) [[likely]]
      return;
    may_be_nan = true;
#pragma nounroll
    for (int tile = 0; tile < kTiles; ++tile, refused_ >>= kResults) {
      const uint32_t refused = refused_ & ((1 << kResults) - 1);
      if (!AnyLane(refused != 0)) continue;
      Results sums = 0;
      Unroll<kTiles>([&](int i) { sums = Either(i == tile, Tile(i), sums); });
      const Results chained = Chained(call, work, first_key, tile, chunk, sums);
      Unroll<kResults>(
          [&](int r) { sums[r] = Either<float>(refused >> r & 1, chained[r], sums[r]); });
      Unroll<kTiles>([&](int i) {
        SetPart(of[i / kPanelTiles], i % kPanelTiles, Either(i == tile, sums, Tile(i)));
      });
    }
    refused_ = 0;
  }

  Run of[kCount] = {};
  bool may_be_nan = false;

 private:
  static constexpr int kTiles = kCount * kPanelTiles;
  using Flags = std::conditional_t<kCount * kRun <= 32, uint32_t, uint64_t>;

  LOCKSTEP_DEVICE Results Tile(int tile) const {
    return BitCast<Results>(Part<sizeof(Results)>(of[tile / kPanelTiles], tile % kPanelTiles));
  }

  // Gives a bit for each seen score of a run whose need is not met, and makes that score 0.
  static LOCKSTEP_DEVICE uint32_t Refuse(Run& scores, Run needs, float scale, uint32_t seen) {
    static_assert(kRun == kKeyRun);
    float largest = 0;
    Unroll<kRun>([&](int i) {
      const float size = seen >> i & 1 ? __builtin_fabsf(scores[i]) : 0;
      largest = ((needs[i] < size) & (largest < size)) ? size : largest;
    });
    uint32_t refused = 0;
    Unroll<kRun>([&](int i) {
      const float most = needs[i] < largest ? kMostSharedNeed : 1;
      const bool is_met = (needs[i] * scale <= most) | (needs[i] < __builtin_fabsf(scores[i]));
      scores[i] = is_met ? scores[i] : 0;
      refused = 2 * Opaque(refused) + (is_met ? 0 : 1);
    });
    return __builtin_bitreverse32(refused) >> 24 & seen;
  }

  // Each lane reads one key of the tile, and takes the channels of its own keys from other lanes.
  static LOCKSTEP_DEVICE Results Chained(const AttentionParams& call, const AttentionWork& work,
                                         int first_key, int tile, int chunk, Results sums) {
    const Lane lane = Lane::Fresh();
    const RareOptions& options = call.options;
    const Query query = QueryOf(call, work, lane);
    const int key = first_key + lane.OperandKey(tile);
    const char* const q_vector = query.In(call.q, work);
    const char* const k_vector = VectorOf(call, work, call.k, key, PageOf(call, work, key));
    const int end = Min((chunk + 1) * kWidths.KeyChunk(), options.qk_dim);
#pragma nounroll
    for (int channel = chunk * kWidths.KeyChunk(); channel < end; channel += kRun) {
      Run runs[2] = {};
#pragma nounroll
      for (int side = 0; side < 2; ++side) {
        const StoredType type = {side == 0 ? options.q_type : options.kv_type};
        const char* const vector = side == 0 ? q_vector : k_vector;
        runs[0] = ReadWidened(type, vector, channel);
        if (kWidths.qk == kWidths.v && options.rope) {
          runs[0] = Rotated(
              call, runs[0], type, vector, channel,
              side == 0 ? RowOptions(call, work, query).Position() : KeyPosition(work, key));
        }
        Rotate(runs);
      }
      Unroll<kResults>([&](int r) {
        Unroll<kRun>([&](int i) {
          sums[r] = Fma<float>(runs[0][i], FromLane<float>(lane.Group() * kResults + r, runs[1][i]),
                               sums[r]);
        });
        SchedBarrier();
      });
    }
    return sums;
  }

  Results units_[2];
  float high_[kResults];
  float low_[kResults];
  Run chunk_[kCount];
  Flags refused_ = 0;  // A bit for each score.
};

}  // namespace lockstep::reproducible::attention
