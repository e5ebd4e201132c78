// The whole operator's careful path, on which a wave computes again what did not come out finite.
//
// The chunked form multiplies q and k before it normalises them, and sums in the matrix unit's
// order, so it can overflow although the recurrence does not. This path runs the recurrence token
// by token on the vector units. Finite results keep their bits, which therefore still depend on no
// later token.
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/columns.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"
#include "common/ops/gdn/kernel/slots.h"
#include "common/ops/gdn/kernel/token_gates.h"
#include "common/ops/gdn/kernel/work.h"

namespace lockstep::gdn {

// Each value is replaced by the lane that stored it, so no barrier is needed. To keep its code
// small, it loops over the tiles of keys and rotates them through the first one's registers.
template <typename Mma, Config kConfig, int kPanel>
class RepairingWave {
  using State = Columns<Mma, kConfig, kPanel>;
  using Accumulator = Mma::Accumulator;
  static constexpr int kRun = State::kRun;
  static constexpr int kWaveSize = Mma::kLayout.wave_size;
  static constexpr DataType kType = kConfig.type;

 public:
  // Starts at the sequence's first token, since an earlier segment may have spoiled this one's
  // start. It must be made before the final state is stored, which may replace the initial one.
  LOCKSTEP_DEVICE RepairingWave(const SegmentWork& work, const Place<Mma::kLayout>& place)
      : work_(work), place_(place.Fresh()), corner_(State::Corner::Of(place_, work.first_column)) {
    const auto& params = FreshKernelArgument<WholeParams>();
    const StateMatrix initial =
        work.sequence.cuts > 0
            ? StateMatrix{.data = work.sequence.InitialCopy(params), .is_value_major = true}
            : InitialState(params, work.sequence.whole);
    state_.Load({}, 0, corner_);
    if (initial.data == nullptr) return;
    ForEntries(initial, [&](const char* address, float) { return Read(initial, address); });
  }

  LOCKSTEP_DEVICE void Run() {
    const Sequence& sequence = work_.sequence.whole;
    const int end = work_.first_token + work_.tokens.length;
#pragma nounroll
    for (int token = 0; token < end; ++token) {
      const auto& params = FreshKernelArgument<WholeParams>();
      const TokenGates gates(params.gates, sequence, token);
      const Key k = KeyOf(params.k, token);
      const float decay = Mma::Exp2(gates.G(params.gates) * kLog2E);
      const float recalled = Recall(k, decay);
      const float update = (ValueOf(token) - recalled) * gates.Beta(params.gates);
      // A column of the state never recovers, so NaN inputs end the path early.
      if (!AnyLane(IsFinite(update))) return;
      Update(k, update);
      if (token < work_.first_token) continue;
      RepairOutput(token, Recall(KeyOf(params.q, token), 1) * params.scale);
#pragma nounroll
      for (int is_final = 0; is_final <= (token + 1 == sequence.length ? 1 : 0); ++is_final) {
        RepairState(is_final != 0 ? SlotsOf(params, sequence).Output()
                                  : CheckpointAfter(params, sequence, token + 1));
      }
    }
  }

 private:
  // A token's q or k, which counts times both factors.
  struct Key {
    LOCKSTEP_DEVICE Accumulator Tile(int key_tile) const {
      const auto words = ReadRegisters<2 * kRun>(channels + 2 * State::KeyOffset(key_tile));
      Accumulator keys;
      Unroll<kRun>([&](int i) { keys[i] = WidenHalf<kType>(words[i / 2], i % 2) * shrink * norm; });
      return keys;
    }

    const char* channels;
    float shrink = 1;
    float norm = 1;
  };

  static LOCKSTEP_DEVICE float Read(const StateMatrix& matrix, const char* address) {
    const int type = static_cast<int>(matrix.is_bf16 ? DataType::kBf16 : DataType::kF32);
    return StoredFloat(address, type).Value(type);
  }

  LOCKSTEP_DEVICE char* VectorOf(const Tensor& tensor, int head, int token) const {
    return const_cast<char*>(work_.sequence.whole.View(tensor, head, 0).From({token, 0}).origin);
  }

  template <typename Visit>
  LOCKSTEP_DEVICE void ForKeyTiles(const Visit& visit) {
#pragma nounroll
    for (int key_tile = 0; key_tile < State::kKeyTiles; ++key_tile) {
      Accumulator first = state_.tiles[0][0];
      visit(key_tile, first);
      Unroll<State::kKeyTiles - 1>([&](int i) { state_.tiles[i][0] = state_.tiles[i + 1][0]; });
      state_.tiles[State::kKeyTiles - 1][0] = first;
    }
  }

