// Feeds successive stages of K and V to LDS on gfx1250. Each stage takes a loader's Advance() and
// then the kFills ops of its Fill(). Wait<n>() lets only the latest n stages be in flight.
#pragma once

#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/kv_rows.h"
#include "common/ops/attention/kernel/staged_rows.h"
#include "common/ops/attention/kernel/work.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/kernels/attention_config.h"
#include "gfx1250/kernels/attention_ops.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

// The registers of a WMMA or a transcendental are safe only some VALU instructions later. clang 23
// counts a copy to LDS as one, which the manual does not, and does not count assembly.
template <typename Copy>
LOCKSTEP_DEVICE void IssueSpaced(const Copy& copy) {
  SchedBarrier();
  copy();
  SchedBarrier();
  asm volatile("v_nop");
  SchedBarrier();
}

// One side of a slot, and a wave's share of it if lanes do the copying: eight take a cache line.
template <AttentionConfig kConfig, KvSide kSide>
struct Side {
  static constexpr TileLayout kLayout =
      kSide == KvSide::kKeys ? KeyStage(kConfig) : ValueStage(kConfig);
  static constexpr int kInSlot = kSide == KvSide::kKeys ? 0 : KeyStage(kConfig).Bytes();
  static constexpr RowPlan kPlan = RowPlan::Of(kConfig, kSide, kWaveSize, 8)
                                       .Alternating(kSide == KvSide::kKeys && kConfig.Converts());

  static LOCKSTEP_DEVICE int FirstDestination(int wave) {
    const int lane = FreshLaneId<kWaveSize>();
    return Opaque(kInSlot + kLayout.Offset({wave * kPlan.wave_keys + kPlan.Row(lane, 0),
                                            2 * kPlan.Channel(lane, 0)}));
  }
};

// The outer two waves have tensor DMA copy half of a stage's K each, and the others half of its V.
template <AttentionConfig kConfig>
class DenseLoader {
  static constexpr int kHalfKeys = kConfig.tile.stage_keys / 2;
  static constexpr int kCopies = DenseCopies(kConfig);
  static constexpr int kRows = kHalfKeys / kCopies;
  static_assert(kConfig.tile.waves == 4);

 public:
  static constexpr int kFills = 2 * kCopies;

  LOCKSTEP_DEVICE DenseLoader(const AttentionParams& params, const AttentionWork& work) {
    work.wave % 3 == 0 ? Take<KvSide::kKeys>(params, work) : Take<KvSide::kValues>(params, work);
  }

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress slot) {
    if (op % 2 == 0) {
      IssueSpaced([&] { copy_.Issue(view_, slot + in_slot_ + op / 2 * copy_bytes_); });
    } else if (op < kFills - 1) {
      AdvanceRows<kRows>(view_);
    } else {
      AdvanceRows<kHalfKeys + kRows>(view_);
    }
  }
  static LOCKSTEP_DEVICE void Advance() {}

  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    TensorCopy::Wait<kCopies * kPending>();
  }

 private:
  template <KvSide kSide>
  LOCKSTEP_DEVICE void Take(const AttentionParams& params, const AttentionWork& work) {
    constexpr TileLayout kWhole = Side<kConfig, kSide>::kLayout;
    constexpr TileLayout kCopy = {kRows, kWhole.row_bytes, kWhole.pad_bytes};
    const int half = work.wave / 2;
    copy_ = TensorCopy::Of<kCopy>();
    copy_bytes_ = kCopy.Bytes();
    view_ = DenseRows(HeadsOf(params, kSide), work, kConfig.RowBytes(kSide))
                .From({half * kHalfKeys, 0});
    in_slot_ = Side<kConfig, kSide>::kInSlot + half * kCopies * kCopy.Bytes();
  }

  TensorCopy copy_;
  GlobalView view_;
  int in_slot_ = 0;
  int copy_bytes_ = 0;
};

// A stage whose keys take twice the requests of its values is six of the largest copies. Each wave
// takes a quarter of K, and pairs of waves take turns at V, so two stages can be in flight. That
// costs two branches, and only a narrow tile's stage is short enough to need it.
template <AttentionConfig kConfig>
class LongKeyLoader {
  static constexpr int kKeys = kConfig.tile.stage_keys;
  static constexpr TileLayout kK = KeyStage(kConfig);
  static constexpr TileLayout kV = ValueStage(kConfig);
  static constexpr TileLayout kQuarterK = {kKeys / 4, kK.row_bytes, kK.pad_bytes};
  static constexpr TileLayout kHalfV = {kKeys / 2, kV.row_bytes, kV.pad_bytes};
  static_assert(kConfig.tile.waves == 4);

