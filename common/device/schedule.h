// Decides which op of a step follows which matrix instruction. For host and device.
// interleave.h defines the terms.
#pragma once

#include "common/device/layout.h"

namespace lockstep {

inline constexpr int kSixteenths = 16;

// A task's ops are due at even intervals from `from` up to `to`, in gaps or in sixteenths.
struct Window {
  int from = 0;
  int to = 0;
  int ops = 0;
  bool leads = false;  // Its ops precede those of other tasks in their gaps.

  constexpr int GapOf(int op) const { return from + op * (to - from) / ops; }
};

// The ops of several tasks in the order in which they are due; a tie goes to the earlier task.
template <int kOps>
struct Schedule {
  struct Entry {
    int task = 0;
    int op = 0;
    int gap = 0;
  };
  Entry entries[kOps] = {};

  // For windows in sixteenths. An op that finds its gap full moves to the next. That never changes
  // the order, on which waits and barriers rely.
  template <int kTasks>
  static constexpr Schedule Of(const Window (&windows)[kTasks], int gaps) {
    constexpr int kScale = 1024;
    const auto due = [&](int task, int op) {
      const Window& window = windows[task];
      return window.from * kScale + op * (window.to - window.from) * kScale / window.ops;
    };
    const int ops_per_gap = CeilDiv(kOps, gaps);
    const int positions = ops_per_gap * gaps;

    Schedule schedule;
    int done[kTasks] = {};
    int position = -1;
    for (int i = 0; i < kOps; ++i) {
      int next = -1;
      for (int task = 0; task < kTasks; ++task) {
        if (done[task] == windows[task].ops) continue;
        if (next < 0 || due(task, done[task]) < due(next, done[next])) next = task;
      }
      const int wanted = due(next, done[next]) * positions / (kSixteenths * kScale);
      position = Min(Max(wanted, position + 1), positions - (kOps - i));  // The rest must fit.
      schedule.entries[i] = {next, done[next]++, position / ops_per_gap};
    }
    return schedule;
  }

  // For windows in gaps. No op leaves its gap, so a matrix instruction may rely on those before it.
  template <int kTasks>
  static constexpr Schedule Exactly(const Window (&windows)[kTasks], int gaps) {
    Schedule schedule;
    int done[kTasks] = {};
    int count = 0;
    const auto take = [&](int task, int gap) {
      while (done[task] < windows[task].ops && windows[task].GapOf(done[task]) == gap) {
        schedule.entries[count++] = {task, done[task]++, gap};
      }
    };
    for (int gap = 0; gap < gaps; ++gap) {
      for (int task = 0; task < kTasks; ++task) {
        if (windows[task].leads) take(task, gap);
      }
      for (int task = 0; task < kTasks; ++task) take(task, gap);
    }
    return schedule;
  }

  constexpr int MmasBefore(int entry) const { return entry < 0 ? 0 : entries[entry].gap + 1; }
};

}  // namespace lockstep
