// Feeds successive stages of K or V to LDS on gfx950. Each stage takes a loader's Advance() and
// then the kFills ops of its Fill(), which issue kLoads direct loads between them.
#pragma once

#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/kv_rows.h"
#include "common/ops/attention/kernel/staged_rows.h"
#include "common/ops/attention/kernel/work.h"
#include "gfx950/kernels/attention_config.h"
#include "gfx950/kernels/attention_ops.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

template <AttentionConfig kConfig, KvSide kSide>
struct Panels {
  static constexpr int kRows = kConfig.tile.stage_keys;
  static constexpr TileLayout kLayout =
      kSide == KvSide::kKeys ? KeyPanel(kRows) : ValuePanel(kRows);
  static constexpr int kCount = kConfig.RowBytes(kSide) / kPanelBytes;
  static constexpr int kRowLanes = kPanelBytes / kChunkBytes;
  static constexpr int kLoadRows = kWaveSize / kRowLanes;
  // Of kLoadRows rows each.
  static constexpr int kBands = kConfig.WaveKeys() / kLoadRows;

  // The lane's row among its wave's, and its chunk. Lanes land in order, so the swizzle picks it.
  static LOCKSTEP_DEVICE Coord Source(int wave, int band) {
    const int lane = LaneId<kWaveSize>();
    const int row = band * kLoadRows + lane / kRowLanes;
    return {row,
            lane % kRowLanes * kChunkBytes ^ kLayout.swizzle.Mask(wave * kConfig.WaveKeys() + row)};
  }

  static constexpr int Destination(int wave, int band, int panel) {
    return panel * kLayout.Bytes() + (wave * kConfig.WaveKeys() + band * kLoadRows) * kPanelBytes;
  }
};

template <AttentionConfig kConfig, KvSide kSide>
class DenseLoader {
  using Stage = Panels<kConfig, kSide>;

 public:
  static constexpr int kLoads = Stage::kBands * Stage::kCount;
  static constexpr int kFills = 1 + kLoads;

  LOCKSTEP_DEVICE DenseLoader(const AttentionParams& params, const AttentionWork& work)
      : view_(DenseRows(HeadsOf(params, kSide), work, Stage::kCount * kPanelBytes)),
        wave_(work.wave) {
    Unroll<Stage::kBands>([&](int band) {
      const Coord at = Stage::Source(wave_, band);
      offsets_[band] =
          (wave_ * kConfig.WaveKeys() + at.row) * static_cast<int>(view_.stride) + at.byte;
    });
  }

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress stage) {
    if (op == 0) {
      rows_ = gfx9::RawBuffer(view_.origin, view_.BufferBytes(Stage::kRows));
      Precompute(rows_);
      AdvanceRows<Stage::kRows>(view_);
      return;
    }
    const int band = (op - 1) / Stage::kCount;
    const int panel = (op - 1) % Stage::kCount;
    // The row alone decides whether a lane is in range, with or without the panel's offset.
    __builtin_amdgcn_raw_ptr_buffer_load_lds(
        rows_, LdsPointer<void>(stage + Stage::Destination(wave_, band, panel)), kChunkBytes,
        offsets_[band], panel * kPanelBytes, 0, 0);
  }

  static LOCKSTEP_DEVICE void Advance() {}

 private:
  GlobalView view_;
  int wave_;
  int offsets_[Stage::kBands];
  __amdgpu_buffer_rsrc_t rows_;
};

template <AttentionConfig kConfig, KvSide kSide>
class RunLoader {
  using Stage = Panels<kConfig, kSide>;

 public:
  static constexpr int kLoads = Stage::kBands * Stage::kCount;
  static constexpr int kFills = 1 + kLoads;

  LOCKSTEP_DEVICE RunLoader(const AttentionParams& params, const AttentionWork& work)
      : params_(params), addresses_(params, work), wave_(work.wave) {}

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress stage) {
    if (op == 0) {
      rows_ = gfx9::RawBuffer(addresses_.Origin(), addresses_.Bytes());
      Precompute(rows_);
      return;
    }
    const int band = (op - 1) / Stage::kCount;
    const int panel = (op - 1) % Stage::kCount;
    const Coord at = Stage::Source(wave_, band);
    int offset = at.row * static_cast<int>(HeadsOf(params_, kSide).token) + at.byte;
    if (kConfig.IsTrimmed() && panel == Stage::kCount - 1 &&
        panel * kPanelBytes + at.byte >= 2 * params_.options.qk_dim)
      offset = GlobalView::kOutOfRange;
    __builtin_amdgcn_raw_ptr_buffer_load_lds(
        rows_, LdsPointer<void>(stage + Stage::Destination(wave_, band, panel)), kChunkBytes,
        offset, panel * kPanelBytes, 0, 0);
  }

  LOCKSTEP_DEVICE void Advance() { addresses_.Advance(); }

 private:
  const AttentionParams& params_;
  RunAddresses<kConfig, kWaveSize, kSide> addresses_;
  int wave_;
  __amdgpu_buffer_rsrc_t rows_;
};