 public:
  static constexpr int kFills = 4;

  LOCKSTEP_DEVICE LongKeyLoader(const AttentionParams& params, const AttentionWork& work)
      : keys_(DenseRows(HeadsOf(params, KvSide::kKeys), work, kConfig.qk_dim * 2)
                  .From({work.wave * kQuarterK.rows, 0})),
        values_(DenseRows(HeadsOf(params, KvSide::kValues), work, kConfig.v_dim * 2)
                    .From({work.wave / 2 * kHalfV.rows, 0})),
        wave_(work.wave),
        has_turn_(work.wave % 2 == 1) {}

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress slot) {
    if (op == 0) {
      IssueSpaced(
          [&] { TensorCopy::Of<kQuarterK>().Issue(keys_, slot + wave_ * kQuarterK.Bytes()); });
    } else if (op == 1 && has_turn_) {
      IssueSpaced([&] {
        TensorCopy::Of<kHalfV>().Issue(values_, slot + kK.Bytes() + wave_ / 2 * kHalfV.Bytes());
      });
    } else if (op >= 2) {
      AdvanceRows<kKeys>(op == 2 ? keys_ : values_);
    }
  }
  LOCKSTEP_DEVICE void Advance() { has_turn_ = !has_turn_; }

  template <int kPending>
  LOCKSTEP_DEVICE void Wait() const {
    TensorCopy::Wait<kPending + CeilDiv(kPending, 2)>();
    if (kPending % 2 == 1 && has_turn_) TensorCopy::Wait<kPending + kPending / 2>();
  }

 private:
  GlobalView keys_;
  GlobalView values_;
  int wave_;
  bool has_turn_;  // In the next stage, and so not in the latest.
};

// Each wave's rows lie in one page, so it posts a descriptor for its keys and one for its values.
template <AttentionConfig kConfig>
class RunLoader {
  static constexpr int kRows = kConfig.WaveKeys();
  static_assert(kRunKeys % kRows == 0);

 public:
  static constexpr int kFills = 3;

  LOCKSTEP_DEVICE RunLoader(const AttentionParams& params, const AttentionWork& work)
      : params_(params), work_(work), key_(work.FirstBlockKey() + work.wave * kRows) {
    LookUpPage();
  }

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress slot) {
    if (op == 0) Post<KvSide::kKeys>(slot);
    if (op == 1) Post<KvSide::kValues>(slot);
    if (op < 2) return;
    key_ += kConfig.tile.stage_keys;
    LookUpPage();
  }
  static LOCKSTEP_DEVICE void Advance() {}

  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    TensorCopy::Wait<2 * kPending>();
  }

 private:
  // Without a page table, any readable word serves, since the page stride is 0.
  LOCKSTEP_DEVICE void LookUpPage() {
    const int32_t* table = params_.IsPaged() ? params_.page_indices + work_.kv_begin
                                             : &KernelArgument<AttentionParams>().requests;
    const int key = Min(key_, work_.keys.end - 1);
    page_ = ReadConstant(table, params_.page_size.Quotient(key));
    slot_in_page_ = params_.page_size.Remainder(key);
  }

  template <KvSide kSide>
  LOCKSTEP_DEVICE void Post(LdsAddress slot) const {
    using Place = Side<kConfig, kSide>;
    constexpr TileLayout kShare = {kRows, Place::kLayout.row_bytes, Place::kLayout.pad_bytes};
    const HeadsParams& heads = HeadsOf(params_, kSide);
    // A run that no row sees is not read.
    const int left =
        Pinned(key_ + kRows > work_.keys.begin ? Min(work_.keys.end - key_, kRows) : 0);
    const int rows = Max(left, 0) & (2 * kRows - 1);  // The mask spares the descriptor its shifts.
    const GlobalView view =
        GlobalView::Of(PageZero(params_, work_, kSide) +
                           (page_ * heads.page_or_part + slot_in_page_ * heads.token),
                       heads.token, rows,
                       kConfig.IsTrimmed() ? 2 * params_.options.qk_dim : kConfig.RowBytes(kSide));
    IssueSpaced([&] {
      TensorCopy::Of<kShare>().Issue(view, slot + Place::kInSlot + work_.wave * kShare.Bytes());
    });
  }

  const AttentionParams& params_;
  const AttentionWork& work_;
  int key_;  // That of the wave's first row.
  unsigned page_ = 0;
  unsigned slot_in_page_ = 0;
};

