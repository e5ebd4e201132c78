// Decides which work of a main loop follows which matrix instruction. For host and device.
#pragma once

#include "common/layout.h"

namespace lockstep {

// Schedules are written in sixteenths of their length, so that one serves every tile size.
inline constexpr int kScheduleTicks = 16;

// A task's items are due at even intervals from tick `from` up to tick `to`.
struct Window {
  int from = 0;
  int to = 0;
  int items = 0;

  constexpr int GapOf(int item) const { return from + item * (to - from) / items; }
};

// The items of several tasks in the order in which they are due; a tie goes to the earlier task.
// A matrix instruction hides only a few others, so an item that finds its gap taken moves to the
// next. That never changes the order, on which waits and barriers rely.
template <int kItems>
struct Timetable {
  struct Entry {
    int task = 0;
    int item = 0;
    int gap = 0;  // The matrix instruction that it follows.
  };
  Entry entries[kItems] = {};

  template <int kTasks>
  static constexpr Timetable Of(const Window (&windows)[kTasks], int gaps) {
    constexpr int kPerTick = 1024;
    const auto due = [&](int task, int item) {
      const Window& window = windows[task];
      return window.from * kPerTick + item * (window.to - window.from) * kPerTick / window.items;
    };
    const int seats_per_gap = CeilDiv(kItems, gaps);
    const int seats = seats_per_gap * gaps;

    Timetable table;
    int done[kTasks] = {};
    int seat = -1;
    for (int i = 0; i < kItems; ++i) {
      int next = -1;
      for (int task = 0; task < kTasks; ++task) {
        if (done[task] == windows[task].items) continue;
        if (next < 0 || due(task, done[task]) < due(next, done[next])) next = task;
      }
      const int wanted = due(next, done[next]) * seats / (kScheduleTicks * kPerTick);
      seat = Min(Max(wanted, seat + 1), seats - (kItems - i));  // The rest must still fit.
      table.entries[i] = {next, done[next]++, seat / seats_per_gap};
    }
    return table;
  }

  // For windows that count matrix instructions in place of ticks. No item leaves its gap, so a
  // matrix instruction may rely on the items before it.
  template <int kTasks>
  static constexpr Timetable Exactly(const Window (&windows)[kTasks], int gaps) {
    Timetable table;
    int done[kTasks] = {};
    int count = 0;
    for (int gap = 0; gap < gaps; ++gap) {
      for (int task = 0; task < kTasks; ++task) {
        while (done[task] < windows[task].items && windows[task].GapOf(done[task]) == gap) {
          table.entries[count++] = {task, done[task]++, gap};
        }
      }
    }
    return table;
  }

  constexpr int MultipliesBefore(int entry) const { return entry < 0 ? 0 : entries[entry].gap + 1; }
};

}  // namespace lockstep
