// A wave's part of the scan's state, and how its waves pass each other operands.
//
// A tile that is narrowed is half an operand, for the same lane of any wave. Column i of a slice's
// tile j is value channel i * tiles + j, which makes a lane's values of one row adjacent in memory.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/operands.h"

namespace lockstep::gdn {

// Each wave contributes kWaveBytes a lane to the second operands of each tile of columns. They lie
// in the order of the lanes, so no access has a bank conflict.
template <typename Mma, int kTiles, int kWaveBytes>
class Exchange {
  static constexpr int kUnit = Min(kWaveBytes, kChunkBytes);
  static constexpr int kUnitStride = kUnit * Mma::kLayout.wave_size;
  static constexpr int kWaveStride = kWaveBytes * Mma::kLayout.wave_size;
  static constexpr int kUnitsPerFragment = sizeof(typename Mma::Operand) / kUnit;

 public:
  static constexpr int kBytes = kTiles * kWaves * kWaveStride;
  static constexpr int kFragments = kWaves * kWaveBytes / sizeof(typename Mma::Operand);

  // Opaque, or some units get a register of their own, and reads pair across fragments.
  LOCKSTEP_DEVICE Exchange(LdsAddress area, const Place<Mma::kLayout>& place)
      : read_(Opaque(area + place.lane * kUnit)), write_(read_ + place.wave * kWaveStride) {}

  LOCKSTEP_DEVICE void Publish(int tile, Words<kWaveBytes> words) const {
    Unroll<kWaveBytes / kUnit>([&](int unit) {
      WriteUnit(LdsPointer<Words<kUnit>>(write_ + tile * kWaves * kWaveStride + unit * kUnitStride),
                Part<kUnit>(words, unit));
    });
  }

  // After a barrier.
  LOCKSTEP_DEVICE void Collect() {
    Unroll<kTiles>([&](int tile) { Collect(tile); });
  }
  LOCKSTEP_DEVICE void Collect(int tile) {
    Unroll<kFragments * kUnitsPerFragment>([&](int i) {
      const int unit = tile * kFragments * kUnitsPerFragment + i;
      SetPart(operands_[unit / kUnitsPerFragment], unit % kUnitsPerFragment,
              ReadLds<kUnit>(read_ + unit * kUnitStride));
    });
  }

  // Whether any wave gives true. It takes the first tile's place.
  template <typename LdsBarrier>
  LOCKSTEP_DEVICE bool AnyWave(bool condition, const LdsBarrier& lds_barrier) const {
    CompilerFence();
    WriteLds(write_, static_cast<uint32_t>(condition));
    lds_barrier();
    uint32_t any = 0;
    Unroll<kWaves>([&](int wave) { any |= ReadLds<4>(Opaque(read_ + wave * kWaveStride))[0]; });
    return AnyLane(any != 0);
  }

  // acc + rows * what was collected.
  LOCKSTEP_DEVICE Mma::Accumulator Multiply(const Mma::Operand (&rows)[kFragments], int tile,
                                            Mma::Accumulator acc = {}) const {
    Unroll<kFragments>([&](int fragment) {
      acc = Product<Mma>(rows[fragment], operands_[tile * kFragments + fragment], acc);
    });
    return acc;
  }

 private:
  // Restrict serves the same purpose as in ReadWithoutImplicitWait().
  static LOCKSTEP_DEVICE void WriteUnit(InLds<Words<kUnit>>* __restrict pointer,
                                        Words<kUnit> words) {
    *pointer = words;
  }

  LdsAddress read_;
  LdsAddress write_;
  Mma::Operand operands_[kTiles * kFragments];
};

// A quarter of the key channels, for all of a slice's value channels, in f32.
template <typename Mma, int kSlice>
class WaveState {
 public:
  static constexpr int kTiles = kSlice / kTile;
  static constexpr int kRun = Mma::kLayout.run;
  static constexpr KeyOrder kOrder = Mma::KeyOrderOf(kKeyDim);
  // Where the two runs are adjacent, they are one.
  static constexpr int kKeyRun = kOrder.per_run == kRun ? 2 * kRun : kRun;

  // A number for each of the lane's key channels.
  using Keys = Vector<float, 2 * kRun>;

