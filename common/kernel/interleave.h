// Places other work in the shadow of matrix instructions. Left alone, the compiler bunches each
// kind of instruction together, and the matrix unit idles while the others issue.
#pragma once

#include <utility>

#include "common/kernel/builtins.h"
#include "common/layout.h"

namespace lockstep {

// Schedules are written in sixteenths of their length, so that one serves every tile size.
inline constexpr int kScheduleTicks = 16;

template <int kFrom, int kTo, int kItems, typename Body>
struct Task {
  static_assert(0 <= kFrom && kFrom < kTo && kTo <= kScheduleTicks);
  Body body;

  // Runs the items that belong after matrix instruction kIndex of kLength.
  template <int kIndex, int kLength>
  LOCKSTEP_DEVICE void Run() const {
    constexpr int kBegin = ItemsBefore(kIndex, kLength);
    constexpr int kEnd = ItemsBefore(kIndex + 1, kLength);
    if constexpr (kBegin < kEnd) Unroll<kEnd - kBegin, kBegin>(body);
  }

 private:
  static constexpr int ItemsBefore(int index, int length) {
    const int tick = length / kScheduleTicks;
    const int span = (kTo - kFrom) * tick;
    return CeilDiv(Max(0, Min(index - kFrom * tick, span)) * kItems, span);
  }
};

// body(0) to body(kItems - 1), evenly spaced from tick kFrom up to tick kTo.
template <int kFrom, int kTo, int kItems, typename Body>
LOCKSTEP_DEVICE auto Spread(Body body) {
  return Task<kFrom, kTo, kItems, Body>{body};
}

// body(), after the first matrix instruction of that tick.
template <int kTick, typename Body>
LOCKSTEP_DEVICE auto At(Body body) {
  return Spread<kTick, kTick + 1, 1>([body](int) __attribute__((flatten)) { body(); });
}

template <int kIndex, int kLength, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void IssueSlot(const Multiply& multiply, const Tasks&... tasks) {
  multiply(kIndex);
  __builtin_amdgcn_sched_barrier(0);
  (tasks.template Run<kIndex, kLength>(), ...);
  __builtin_amdgcn_sched_barrier(0);
}

// Emits multiply(0) to multiply(kLength - 1) with the tasks between them, and pins that order.
// Items that fall in the same gap run in the order of their tasks.
template <int kLength, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void Interleave(const Multiply& multiply, const Tasks&... tasks) {
  static_assert(kLength % kScheduleTicks == 0);
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) __attribute__((flatten)) {
    (IssueSlot<kIndex, kLength>(multiply, tasks...), ...);
  }(std::make_integer_sequence<int, kLength>());
}

}  // namespace lockstep
