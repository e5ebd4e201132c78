// Places other work in the shadow of matrix instructions. Left alone, the compiler bunches each
// kind of instruction together, and the matrix unit idles while the others issue.
//
// Kernels count time in two units:
//   step  What a main loop schedules as one: 128 bytes of k in GEMM, a block of keys in attention,
//         and from one barrier to the next in the gated delta net. An iteration has one or more.
//   gap   The time from one matrix instruction (MMA) to the next. Gap i follows MMA i of its step.
//
// An op is the few instructions that a gap hides: about three, under the shortest MMAs. A task is a
// series of ops, such as the reads of one operand. Ops that are due together run in the order in
// which their tasks are listed.
#pragma once

#include <utility>

#include "common/device/builtins.h"
#include "common/device/schedule.h"

namespace lockstep {

template <Window kWhen, typename Body>
struct Task {
  static_assert(0 <= kWhen.from && kWhen.from < kWhen.to);
  static constexpr Window kWindow = kWhen;
  Body body;
};

// The ops body(0) to body(kOps - 1), evenly spaced from kFrom up to kTo.
template <int kFrom, int kTo, int kOps, typename Body>
LOCKSTEP_DEVICE auto Spread(Body body) {
  return Task<Window{kFrom, kTo, kOps}, Body>{body};
}

template <Window kWindow, typename Body>
LOCKSTEP_DEVICE auto Spread(Body body) {
  return Task<kWindow, Body>{body};
}

// The one op body().
template <int kWhen, typename Body>
LOCKSTEP_DEVICE auto At(Body body) {
  return Spread<kWhen, kWhen + 1, 1>([body](int) __attribute__((flatten)) { body(); });
}

// The same, as the first op of that gap wherever it is listed. For InterleaveExactly().
template <int kMma, typename Body>
LOCKSTEP_DEVICE auto RightAfter(Body body) {
  constexpr Window kWindow = {.from = kMma, .to = kMma + 1, .ops = 1, .leads = true};
  return Spread<kWindow>([body](int) __attribute__((flatten)) { body(); });
}

template <int kTask, typename First, typename... Rest>
LOCKSTEP_DEVICE const auto& NthTask(const First& first, const Rest&... rest) {
  if constexpr (kTask == 0) {
    return first;
  } else {
    return NthTask<kTask - 1>(rest...);
  }
}

template <const auto& kSchedule, int kMmas, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void FollowSchedule(const Multiply& multiply, const Tasks&... tasks) {
  constexpr int kOps = (Tasks::kWindow.ops + ...);
  const auto multiply_pinned = [&](int index) __attribute__((flatten)) {
    SchedBarrier();
    multiply(index);
    SchedBarrier();
  };
  [&]<int... kEntry>(std::integer_sequence<int, kEntry...>) __attribute__((flatten)) {
    ((UnrollRange<kSchedule.MmasBefore(kEntry - 1), kSchedule.MmasBefore(kEntry)>(multiply_pinned),
      NthTask<kSchedule.entries[kEntry].task>(tasks...).body(kSchedule.entries[kEntry].op)),
     ...);
  }(std::make_integer_sequence<int, kOps>());
  UnrollRange<kSchedule.MmasBefore(kOps - 1), kMmas>(multiply_pinned);
  SchedBarrier();
}

// Emits multiply(0) to multiply(kMmas - 1) with the tasks in their gaps, and pins that order.
// Windows count sixteenths of the step, so that one list of tasks serves every tile size.
template <int kMmas, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void Interleave(const Multiply& multiply, const Tasks&... tasks) {
  static_assert(((Tasks::kWindow.to <= kSixteenths && !Tasks::kWindow.leads) && ...));
  static constexpr auto kSchedule =
      Schedule<(Tasks::kWindow.ops + ...)>::Of({Tasks::kWindow...}, kMmas);
  FollowSchedule<kSchedule, kMmas>(multiply, tasks...);
}

// The same, but windows count gaps, and no op is delayed.
template <int kMmas, typename Multiply, typename... Tasks>
LOCKSTEP_DEVICE void InterleaveExactly(const Multiply& multiply, const Tasks&... tasks) {
  static_assert(((Tasks::kWindow.to <= kMmas) && ...));
  static constexpr auto kSchedule =
      Schedule<(Tasks::kWindow.ops + ...)>::Exactly({Tasks::kWindow...}, kMmas);
  FollowSchedule<kSchedule, kMmas>(multiply, tasks...);
}

}  // namespace lockstep