  // The channel of a lane's `element`th value, from its first.
  static constexpr int KeyOffset(int element) {
    return element / kRun * kOrder.per_run + element % kRun;
  }

  LOCKSTEP_DEVICE WaveState(const Batch& batch, const States& states, const Work<kSlice>& work,
                            const Place<Mma::kLayout>& place)
      : states_(states),
        first_key_(place.wave * kOrder.per_fragment + place.group * kOrder.per_group),
        pitch_(states.is_value_major != 0 ? batch.key_dim : batch.value_dim),
        is_padding_(first_key_ >= batch.key_dim) {
    const int column = work.first_column + kTiles * place.index;
    first_element_ =
        states.is_value_major != 0 ? column * pitch_ + first_key_ : first_key_ * pitch_ + column;
    const int number = work.sequence.number;
    const int slot = states.indices == nullptr ? number : ReadConstant(states.indices, number);
    const int bytes = batch.key_dim * batch.value_dim * (states.is_bf16 != 0 ? 2 : 4);
    slot_bytes_ = slot >= 0 && slot < states.slots ? bytes : 0;
    in_pool_ = slot * states.slot_stride + int64_t{work.sequence.head} * bytes;
  }

  LOCKSTEP_DEVICE int first_key() const { return first_key_; }

  LOCKSTEP_DEVICE void LoadInitial() {
    const Buffer buffer(states_.input + in_pool_, states_.input == nullptr ? 0 : slot_bytes_);
    if (states_.is_bf16 != 0) {
      LoadBf16(buffer);
    } else {
      ForRuns<4>([&]<int kCount>(int offset, const auto& at) {
        const auto words = buffer.Load<4 * kCount>(offset);
        Unroll<kCount>([&](int i) { Set(at(i), BitCast<float>(words[i])); });
      });
    }
    ForEach([&](Entry at) { Set(at, Canonical(Get(at))); });
  }

  LOCKSTEP_DEVICE void LoadBf16(const Buffer& buffer) {
    ForRuns<2>([&]<int kCount>(int offset, const auto& at) {
      const auto words = buffer.Load<2 * kCount>(offset);
      Unroll<kCount>([&](int i) { Set(at(i), WidenBf16(words, i)); });
    });
  }

  LOCKSTEP_DEVICE void StoreFinal() const {
    const Buffer buffer(states_.output + in_pool_, states_.output == nullptr ? 0 : slot_bytes_);
    if (states_.is_bf16 != 0) {
      StoreBf16(buffer);
      return;
    }
    ForRuns<4>([&]<int kCount>(int offset, const auto& at) {
      Words<4 * kCount> words;
      Unroll<kCount>([&](int i) { words[i] = BitCast<uint32_t>(Get(at(i))); });
      buffer.Store<4 * kCount>(offset, words);
    });
  }

  LOCKSTEP_DEVICE void StoreBf16(const Buffer& buffer) const {
    ForRuns<2>([&]<int kCount>(int offset, const auto& at) {
      buffer.Store<2 * kCount>(offset, Narrowed<Mma, kCount>([&](int i) { return Get(at(i)); }));
    });
  }

  LOCKSTEP_DEVICE Mma::Operand AsOperand(int tile) const {
    return Narrowed<Mma, 2 * kRun>([&](int element) { return Get({element, tile}); });
  }

  // factor(element) is that of one of the lane's key channels.
  template <typename Factor>
  LOCKSTEP_DEVICE void Decay(const Factor& factor) {
    Unroll<2 * kRun>([&](int element) {
      const float by = factor(element);
      Unroll<kTiles>([&](int tile) { Set({element, tile}, Get({element, tile}) * by); });
    });
  }

  // Adds k^T times the collected values. `key_columns` has the first operands of both tiles.
  template <typename Values>
  LOCKSTEP_DEVICE void Add(const Mma::Operand (&key_columns)[2][kTokenFragments],
                           const Values& values, int tile) {
    Unroll<2>([&](int half) {
      acc_[tile][half] = values.Multiply(key_columns[half], tile, acc_[tile][half]);
    });
  }

