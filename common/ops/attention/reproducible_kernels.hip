// Reproducible attention, with every option. docs/internals/reproducible.md gives the order of
// operations.
//
// A workgroup has 128 rows and takes 128 keys at a time. Both products go through LDS in steps of
// 16, of channels and then of keys. A thread has 8 rows, and of those the scores of one key of each
// step, and a sixteenth of the output's channels.
#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/fp8.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/functions.h"
#include "common/device/reproducible/square.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/find_work.h"
#include "common/ops/attention/kernel/merge.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible_config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(chip.h)

namespace lockstep::reproducible {
namespace {

using LOCKSTEP_CHIP::kXcds;

constexpr int kShare = kAttentionBlock / kSide;  // A thread's rows, and its keys of a block.
using Block = Panel<kShare>;
using PerRow = Floats<kShare>;

// The P of a key that a row does not see. No exponential gives it.
constexpr uint32_t kUnseen = 0x80000000;

// Where the workgroup's queries, keys and values lie, and what the options do to them.
class Request {
 public:
  LOCKSTEP_DEVICE Request(const AttentionParams& params, const AttentionWork& work)
      : params_(params), work_(work) {}

  // Spare rows repeat the last, and are not stored.
  LOCKSTEP_DEVICE int Row(int position) const {
    return Min(work_.first_row + position, work_.end_row - 1);
  }
  LOCKSTEP_DEVICE Query QueryAt(int position) const {
    return Query::OfRow(params_, work_, Row(position));
  }

  // A key that no row sees is read from the nearest that one does.
  LOCKSTEP_DEVICE const char* KeyVector(const HeadsParams& heads, int key) const {
    key = Max(Min(key, work_.keys.end - 1), work_.keys.begin);
    if (!params_.IsPaged()) return heads.At(work_.request, work_.kv_begin + key, work_.kv_head);
    const unsigned page =
        ReadEntry(params_.page_indices, work_.kv_begin + params_.page_size.Quotient(key));
    return heads.At(0, params_.page_size.Remainder(key), work_.kv_head) + page * heads.page_or_part;
  }

  // Applies RoPE to the run of a vector from that channel on.
  LOCKSTEP_DEVICE Floats<kRun> Rotated(Floats<kRun> run, DataType type, const char* vector,
                                       int channel, int position) const {
    const int half = params_.options.qk_dim / 2;
    const bool is_low = channel < half;
    const Floats<kRun> partners =
        Widen(type, ReadRun(vector + (channel ^ half) * SizeOf(type), BitsOf(type)));
#pragma nounroll
    for (int i = 0; i < kRun; ++i) {
      const SineAndCosine by = OfTurns(RopeTurns(position, (channel & (half - 1)) + i));
      const float partner = ElementAt(partners, i);
      SetElement(
          run, i,
          __builtin_fmaf(ElementAt(run, i), by.cosine, (is_low ? -partner : partner) * by.sine));
    }
    return run;
  }

  LOCKSTEP_DEVICE bool SeesAllOf(int first_key) const {
    return params_.options.mask == nullptr &&
           work_.SeenBy(params_, work_.end_row - 1).begin <= first_key &&
           work_.SeenBy(params_, work_.first_row).end >= first_key + kAttentionBlock;
  }

  LOCKSTEP_DEVICE bool Sees(int position, int key) const {
    const KeyRange range = work_.SeenBy(params_, Row(position));
    const RareOptions& options = params_.options;
    if (key < range.begin || key >= range.end) return false;
    if (options.mask == nullptr) return true;
    const int start =
        options.mask_indptr == nullptr ? 0 : ReadConstant(options.mask_indptr, work_.request);
    const uint64_t bit =
        uint64_t{static_cast<unsigned>(QueryAt(position).token)} * work_.kv_len + key;
    return (ReadEntry(options.mask + start + bit / 8, 0) >> bit % 8 & 1) != 0;
  }

  LOCKSTEP_DEVICE RowOptions OptionsAt(int position) const {
    return {params_, work_, QueryAt(position)};
  }

 private:
  const AttentionParams& params_;
  const AttentionWork& work_;
};

// A thread's run of each step of q or k.
class StagedChannels {
 public:
  LOCKSTEP_DEVICE StagedChannels(DataType type, const char* vector, int dim)
      : type_(type), vector_(vector), dim_(dim) {
    Fetch(0);
  }

  LOCKSTEP_DEVICE void Fetch(int first_channel) {
    run_ = ReadRun(vector_ + Min(first_channel + InStep(), dim_ - kRun) * SizeOf(type_),
                   BitsOf(type_));
  }

