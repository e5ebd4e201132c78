#include "tools/sim/timing/compute_unit.h"

#include <algorithm>
#include <array>
#include <limits>
#include <stdexcept>
#include <vector>

#include "tools/sim/barrier.h"

namespace lockstep::sim {
namespace {

constexpr Cycle kNever = std::numeric_limits<Cycle>::max();
constexpr size_t kLdsQueueDepth = 8;  // Per pair of SIMDs.
constexpr size_t kTensorCopiesPerWave = 3;
constexpr size_t kTensorCopiesPerSimd = 6;

// The times of the latest events of some kind.
template <size_t kSize>
class History {
 public:
  void Add(Cycle time) { times_[count_++ % kSize] = time; }
  // 0 is the latest; one that never happened is at time 0.
  [[nodiscard]] Cycle Back(size_t age) const { return times_[(count_ - 1 - age) % kSize]; }

 private:
  static_assert(std::has_single_bit(kSize));
  std::array<Cycle, kSize> times_ = {};
  size_t count_ = 0;
};

// The latest of several limits, and which it was.
struct Bound {
  Cycle time = 0;
  Stall stall = Stall::kNone;

  void Raise(Cycle limit, Stall cause) {
    if (limit > time) *this = {limit, cause};
  }
};

struct Simd {
  std::array<Cycle, kPorts> port_free = {};
  Cycle matrix_start = 0;
  Cycle matrix_free = 0;
  uint8_t open_cycles = 0;
  History<8> tensor_copies;
};

struct WaveState {
  const Step* step;
  const Step* end;
  int index;
  int simd;
  int group;
  int priority = 0;
  Cycle ready = 0;
  Bound own;  // What the wave itself has to wait for before its next step.
  uint64_t signals = 0;
  bool has_signalled = false;  // In the step that it is at.
  std::array<History<64>, kQueues> completions;
  History<16> results;
};

Stall StallOn(Queue queue) {
  return queue == Queue::kLds      ? Stall::kLdsWait
         : queue == Queue::kScalar ? Stall::kScalarWait
                                   : Stall::kMemoryWait;
}

class ComputeUnit {
 public:
  ComputeUnit(Arch arch, std::span<const Operation> operations, const Trace& trace, int copies,
              const MemoryShare& share, std::vector<IssueEvent>* events)
      : arch_(arch),
        core_(CoreTimingOf(arch)),
        operations_(operations),
        trace_(trace),
        events_(events),
        memory_(core_, share),
        barriers_(copies, Barrier(static_cast<int>(trace.waves.size()))) {
    for (int group = 0; group < copies; ++group) {
      for (int index = 0; const std::vector<Step>& steps : trace.waves) {
        const int simd = static_cast<int>(waves_.size() % kSimdsPerCu);
        waves_.push_back({steps.data(), steps.data() + steps.size(), index++, simd, group});
      }
    }
  }

  UnitTiming Run() {
    for (;;) {
      WaveState* first = nullptr;
      Bound earliest = {.time = kNever};
      for (WaveState& wave : waves_) {
        if (wave.own.time > earliest.time || wave.own.time == kNever) continue;
        const Bound bound = Earliest(wave);
        // The older wave wins a tie, unless priorities differ.
        if (bound.time < earliest.time ||
            (bound.time == earliest.time && wave.priority > first->priority)) {
          first = &wave;
          earliest = bound;
        }
      }
      if (first == nullptr) return Summary();
      Issue(*first, earliest);
    }
  }

