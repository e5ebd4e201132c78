#include "conformance/attention/reproducible_row.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "common/ops/attention/reproducible/arithmetic.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

namespace rule = reproducible::attention;

using Keys = std::span<const SeenKey>;

float PowerOf(float largest) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(largest) + rule::kPowerMargin) & 0x7F800000);
}

// Each from -128 to 127.
std::array<int16_t, 3> DigitsOf(float units) {
  const auto number = static_cast<int32_t>(units);
  const int32_t upper = (number + 128) >> 8;
  const int32_t top = (upper + 128) >> 8;
  return {static_cast<int16_t>(top), static_cast<int16_t>(upper - 256 * top),
          static_cast<int16_t>(number - 256 * upper)};
}

float Joined(int32_t higher, int32_t lower) { return static_cast<float>(256 * higher + lower); }

float Polynomial(std::span<const float> terms, float x) {
  float sum = terms.back();
  for (size_t i = terms.size() - 1; i > 0; --i) sum = std::fma(sum, x, terms[i - 1]);
  return sum;
}

float Weight(float x) {
  if (!(x >= -126.5F)) return 0;
  // A tie goes to the odd integer, as it does on the device with the exponent's bias added.
  const float whole = (x + 0x1.8000FEp23F) - 0x1.8000FEp23F;
  if (whole < -126) return 0;
  return std::ldexp(1.0F, static_cast<int>(whole)) * Polynomial(rule::kExp2Terms, x - whole);
}

LOCKSTEP_WIDE_VECTORS int32_t Dot(const int16_t* a, const int16_t* b, size_t count) {
  int32_t sum = 0;
  for (size_t d = 0; d < count; ++d) sum += a[d] * b[d];
  return sum;
}

LOCKSTEP_WIDE_VECTORS void AddMultiple(int16_t factor, const int16_t* digits, size_t count,
                                       int32_t* sums) {
  for (size_t d = 0; d < count; ++d) sums[d] += factor * digits[d];
}

// By the sum of the digits' places. The product of the lowest two is left out.
std::array<int32_t, 4> DigitProducts(const SlicedChunk& q, const SlicedChunk& k) {
  std::array<int32_t, 4> sums = {};
  for (size_t i = 0; i < 3; ++i) {
    for (size_t j = 0; j < 3 && i + j < sums.size(); ++j)
      sums.at(i + j) += Dot(q.digits.at(i).data(), k.digits.at(j).data(), q.values.size());
  }
  return sums;
}

float RiskOf(const SlicedChunk& chunk) {
  return static_cast<float>(chunk.inexact + 1) * (chunk.power / rule::kUnitsPerPower);
}

// Adds one chunk to the scores of a run of keys, which for now stand in place of their logits.
void AddChunk(const SlicedChunk& q, size_t chunk, float need_per_risk, float scale,
              std::span<SeenKey> run) {
  std::array<float, rule::kKeyRun> scores = {};
  std::array<float, rule::kKeyRun> needs = {};
  float largest = 0;
  for (size_t j = 0; j < run.size(); ++j) {
    const SlicedChunk& k = (*run[j].channels)[chunk];
    needs.at(j) = INFINITY;
    if (q.is_huge || k.is_huge) continue;
    const auto sums = DigitProducts(q, k);
    scores.at(j) = std::fma(Joined(sums[0], sums[1]), 0x1p16F, Joined(sums[2], sums[3])) *
                   (k.power / rule::kUnitsPerPower) * (256 * q.power / rule::kUnitsPerPower);
    needs.at(j) = RiskOf(q) * need_per_risk * RiskOf(k);
    if (needs.at(j) < std::abs(scores.at(j))) largest = std::max(largest, std::abs(scores.at(j)));
  }
  for (size_t j = 0; j < run.size(); ++j) {
    const float need = needs.at(j);
    const float as_logit = need * std::abs(scale);
    float& score = run[j].logit;
    if (as_logit <= 1 || need < std::abs(scores.at(j)) ||
        (need < largest && as_logit <= rule::kMostSharedNeed)) {
      score += scores.at(j);
      continue;
    }
    const SlicedChunk& k = (*run[j].channels)[chunk];
    for (size_t d = 0; d < q.values.size(); ++d) score = std::fma(q.values[d], k.values[d], score);
  }
}