  // `position` is asked only with RoPE.
  template <typename Position>
  LOCKSTEP_DEVICE void Commit(const Request& request, bool rope, int first_channel,
                              const Position& position, Block to) const {
    Floats<kRun> values = first_channel + InStep() < dim_ ? Widen(type_, run_) : 0;
    if (rope) [[unlikely]]
      values = request.Rotated(values, type_, vector_, first_channel + InStep(), position());
    to.WriteAlongK(InStep(), Place(), values);
  }

  static LOCKSTEP_DEVICE int Place() { return ThreadId() / 2; }

 private:
  static LOCKSTEP_DEVICE int InStep() { return ThreadId() % 2 * kRun; }

  DataType type_;
  const char* vector_;
  int dim_;
  StoredRun run_;
};

template <int kValueDim>
class AttentionThread {
  static constexpr int kChannels = kValueDim / kSide;
  using Values = Panel<kChannels>;
  static constexpr int kValueRuns = CeilDiv(kChannels, kRun);

 public:
  static constexpr int kLdsBytes = kSide * (Block::kPitch + Max(Block::kPitch, Values::kPitch));

  LOCKSTEP_DEVICE AttentionThread(const AttentionParams& params, const AttentionWork& work,
                                  LdsAddress lds)
      : params_(params), work_(work), request_(params, work), rows_{lds} {}

  LOCKSTEP_DEVICE void Run() {
    const bool has_options = params_.options.ChangesLogits();
    const int end = work_.keys.end > work_.keys.begin ? work_.keys.end : 0;
#pragma nounroll
    for (int first_key = work_.keys.begin & -kAttentionBlock; first_key < end;
         first_key += kAttentionBlock) {
      Scores scores = Score(first_key);
      const bool sees_all = request_.SeesAllOf(first_key);
      const uint64_t unseen = has_options || !sees_all ? ApplyOptionsAndMask(scores, first_key) : 0;
      SoftmaxRescale(scores);
      AddValues(scores, first_key, sees_all, unseen);
    }
    row_sums_ = FloatsOf<kShare>([&](int row) { return SumAcrossRow(row_sums_[row]); });
    StoreRows();
  }

 private:
  // Line i is the thread's key of step i.
  using Scores = FmaTile<kShare, kShare>;

  static LOCKSTEP_DEVICE int RowPosition(int row) { return Block::Position(ThreadRow(), row); }
  // Latent values take two workgroups.
  LOCKSTEP_DEVICE int FirstChannel() const {
    return kValueDim == kMaxHeadDim ? work_.part * kValueDim : 0;
  }
  LOCKSTEP_DEVICE LdsAddress SecondPanel() const { return rows_.At(kSide, 0); }

  // Gives logits in log2 units.
  LOCKSTEP_DEVICE Scores Score(int first_key) const {
    const Block keys = {SecondPanel()};
    // The inverse of Block::Position(), whose i is the step.
    const int place = StagedChannels::Place();
    const int key = first_key + (place / (4 * kSide) * 4 + place % 4) * kSide + place / 4 % kSide;
    StagedChannels q(params_.options.q_type, request_.QueryAt(place).In(params_.q, work_),
                     params_.options.qk_dim);
    StagedChannels k(params_.options.kv_type, request_.KeyVector(params_.k, key),
                     params_.options.qk_dim);
    const bool rope = params_.options.rope;
    Scores scores;
#pragma nounroll
    for (int channel = 0; channel < params_.options.qk_dim; channel += kSide) {
      LdsBarrier();
      // Pinned, or what only RoPE needs would occupy registers throughout.
      q.Commit(
          request_, rope, channel,
          [&] { return request_.OptionsAt(PinnedPerLane(place)).Position(); }, rows_);
      k.Commit(request_, rope, channel, [&] { return KeyPosition(work_, key); }, keys);
      LdsBarrier();
      if (channel + kSide < params_.options.qk_dim) {
        q.Fetch(channel + kSide);
        k.Fetch(channel + kSide);
      }
      MultiplyWithPriority<kSide>(
          [&](int i) {
            return Factors<kShare, kShare>{keys.Read(i, ThreadColumn()),
                                           rows_.Read(i, ThreadRow())};
          },
          [&](const auto& factors) { scores.Add(factors); });
    }
    Unroll<kShare>([&](int i) { scores.lines[i] *= work_.logit_scale; });
    return scores;
  }