 private:
  [[nodiscard]] Bound Earliest(const WaveState& wave) const {
    const Operation& operation = operations_[wave.step->instruction];
    const Simd& simd = simds_[wave.simd];
    Bound bound = wave.own;
    if (operation.port == Port::kNone) return bound;
    if (operation.needs_idle_matrix) bound.Raise(simd.matrix_free, Stall::kMatrixUnit);
    bound.Raise(simd.port_free[static_cast<size_t>(operation.port)], Stall::kPort);
    if (operation.unit == Unit::kLds) {
      bound.Raise(lds_queues_[wave.simd / 2].Back(kLdsQueueDepth - 1), Stall::kLdsQueue);
    } else if (operation.unit == Unit::kVectorMemory) {
      bound.Raise(memory_.OpensAt(), Stall::kMemoryQueue);
    } else if (operation.unit == Unit::kTensor) {
      bound.Raise(simd.tensor_copies.Back(kTensorCopiesPerSimd - 1), Stall::kMemoryQueue);
    } else if (operation.port == Port::kVector && arch_ == Arch::kGfx1250) {
      while (bound.time < simd.matrix_free &&
             ((simd.open_cycles >> ((bound.time - simd.matrix_start) % 8)) & 1) == 0) {
        bound.Raise(bound.time + 1, Stall::kMatrixUnit);
      }
    }
    // A SIMD has a turn only every so many cycles.
    bound.time = (bound.time + core_.issue - 1) & -core_.issue;
    return bound;
  }

  void Issue(WaveState& wave, const Bound& bound) {
    const Step& step = *wave.step;
    const Operation& operation = operations_[step.instruction];
    const Cycle now = bound.time;
    if (step.signals && !std::exchange(wave.has_signalled, true)) {
      ++wave.signals;
      if (barriers_[wave.group].Arrive()) Release(wave.group, now);
    }
    if (step.awaits && wave.signals > barriers_[wave.group].Completions()) {
      wave.own = {.time = kNever, .stall = Stall::kBarrier};
      return;
    }
    Cycle passed = now + operation.wave_cycles;
    simds_[wave.simd].port_free[static_cast<size_t>(operation.port)] = now + operation.port_cycles;
    if (operation.priority >= 0) wave.priority = operation.priority;
    if (operation.unit == Unit::kMatrix) {
      StartMatrix(wave, operation, now);
      if (arch_ == Arch::kGfx1250 && !step.issues_under_wmma)
        passed = now + operation.matrix_cycles;
    }
    if (operation.queue != Queue::kNone) {
      auto& completions = wave.completions[static_cast<size_t>(operation.queue)];
      completions.Add(std::max(completions.Back(0), StartAccess(wave, operation, now)));
    }
    wave.results.Add(now + operation.latency);
    if (events_ != nullptr && wave.group == 0) {
      events_->push_back(
          {wave.index, wave.simd, step.instruction, bound.stall, wave.ready, now, passed});
    }
    Advance(wave, passed);
  }

  void StartMatrix(const WaveState& wave, const Operation& operation, Cycle now) {
    Simd& simd = simds_[wave.simd];
    simd.matrix_start = now;
    simd.matrix_free = now + operation.matrix_cycles;
    simd.open_cycles = operation.open_cycles;
    if (wave.simd == 0) first_simd_.emplace_back(now, operation.matrix_cycles);
    if (arch_ != Arch::kGfx950) return;
    // gfx950 admits LDS and memory work only from 8 cycles into an MFMA.
    for (const Port port : {Port::kLds, Port::kMemory}) {
      Cycle& free = simd.port_free[static_cast<size_t>(port)];
      free = std::max(free, now + 8);
    }
  }

  // Returns when LDS has served it. On gfx1250, each pair of SIMDs has a port of its own.
  Cycle UseLds(const WaveState& wave, Cycle now, int cycles) {
    Cycle& segment = lds_segment_free_[wave.step->lds_segment];
    Cycle& port = lds_port_free_[wave.simd / 2];
    return segment = port = std::max({now, segment, port}) + cycles;
  }

  Cycle StartAccess(const WaveState& wave, const Operation& operation, Cycle now) {
    const Step& step = *wave.step;
    if (operation.unit == Unit::kScalarMemory) return memory_.ScalarAccess(now, step);
    if (operation.unit == Unit::kLds) {
      // A permute touches no bank, and crosses the wave like a dword read.
      const Cycle served = UseLds(wave, now, step.lds_cycles > 0 ? step.lds_cycles : 2);
      lds_queues_[wave.simd / 2].Add(served);
      return served + core_.lds_latency;
    }
    if (operation.unit == Unit::kTensor) {
      Cycle& segment = lds_segment_free_[step.lds_segment];
      segment = std::max(segment, now) + step.lds_cycles;
      const Cycle done = memory_.Access(now, step, /*holds_room=*/false);
      simds_[wave.simd].tensor_copies.Add(done);
      return done;
    }
    // A copy's turn at LDS comes later, but costs the others the same.
    if (step.lds_cycles > 0) UseLds(wave, now, step.lds_cycles);
    return memory_.Access(now, step, /*holds_room=*/true);
  }

