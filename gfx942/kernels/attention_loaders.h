// Feeds successive blocks of K or V to LDS on gfx942, through sets of registers. Each block takes a
// loader's Advance(), the kFetches ops of Fetch(), and later the kCommits ops of Commit().
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/gfx9.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/kv_rows.h"
#include "common/ops/attention/kernel/staged_rows.h"
#include "common/ops/attention/kernel/work.h"
#include "gfx942/kernels/attention_config.h"
#include "gfx942/kernels/attention_ops.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

// The main loop alternates between two, and two more serve its prologue.
inline constexpr int kRegisterSets = 4;

// A lane has part of one key, or of four values.
constexpr RowPlan PlanOf(const AttentionConfig& config, KvSide side) {
  const int row_lanes = kWaveSize / config.WaveKeys() * (side == KvSide::kKeys ? 1 : 4);
  // A wider piece of V would spread the unused channels over all tiles.
  const int most_channels = config.IsTrimmed() && side == KvSide::kValues ? 2 : 8;
  return RowPlan::Of(config, side, kWaveSize, row_lanes, most_channels);
}

// Writes a lane's pieces to a block in LDS.
template <AttentionConfig kConfig, KvSide kSide>
class BlockWriter {
  static constexpr RowPlan kPlan = PlanOf(kConfig, kSide);
  static constexpr bool kIsKeys = kSide == KvSide::kKeys;
  static constexpr TileLayout kLayout = kIsKeys ? KeyBlock(kConfig) : ValueBlock(kConfig);

 public:
  static constexpr int kPairs = kPlan.piece_channels / 2;
  static constexpr int kWrites = kPlan.Pieces() * (kIsKeys ? 1 : kPairs);

  LOCKSTEP_DEVICE explicit BlockWriter(int wave) {
    const int lane = LaneId<kWaveSize>();
    const int key = wave * kPlan.wave_keys + kPlan.Row(lane, 0);
    first_ = Opaque(kIsKeys ? kLayout.Offset({key, 2 * kPlan.Channel(lane, 0)})
                            : kLayout.Offset({key / 4, lane % kPlan.row_lanes * kChunkBytes}));
  }

  template <typename Pieces>
  LOCKSTEP_DEVICE void Write(const Pieces& pieces, int op, LdsAddress block) const {
    if constexpr (kIsKeys) {
      WriteLds(block + kLayout.Advance(first_, {0, 2 * kPlan.Channel(0, op)}), pieces[0][op]);
    } else {
      Words<kChunkBytes> chunk;
      Unroll<4>([&](int word) {
        const int key = word % 2 * 2;
        chunk[word] = PickBytes(pieces[key][op / kPairs][op % kPairs],
                                pieces[key + 1][op / kPairs][op % kPairs],
                                word < 2 ? 0x05040100 : 0x07060302);
      });
      WriteLds(block + first_ + op * kPlan.row_lanes * kChunkBytes, chunk);
    }
  }

 private:
  int first_;
};

template <AttentionConfig kConfig, KvSide kSide>
class DenseLoader {
  static constexpr RowPlan kPlan = PlanOf(kConfig, kSide);

 public:
  static constexpr int kFetches = 1 + kPlan.Rows() * kPlan.Pieces();
  static constexpr int kCommits = BlockWriter<kConfig, kSide>::kWrites;

  LOCKSTEP_DEVICE DenseLoader(const AttentionParams& params, const AttentionWork& work)
      : view_(DenseRows(HeadsOf(params, kSide), work, kPlan.dim * 2)), writer_(work.wave) {
    const int lane = LaneId<kWaveSize>();
    Unroll<kPlan.Rows()>([&](int row) {
      const int key = work.wave * kPlan.wave_keys + kPlan.Row(lane, row);
      offsets_[row] = Opaque(key * static_cast<int>(view_.stride) + 2 * kPlan.Channel(lane, 0));
    });
  }