  // Gives a byte for each step, with a bit for each row that does not see the thread's key.
  LOCKSTEP_DEVICE uint64_t ApplyOptionsAndMask(Scores& scores, int first_key) const {
    const RareOptions& options = params_.options;
    uint64_t unseen = 0;
#pragma nounroll
    for (int row = 0; row < kShare; ++row) {
      const RowOptions of_row = request_.OptionsAt(RowPosition(row));
      Floats<kShare> logits = scores.ColumnAt(row);
#pragma nounroll
      for (int step = 0; step < kShare; ++step) {
        const int key = first_key + step * kSide + ThreadColumn();
        float logit = ElementAt(logits, step);
        if (options.alibi_heads != 0) {
          logit =
              __builtin_fmaf(Slope(of_row), static_cast<float>(key - of_row.AlibiOrigin()), logit);
        }
        if (options.soft_cap != 0) logit = options.soft_cap * Tanh(Divide(logit, options.soft_cap));
        if (options.alibi_slopes != nullptr) {
          const int distance = key - work_.Diagonal(request_.QueryAt(RowPosition(row)).token);
          logit = __builtin_fmaf(-of_row.GivenSlope(),
                                 __builtin_fabsf(static_cast<float>(distance)), logit);
        }
        const bool is_seen = request_.Sees(RowPosition(row), key);
        SetElement(logits, step, is_seen ? logit : -kInfinity);
        unseen |= uint64_t{is_seen ? 0U : 1U} << (step * kShare + row);
      }
      scores.SetColumn(row, logits);
    }
    return unseen;
  }

  static LOCKSTEP_DEVICE float Slope(const RowOptions& of_row) {
    return kLog2OfE * Exp2(of_row.Log2OfSlope());
  }

  // Raises each row max, rescales what came before, and turns the logits into P.
  LOCKSTEP_DEVICE void SoftmaxRescale(Scores& scores) {
    const PerRow new_maxes = FloatsOf<kShare>([&](int row) {
      float new_max = row_maxes_[row];
      Unroll<kShare>([&](int i) { new_max = MaxOf(new_max, scores.lines[i][row]); });
      return AcrossRow(new_max, [](float a, float b) { return MaxOf(a, b); });
    });
    const auto probs = [&](PerRow logits) {
      const PerRow exponents = logits - new_maxes;
      return FloatsOf<kShare>([&](int row) { return BoundedExp2(exponents[row]); });
    };
    const PerRow rescale = probs(row_maxes_);
    row_maxes_ = new_maxes;
    row_sums_ *= rescale;
    Unroll<kChannels>([&](int i) { acc_o_.lines[i] *= rescale; });
    Unroll<kShare>([&](int i) {
      scores.lines[i] = probs(scores.lines[i]);
      row_sums_ += scores.lines[i];
    });
  }

  LOCKSTEP_DEVICE void AddValues(const Scores& probs, int first_key, bool sees_all,
                                 uint64_t unseen) {
    const Values values = {SecondPanel()};
    const DataType type = params_.options.kv_type;
    const auto channel_of = [](int run) {
      return (run * kSide + ThreadColumn()) * kRun % kValueDim;
    };
    StoredRun runs[kValueRuns];
    const auto fetch = [&](int step) {
      const char* const vector =
          request_.KeyVector(params_.v, first_key + step * kSide + ThreadRow());
      Unroll<kValueRuns>([&](int i) {
        const int channel = Min(FirstChannel() + channel_of(i), params_.options.v_dim - kRun);
        runs[i] = ReadRun(vector + channel * SizeOf(type), BitsOf(type));
      });
    };
    const int steps = Min(CeilDiv(work_.keys.end - first_key, kSide), kShare);
    fetch(0);
#pragma nounroll
    for (int step = 0; step < steps; ++step) {
      LdsBarrier();
      PerRow line = probs.LineAt(step);
      if (!sees_all) {
        const auto rows = static_cast<uint32_t>(unseen >> step * kShare);
        line = FloatsOf<kShare>(
            [&](int row) { return rows >> row & 1 ? BitCast<float>(kUnseen) : line[row]; });
      }
      rows_.Write(ThreadColumn(), ThreadRow(), line);
      if (ThreadColumn() * kRun < kValueDim) {
        Unroll<kValueRuns>(
            [&](int i) { values.WriteAtK(ThreadRow(), channel_of(i), Widen(type, runs[i])); });
      }
      LdsBarrier();
      if (step + 1 < steps) fetch(step + 1);
      sees_all ? AddAll(values) : AddSeen(values);
    }
  }

  LOCKSTEP_DEVICE void AddAll(Values values) {
    MultiplyWithPriority<kSide>(
        [&](int key) {
          return Factors<kChannels, kShare>{values.Read(key, ThreadColumn()),
                                            rows_.Read(key, ThreadRow())};
        },
        [&](const auto& factors) { acc_o_.Add(factors); });
  }

