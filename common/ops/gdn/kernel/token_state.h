// A state in the registers of a square of threads, for the kernels that run token by token. A row
// of threads has kValues of the value channels, and each thread a sixteenth of the key channels.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gdn/kernel/slots.h"
#include "common/ops/gdn/kernel/square.h"

namespace lockstep::reproducible {

// The `i`th key channel of a thread in that column. Each has four adjacent ones of every 64, so
// that a row of threads reads adjacent memory.
constexpr int KeyChannel(int column, int i) { return Panel<4>::Position(column, i); }

// The dot products of a(n) and b(n), side by side. A thread's keys form two chains, the even and
// the odd ones, so that packed FMAs serve both.
template <int kCount, int kKeys, typename A, typename B>
LOCKSTEP_DEVICE Floats<kCount> Dots(const A& a, const B& b) {
  Floats<2> chains[kCount] = {};
  Unroll<kKeys / 2>([&](int i) __attribute__((flatten)) {
    Unroll<kCount>([&](int n) __attribute__((flatten)) {
      chains[n] = __builtin_elementwise_fma(BitCast<Floats<2>>(Part<8>(a(n), i)),
                                            BitCast<Floats<2>>(Part<8>(b(n), i)), chains[n]);
    });
    if (kCount > 1) SchedBarrier();
  });
  float sums[kCount];
  Unroll<kCount>([&](int n) { sums[n] = chains[n][0] + chains[n][1]; });
  SumAcrossRow(sums);
  return FloatsOf<kCount>([&](int n) { return sums[n]; });
}

template <int kKeys>
LOCKSTEP_DEVICE float Dot(Floats<kKeys> a, Floats<kKeys> b) {
  return Dots<1, kKeys>([&](int) { return a; }, [&](int) { return b; })[0];
}

template <int kKeys, int kValues>
struct State {
  using Keys = Floats<kKeys>;
  using Values = Floats<kValues>;
  struct Products {
    Values first, second;
  };

  LOCKSTEP_DEVICE Values Times(Keys x) const {
    return FloatsOf<kValues>([&](int i) { return Dot<kKeys>(columns[i], x); });
  }
  // a x and b y, which fill each other's gaps.
  static LOCKSTEP_DEVICE Products TimesBoth(const State& a, Keys x, const State& b, Keys y) {
    const auto both = Dots<2 * kValues, kKeys>(
        [&](int n) { return n < kValues ? a.columns[n % kValues] : b.columns[n % kValues]; },
        [&](int n) { return n < kValues ? x : y; });
    return {FloatsOf<kValues>([&](int i) { return both[i]; }),
            FloatsOf<kValues>([&](int i) { return both[kValues + i]; })};
  }
  LOCKSTEP_DEVICE void Scale(Keys factors) {
    Unroll<kValues>([&](int i) { columns[i] *= factors; });
  }
  LOCKSTEP_DEVICE void Add(Values update, Keys k) {
    Unroll<kValues>([&](int i) {
      columns[i] = __builtin_elementwise_fma(Keys(ForBroadcast(update[i])), k, columns[i]);
    });
  }

  Keys columns[kValues] = {};
};

// Moves a workgroup's value channels between registers and a matrix in memory. All threads take
// part.
//
// Adjacent threads should access adjacent memory. So where that is along the values, each thread
// accesses the entries of its mirror image in the square, and trades them through LDS, kTraded keys
// at a time.
template <int kKeys, int kValues, int kTraded, auto kLdsBarrier>
class StateMover {
  using Held = State<kKeys, kValues>;
  static constexpr int kEntries = kKeys * kValues;
  static constexpr int kPitch = 4 * kValues * (kSide + 1);

 public:
  static constexpr int kLdsBytes = kTraded * kSide * kPitch;

  // A thread's entries on their way from memory. A run of bf16 fills the first half of its words.
  using Fetched = Words<4 * kEntries>;

  LOCKSTEP_DEVICE StateMover(int value_dim, int first_column, LdsAddress lds)
      : value_dim_(value_dim), first_column_(first_column), lds_(lds) {}

  // Only starts the loads.
  LOCKSTEP_DEVICE Fetched Fetch(const gdn::StateMatrix& matrix) const {
    Fetched words = {};
    if (matrix.data == nullptr) return words;
    ForFormat(matrix, [&]<int kBytes, bool kByValue>() __attribute__((always_inline, flatten)) {
      constexpr int kCount = kByValue ? 4 : kValues;
      const auto address = RunsOf<kBytes, kByValue>(matrix);
      Unroll<kEntries / kCount>([&](int run) {
        const auto read = ReadRegisters<kBytes * kCount>(address(run));
        Unroll<sizeof(read) / 4>([&](int i) { words[run * kCount + i] = read[i]; });
      });
    });
    return words;
  }