class Segment {
 public:
  Segment(int64_t channels, DataType type) : type_(type), sums_{std::vector<float>(channels)} {}

  void AddBlock(Keys keys) {
    const auto logit = [](const SeenKey& key) {
      return std::isnan(key.logit) ? INFINITY : key.logit;
    };
    float new_max = sums_.row_max;
    for (const SeenKey& key : keys) new_max = std::max(new_max, logit(key));
    const float rescale = Weight(sums_.row_max - new_max);
    sums_.row_max = new_max;
    for (float& acc : sums_.acc_o) acc *= rescale;

    std::vector<float> weights;
    std::array<float, rule::kBlock> tree = {};
    for (const SeenKey& key : keys)
      tree.at(key.number % rule::kBlock) = weights.emplace_back(Weight(logit(key) - new_max));
    for (const int apart : {64, 32, 4, 2, 1, 16, 8}) {
      for (int i = 0; i < rule::kBlock; ++i)
        tree.at(i) += (i & apart) == 0 ? tree.at(i + apart) : 0;
    }
    sums_.row_sum = sums_.row_sum * rescale + tree[0];

    for (size_t chunk = 0; chunk < keys[0].values->size(); ++chunk) {
      const std::span<float> acc =
          std::span(sums_.acc_o)
              .subspan(chunk * rule::kMostValueChunk, (*keys[0].values)[chunk].values.size());
      std::vector<Term> terms;
      for (size_t j = 0; j < keys.size(); ++j) {
        const SlicedChunk& values = (*keys[j].values)[chunk];
        if (values.is_huge || values.inexact > 0) {
          AddWideKey(weights[j], values, acc);
        } else if (weights[j] > 0) {
          terms.push_back({weights[j] * (values.power * rule::kGain), &values});
        }
      }
      while (!terms.empty()) AddPass(terms, acc);
    }
  }

  const RowSums& sums() const { return sums_; }

 private:
  struct Term {
    float weight;  // Times the values' power and the gain.
    const SlicedChunk* values;
  };

  void AddWideKey(float weight, const SlicedChunk& values, std::span<float> acc) {
    const auto is_huge = [](float x) { return std::isfinite(x) && std::abs(x) >= rule::kHuge; };
    if (weight > 0 && sums_.shrink == 1 && std::ranges::any_of(values.values, is_huge)) {
      sums_.shrink = rule::kShrink;
      for (float& each : sums_.acc_o) each *= rule::kShrink;
    }
    if (sums_.shrink == 1) weight *= rule::kGain;
    const float shrink = sums_.shrink == 1 ? 1 : rule::kGain * rule::kShrink;
    for (size_t d = 0; d < acc.size(); ++d)
      acc[d] = std::fma(weight, values.values[d] * shrink, acc[d]);
  }

  // Leaves the terms that are too small beside the largest.
  void AddPass(std::vector<Term>& terms, std::span<float> acc) const {
    const float largest = std::ranges::max(terms, {}, &Term::weight).weight;
    const float unit = PowerOf(largest) / rule::kUnitsPerWeightPower;
    const auto is_taken = [&](const Term& term) {
      return term.weight >= rule::LeastWeightUnits(type_) * unit;
    };
    std::array<std::vector<int32_t>, 5> sums;
    sums.fill(std::vector<int32_t>(acc.size()));
    for (const Term& term : terms) {
      if (!is_taken(term)) continue;
      const auto digits = DigitsOf(std::nearbyint(term.weight / unit));
      for (size_t i = 0; i < 9; ++i) {
        AddMultiple(digits.at(i / 3), term.values->digits.at(i % 3).data(), acc.size(),
                    sums.at(i / 3 + i % 3).data());
      }
    }
    std::erase_if(terms, is_taken);
    const float factor = unit / rule::kUnitsPerPower * sums_.shrink;
    for (size_t d = 0; d < acc.size(); ++d) {
      const float high =
          std::fma(static_cast<float>(sums[0][d]), 0x1p16F, Joined(sums[1][d], sums[2][d]));
      acc[d] = std::fma(std::fma(high, 0x1p16F, Joined(sums[3][d], sums[4][d])), factor, acc[d]);
    }
  }