  // A P of 0 would not do: it would pass on a NaN from the values, and change the sign of a
  // zero.
  LOCKSTEP_DEVICE void AddSeen(Values values) {
#pragma nounroll
    for (int key = 0; key < kSide; ++key) {
      const PerRow probs = rows_.Read(key, ThreadRow());
      const Floats<kChannels> channels = values.Read(key, ThreadColumn());
      const auto is_seen = BitCast<Words<sizeof(PerRow)>>(probs) != kUnseen;
      Unroll<kChannels>([&](int i) {
        PerRow& acc = acc_o_.lines[i];
        acc = is_seen ? __builtin_elementwise_fma(PerRow(ForBroadcast(channels, i)), probs, acc)
                      : acc;
      });
    }
  }

  LOCKSTEP_DEVICE void StoreRows() const {
    const AttentionResult& result = params_.result;
    float output_scale = result.output_scale * ScaleOf(params_.v_descale, work_);
    if (params_.o_descale.data != nullptr)
      output_scale = Divide(output_scale, ScaleOf(params_.o_descale, work_));
#pragma nounroll
    for (int row = 0; row < kShare; ++row) {
      if (work_.first_row + RowPosition(row) >= work_.end_row) continue;
      const Query query = request_.QueryAt(RowPosition(row));
      const RowOptions of_row = request_.OptionsAt(RowPosition(row));
      const float offset =
          params_.options.alibi_heads == 0
              ? 0
              : Slope(of_row) * static_cast<float>(of_row.AlibiOrigin() - query.token);
      const float sink = result.sinks == nullptr
                             ? -kInfinity
                             : ReadEntry(result.sinks, query.head) * kLog2OfE - offset;
      const float row_max = ElementAt(row_maxes_, row);
      const float new_max = MaxOf(row_max, sink);
      const float rescale = BoundedExp2(row_max - new_max);
      const float row_sum =
          __builtin_fmaf(ElementAt(row_sums_, row), rescale, BoundedExp2(sink - new_max));
      if (result.lse.data != nullptr && ThreadColumn() == 0 && FirstChannel() == 0) {
        Store(query.In(result.lse, work_), DataType::kF32,
              (new_max + Log2(row_sum) + offset) * result.lse_scale);
      }
      const Floats<kChannels> acc =
          row_sum == 0 ? 0 : acc_o_.ColumnAt(row) * Divide(output_scale * rescale, row_sum);
      Unroll<kChannels / 4>([&](int quad) {
        const int channel = FirstChannel() + Values::Position(ThreadColumn(), 4 * quad);
        if (channel >= params_.options.v_dim) return;
        char* const address = query.In(result.o, work_) + channel * SizeOf(result.type);
        const auto values = BitCast<Floats<4>>(Part<16>(acc, quad));
        SizeOf(result.type) == 1 ? WriteGlobal(address, NarrowToAnyE4m3<4>(values, result.type))
                                 : Store(address, result.type, values);
      });
    }
  }

  const AttentionParams& params_;
  const AttentionWork& work_;
  Request request_;
  Block rows_;  // Of a step: the queries' channels, or P.
  PerRow row_maxes_ = -__FLT_MAX__;
  PerRow row_sums_ = 0;  // Of this thread's keys, until the end.
  FmaTile<kChannels, kShare> acc_o_;
};

template <int kValueDim>
LOCKSTEP_DEVICE void AttentionWorkgroup() {
  using Thread = AttentionThread<kValueDim>;
  const auto& params = KernelArgument<AttentionParams>();
  constexpr AttentionConfig kConfig = {.tile = {.waves = 1, .wave_rows = kAttentionBlock}};
  const AttentionWork work =
      FindAttentionWork<kConfig, kThreads, kXcds, /*kSplitsKeys=*/false>(params);
  if (!work.IsSpare()) Thread(params, work, AllocateLds<Thread::kLdsBytes>()).Run();
}

struct MergeMath {
  static constexpr bool kAvoidsOverflow = false;
  static constexpr bool kMergesSplits = false;
  static LOCKSTEP_DEVICE float Exp2(float x) { return BoundedExp2(x); }
  static LOCKSTEP_DEVICE float Log2(float x) { return reproducible::Log2(x); }
  static LOCKSTEP_DEVICE float Reciprocal(float x) { return Divide(1, x); }
  template <DataType kType, typename Values>
  static LOCKSTEP_DEVICE void Write(char* address, Values values) {
    Store(address, kType, values);
  }
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(kThreads) reproducible_attention_64(AttentionParams /*params*/) {
  AttentionWorkgroup<64>();
}
LOCKSTEP_TWO_WAVES_A_SIMD reproducible_attention_128(AttentionParams /*params*/) {
  AttentionWorkgroup<128>();
}
LOCKSTEP_KERNEL(kThreads) reproducible_attention_256(AttentionParams /*params*/) {
  AttentionWorkgroup<256>();
}

LOCKSTEP_KERNEL(kMergeThreads) reproducible_merge(MergeParams params) {
  MergeAttentionThread<MergeMath>(params);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::reproducible