  void Release(int group, Cycle now) {
    for (WaveState& wave : waves_) {
      if (wave.group == group && wave.step != wave.end && wave.own.time == kNever)
        wave.own.time = now;
    }
  }

  // Moves on to the wave's next step, and works out what that must wait for.
  void Advance(WaveState& wave, Cycle ready) {
    wave.ready = ready;
    wave.own = {.time = ready};
    wave.has_signalled = false;
    if (++wave.step == wave.end) {
      End(wave);
      return;
    }
    const Step& step = *wave.step;
    const Operation& operation = operations_[step.instruction];
    if (step.producer_distance > 0) {
      wave.own.Raise(wave.results.Back(step.producer_distance - 1), Stall::kDependence);
    }
    if (operation.queue != Queue::kNone) {
      const size_t room = operation.queue == Queue::kTensor ? kTensorCopiesPerWave
                          : operation.queue == Queue::kLds && arch_ != Arch::kGfx1250 ? 15
                                                                                      : 63;
      wave.own.Raise(wave.completions[static_cast<size_t>(operation.queue)].Back(room - 1),
                     operation.queue == Queue::kLds ? Stall::kLdsQueue : Stall::kMemoryQueue);
    }
    if (!step.waits) return;
    for (size_t queue = 0; queue < kQueues; ++queue) {
      const uint8_t remaining = trace_.waits[step.instruction][queue];
      if (remaining == kNoWait) continue;
      wave.own.Raise(wave.completions[queue].Back(remaining), StallOn(static_cast<Queue>(queue)));
    }
  }

  void End(WaveState& wave) {
    end_ = std::max(end_, wave.ready);
    for (const auto& completions : wave.completions) end_ = std::max(end_, completions.Back(0));
    wave.own.time = kNever;
    if (barriers_[wave.group].Leave(/*has_arrived=*/false)) Release(wave.group, wave.ready);
  }

  [[nodiscard]] UnitTiming Summary() const {
    if (std::ranges::any_of(waves_, [](const WaveState& wave) { return wave.step != wave.end; })) {
      throw std::logic_error("the timing model is stuck at a barrier that the simulator passed");
    }
    UnitTiming timing = {.cycles = end_};
    const size_t first = first_simd_.size() / 4;
    const size_t last = 3 * first;
    if (first == 0) return timing;
    for (size_t i = first; i < last; ++i) timing.steady_matrix_busy += first_simd_[i].second;
    timing.steady_matrix_busy /=
        static_cast<double>(first_simd_[last].first - first_simd_[first].first);
    return timing;
  }

  Arch arch_;
  const CoreTiming& core_;
  std::span<const Operation> operations_;
  const Trace& trace_;
  std::vector<IssueEvent>* events_;

  MemoryPath memory_;
  std::array<Simd, kSimdsPerCu> simds_;
  std::array<History<kLdsQueueDepth>, 2> lds_queues_;
  std::array<Cycle, 2> lds_port_free_ = {};
  std::array<Cycle, 16> lds_segment_free_ = {};
  std::vector<Barrier> barriers_;  // One for each workgroup.
  std::vector<WaveState> waves_;   // Oldest first.

  Cycle end_ = 0;
  std::vector<std::pair<Cycle, int>> first_simd_;  // Its matrix instructions: start and length.
};

}  // namespace

std::string_view StallName(Stall stall) {
  constexpr std::array<std::string_view, kStalls> kNames = {
      "issue",    "matrix unit", "issue port", "dependence",   "memory wait",
      "LDS wait", "scalar wait", "barrier",    "memory queue", "LDS queue"};
  return kNames.at(static_cast<size_t>(stall));
}

UnitTiming RunComputeUnit(Arch arch, std::span<const Operation> operations, const Trace& trace,
                          int copies, const MemoryShare& share, std::vector<IssueEvent>* events) {
  return ComputeUnit(arch, operations, trace, copies, share, events).Run();
}

}  // namespace lockstep::sim
