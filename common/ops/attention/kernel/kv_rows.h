// Where the rows of K or V lie, stage by stage, and how they pass through registers.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"

namespace lockstep {

enum class KvSide : uint8_t { kKeys, kValues };

constexpr int DimOf(const AttentionConfig& config, KvSide side) {
  return side == KvSide::kKeys ? config.qk_dim : config.v_dim;
}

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
    const int lane = Opaque(selector_ + row * 4) + constant * 4;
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

// Deals a wave's rows of a stage out to its lanes. A lane has the same pieces of Rows() adjacent
// rows.
struct RowPlan {
  int wave_size = 0;
  int wave_keys = 0;
  int dim = 0;
  int row_lanes = 0;
  int piece_channels = 0;

  // The widest pieces that divide a row. For RoPE, a lane must have both halves' channels.
  static constexpr RowPlan Of(const AttentionConfig& config, KvSide side, int wave_size,
                              int row_lanes) {
    const int dim = DimOf(config, side);
    const int halves = config.HasOptions() && side == KvSide::kKeys ? 2 : 1;
    int channels = 8;
    while (dim % (halves * row_lanes * channels) != 0) channels /= 2;
    return {wave_size, config.WaveKeys(), dim, row_lanes, channels};
  }

  constexpr int Rows() const { return wave_keys * row_lanes / wave_size; }
  constexpr int Pieces() const { return dim / (row_lanes * piece_channels); }
  constexpr int PieceBytes() const { return 2 * piece_channels; }
  constexpr int Row(int lane, int row) const { return lane / row_lanes * Rows() + row; }
  constexpr int Channel(int lane, int piece) const {
    return (piece * row_lanes + lane % row_lanes) * piece_channels;
  }
};

// A lane's pieces of a stage on their way to LDS, from rows of any alignment. In a general kernel
// they are widened and rotated on the way. kChipFp8 is the format that the chip converts itself.
template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan, DataType kChipFp8>
class FetchedRows {
  static constexpr int kPieceWords = kPlan.PieceBytes() / 4;

 public:
  using Piece = Words<kPlan.PieceBytes()>;
  Piece pieces[kPlan.Rows()][kPlan.Pieces()];

  LOCKSTEP_DEVICE void FetchRow(int row, const char* address) {
    address += kPlan.Channel(LaneId<kPlan.wave_size>(), 0) * 2;
    Unroll<kPlan.Pieces()>([&](int piece) {
      pieces[row][piece] = ReadGlobal<Piece>(address + kPlan.Channel(0, piece) * 2);
    });
  }

  template <typename Addresses>
  LOCKSTEP_DEVICE void Fetch(const RareOptions& options, const Addresses& addresses) {
    const int lane = LaneId<kPlan.wave_size>();
    const char* rows[kPlan.Rows()];
    Unroll<kPlan.Rows()>(
        [&](int row) { rows[row] = addresses.Row(kSide, kPlan.Row(lane, 0), row); });
    if (!IsFp8(options)) {
      Unroll<kPlan.Rows()>([&](int row) { FetchRow(row, rows[row]); });
      return;
    }
    ForEachPiece([&](int row, int piece) {
      const char* codes = rows[row] + kPlan.Channel(lane, piece);
      Piece fetched = __builtin_nondeterministic_value(fetched);
      if constexpr (kPieceWords == 1) {
        fetched[0] = ReadGlobal<uint16_t>(codes);
      } else {
        SetPart(fetched, 0, ReadGlobal<Words<kPlan.piece_channels>>(codes));
      }
      pieces[row][piece] = fetched;
    });
  }