  LOCKSTEP_DEVICE void AddTo(FiniteProbe& probe) const {
    Unroll<2 * kTiles>([&](int i) { probe.Add(acc_[i / 2][i % 2]); });
  }

  // These three are for the careful path. Their vectors have an entry for each tile.
  LOCKSTEP_DEVICE Vector<float, 4> Times(Keys keys) const {
    Vector<float, 4> sums = 0;
    ForEach([&](Entry at) {
      sums[at.tile] = __builtin_fmaf(Get(at), keys[at.element], sums[at.tile]);
    });
    return sums;
  }
  LOCKSTEP_DEVICE void AddOuterProduct(Keys keys, Vector<float, 4> values) {
    // Opaque, or gfx950 gets packed FMAs of a forbidden form.
    ForEach([&](Entry at) {
      Set(at, Opaque(__builtin_fmaf(keys[at.element], values[at.tile], Get(at))));
    });
  }
  // Takes the other's entries, except where only this one's are finite.
  LOCKSTEP_DEVICE void PreferFinite(const WaveState& other) {
    ForEach([&](Entry at) {
      Set(at, IsFinite(Get(at)) && !IsFinite(other.Get(at)) ? Get(at) : other.Get(at));
    });
  }

 private:
  struct Entry {
    int element;
    int tile;

    constexpr int Half() const { return kOrder.tiles_alternate ? element % 2 : element / kRun; }
    constexpr int Row() const { return kOrder.tiles_alternate ? element / 2 : element % kRun; }
  };

  LOCKSTEP_DEVICE float Get(Entry at) const { return acc_[at.tile][at.Half()][at.Row()]; }
  LOCKSTEP_DEVICE void Set(Entry at, float value) { acc_[at.tile][at.Half()][at.Row()] = value; }

  template <typename Visit>
  static LOCKSTEP_DEVICE void ForEach(const Visit& visit) {
    Unroll<kTiles * 2 * kRun>([&](int i) { visit(Entry{i / kTiles, i % kTiles}); });
  }

  // Calls visit<count>(offset, at) for each run of the lane's values that is adjacent in memory;
  // at(i) is its ith entry.
  template <int kElementBytes, typename Visit>
  LOCKSTEP_DEVICE void ForRuns(const Visit& visit) const {
    const auto offset = [&](int elements) {
      return (first_element_ + elements) * kElementBytes |
             (is_padding_ ? GlobalView::kOutOfRange : 0);
    };
    if (states_.is_value_major != 0) {
      Unroll<kTiles * 2 * kRun / kKeyRun>([&](int run) {
        const int tile = run % kTiles;
        const int first = run / kTiles * kKeyRun;
        visit.template operator()<kKeyRun>(offset(tile * pitch_ + KeyOffset(first)),
                                           [&](int i) { return Entry{first + i, tile}; });
      });
    } else {
      Unroll<2 * kRun>([&](int element) {
        visit.template operator()<kTiles>(offset(KeyOffset(element) * pitch_),
                                          [&](int i) { return Entry{element, i}; });
      });
    }
  }

  States states_;
  int first_key_;
  int pitch_;
  bool is_padding_;
  int first_element_;
  int slot_bytes_;
  int64_t in_pool_;
  Mma::Accumulator acc_[kTiles][2] = {};
};

// The state, its way to the other waves as an operand, and the chunks' tensors in a wave's order.
template <typename Mma, int kSlice, int kXcds>
class RecurrentWave {
 public:
  using State = WaveState<Mma, kSlice>;
  using Operand = Mma::Operand;
  using Accumulator = Mma::Accumulator;
  static constexpr int kTiles = State::kTiles;
  static constexpr int kRun = State::kRun;

  // The wave's tokens of a chunk of w.
  struct KeyRows {
    Operand fragments[kKeyFragments];
  };
  // The wave's key channels of a chunk of k, for each of its two tiles.
  struct KeyColumns {
    Operand fragments[2][kTokenFragments];
  };
  // The lane's tokens of a chunk of u.
  struct Values {
    Registers<2 * kTiles> rows[kRun];
  };

