// How rows of K or V pass through registers on their way to LDS.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/fp8.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/kv_rows.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

// Makes operands of fp8 codes. Only a general kernel asks for their format. Chip::Widen() takes
// codes of Chip::kFp8, the chip's own.
template <AttentionConfig kConfig, typename Chip, int kCodes>
LOCKSTEP_DEVICE Words<2 * kCodes> WidenCodes(Registers<kCodes> codes,
                                             DataType format = kConfig.kv_type) {
  if constexpr (kConfig.kv_type == Chip::kFp8) {
    return Chip::template Widen<kCodes>(codes);
  } else {
    return WidenAnyE4m3<kConfig.type, kCodes>(codes,
                                              kConfig.IsGeneral() ? format : kConfig.kv_type);
  }
}

// Deals a wave's rows of a stage out to its lanes. A lane has the same pieces of Rows() adjacent
// rows. Channels are those of LDS, of 16 bits each.
struct RowPlan {
  int wave_size = 0;
  int wave_keys = 0;
  int dim = 0;
  int row_lanes = 0;
  int piece_channels = 0;
  // Four groups of lanes take the rows in the order 0, 2, 1, 3, against bank conflicts.
  bool alternates = false;

  // The widest pieces that divide a row. For RoPE, a lane must have both halves' channels.
  static constexpr RowPlan Of(const AttentionConfig& config, KvSide side, int wave_size,
                              int row_lanes, int most_channels = 8) {
    const int dim = config.RowBytes(side) / 2;
    const int halves = config.HasRareOptions() && side == KvSide::kKeys ? 2 : 1;
    int channels = most_channels;
    while (dim % (halves * row_lanes * channels) != 0) channels /= 2;
    return {wave_size, config.WaveKeys(), dim, row_lanes, channels};
  }
  constexpr RowPlan Alternating(bool wanted) const {
    return {wave_size, wave_keys, dim, row_lanes, piece_channels, wanted};
  }

  constexpr int Rows() const { return wave_keys * row_lanes / wave_size; }
  constexpr int Pieces() const { return dim / (row_lanes * piece_channels); }
  constexpr int PieceBytes() const { return 2 * piece_channels; }
  constexpr int Row(int lane, int row) const {
    const int group = lane / row_lanes;
    return (alternates ? group % 2 * 2 + group / 2 : group) * Rows() + row;
  }
  constexpr int Channel(int lane, int piece) const {
    return (piece * row_lanes + lane % row_lanes) * piece_channels;
  }
};

// Reads a lane's pieces from rows of any alignment. Each stage takes Advance(), and then the
// kLocateOps ops of Locate(). Pieces beyond the call's channels repeat the last.
template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan>
class PagedPieces {
 public:
  static constexpr int kLocateOps = kPlan.Rows();

  LOCKSTEP_DEVICE PagedPieces(const AttentionParams& params, const AttentionWork& work)
      : options_(params.options), addresses_(params, work) {}

  LOCKSTEP_DEVICE void Advance() { addresses_.Advance(); }
  LOCKSTEP_DEVICE void Locate(int row) {
    rows_[row] = addresses_.Row(kSide, kPlan.Row(Lane(), 0), row);
  }

  template <int kChannelBytes>
  LOCKSTEP_DEVICE auto Read(int row, int piece) const {
    const unsigned first = kPlan.Channel(Lane(), 0);
    int channels = kPlan.Channel(0, piece);
    if (kConfig.HasRareOptions() || (kConfig.IsTrimmed() && piece == kPlan.Pieces() - 1))
      channels = Min(channels, options_.qk_dim - kPlan.piece_channels - static_cast<int>(first));
    return ReadRegisters<kPlan.piece_channels * kChannelBytes>(rows_[row] + first * kChannelBytes +
                                                               channels * kChannelBytes);
  }

 private:
  static LOCKSTEP_DEVICE int Lane() { return LaneId<kPlan.wave_size>(); }

  const RareOptions& options_;
  RowAddresses<kConfig, kPlan.wave_size, kSide> addresses_;
  const char* rows_[kPlan.Rows()];
};

// The same from runs. Pieces beyond the call's channels are zeros.
template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan>
class RunPieces {
 public:
  static constexpr int kLocateOps = 1;

  LOCKSTEP_DEVICE RunPieces(const AttentionParams& params, const AttentionWork& work)
      : params_(params), addresses_(params, work) {}

