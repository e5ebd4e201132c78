// Where the rows of K or V lie, stage by stage.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

LOCKSTEP_DEVICE const HeadsParams& HeadsOf(const AttentionParams& params, KvSide side) {
  return side == KvSide::kKeys ? params.k : params.v;
}

// For a dense loader: the rows from the first block's to the last that is needed.
LOCKSTEP_DEVICE GlobalView DenseRows(const HeadsParams& heads, const AttentionWork& work,
                                     int row_bytes) {
  const int first = work.FirstBlockKey();
  return GlobalView::Of(heads.At(work.request, work.kv_begin + first, work.kv_head), heads.token,
                        work.keys.end - first, row_bytes);
}

// The head's first row in page 0. Keys that are not paged are one such page.
LOCKSTEP_DEVICE const char* PageZero(const AttentionParams& params, const AttentionWork& work,
                                     KvSide side) {
  return HeadsOf(params, side).At(work.request, params.IsPaged() ? 0 : work.kv_begin, work.kv_head);
}

// Moves a view on here, and not at the end of the loop.
template <int kRows>
LOCKSTEP_DEVICE void AdvanceRows(GlobalView& view) {
  view.origin = Pinned(view.origin + kRows * view.stride);
  view.rows = Pinned(view.rows - kRows);
}

// The addresses of one wave's rows, paged or not. Finding one takes a division, a table lookup and
// two wide products, so each lane finds a different one, and together they last several stages.
// A key that no row sees gets the address of the nearest that one does. Thus nothing is read from
// an unused slot or page, or from past the end of the table.
template <AttentionConfig kConfig, int kWaveSize, KvSide... kSides>
class RowAddresses {
  static constexpr int kWaveKeys = kConfig.WaveKeys();
  static constexpr int kBatchKeys = kWaveSize / kWaveKeys * kConfig.tile.stage_keys;

 public:
  LOCKSTEP_DEVICE RowAddresses(const AttentionParams& params, const AttentionWork& work)
      : params_(params), work_(work), next_batch_(work.FirstBlockKey() + work.wave * kWaveKeys) {
    LookUpPage();
  }

  // This wave's row `row` + `constant` of the current stage. All lanes must be active.
  LOCKSTEP_DEVICE const char* Row(KvSide side, int row, int constant) const {
    const int first = selector_ + row * 4;
    const int lane = (kConfig.MakesLogits() ? first : Opaque(first)) + constant * 4;
    const Vector<int, 2> address = addresses_[static_cast<int>(side)];
    return BitCast<const char*>(Vector<int, 2>{__builtin_amdgcn_ds_bpermute(lane, address[0]),
                                               __builtin_amdgcn_ds_bpermute(lane, address[1])});
  }

  // Also comes before the first stage, so that the first lookup has time to arrive.
  LOCKSTEP_DEVICE void Advance() {
    selector_ += kWaveKeys * 4;
    if (selector_ != kWaveSize * 4) [[likely]]
      return;
    const unsigned slot = params_.page_size.Remainder(Key());
    (FindAddress(kSides, slot), ...);
    selector_ = 0;
    next_batch_ += kBatchKeys;
    LookUpPage();  // It has the whole batch to arrive.
  }

 private:
  LOCKSTEP_DEVICE int Key() const {
    const unsigned lane = FreshLaneId<kWaveSize>();
    const int key = next_batch_ + lane / kWaveKeys * kConfig.tile.stage_keys + lane % kWaveKeys;
    return Max(Min(key, work_.keys.end - 1), work_.keys.begin);
  }

  LOCKSTEP_DEVICE void LookUpPage() {
    if (!params_.IsPaged()) return;
    page_ = ReadEntry(params_.page_indices, work_.kv_begin + params_.page_size.Quotient(Key()));
  }

  LOCKSTEP_DEVICE void FindAddress(KvSide side, unsigned slot) {
    const HeadsParams& heads = HeadsOf(params_, side);
    addresses_[static_cast<int>(side)] = BitCast<Vector<int, 2>>(
        PageZero(params_, work_, side) + (page_ * heads.page_or_part + slot * heads.token));
  }

  const AttentionParams& params_;
  const AttentionWork& work_;
  int next_batch_;
  int selector_ = (kWaveSize - kWaveKeys) * 4;  // Four times the lane of the stage's first row.
  unsigned page_ = 0;
  Vector<int, 2> addresses_[2] = {};
};

// The same for a wave whose rows of each stage lie in one page, so that a buffer descriptor serves
// them all. Each lane finds that of another stage, since a scalar lookup would upset the counting
// of LDS reads. A run that no row sees reads as zeros, and so do rows past the last key.
template <AttentionConfig kConfig, int kWaveSize, KvSide kSide>
class RunAddresses {
  static constexpr int kRows = kConfig.WaveKeys();
  static_assert(kRunKeys % kRows == 0);

 public:
  LOCKSTEP_DEVICE RunAddresses(const AttentionParams& params, const AttentionWork& work)
      : params_(params), work_(work), next_batch_(work.FirstBlockKey() + work.wave * kRows) {
    LookUpPage();
  }

  LOCKSTEP_DEVICE const char* Origin() const {
    return BitCast<const char*>(
        Vector<int, 2>{OfLane<int>(stage_, origin_[0]), OfLane<int>(stage_, origin_[1])});
  }
  LOCKSTEP_DEVICE int Bytes() const { return OfLane(stage_, bytes_); }

  // Also comes before the first stage.
  LOCKSTEP_DEVICE void Advance() {
    if (++stage_ != kWaveSize) [[likely]]
      return;
    const HeadsParams& heads = HeadsOf(params_, kSide);
    const auto stride = static_cast<unsigned>(heads.token);
    const int key = Key();
    const unsigned slot = params_.page_size.Remainder(key);
    origin_ = BitCast<Vector<int, 2>>(PageZero(params_, work_, kSide) +
                                      (page_ * heads.page_or_part + uint64_t{slot} * stride));
    bytes_ = key + kRows > work_.keys.begin ? Max(Min(work_.keys.end - key, kRows), 0) * stride : 0;
    stage_ = 0;
    next_batch_ += kWaveSize * kConfig.tile.stage_keys;
    LookUpPage();
  }

 private:
  LOCKSTEP_DEVICE int Key() const {
    return next_batch_ + FreshLaneId<kWaveSize>() * kConfig.tile.stage_keys;
  }

  LOCKSTEP_DEVICE void LookUpPage() {
    if (!params_.IsPaged()) return;
    page_ = ReadEntry(params_.page_indices,
                      work_.kv_begin + params_.page_size.Quotient(Min(Key(), work_.keys.end - 1)));
  }

  const AttentionParams& params_;
  const AttentionWork& work_;
  int next_batch_;
  int stage_ = kWaveSize - 1;
  unsigned page_ = 0;
  Vector<int, 2> origin_ = {};
  int bytes_ = 0;
};

}  // namespace lockstep