  DataType type_;
  RowSums sums_;
};

void Join(RowSums& total, const RowSums& segment) {
  const float row_max = std::max(total.row_max, segment.row_max);
  const float shrink = std::min(total.shrink, segment.shrink);
  const float of_total = Weight(total.row_max - row_max);
  const float of_segment = Weight(segment.row_max - row_max);
  for (size_t d = 0; d < total.acc_o.size(); ++d) {
    total.acc_o[d] = std::fma(segment.acc_o[d] * (shrink / segment.shrink), of_segment,
                              total.acc_o[d] * (shrink / total.shrink) * of_total);
  }
  total.row_sum = std::fma(segment.row_sum, of_segment, total.row_sum * of_total);
  total.row_max = row_max;
  total.shrink = shrink;
}

// Takes the first keys that lie in one run, block or segment.
template <typename Key>
std::span<Key> TakeSpan(std::span<Key>& keys, int span) {
  const auto end = std::ranges::find_if(
      keys, [&](const SeenKey& key) { return key.number / span != keys[0].number / span; });
  const std::span<Key> taken = {keys.begin(), end};
  keys = keys.subspan(taken.size());
  return taken;
}

}  // namespace

SlicedChunk::SlicedChunk(std::span<const float> channels)
    : values(channels.begin(), channels.end()) {
  float largest = rule::kLeastPower;
  for (const float value : values) {
    is_huge |= !(std::abs(value) < rule::kHuge);
    largest = std::max(largest, std::abs(value));
  }
  if (is_huge) return;
  power = PowerOf(largest);
  for (const float value : values) {
    const float units = value * (rule::kUnitsPerPower / power);
    inexact += units != std::nearbyint(units) ? 1 : 0;
    const auto own = DigitsOf(std::nearbyint(units));
    for (size_t i = 0; i < own.size(); ++i) digits.at(i).push_back(own.at(i));
  }
}

SlicedVector Slice(std::span<const float> channels, int chunk_channels) {
  SlicedVector chunks;
  while (!channels.empty()) {
    const size_t size = std::min<size_t>(chunk_channels, channels.size());
    chunks.emplace_back(channels.first(size));
    channels = channels.subspan(size);
  }
  return chunks;
}

void SetReproducibleLogits(const SlicedVector& q, float scale, std::span<SeenKey> keys) {
  const float need_per_risk = rule::NeedPerRisk(static_cast<int>(q[0].values.size()));
  while (!keys.empty()) {
    const std::span<SeenKey> run = TakeSpan(keys, rule::kKeyRun);
    for (size_t i = 0; i < q.size(); ++i) AddChunk(q[i], i, need_per_risk, scale, run);
    for (SeenKey& key : run) key.logit *= scale;
  }
}

float ReproducibleSoftCap(float logit, float cap) {
  const float x = logit * (1 / cap);
  if (!(std::abs(x) >= rule::kTanhSeriesEnd))
    return cap * std::fma(x * (x * x), Polynomial(rule::kTanhTerms, x * x), x);
  const float shrunk = Weight(std::abs(x) * (-2 * std::numbers::log2e_v<float>));
  float inverse = Polynomial(rule::kReciprocalTerms, shrunk);
  for (int i = 0; i < 2; ++i)
    inverse = std::fma(std::fma(-1 - shrunk, inverse, 1.0F), inverse, inverse);
  return cap * std::copysign((1 - shrunk) * inverse, x);
}

RowSums ReproducibleSums(Keys keys, int64_t channels, DataType type) {
  RowSums total = {std::vector<float>(channels)};
  while (!keys.empty()) {
    Segment segment(channels, type);
    for (Keys own = TakeSpan(keys, rule::kSegment); !own.empty();)
      segment.AddBlock(TakeSpan(own, rule::kBlock));
    Join(total, segment.sums());
  }
  return total;
}

}  // namespace lockstep::conformance