  LOCKSTEP_DEVICE void Advance() { addresses_.Advance(); }
  LOCKSTEP_DEVICE void Locate(int /*op*/) {
    run_ = Buffer(addresses_.Origin(), addresses_.Bytes());
  }

  template <int kChannelBytes>
  LOCKSTEP_DEVICE auto Read(int row, int piece) const {
    const int lane = LaneId<kPlan.wave_size>();
    int offset = kPlan.Row(lane, row) * static_cast<int>(HeadsOf(params_, kSide).token) +
                 kPlan.Channel(lane, 0) * kChannelBytes;
    if (kConfig.IsTrimmed() && piece == kPlan.Pieces() - 1 &&
        kPlan.Channel(lane, piece) >= params_.options.qk_dim)
      offset = GlobalView::kOutOfRange;
    return run_.template Load<kPlan.piece_channels * kChannelBytes>(
        offset + kPlan.Channel(0, piece) * kChannelBytes);
  }

 private:
  const AttentionParams& params_;
  RunAddresses<kConfig, kPlan.wave_size, kSide> addresses_;
  Buffer run_ = {nullptr, 0};
};

template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan>
using PieceSource =
    std::conditional_t<kConfig.loader == KvLoader::kRuns, RunPieces<kConfig, kSide, kPlan>,
                       PagedPieces<kConfig, kSide, kPlan>>;

// A lane's pieces of a stage. Codes of fp8 take the first half of a piece until they are widened.
template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan, typename Chip>
struct FetchedRows {
  static constexpr int kCodes = kPlan.piece_channels;
  using Piece = Words<kPlan.PieceBytes()>;

  LOCKSTEP_DEVICE void Fetch(const PieceSource<kConfig, kSide, kPlan>& source, int row, int piece,
                             bool is_fp8 = kConfig.Widens(kSide)) {
    if (is_fp8) {
      Piece fetched = __builtin_nondeterministic_value(fetched);
      SetPart(fetched, 0, source.template Read<1>(row, piece));
      pieces[row][piece] = fetched;
    } else {
      pieces[row][piece] = source.template Read<2>(row, piece);
    }
  }

  LOCKSTEP_DEVICE Registers<kCodes> Codes(int row, int piece) const {
    return Part<sizeof(Registers<kCodes>)>(pieces[row][piece], 0);
  }

  // For a tuned kernel.
  LOCKSTEP_DEVICE void Widen(int row, int piece) {
    if constexpr (kConfig.Widens(kSide))
      pieces[row][piece] = WidenCodes<kConfig, Chip, kCodes>(Codes(row, piece));
  }

  Piece pieces[kPlan.Rows()][kPlan.Pieces()];
};

// One side of a tuned kernel whose chip would otherwise copy straight to LDS. It is kSets stages
// ahead. Each stage takes Advance() and then the kOps ops of Fill().
template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan, typename Chip, int kSets = 1>
class StagedRows {
  using Source = PieceSource<kConfig, kSide, kPlan>;

 public:
  static constexpr int kOps = Source::kLocateOps + kPlan.Rows() * kPlan.Pieces();

  LOCKSTEP_DEVICE StagedRows(const AttentionParams& params, const AttentionWork& work)
      : source_(params, work) {
    Unroll<kSets>([&](int set) {
      Advance();
      // In the order of the loop, or its first wait would have to cover them all.
      Unroll<kOps>([&](int op) {
        Fetch(set, op);
        SchedBarrier();
      });
    });
  }

  LOCKSTEP_DEVICE void Advance() { source_.Advance(); }

  // Calls write(row, piece, operands) for a piece, and fetches it anew.
  template <typename Write>
  LOCKSTEP_DEVICE void Fill(int op, const Write& write, int set = 0) {
    if (op >= Source::kLocateOps) {
      sets_[set].Widen(RowOf(op), PieceOf(op));
      write(RowOf(op), PieceOf(op), sets_[set].pieces[RowOf(op)][PieceOf(op)]);
    }
    Fetch(set, op);
  }

 private:
  static constexpr int RowOf(int op) { return (op - Source::kLocateOps) / kPlan.Pieces(); }
  static constexpr int PieceOf(int op) { return (op - Source::kLocateOps) % kPlan.Pieces(); }