  LOCKSTEP_DEVICE Held Receive(const gdn::StateMatrix& matrix, Fetched words) const {
    Held state;
    ForFormat(matrix, [&]<int kBytes, bool kByValue>() __attribute__((always_inline, flatten)) {
      constexpr int kCount = kByValue ? 4 : kValues;
      const auto entry = [&](int n) {
        if (kBytes == 4) return BitCast<float>(words[n]);
        const uint32_t word = words[n - n % kCount + n % kCount / 2];
        return BitCast<float>(n % kCount % 2 == 0 ? word << 16 : word & 0xFFFF0000);
      };
      if constexpr (kByValue) {
        Unroll<kEntries>([&](int n) { state.columns[n / kKeys][n % kKeys] = entry(n); });
      } else {
        Trade(
            [&](int key) {
              return FloatsOf<kValues>([&](int i) { return entry(key * kValues + i); });
            },
            [&](int key, Floats<kValues> row) {
              Unroll<kValues>([&](int i) { state.columns[i][key] = row[i]; });
            });
      }
    });
    return state;
  }

  // Gives every NaN of the state the outputs' one payload.
  LOCKSTEP_DEVICE void Store(const gdn::StateMatrix& matrix, Held& state) const {
    if (matrix.data == nullptr) return;
    FiniteProbe probe;
    Unroll<kValues>([&](int i) { probe.Add(state.columns[i]); });
    if (probe.FiredInAnyLane()) [[unlikely]] {
      Unroll<kEntries>([&](int n) {
        Floats<kKeys>& column = state.columns[n / kKeys];
        column[n % kKeys] = BitCast<float>(Narrow<DataType::kF32>(column[n % kKeys]));
      });
    }
    ForFormat(matrix, [&]<int kBytes, bool kByValue>() __attribute__((always_inline, flatten)) {
      const auto address = RunsOf<kBytes, kByValue>(matrix);
      const auto write = [&]<int kCount>(int run, Floats<kCount> entries) __attribute__((flatten)) {
        if constexpr (kBytes == 4) {
          WriteGlobal(address(run), entries);
        } else {
          Vector<uint16_t, kCount> halves;
          Unroll<kCount>([&](int i) { halves[i] = Bf16FromFloat(entries[i]); });
          WriteGlobal(address(run), halves);
        }
      };
      if constexpr (kByValue) {
        Unroll<kEntries / 4>([&](int run) {
          write(run,
                BitCast<Floats<4>>(Part<16>(state.columns[4 * run / kKeys], run % (kKeys / 4))));
        });
      } else {
        Trade(
            [&](int key) {
              return FloatsOf<kValues>([&](int i) { return state.columns[i][key]; });
            },
            write);
      }
    });
  }

 private:
  // Calls visit<bytes of an element, whether the matrix is value-major>().
  template <typename Visit>
  static LOCKSTEP_DEVICE void ForFormat(const gdn::StateMatrix& matrix, const Visit& visit) {
    if (matrix.is_value_major) {
      matrix.is_bf16 ? visit.template operator()<2, true>() : visit.template operator()<4, true>();
    } else {
      matrix.is_bf16 ? visit.template operator()<2, false>()
                     : visit.template operator()<4, false>();
    }
  }

  // The address of each run of entries that is adjacent in memory. Pinned, or all offsets would be
  // computed before the loop over tokens.
  template <int kBytes, bool kByValue>
  LOCKSTEP_DEVICE auto RunsOf(const gdn::StateMatrix& matrix) const {
    constexpr int kKeyDim = kSide * kKeys;
    const unsigned pitch = Pinned(value_dim_);
    const unsigned first = PinnedPerLane(
        kBytes *
        (kByValue
             ? (first_column_ + kValues * ThreadRow()) * kKeyDim + KeyChannel(ThreadColumn(), 0)
             : KeyChannel(ThreadRow(), 0) * value_dim_ + first_column_ + kValues * ThreadColumn()));
    return [first, pitch, data = matrix.data](int run) __attribute__((always_inline)) {
      if (kByValue)
        return data + first + kBytes * (4 * run / kKeys * kKeyDim + KeyChannel(0, 4 * run % kKeys));
      return data + (first + kBytes * KeyChannel(0, run) * pitch);
    };
  }

  // Calls take(key, row) with what give(key) is in the thread's mirror image.
  template <typename Give, typename Take>
  LOCKSTEP_DEVICE void Trade(const Give& give, const Take& take) const {
    const auto at = [&](int piece, int row, int column) {
      return LdsPointer<Floats<kValues>>(lds_ + (piece * kSide + row) * kPitch +
                                         4 * kValues * column);
    };
    Unroll<kKeys / kTraded>([&](int round) __attribute__((flatten)) {
      kLdsBarrier();
      Unroll<kTraded>([&](int i) __attribute__((flatten)) {
        *at(i, ThreadRow(), ThreadColumn()) = give(round * kTraded + i);
      });
      kLdsBarrier();
      Unroll<kTraded>([&](int i) __attribute__((flatten)) {
        take(round * kTraded + i, Floats<kValues>(*at(i, ThreadColumn(), ThreadRow())));
      });
    });
  }

  int value_dim_;
  int first_column_;
  LdsAddress lds_;
};

}  // namespace lockstep::reproducible