  LOCKSTEP_DEVICE void Fetch(int set, int op) {
    if (op == 0) {
      rows_ = gfx9::RawBuffer(view_.origin, view_.BufferBytes(kBlockKeys));
      Precompute(rows_);
      AdvanceRows<kBlockKeys>(view_);
      return;
    }
    const int row = (op - 1) / kPlan.Pieces();
    const int piece = (op - 1) % kPlan.Pieces();
    pieces_[set][row][piece] =
        LoadBuffer<kPlan.PieceBytes()>(rows_, offsets_[row] + 2 * kPlan.Channel(0, piece));
  }

  static LOCKSTEP_DEVICE void Advance() {}
  LOCKSTEP_DEVICE void Commit(int set, int op, LdsAddress block) const {
    writer_.Write(pieces_[set], op, block);
  }

 private:
  GlobalView view_;
  BlockWriter<kConfig, kSide> writer_;
  int offsets_[kPlan.Rows()];
  __amdgpu_buffer_rsrc_t rows_;
  Words<kPlan.PieceBytes()> pieces_[kRegisterSets][kPlan.Rows()][kPlan.Pieces()];
};

template <AttentionConfig kConfig, KvSide kSide>
class PagedLoader {
  static constexpr RowPlan kPlan = PlanOf(kConfig, kSide);
  static constexpr int kWidenings = kConfig.Widens(kSide) ? kPlan.Rows() * kPlan.Pieces() : 0;
  using Source = PieceSource<kConfig, kSide, kPlan>;

 public:
  static constexpr int kFetches = Source::kLocateOps + kPlan.Rows();
  static constexpr int kCommits = kWidenings + BlockWriter<kConfig, kSide>::kWrites;

  LOCKSTEP_DEVICE PagedLoader(const AttentionParams& params, const AttentionWork& work)
      : source_(params, work), writer_(work.wave) {}

  LOCKSTEP_DEVICE void Fetch(int set, int op) {
    if (op < Source::kLocateOps) return source_.Locate(op);
    Unroll<kPlan.Pieces()>(
        [&](int piece) { sets_[set].Fetch(source_, op - Source::kLocateOps, piece); });
  }

  LOCKSTEP_DEVICE void Advance() { source_.Advance(); }
  LOCKSTEP_DEVICE void Commit(int set, int op, LdsAddress block) {
    op < kWidenings ? sets_[set].Widen(op / kPlan.Pieces(), op % kPlan.Pieces())
                    : writer_.Write(sets_[set].pieces, op - kWidenings, block);
  }

 private:
  Source source_;
  BlockWriter<kConfig, kSide> writer_;
  FetchedRows<kConfig, kSide, kPlan, AttentionOps<kConfig.type>> sets_[kRegisterSets];
};

// It has one set of registers, which a commit refills.
template <AttentionConfig kConfig, KvSide kSide>
class GeneralLoader {
  using Writer = BlockWriter<kConfig, kSide>;

 public:
  static constexpr int kFetches = 0;
  static constexpr int kCommits = 1;

  LOCKSTEP_DEVICE GeneralLoader(const AttentionParams& params, const AttentionWork& work)
      : rows_(params, work), writer_(work.wave) {}

  static LOCKSTEP_DEVICE void Fetch(int /*set*/, int /*op*/) {}
  static LOCKSTEP_DEVICE void Advance() {}
  LOCKSTEP_DEVICE void Commit(int /*set*/, int /*op*/, LdsAddress block) {
    rows_.Deliver([&](const auto& pieces) {
      Unroll<Writer::kWrites>([&](int op) { writer_.Write(pieces, op, block); });
    });
  }

 private:
  GeneralRows<kConfig, kSide, PlanOf(kConfig, kSide), AttentionOps<kConfig.type>> rows_;
  Writer writer_;
};

template <AttentionConfig kConfig, KvSide kSide>
using LoaderOf =
    std::conditional_t<kConfig.loader == KvLoader::kDense, DenseLoader<kConfig, kSide>,
                       std::conditional_t<kConfig.IsGeneral(), GeneralLoader<kConfig, kSide>,
                                          PagedLoader<kConfig, kSide>>>;

}  // namespace lockstep::gfx942
