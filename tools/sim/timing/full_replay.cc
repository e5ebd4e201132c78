#include "tools/sim/timing/full_replay.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tools/sim/launch.h"
#include "tools/sim/timing/cache.h"
#include "tools/sim/timing/compute_unit.h"
#include "tools/sim/timing/recorder.h"

namespace lockstep::sim {
namespace {

// Serves bytes in the order of their arrival.
class Pipe {
 public:
  // Returns when it is through with them.
  double Take(double now, double cycles) {
    return cycles == 0 ? now : free_ = std::max(free_, now) + cycles;
  }

 private:
  double free_ = 0;
};

struct SharedMemory {
  Pipe hbm;
  absl::flat_hash_set<uint64_t> last_level;
  int workgroups = 0;  // On the chip.
};

class XcdMemory : public OuterMemory {
 public:
  XcdMemory(const MemoryCycles& cycles, int64_t l2_bytes, SharedMemory& shared)
      : cycles_(cycles), l2_(l2_bytes), shared_(shared) {}

  double Complete(const Trace& trace, const Step& step, double now, double passed) override {
    if (step.l2_bytes == 0) return passed + cycles_.l1_hit;
    double misses = 0;
    double hbm_bytes = step.is_write ? step.l2_bytes : 0;
    for (const uint64_t line : std::span(trace.missed_lines).subspan(step.first_line, step.lines)) {
      if (l2_.Access(line)) continue;
      ++misses;
      if (shared_.last_level.insert(line).second) hbm_bytes += kCacheLineBytes;
    }
    const double fabric_bytes = step.is_write ? step.l2_bytes : misses * kCacheLineBytes;
    const double served = std::max({passed, l2_pipe_.Take(now, step.l2_bytes * cycles_.l2_cost),
                                    fabric_.Take(now, fabric_bytes * cycles_.fabric_cost),
                                    shared_.hbm.Take(now, hbm_bytes * cycles_.hbm_cost)});
    return served + (step.is_write ? cycles_.write
                                   : cycles_.ReadLatency(misses / step.lines, shared_.workgroups));
  }
  double ScalarLatency(const Step& /*step*/) override { return cycles_.l2_miss; }

 private:
  const MemoryCycles& cycles_;
  Cache l2_;
  Pipe l2_pipe_;
  Pipe fabric_;
  SharedMemory& shared_;
};

class Chip {
 public:
  Chip(const Dispatch& dispatch, std::span<const Operation> operations, const MemoryCycles& cycles,
       std::span<const Trace> traces)
      : units_of_xcd_(cycles.compute_units / cycles.xcds), xcds_(cycles.xcds) {
    for (size_t number = 0; number < traces.size(); ++number)
      xcds_[number / Volume(dispatch.cluster) % xcds_.size()].waiting.push_back(&traces[number]);
    for (int unit = 0; unit < cycles.compute_units; ++unit) {
      if (unit % units_of_xcd_ == 0)
        memories_.emplace_back(cycles, MemoryTimingOf(*dispatch.device).l2_bytes, shared_);
      units_.emplace_back(dispatch.device->arch, operations, memories_.back());
    }
    for (int place = 0; place < Occupancy(dispatch); ++place) {
      for (int unit = 0; unit < cycles.compute_units; ++unit) StartNext(unit, 0);
    }
  }

  Cycle Run() {
    std::priority_queue<Event, std::vector<Event>, std::greater<>> events;
    std::vector<Cycle> next(units_.size(), kNever);
    const auto look_ahead = [&](int unit) {
      next[unit] = units_[unit].Next();
      if (next[unit] != kNever) events.push({next[unit], unit, false});
    };
    for (int unit = 0; unit < std::ssize(units_); ++unit) look_ahead(unit);
    Cycle end = 0;
    while (!events.empty()) {
      const auto [time, unit, is_end] = events.top();
      events.pop();
      if (is_end) {
        end = time;
        --shared_.workgroups;
        StartNext(unit, time);
      } else if (time != next[unit]) {
        continue;  // A start has come between.
      } else if (const std::optional<Cycle> gone = units_[unit].Issue()) {
        events.push({*gone, unit, true});
      }
      look_ahead(unit);
    }
    return end;
  }

 private:
  // A unit issues a step, or one of its workgroups is gone.
  struct Event {
    Cycle time;
    int unit;
    bool is_end;

    auto operator<=>(const Event&) const = default;
  };

  struct Xcd {
    std::deque<const Trace*> waiting;
    Cycle dispatcher_free = 0;
  };

  void StartNext(int unit, Cycle now) {
    Xcd& xcd = xcds_[unit / units_of_xcd_];
    if (xcd.waiting.empty()) return;
    const Trace& trace = *xcd.waiting.front();
    xcd.waiting.pop_front();
    xcd.dispatcher_free =
        std::max(xcd.dispatcher_free, now) + (std::ssize(trace.waves) * kCyclesPerWaveStart);
    units_[unit].Start(trace, xcd.dispatcher_free);
    ++shared_.workgroups;
  }

  int units_of_xcd_;
  std::vector<Xcd> xcds_;
  SharedMemory shared_;
  std::deque<XcdMemory> memories_;
  std::deque<ComputeUnit> units_;
};

}  // namespace

absl::StatusOr<double> ReplayInFull(const Dispatch& dispatch, const Switches& switches,
                                    const MemoryCycles& memory) {
  std::deque<Recorder> recorders;
  for (uint64_t number = 0; number < Volume(dispatch.grid); ++number)
    recorders.emplace_back(dispatch, switches, number);
  absl::Status status = RunGrid(dispatch, {}, [&](uint64_t number) { return &recorders[number]; });
  if (!status.ok()) return status;
  std::vector<Trace> traces;
  traces.reserve(recorders.size());
  for (Recorder& recorder : recorders) traces.push_back(recorder.TakeTrace());
  const std::vector<Operation> operations =
      OperationsOf(dispatch.program->Instructions(), dispatch.device->arch, switches);
  return static_cast<double>(Chip(dispatch, operations, memory, traces).Run());
}

}  // namespace lockstep::sim
