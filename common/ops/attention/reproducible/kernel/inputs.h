// Where a request's queries, keys and values lie, and how they become floats.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/functions.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"

namespace lockstep::reproducible::attention {

// A key that no row sees is read from the nearest that one does.
LOCKSTEP_DEVICE int NearestSeen(const AttentionWork& work, int key) {
  return Max(Min(key, work.keys.end - 1), work.keys.begin);
}

LOCKSTEP_DEVICE unsigned PageOf(const AttentionParams& call, const AttentionWork& work, int key) {
  if (!call.IsPaged()) return 0;
  return ReadEntry(call.page_indices,
                   work.kv_begin + call.page_size.Quotient(NearestSeen(work, key)));
}

// `heads` is k or v.
LOCKSTEP_DEVICE const char* VectorOf(const AttentionParams& call, const AttentionWork& work,
                                     const HeadsParams& heads, int key, unsigned page) {
  key = NearestSeen(work, key);
  const int token = call.IsPaged() ? call.page_size.Remainder(key) : work.kv_begin + key;
  return heads.At(work.request, token, work.kv_head) + page * heads.page_or_part;
}

// The address that another lane has. `from` is four times its number.
LOCKSTEP_DEVICE const char* AddressFrom(int from, const char* address) {
  const auto halves = BitCast<Vector<int, 2>>(address);
  return BitCast<const char*>(Vector<int, 2>{__builtin_amdgcn_ds_bpermute(from, halves[0]),
                                             __builtin_amdgcn_ds_bpermute(from, halves[1])});
}

// The query of a lane. Spare rows repeat the last, and are not stored.
LOCKSTEP_DEVICE int RowOf(const AttentionWork& work, Lane lane) {
  return Min(work.first_row + lane.Row(), work.end_row - 1);
}
LOCKSTEP_DEVICE Query QueryOf(const AttentionParams& call, const AttentionWork& work, Lane lane) {
  return Query::OfRow(call, work, RowOf(work, lane));
}

// A bit for each of eight keys that the lane's row sees.
LOCKSTEP_DEVICE uint32_t SeenKeys(const AttentionParams& call, const AttentionWork& work, Lane lane,
                                  int first_key) {
  const KeyRange range = work.SeenBy(call, RowOf(work, lane));
  const auto before = [&](int key) { return (1U << Min(Max(key - first_key, 0), kRun)) - 1; };
  const uint32_t seen = before(range.end) & ~before(range.begin);
  const RareOptions& options = call.options;
  if (options.mask == nullptr) return seen;
  const int start =
      options.mask_indptr == nullptr ? 0 : ReadConstant(options.mask_indptr, work.request);
  const int64_t row_bit = int64_t{QueryOf(call, work, lane).token} * work.kv_len;
  const auto byte_of = [&](int key) -> uint32_t {
    return ReadEntry(options.mask + start + ((row_bit + Min(key, work.kv_len - 1)) >> 3), 0);
  };
  return seen &
         (byte_of(first_key) | byte_of(first_key + kRun - 1) << 8) >> ((row_bit + first_key) & 7);
}

// The type whose precision the default mode keeps in weights and after RoPE.
LOCKSTEP_DEVICE DataType OperandType(const AttentionParams& call) {
  const DataType q_type = call.options.q_type;
  return q_type == DataType::kF16 || (SizeOf(q_type) == 1 && call.result.type == DataType::kF16)
             ? DataType::kF16
             : DataType::kBf16;
}

// A kernel that knows the size gives it as a constant.
struct StoredType {
  DataType type;
  int bytes = SizeOf(type);
};

// Reads runs of kChannels. address(i, element bytes) is where one starts.
template <int kChannels, int kCount, typename Address>
LOCKSTEP_DEVICE void ReadRuns(StoredType stored, StoredRun (&runs)[kCount],
                              const Address& address) {
  const auto read = [&]<int kBytes>() {
    Unroll<kCount>([&](int i) {
      runs[i] = 0;
      SetPart(runs[i], 0, ReadGlobal<Words<kChannels * kBytes>>(address(i, kBytes)));
    });
  };
  stored.bytes == 2 ? read.template operator()<2>() : read.template operator()<1>();
}

LOCKSTEP_DEVICE Run WidenChipFp8(StoredRun run) {
  Run values;
  Unroll<2>([&](int i) {
    SetPart(values, 2 * i, __builtin_amdgcn_cvt_pk_f32_fp8(run[i], false));
    SetPart(values, 2 * i + 1, __builtin_amdgcn_cvt_pk_f32_fp8(run[i], true));
  });
  return values;
}

// Widens runs[first] and those after it.
template <int kAll, int kCount>
LOCKSTEP_DEVICE void WidenRuns(StoredType stored, const StoredRun (&runs)[kAll], int first,
                               Run (&values)[kCount]) {
  constexpr DataType kOtherFp8 =
      kChipFp8 == DataType::kF8E4M3 ? DataType::kF8E4M3Fnuz : DataType::kF8E4M3;
  const auto run = [&](int i, DataType known) {
    StoredRun words = runs[first + i];
    // Only these two are converted from halves of registers.
    if (known == DataType::kF16 || known == kChipFp8)
      Unroll<kRun / 2>([&](int word) { words[word] = Chip::ForHalves(words[word]); });
    return words;
  };
  const auto widen_as = [&](DataType known) {
    Unroll<kCount>([&](int i) { values[i] = Widen(known, run(i, known)); });
  };
  if (stored.bytes == 2) {
    stored.type == DataType::kBf16 ? widen_as(DataType::kBf16) : widen_as(DataType::kF16);
  } else if (stored.type == kChipFp8) {
    Unroll<kCount>([&](int i) { values[i] = WidenChipFp8(run(i, kChipFp8)); });
  } else {
    widen_as(kOtherFp8);
  }
}

LOCKSTEP_DEVICE Run ReadWidened(StoredType type, const char* vector, int channel) {
  StoredRun stored[1];
  ReadRuns<kRun>(type, stored, [&](int, int bytes) { return vector + channel * bytes; });
  return Widen(type.type, stored[0]);
}

// To the nearest value of that type, which here has no largest.
LOCKSTEP_DEVICE float RoundedAs(DataType type, float value) {
  const int dropped = type == DataType::kF16 ? 13 : 16;
  const uint32_t bits = Bits(value);
  const auto rounded = BitCast<float>((bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >>
                                      dropped << dropped);
  // Floats near 0.75 are as far apart as f16's subnormals.
  if (type == DataType::kF16 && __builtin_fabsf(value) < 0x1p-14F) return value + 0.75F - 0.75F;
  return IsFinite(value) ? rounded : value;
}

// Applies RoPE to the run of a vector from that channel on.
LOCKSTEP_DEVICE Run Rotated(const AttentionParams& call, Run run, StoredType type,
                            const char* vector, int channel, int position) {
  const int half = call.options.qk_dim / 2;
  const Run partners = ReadWidened(type, vector, channel ^ half);
#pragma nounroll
  for (int i = 0; i < kRun; ++i) {
    const SineAndCosine by = OfTurns(RopeTurns(position, (channel & (half - 1)) + i));
    const float partner = ElementAt(partners, i);
    const float rotated =
        Fma(ElementAt(run, i), by.cosine, (channel < half ? -partner : partner) * by.sine);
    SetElement(run, i, RoundedAs(OperandType(call), rotated));
  }
  return run;
}

// A lane's share of one chunk of a query or a key. The groups take runs of channels in turn.
template <Widths kWidths>
class ChunkOfVector {
 public:
  static constexpr int kRuns = kWidths.KeyChunk() / kPanelKeys;

  LOCKSTEP_DEVICE void Fetch(const AttentionParams& call, StoredType type, const char* vector,
                             int chunk, Lane lane) {
    const unsigned first = PinnedPerLane(Channel(chunk, 0, lane));
    ReadRuns<kRun>(type, stored_, [&](int i, int bytes) {
      // Only the second half of a kernel's channels may be missing, or any but 8 of 64.
      if (kIsWhole || (kWidths.qk > 64 && i < kRuns / 2))
        return vector + first * bytes + i * kPanelKeys * bytes;
      const unsigned channel = Min(first + i * kPanelKeys, call.options.qk_dim - kRun);
      return vector + channel * bytes;
    });
  }

  // `vector()` and `position()` are asked only with RoPE.
  template <typename VectorOf, typename Position>
  LOCKSTEP_DEVICE void Widen(const AttentionParams& call, StoredType type, const VectorOf& vector,
                             const Position& position, Run (&values)[kRuns]) const {
    WidenRuns(type, stored_, 0, values);
    if constexpr (kIsWhole) return;
    if (call.options.rope) [[unlikely]] {
      const char* const channels = vector();
      const int at = position();
#pragma nounroll
      for (int i = 0; i < kRuns; ++i) {
        values[0] = Rotated(call, values[0], type, channels, Channel(0, i, Lane::Fresh()), at);
        Rotate(values);
      }
    } else if (call.options.qk_dim < kWidths.qk) [[unlikely]] {
      const Lane lane = Lane::Fresh();
      Unroll<kRuns>(
          [&](int i) { values[i] = Channel(0, i, lane) < call.options.qk_dim ? values[i] : 0; });
    }
  }

 private:
  // MHA and MLA have neither RoPE nor other widths.
  static constexpr bool kIsWhole = kWidths.qk != kWidths.v;

  static LOCKSTEP_DEVICE int Channel(int chunk, int run, Lane lane) {
    return chunk * kWidths.KeyChunk() + lane.FirstKey(run);
  }

  StoredRun stored_[kRuns];
};

}  // namespace lockstep::reproducible::attention