  LOCKSTEP_DEVICE RecurrentWave(const Batch& batch, const States& states, LdsAddress exchange)
      : work_(Work<kSlice>::template Find<kXcds>(batch)),
        state_(batch, states, work_, place_),
        shared_state_(exchange, place_),
        updates_(exchange + kUpdateExchange, place_),
        exchange_(exchange) {}

  LOCKSTEP_DEVICE const Place<Mma::kLayout>& place() const { return place_; }
  LOCKSTEP_DEVICE int Chunks() const { return work_.sequence.Chunks(); }

  template <typename Rows>
  LOCKSTEP_DEVICE KeyRows ReadKeyRows(const Rows& from) const {
    constexpr KeyOrder kOrder = State::kOrder;
    constexpr int kElements = Min(State::kKeyRun, kChunkBytes / 2);
    constexpr int kReads = 2 * kRun / kElements;
    KeyRows rows;
    Unroll<kKeyFragments * kReads>([&](int i) {
      const int key = i / kReads * kOrder.per_fragment + State::KeyOffset(i % kReads * kElements);
      SetPart(rows.fragments[i / kReads], i % kReads,
              from.template Read<2 * kElements>(
                  {place_.OperandToken(), 2 * place_.group * kOrder.per_group}, {0, 2 * key}));
    });
    return rows;
  }

  // read(tile, fragment) is the chip's transposing read.
  template <typename Read>
  static LOCKSTEP_DEVICE KeyColumns ReadKeyColumns(const Read& read) {
    KeyColumns columns;
    Unroll<2 * kTokenFragments>(
        [&](int i) { columns.fragments[i % 2][i / 2] = read(i % 2, i / 2); });
    return columns;
  }

  template <typename Rows>
  LOCKSTEP_DEVICE Values ReadValues(const Rows& from) const {
    // With one tile, two lanes read the same dword. The compiler would widen a 16-bit load as soon
    // as it could, and so wait for it a chunk too early.
    const Coord place = {ValuePlace().row, ValuePlace().byte & ~3};
    Values values;
    Unroll<kRun>([&](int row) {
      values.rows[row] = from.template Read<Max(2 * kTiles, 4)>(place, {row, 0});
    });
    return values;
  }

  LOCKSTEP_DEVICE void LoadInitialState() { state_.LoadInitial(); }

  // A barrier lies between each publication and its collection.
  LOCKSTEP_DEVICE void PublishState() const {
    Unroll<kTiles>([&](int tile) { shared_state_.Publish(tile, state_.AsOperand(tile)); });
  }
  LOCKSTEP_DEVICE void CollectState() { shared_state_.Collect(); }
  LOCKSTEP_DEVICE void CollectState(int tile) { shared_state_.Collect(tile); }

 protected:
  using TokenExchange = Exchange<Mma, kTiles, 2 * kRun>;
  static constexpr int kLastExchange = ExchangeBytes(kSlice) - TokenExchange::kBytes;
  static constexpr int kUpdateExchange = kLastExchange - TokenExchange::kBytes;

  LOCKSTEP_DEVICE Coord ValuePlace() const {
    return {place_.FirstToken(), 2 * kTiles * place_.index};
  }

  LOCKSTEP_DEVICE float ValueOf(const Values& values, int row, int tile) const {
    if (kTiles > 1) return WidenBf16(values.rows[row], tile);
    // A selector of 0x0C gives a zero byte.
    const uint32_t bytes = place_.index % 2 == 0 ? 0x01000C0C : 0x03020C0C;
    return BitCast<float>(__builtin_amdgcn_perm(0, values.rows[row][0], bytes));
  }

  LOCKSTEP_DEVICE void StoreValues(const GlobalView& view,
                                   const Accumulator (&tiles)[kTiles]) const {
    Unroll<kRun>([&](int row) {
      GlobalRows{view}.Write<2 * kTiles>(
          ValuePlace() + Coord{row, 0},
          Narrowed<Mma, kTiles>([&](int tile) { return tiles[tile][row]; }));
    });
  }

  Place<Mma::kLayout> place_;
  Work<kSlice> work_;
  State state_;
  Exchange<Mma, kTiles, sizeof(Operand)> shared_state_;
  TokenExchange updates_;
  LdsAddress exchange_;
};

}  // namespace lockstep::gdn