  // Sets each entry to visit(its address, its value).
  template <typename Visit>
  LOCKSTEP_DEVICE void ForEntries(const StateMatrix& matrix, const Visit& visit) {
    const int bytes = matrix.is_bf16 ? 2 : 4;
    const int width = FreshKernelArgument<WholeParams>().batch.value_dim;
    const int per_key = matrix.is_value_major ? bytes : bytes * width;
    const int per_column = matrix.is_value_major ? bytes * kConfig.key_dim : bytes;
    ForKeyTiles([&](int key_tile, Accumulator& tile) {
      Unroll<kRun>([&](int i) {
        const unsigned offset =
            (corner_.key + State::KeyOffset(key_tile) + i) * per_key + corner_.column * per_column;
        tile[i] = visit(matrix.data + offset, tile[i]);
      });
    });
  }

  // Over the lanes that have this lane's columns, in one order for all.
  LOCKSTEP_DEVICE float SumOverKeys(float part) const {
    for (int distance = kTile; distance < kWaveSize; distance *= 2) {
      part += FromLane(place_.lane ^ distance, part);
    }
    return part;
  }

  LOCKSTEP_DEVICE Key KeyOf(const Tensor& tensor, int token) const {
    const Key key = {VectorOf(tensor, work_.tokens.key_head, token) + 2 * corner_.key};
    if (FreshKernelArgument<WholeParams>().normalises == 0) return key;
    float square = 0;
    float shrunk_square = 0;
#pragma nounroll
    for (int key_tile = 0; key_tile < State::kKeyTiles; ++key_tile) {
      const Accumulator keys = key.Tile(key_tile);
      Unroll<kRun>([&](int i) {
        square = __builtin_fmaf(keys[i], keys[i], square);
        const float shrunk = keys[i] * kOverlongShrink;
        shrunk_square = __builtin_fmaf(shrunk, shrunk, shrunk_square);
      });
    }
    square = SumOverKeys(square);
    shrunk_square = SumOverKeys(shrunk_square);
    const bool fits = IsFinite(square);
    return {key.channels, fits ? 1 : kOverlongShrink,
            Mma::InverseRoot(fits ? square + kNormEpsilon : shrunk_square)};
  }

  LOCKSTEP_DEVICE float ValueOf(int token) const {
    const char* const v = VectorOf(FreshKernelArgument<WholeParams>().v, work_.tokens.head, token);
    return WidenHalf<kType>(ReadGlobal<uint16_t>(v + 2 * corner_.column), 0);
  }

  // Decays the state, and multiplies it with the key. That has room to spare, so that no order of
  // the sum overflows where another would not.
  LOCKSTEP_DEVICE float Recall(const Key& key, float decay) {
    constexpr float kRoom = 4 * kConfig.key_dim;
    float sum = 0;
    ForKeyTiles([&](int key_tile, Accumulator& tile) {
      const Accumulator keys = key.Tile(key_tile) * (1 / kRoom);
      tile *= decay;
      Unroll<kRun>([&](int i) { sum = __builtin_fmaf(tile[i], keys[i], sum); });
    });
    return SumOverKeys(sum) * kRoom;
  }

  LOCKSTEP_DEVICE void Update(const Key& key, float update) {
    ForKeyTiles([&](int key_tile, Accumulator& tile) {
      tile = __builtin_elementwise_fma(key.Tile(key_tile), Accumulator(update), tile);
    });
  }

  // Outputs are stored transposed: a lane has one token, and kRun columns.
  LOCKSTEP_DEVICE void RepairOutput(int token, float of_column) const {
    const int first = work_.first_column + kTile * place_.wave + place_.FirstRow();
    char* const run =
        VectorOf(FreshKernelArgument<WholeParams>().o, work_.tokens.head, token) + 2 * first;
#pragma nounroll
    for (int i = 0; i < kRun; ++i) {
      const float output = FromLane(place_.FirstRow() + i, of_column);
      if (place_.index != token % kTile || !IsFinite(output) ||
          IsFinite(WidenHalf<kType>(ReadGlobal<uint16_t>(run + 2 * i), 0))) {
        continue;
      }
      WriteGlobal(run + 2 * i, static_cast<uint16_t>(NarrowOutput<Mma, kType>(output, 0)));
    }
  }

  LOCKSTEP_DEVICE void RepairState(const StateMatrix& matrix) {
    if (matrix.data == nullptr) return;
    ForEntries(matrix, [&](char* address, float entry) {
      if (!IsFinite(entry) || IsFinite(Read(matrix, address))) return entry;
      if (matrix.is_bf16) {
        WriteGlobal(address, static_cast<uint16_t>(Mma::Narrow(entry, 0)));
      } else {
        WriteGlobal(address, entry);
      }
      return entry;
    });
  }

  const SegmentWork& work_;
  Place<Mma::kLayout> place_;
  State::Corner corner_;
  State state_;
};

}  // namespace lockstep::gdn