// Tensor DMA can gather rows only from within one 2D tensor, so with other pages lanes copy them.
template <AttentionConfig kConfig>
class PagedLoader {
  static constexpr RowPlan kPlan = Side<kConfig, KvSide::kKeys>::kPlan;
  static constexpr int kRows = 2 * kPlan.Rows();  // Of each lane, keys and values alternating.
  static_assert(kConfig.qk_dim == kConfig.v_dim && kPlan.PieceBytes() == kChunkBytes);

 public:
  static constexpr int kFills = 2 * kRows;

  LOCKSTEP_DEVICE PagedLoader(const AttentionParams& params, const AttentionWork& work)
      : addresses_(params, work),
        destinations_{Side<kConfig, KvSide::kKeys>::FirstDestination(work.wave),
                      Side<kConfig, KvSide::kValues>::FirstDestination(work.wave)} {}

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress slot) {
    const int lane = LaneId<kWaveSize>();
    const int side = op % 2;
    const int row = op % kRows / 2;
    if (op < kRows) {
      rows_[op] = addresses_.Row(static_cast<KvSide>(side), kPlan.Row(lane, 0), row);
      return;
    }
    const int pitch = side == 0 ? KeyStage(kConfig).Pitch() : ValueStage(kConfig).Pitch();
    CopyPieces<0>(rows_[op - kRows] + static_cast<unsigned>(2 * kPlan.Channel(lane, 0)),
                  destinations_[side] + (slot + row * pitch));
  }

  LOCKSTEP_DEVICE void Advance() { addresses_.Advance(); }

  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    WaitAsync<kPending * kRows * kPlan.Pieces()>();
  }

 private:
  // The instruction's offset must be a constant, and moves both addresses.
  template <int kPiece>
  static LOCKSTEP_DEVICE void CopyPieces(const char* source, LdsAddress destination) {
    using Chunk = Vector<int, 4>;
    IssueSpaced([&] {
      __builtin_amdgcn_global_load_async_to_lds_b128(GlobalPointer<Chunk>(source),
                                                     LdsPointer<Chunk>(destination),
                                                     2 * kPlan.Channel(0, kPiece), 0);
    });
    if constexpr (kPiece + 1 < kPlan.Pieces()) CopyPieces<kPiece + 1>(source, destination);
  }

  RowAddresses<kConfig, kWaveSize, KvSide::kKeys, KvSide::kValues> addresses_;
  int destinations_[2];
  const char* rows_[kRows];
};

template <AttentionConfig kConfig>
class ConvertingLoader {
  template <KvSide kSide>
  using Rows =
      ConvertedRows<kConfig, kSide, Side<kConfig, kSide>::kPlan, AttentionOps<kConfig.type>>;
  static constexpr int kKeyFills = Rows<KvSide::kKeys>::kOps;

 public:
  static constexpr int kFills = kKeyFills + Rows<KvSide::kValues>::kOps;

  LOCKSTEP_DEVICE ConvertingLoader(const AttentionParams& params, const AttentionWork& work)
      : keys_(params, work),
        values_(params, work),
        destinations_{Side<kConfig, KvSide::kKeys>::FirstDestination(work.wave),
                      Side<kConfig, KvSide::kValues>::FirstDestination(work.wave)} {}

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress slot) {
    op < kKeyFills ? FillSide<KvSide::kKeys>(keys_, op, slot)
                   : FillSide<KvSide::kValues>(values_, op - kKeyFills, slot);
  }

  LOCKSTEP_DEVICE void Advance() {
    keys_.Advance();
    values_.Advance();
  }

  // WaitLds() covers its writes.
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {}

 private:
  template <KvSide kSide>
  LOCKSTEP_DEVICE void FillSide(Rows<kSide>& rows, int op, LdsAddress slot) const {
    using Place = Side<kConfig, kSide>;
    const LdsAddress first = slot + destinations_[static_cast<int>(kSide)];
    rows.Fill(op, [&](int row, int piece, auto operands) {
      WriteLds(first + Place::kLayout.Offset({row, 2 * Place::kPlan.Channel(0, piece)}), operands);
    });
  }

  Rows<KvSide::kKeys> keys_;
  Rows<KvSide::kValues> values_;
  int destinations_[2];
};

template <AttentionConfig kConfig>
using LoaderOf = std::conditional_t<
    kConfig.loader == KvLoader::kDense,
    std::conditional_t<(kConfig.qk_dim > kConfig.v_dim && kConfig.tile.wave_rows < 64),
                       LongKeyLoader<kConfig>, DenseLoader<kConfig>>,
    std::conditional_t<kConfig.Converts(), ConvertingLoader<kConfig>,
                       std::conditional_t<kConfig.loader == KvLoader::kRuns, RunLoader<kConfig>,
                                          PagedLoader<kConfig>>>>;

}  // namespace lockstep::gfx1250
