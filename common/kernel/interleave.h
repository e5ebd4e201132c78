// Places other work in the shadow of matrix instructions. Left alone, the compiler bunches each
// kind of instruction together, and the matrix unit idles while the others issue.
#pragma once

#include <utility>

#include "common/kernel/builtins.h"
#include "common/timetable.h"

namespace lockstep {

template <int kFrom, int kTo, int kItems, typename Body>
struct Task {
  static_assert(0 <= kFrom && kFrom < kTo);
  static constexpr Window kWindow = {kFrom, kTo, kItems};
  Body body;
};

// body(0) to body(kItems - 1), evenly spaced from tick kFrom up to tick kTo. An item should be
// about three instructions, which is what the shortest matrix instructions hide.
template <int kFrom, int kTo, int kItems, typename Body>
LOCKSTEP_DEVICE auto Spread(Body body) {
  return Task<kFrom, kTo, kItems, Body>{body};
}

// body(), at that tick.
template <int kTick, typename Body>
LOCKSTEP_DEVICE auto At(Body body) {
  return Spread<kTick, kTick + 1, 1>([body](int) __attribute__((flatten)) { body(); });
}

template <int kTask, typename First, typename... Rest>
LOCKSTEP_DEVICE const auto& NthTask(const First& first, const Rest&... rest) {
  if constexpr (kTask == 0) {
    return first;
  } else {
    return NthTask<kTask - 1>(rest...);
  }
}

template <const auto& kTable, int kLength, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void FollowTimetable(const Multiply& multiply, const Tasks&... tasks) {
  constexpr int kItems = (Tasks::kWindow.items + ...);
  const auto multiply_pinned = [&](int index) __attribute__((flatten)) {
    __builtin_amdgcn_sched_barrier(0);
    multiply(index);
    __builtin_amdgcn_sched_barrier(0);
  };
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) __attribute__((flatten)) {
    ((UnrollRange<kTable.MultipliesBefore(kIndex - 1), kTable.MultipliesBefore(kIndex)>(
          multiply_pinned),
      NthTask<kTable.entries[kIndex].task>(tasks...).body(kTable.entries[kIndex].item)),
     ...);
  }(std::make_integer_sequence<int, kItems>());
  UnrollRange<kTable.MultipliesBefore(kItems - 1), kLength>(multiply_pinned);
  __builtin_amdgcn_sched_barrier(0);
}

// Emits multiply(0) to multiply(kLength - 1) with the tasks between them, and pins that order.
template <int kLength, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void Interleave(const Multiply& multiply, const Tasks&... tasks) {
  static_assert(((Tasks::kWindow.to <= kScheduleTicks) && ...));
  static constexpr auto kTable =
      Timetable<(Tasks::kWindow.items + ...)>::Of({Tasks::kWindow...}, kLength);
  FollowTimetable<kTable, kLength>(multiply, tasks...);
}

// The same, but tick i is the gap after multiply(i), and every item is on time.
template <int kLength, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void InterleaveExactly(const Multiply& multiply, const Tasks&... tasks) {
  static_assert(((Tasks::kWindow.to <= kLength) && ...));
  static constexpr auto kTable =
      Timetable<(Tasks::kWindow.items + ...)>::Exactly({Tasks::kWindow...}, kLength);
  FollowTimetable<kTable, kLength>(multiply, tasks...);
}

}  // namespace lockstep
