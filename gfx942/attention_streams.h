// Feeds successive blocks of K or V to LDS on gfx942, through sets of registers. Each block takes a
// stream's Advance(), the kFetches parts of Fetch(), and later the kCommits parts of Commit().
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/attention_config.h"
#include "common/global_view.h"
#include "common/kernel/attention_rows.h"
#include "common/kernel/attention_work.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gfx9.h"
#include "common/layout.h"
#include "gfx942/attention_config.h"
#include "gfx942/chip.h"
#include "gfx942/isa.h"

namespace lockstep::gfx942 {

// Two take turns in the main loop, and two more serve its start.
inline constexpr int kRegisterSets = 4;

// A lane has part of one key, or of four values.
constexpr RowPlan PlanOf(const AttentionConfig& config, KvSide side) {
  const int row_lanes = kWaveSize / config.WaveKeys() * (side == KvSide::kKeys ? 1 : 4);
  return RowPlan::Of(config, side, kWaveSize, row_lanes);
}

// Writes a lane's pieces to a block in LDS.
template <AttentionConfig kConfig, KvSide kSide>
class BlockWriter {
  static constexpr RowPlan kPlan = PlanOf(kConfig, kSide);
  static constexpr bool kIsKeys = kSide == KvSide::kKeys;
  static constexpr TileLayout kLayout = kIsKeys ? KeyBlock(kConfig) : ValueBlock(kConfig);

 public:
  static constexpr int kParts = kIsKeys ? kPlan.Pieces() : kPlan.PieceBytes() / 4;

  LOCKSTEP_DEVICE explicit BlockWriter(int wave) {
    const int lane = LaneId<kWaveSize>();
    const int key = wave * kPlan.wave_keys + kPlan.Row(lane, 0);
    first_ = Opaque(kIsKeys ? kLayout.Offset({key, 2 * kPlan.Channel(lane, 0)})
                            : kLayout.Offset({key / 4, lane % kPlan.row_lanes * kChunkBytes}));
  }

  template <typename Pieces>
  LOCKSTEP_DEVICE void Write(const Pieces& pieces, int part, LdsAddress block) const {
    if constexpr (kIsKeys) {
      WriteLds(block + kLayout.Advance(first_, {0, 2 * kPlan.Channel(0, part)}), pieces[0][part]);
    } else {
      Words<kChunkBytes> chunk;
      Unroll<4>([&](int word) {
        const int key = word % 2 * 2;
        chunk[word] = PickBytes(pieces[key][0][part], pieces[key + 1][0][part],
                                word < 2 ? 0x05040100 : 0x07060302);
      });
      WriteLds(block + first_ + part * kPlan.row_lanes * kChunkBytes, chunk);
    }
  }

 private:
  int first_;
};

template <AttentionConfig kConfig, KvSide kSide>
class DenseStream {
  static constexpr RowPlan kPlan = PlanOf(kConfig, kSide);

 public:
  static constexpr int kFetches = 1 + kPlan.Rows() * kPlan.Pieces();
  static constexpr int kCommits = BlockWriter<kConfig, kSide>::kParts;

  LOCKSTEP_DEVICE DenseStream(const AttentionParams& params, const AttentionWork& work)
      : view_(DenseRows(HeadsOf(params, kSide), work, kPlan.dim * 2)), writer_(work.wave) {
    const int lane = LaneId<kWaveSize>();
    Unroll<kPlan.Rows()>([&](int row) {
      const int key = work.wave * kPlan.wave_keys + kPlan.Row(lane, row);
      offsets_[row] = Opaque(key * static_cast<int>(view_.stride) + 2 * kPlan.Channel(lane, 0));
    });
  }

  LOCKSTEP_DEVICE void Fetch(int set, int part) {
    if (part == 0) {
      rows_ = gfx9::RawBuffer(view_.origin, view_.BufferBytes(kBlockKeys));
      Precompute(rows_);
      StepRows<kBlockKeys>(view_);
      return;
    }
    const int row = (part - 1) / kPlan.Pieces();
    const int piece = (part - 1) % kPlan.Pieces();
    pieces_[set][row][piece] =
        LoadBuffer<kPlan.PieceBytes()>(rows_, offsets_[row] + 2 * kPlan.Channel(0, piece));
  }

  static LOCKSTEP_DEVICE void Advance() {}
  LOCKSTEP_DEVICE void Commit(int set, int part, LdsAddress block) const {
    writer_.Write(pieces_[set], part, block);
  }

 private:
  GlobalView view_;
  BlockWriter<kConfig, kSide> writer_;
  int offsets_[kPlan.Rows()];
  __amdgpu_buffer_rsrc_t rows_;
  Words<kPlan.PieceBytes()> pieces_[kRegisterSets][kPlan.Rows()][kPlan.Pieces()];
};

template <AttentionConfig kConfig, KvSide kSide>
class PagedStream {
  static constexpr RowPlan kPlan = PlanOf(kConfig, kSide);

 public:
  static constexpr int kFetches = 2 * kPlan.Rows();
  static constexpr int kCommits = BlockWriter<kConfig, kSide>::kParts;

  LOCKSTEP_DEVICE PagedStream(const AttentionParams& params, const AttentionWork& work)
      : addresses_(params, work), writer_(work.wave) {}

  LOCKSTEP_DEVICE void Fetch(int set, int part) {
    if (part < kPlan.Rows()) {
      rows_[part] = addresses_.Row(kSide, kPlan.Row(LaneId<kWaveSize>(), 0), part);
    } else {
      sets_[set].FetchRow(part - kPlan.Rows(), rows_[part - kPlan.Rows()]);
    }
  }

  LOCKSTEP_DEVICE void Advance() { addresses_.Advance(); }
  LOCKSTEP_DEVICE void Commit(int set, int part, LdsAddress block) const {
    writer_.Write(sets_[set].pieces, part, block);
  }

 private:
  RowAddresses<kConfig, kWaveSize, kSide> addresses_;
  BlockWriter<kConfig, kSide> writer_;
  const char* rows_[kPlan.Rows()];
  FetchedRows<kConfig, kSide, kPlan, DataType::kF8E4M3Fnuz> sets_[kRegisterSets];
};

// It has one set of registers, which a commit refills.
template <AttentionConfig kConfig, KvSide kSide>
class GeneralStream {
  using Writer = BlockWriter<kConfig, kSide>;

 public:
  static constexpr int kFetches = 0;
  static constexpr int kCommits = 1;

  LOCKSTEP_DEVICE GeneralStream(const AttentionParams& params, const AttentionWork& work)
      : rows_(params, work), writer_(work.wave) {}

  static LOCKSTEP_DEVICE void Fetch(int /*set*/, int /*part*/) {}
  static LOCKSTEP_DEVICE void Advance() {}
  LOCKSTEP_DEVICE void Commit(int /*set*/, int /*part*/, LdsAddress block) {
    rows_.Deliver([&](const auto& pieces) {
      Unroll<Writer::kParts>([&](int part) { writer_.Write(pieces, part, block); });
    });
  }

 private:
  GeneralRows<kConfig, kSide, PlanOf(kConfig, kSide), DataType::kF8E4M3Fnuz> rows_;
  Writer writer_;
};

template <AttentionConfig kConfig, KvSide kSide>
using KvStream =
    std::conditional_t<kConfig.loader == KvLoader::kDense, DenseStream<kConfig, kSide>,
                       std::conditional_t<kConfig.IsGeneral(), GeneralStream<kConfig, kSide>,
                                          PagedStream<kConfig, kSide>>>;

}  // namespace lockstep::gfx942