  LOCKSTEP_DEVICE void Fetch(int set, int op) {
    op < Source::kLocateOps ? source_.Locate(op)
                            : sets_[set].Fetch(source_, RowOf(op), PieceOf(op));
  }

  Source source_;
  FetchedRows<kConfig, kSide, kPlan, Chip> sets_[kSets];
};

// One side of a general kernel, which widens and rotates as the call asks. It has the interface of
// StagedRows, with a single op.
template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan, typename Chip>
class GeneralRows {
  using Fetched = FetchedRows<kConfig, kSide, kPlan, Chip>;

 public:
  static constexpr int kOps = 1;

  LOCKSTEP_DEVICE GeneralRows(const AttentionParams& params, const AttentionWork& work)
      : options_(params.options),
        work_(work),
        source_(params, work),
        key_(work.FirstBlockKey() + work.wave * kPlan.wave_keys) {
    Fetch();
  }

  static LOCKSTEP_DEVICE void Advance() {}

  template <typename Write>
  LOCKSTEP_DEVICE void Fill(int /*op*/, const Write& write) {
    Deliver([&](const auto& pieces) {
      ForEachPiece([&](int row, int piece) { write(row, piece, pieces[row][piece]); });
    });
  }

  // Calls write(pieces) with the whole of the next stage.
  template <typename Write>
  LOCKSTEP_DEVICE void Deliver(const Write& write) {
    if constexpr (kConfig.HasRareOptions()) Convert();
    write(fetched_.pieces);
    key_ += kConfig.tile.stage_keys;
    Fetch();
  }

 private:
  static constexpr int kCodes = kPlan.piece_channels;

  template <typename Body>
  static LOCKSTEP_DEVICE void ForEachPiece(const Body& body) {
    Unroll<kPlan.Rows() * kPlan.Pieces()>(
        [&](int i) { body(i / kPlan.Pieces(), i % kPlan.Pieces()); });
  }

  LOCKSTEP_DEVICE bool IsFp8() const {
    return kConfig.HasRareOptions() && options_.kv_type != kConfig.type;
  }

  LOCKSTEP_DEVICE void Fetch() {
    source_.Advance();
    Unroll<kPlan.Rows()>([&](int row) { source_.Locate(row); });
    const auto fetch = [&](bool is_fp8) {
      ForEachPiece([&](int row, int piece) { fetched_.Fetch(source_, row, piece, is_fp8); });
    };
    IsFp8() ? fetch(true) : fetch(false);
  }

  LOCKSTEP_DEVICE void Convert() {
    if (options_.kv_type == Chip::kFp8) {
      ForEachPiece([&](int row, int piece) {
        fetched_.pieces[row][piece] = Chip::template Widen<kCodes>(fetched_.Codes(row, piece));
      });
    } else if (IsFp8()) {
      constexpr DataType kOther =
          Chip::kFp8 == DataType::kF8E4M3 ? DataType::kF8E4M3Fnuz : DataType::kF8E4M3;
      ForEachPiece([&](int row, int piece) {
        fetched_.pieces[row][piece] =
            WidenAnyE4m3<kConfig.type, kCodes>(fetched_.Codes(row, piece), kOther);
      });
    }
    if constexpr (kSide == KvSide::kKeys) {
      if (options_.rope) RotateKeys();
    }
  }

  LOCKSTEP_DEVICE void RotateKeys() {
    constexpr int kHalf = kPlan.Pieces() / 2;
    const int lane = FreshLaneId<kPlan.wave_size>();
    const int first_position = KeyPosition(work_, key_);
    Unroll<kHalf>([&](int piece) {
      Unroll<kPlan.Rows()>([&](int row) {
        Rotate<kConfig.type>(first_position + kPlan.Row(lane, row), kPlan.Channel(lane, piece),
                             fetched_.pieces[row][piece], fetched_.pieces[row][piece + kHalf]);
      });
    });
  }

  const RareOptions& options_;
  const AttentionWork& work_;
  PagedPieces<kConfig, kSide, kPlan> source_;
  int key_;  // That of the wave's first row of the next stage.
  Fetched fetched_;
};

template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan, typename Chip>
using ConvertedRows =
    std::conditional_t<kConfig.IsGeneral(), GeneralRows<kConfig, kSide, kPlan, Chip>,
                       StagedRows<kConfig, kSide, kPlan, Chip>>;

}  // namespace lockstep