template <AttentionConfig kConfig, KvSide kSide>
class PagedLoader {
  using Stage = Panels<kConfig, kSide>;
  static_assert(!kConfig.IsTrimmed());

 public:
  static constexpr int kLoads = Stage::kBands * Stage::kCount;
  static constexpr int kFills = Stage::kBands + kLoads;

  LOCKSTEP_DEVICE PagedLoader(const AttentionParams& params, const AttentionWork& work)
      : addresses_(params, work), wave_(work.wave) {}

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress stage) {
    if (op < Stage::kBands) {
      rows_[op] = addresses_.Row(kSide, Stage::Source(wave_, 0).row, op * Stage::kLoadRows);
      return;
    }
    const int band = (op - Stage::kBands) / Stage::kCount;
    const int panel = (op - Stage::kBands) % Stage::kCount;
    const char* const source = rows_[band] + static_cast<unsigned>(Stage::Source(wave_, band).byte);
    LoadPanel<0>(source, stage + Stage::Destination(wave_, band, panel), panel);
  }

  LOCKSTEP_DEVICE void Advance() { addresses_.Advance(); }

 private:
  // The instruction's offset must be a constant, and moves the destination too.
  template <int kPanel>
  static LOCKSTEP_DEVICE void LoadPanel(const char* source, LdsAddress destination, int panel) {
    if constexpr (kPanel < Stage::kCount) {
      if (panel != kPanel) return LoadPanel<kPanel + 1>(source, destination, panel);
      __builtin_amdgcn_global_load_lds(GlobalPointer<void>(source),
                                       LdsPointer<void>(destination - kPanel * kPanelBytes),
                                       kChunkBytes, kPanel * kPanelBytes, 0);
    }
  }

  RowAddresses<kConfig, kWaveSize, kSide> addresses_;
  int wave_;
  const char* rows_[Stage::kBands];
};

template <AttentionConfig kConfig, KvSide kSide>
class ConvertingLoader {
  using Stage = Panels<kConfig, kSide>;
  static constexpr RowPlan kPlan = RowPlan::Of(kConfig, kSide, kWaveSize, Stage::kRowLanes);
  using Rows = ConvertedRows<kConfig, kSide, kPlan, AttentionOps<kConfig.type>>;

 public:
  static constexpr int kLoads = 0;
  static constexpr int kFills = Rows::kOps;

  LOCKSTEP_DEVICE ConvertingLoader(const AttentionParams& params, const AttentionWork& work)
      : rows_(params, work), wave_(work.wave) {}

  LOCKSTEP_DEVICE void Fill(int op, LdsAddress stage) {
    rows_.Fill(op, [&](int row, int piece, auto operands) {
      const int lane = LaneId<kWaveSize>();
      const int first = Stage::kLayout.Offset(
          {wave_ * kPlan.wave_keys + kPlan.Row(lane, 0), 2 * kPlan.Channel(lane, 0)});
      const int byte = 2 * kPlan.Channel(0, piece);
      WriteLds(Stage::kLayout.Advance(stage + first, {row, byte % kPanelBytes}) +
                   byte / kPanelBytes * Stage::kLayout.Bytes(),
               operands);
    });
  }

  LOCKSTEP_DEVICE void Advance() { rows_.Advance(); }

 private:
  Rows rows_;
  int wave_;
};

template <AttentionConfig kConfig, KvSide kSide>
using LoaderOf = std::conditional_t<
    kConfig.loader == KvLoader::kDense, DenseLoader<kConfig, kSide>,
    std::conditional_t<kConfig.Converts(), ConvertingLoader<kConfig, kSide>,
                       std::conditional_t<kConfig.loader == KvLoader::kRuns,
                                          RunLoader<kConfig, kSide>, PagedLoader<kConfig, kSide>>>>;

}  // namespace lockstep::gfx950