  // Makes operands of what was fetched. `first_key` is that of the wave's first row.
  LOCKSTEP_DEVICE void Convert(const RareOptions& options, const AttentionWork& work,
                               int first_key) {
    if constexpr (kConfig.HasOptions()) {
      constexpr DataType kOtherFp8 =
          kChipFp8 == DataType::kF8E4M3 ? DataType::kF8E4M3Fnuz : DataType::kF8E4M3;
      if (options.kv_type == kChipFp8) Widen<kChipFp8>();
      if (options.kv_type == kOtherFp8) Widen<kOtherFp8>();
      if constexpr (kSide == KvSide::kKeys) {
        if (options.rope) RotateKeys(work, first_key);
      }
    }
  }

 private:
  static LOCKSTEP_DEVICE bool IsFp8(const RareOptions& options) {
    return kConfig.HasOptions() && options.kv_type != kConfig.type;
  }

  template <typename Body>
  static LOCKSTEP_DEVICE void ForEachPiece(const Body& body) {
    Unroll<kPlan.Rows() * kPlan.Pieces()>(
        [&](int i) { body(i / kPlan.Pieces(), i % kPlan.Pieces()); });
  }

  template <DataType kFormat>
  static LOCKSTEP_DEVICE Vector<float, 2> Decode(uint32_t codes, bool high) {
    if constexpr (kFormat == kChipFp8) {
      return high ? __builtin_amdgcn_cvt_pk_f32_fp8(codes, true)
                  : __builtin_amdgcn_cvt_pk_f32_fp8(codes, false);
    } else {
      if (high) codes >>= 16;
      return {FloatFromE4m3(kFormat, codes), FloatFromE4m3(kFormat, codes >> 8)};
    }
  }

  template <DataType kFormat>
  LOCKSTEP_DEVICE void Widen() {
    ForEachPiece([&](int row, int piece) {
      const Piece codes = pieces[row][piece];
      Unroll<kPieceWords>([&](int word) {
        // Both types hold every fp8 value, so cutting is exact.
        const Vector<float, 2> values = Decode<kFormat>(codes[word / 2], word % 2 == 1);
        const auto bits = BitCast<Words<8>>(values);
        pieces[row][piece][word] =
            kConfig.type == DataType::kF16
                ? BitCast<uint32_t>(__builtin_amdgcn_cvt_pkrtz(values[0], values[1]))
                : __builtin_amdgcn_perm(bits[1], bits[0], 0x07060302);
      });
    });
  }

  LOCKSTEP_DEVICE void RotateKeys(const AttentionWork& work, int first_key) {
    constexpr int kHalf = kPlan.Pieces() / 2;
    const int lane = FreshLaneId<kPlan.wave_size>();
    const int first_position = KeyPosition(work, first_key);
    Unroll<kHalf>([&](int piece) {
      Unroll<kPlan.Rows()>([&](int row) {
        Rotate<kConfig.type>(first_position + kPlan.Row(lane, row), kPlan.Channel(lane, piece),
                             pieces[row][piece], pieces[row][piece + kHalf]);
      });
    });
  }
};

// The general loader of one side: each stage is fetched while the one before it is multiplied.
template <AttentionConfig kConfig, KvSide kSide, RowPlan kPlan, DataType kChipFp8>
class GeneralRows {
 public:
  LOCKSTEP_DEVICE GeneralRows(const AttentionParams& params, const AttentionWork& work)
      : options_(params.options),
        work_(work),
        addresses_(params, work),
        key_(work.FirstBlockKey() + work.wave * kPlan.wave_keys) {
    addresses_.Advance();
    fetched_.Fetch(options_, addresses_);
  }

  // Calls write(pieces) with the next stage.
  template <typename Write>
  LOCKSTEP_DEVICE void Deliver(const Write& write) {
    fetched_.Convert(options_, work_, key_);
    write(fetched_.pieces);
    key_ += kConfig.tile.stage_keys;
    addresses_.Advance();
    fetched_.Fetch(options_, addresses_);
  }

 private:
  const RareOptions& options_;
  const AttentionWork& work_;
  RowAddresses<kConfig, kPlan.wave_size, kSide> addresses_;
  int key_;
  FetchedRows<kConfig, kSide, kPlan, kChipFp8> fetched_;
};

}  // namespace lockstep
