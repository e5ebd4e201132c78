#include "tools/sim/timing/compute_unit.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace lockstep::sim {
namespace {

// Whose requests have not all been sent.
constexpr size_t kTensorCopiesPerWave = 3;
constexpr size_t kTensorCopiesPerSimd = 6;

Stall StallOn(Queue queue) {
  return queue == Queue::kLds      ? Stall::kLdsWait
         : queue == Queue::kScalar ? Stall::kScalarWait
                                   : Stall::kMemoryWait;
}

// How many of a wave's instructions a queue holds.
size_t RoomOf(Queue queue, Arch arch) {
  return queue == Queue::kLds && arch != Arch::kGfx1250 ? 15 : 63;
}

}  // namespace

std::string_view StallName(Stall stall) {
  constexpr std::array<std::string_view, kStalls> kNames = {
      "issue",    "matrix unit", "issue port", "dependence",   "memory wait",
      "LDS wait", "scalar wait", "barrier",    "memory queue", "LDS queue"};
  return kNames.at(static_cast<size_t>(stall));
}

ComputeUnit::ComputeUnit(Arch arch, std::span<const Operation> operations, OuterMemory& outer,
                         Listener listener)
    : arch_(arch),
      core_(&CoreTimingOf(arch)),
      operations_(operations),
      listener_(std::move(listener)),
      memory_(*core_, outer) {}

void ComputeUnit::Start(const Trace& trace, Cycle at) {
  const int workgroup = static_cast<int>(workgroups_.size());
  const int waves = static_cast<int>(trace.waves.size());
  workgroups_.push_back({&trace, Barrier(waves), waves, at >= first_end_});
  for (int index = 0; const std::vector<Step>& steps : trace.waves) {
    waves_.push_back({.step = steps.data(),
                      .end = steps.data() + steps.size(),
                      .index = index++,
                      .simd = next_simd_++ % kSimdsPerCu,
                      .workgroup = workgroup,
                      .ready = at,
                      .own = {.time = at}});
  }
}

Cycle ComputeUnit::Next() {
  next_ = nullptr;
  next_bound_ = {.time = kNever};
  for (WaveState& wave : waves_) {
    if (wave.own.time > next_bound_.time || wave.own.time == kNever) continue;
    const Bound bound = Earliest(wave);
    // The older wave wins a tie, unless priorities differ.
    if (next_ == nullptr || bound.time < next_bound_.time ||
        (bound.time == next_bound_.time && wave.priority > next_->priority)) {
      next_ = &wave;
      next_bound_ = bound;
    }
  }
  if (next_ == nullptr && !waves_.empty()) {
    throw std::logic_error("the timing model is stuck at a barrier that the kernel passed");
  }
  return next_bound_.time;
}

ComputeUnit::Bound ComputeUnit::Earliest(const WaveState& wave) const {
  const Operation& operation = operations_[wave.step->instruction];
  const Simd& simd = simds_[wave.simd];
  Bound bound = wave.own;
  if (operation.port == Port::kNone) return bound;
  if (operation.needs_idle_matrix) bound.Raise(simd.matrix_free, Stall::kMatrixUnit);
  if (operation.is_packed_f32) bound.Raise(simd.multipliers_free, Stall::kMatrixUnit);
  bound.Raise(simd.port_free[static_cast<size_t>(operation.port)], Stall::kPort);
  if (operation.unit == Unit::kLds) {
    bound.Raise(lds_queues_[wave.simd / 2].Back(kLdsQueueDepth - 1), Stall::kLdsQueue);
  } else if (operation.unit == Unit::kVectorMemory) {
    bound.Raise(memory_.OpensAt(), Stall::kMemoryQueue);
  } else if (operation.unit == Unit::kTensor) {
    bound.Raise(wave.tensor_copies.Back(kTensorCopiesPerWave - 1), Stall::kMemoryQueue);
    bound.Raise(simd.tensor_copies.Back(kTensorCopiesPerSimd - 1), Stall::kMemoryQueue);
  } else if (operation.port == Port::kVector && arch_ == Arch::kGfx1250) {
    while (bound.time < simd.matrix_free &&
           ((simd.open_cycles >> ((bound.time - simd.matrix_start) % 8)) & 1) == 0) {
      bound.Raise(bound.time + 1, Stall::kMatrixUnit);
    }
  }
  // A SIMD has a turn only every so many cycles.
  bound.time = (bound.time + core_->issue - 1) & -core_->issue;
  return bound;
}

std::optional<Cycle> ComputeUnit::Issue() {
  WaveState& wave = *next_;
  const Step& step = *wave.step;
  const Operation& operation = operations_[step.instruction];
  const Cycle now = next_bound_.time;
  if ((step.signals || step.awaits) && !MeetBarrier(wave, now)) return std::nullopt;

  const Cycle passed = now + CyclesHeld(wave, operation);
  simds_[wave.simd].port_free[static_cast<size_t>(operation.port)] = now + operation.port_cycles;
  for (size_t port = 0; port < kPorts; ++port)
    wave.port_ready[port] = std::max(wave.port_ready[port], now + operation.delays[port]);
  if (operation.priority >= 0) wave.priority = operation.priority;
  if (operation.unit == Unit::kMatrix) StartMatrix(wave, operation, now);
  if (operation.queue != Queue::kNone) {
    auto& completions = wave.completions[static_cast<size_t>(operation.queue)];
    completions.Add(std::max(completions.Back(0), StartAccess(wave, operation, now)));
  }
  wave.results.Add(now + operation.latency);
  if (listener_) {
    listener_({wave.workgroup, wave.index, wave.simd, step.instruction, next_bound_.stall,
               wave.ready, now, passed});
  }

  wave.ready = passed;
  wave.own = {.time = passed};
  if (step.awaits) wave.own.Raise(wave.released, Stall::kBarrier);
  wave.has_signalled = false;
  if (++wave.step == wave.end) return End(wave);
  Prepare(wave);
  return std::nullopt;
}

Cycle ComputeUnit::CyclesHeld(const WaveState& wave, const Operation& operation) const {
  const Step* step = wave.step;
  if (operation.unit == Unit::kMatrix && step->holds_wave) return operation.matrix_cycles;
  const bool jumps = operation.unit == Unit::kBranch && step + 1 != wave.end &&
                     step[1].instruction != step->instruction + 1;
  return jumps ? core_->taken_branch : operation.wave_cycles;
}

bool ComputeUnit::MeetBarrier(WaveState& wave, Cycle now) {
  Barrier& barrier = workgroups_[wave.workgroup].barrier;
  if (wave.step->signals && !std::exchange(wave.has_signalled, true)) {
    ++wave.signals;
    if (barrier.Arrive()) Release(wave.workgroup, now);
  }
  if (!wave.step->awaits || wave.signals <= barrier.Completions()) return true;
  wave.own = {.time = kNever, .stall = Stall::kBarrier};
  return false;
}

void ComputeUnit::Release(int workgroup, Cycle now) {
  const bool is_large = workgroups_[workgroup].trace->waves.size() > kSimdsPerCu;
  for (WaveState& wave : waves_) {
    if (wave.workgroup != workgroup || wave.step == wave.end) continue;
    wave.released = now + (is_large ? core_->large_barrier : core_->barrier);
    if (wave.own.time == kNever) wave.own.time = now;
  }
}

void ComputeUnit::StartMatrix(const WaveState& wave, const Operation& operation, Cycle now) {
  Simd& simd = simds_[wave.simd];
  simd.matrix_start = now;
  simd.matrix_free = now + operation.matrix_cycles;
  simd.multipliers_free = simd.matrix_free + std::min<int>(operation.port_cycles, 8) + core_->issue;
  simd.open_cycles = wave.step->holds_valu ? 0 : operation.open_cycles;
}

// Returns when LDS has served it. On gfx1250, each pair of SIMDs has a port of its own.
Cycle ComputeUnit::UseLds(const WaveState& wave, Cycle now, int cycles) {
  Cycle& segment = lds_segment_free_[wave.step->lds_segment];
  Cycle& port = lds_port_free_[wave.simd / 2];
  return segment = port = std::max({now, segment, port}) + cycles;
}

Cycle ComputeUnit::StartAccess(WaveState& wave, const Operation& operation, Cycle now) {
  const Step& step = *wave.step;
  const Resident& workgroup = workgroups_[wave.workgroup];
  if (operation.unit == Unit::kScalarMemory)
    return memory_.ScalarAccess(now, step, workgroup.is_warm);
  if (operation.unit == Unit::kLds) {
    // A permute touches no bank, and crosses the wave like a dword read.
    const Cycle served = UseLds(wave, now, step.lds_cycles > 0 ? step.lds_cycles : 2);
    lds_queues_[wave.simd / 2].Add(served);
    return served + core_->lds_latency + (operation.wave_cycles - core_->issue);
  }
  if (operation.unit == Unit::kTensor) {
    Cycle& segment = lds_segment_free_[step.lds_segment];
    segment = std::max(segment, now) + step.lds_cycles;
    // The engine, not the wave, waits for room.
    const Cycle done = memory_.Access(std::max(now, memory_.OpensAt()), *workgroup.trace, step);
    wave.tensor_copies.Add(memory_.SentAt());
    simds_[wave.simd].tensor_copies.Add(memory_.SentAt());
    return done;
  }
  // A copy's turn at LDS comes later, but costs the others the same.
  if (step.lds_cycles > 0) UseLds(wave, now, step.lds_cycles);
  return memory_.Access(now, *workgroup.trace, step);
}

// Works out what the wave's next step must wait for.
void ComputeUnit::Prepare(WaveState& wave) {
  const Step& step = *wave.step;
  const Operation& operation = operations_[step.instruction];
  wave.own.Raise(wave.port_ready[static_cast<size_t>(operation.port)], Stall::kDependence);
  if (step.producer_distance > 0) {
    wave.own.Raise(wave.results.Back(step.producer_distance - 1), Stall::kDependence);
  }
  if (operation.queue != Queue::kNone) {
    const auto& completions = wave.completions[static_cast<size_t>(operation.queue)];
    wave.own.Raise(completions.Back(RoomOf(operation.queue, arch_) - 1),
                   operation.queue == Queue::kLds ? Stall::kLdsQueue : Stall::kMemoryQueue);
  }
  if (!step.waits) return;
  const WaitCounts& counts = workgroups_[wave.workgroup].trace->waits[step.instruction];
  for (size_t queue = 0; queue < kQueues; ++queue) {
    if (counts[queue] == kNoWait) continue;
    wave.own.Raise(wave.completions[queue].Back(counts[queue]), StallOn(static_cast<Queue>(queue)));
  }
}

std::optional<Cycle> ComputeUnit::End(WaveState& wave) {
  const int number = wave.workgroup;
  Resident& workgroup = workgroups_[number];
  workgroup.end = std::max(workgroup.end, wave.ready);
  for (const auto& completions : wave.completions)
    workgroup.end = std::max(workgroup.end, completions.Back(0));
  wave.own.time = kNever;
  if (workgroup.barrier.Leave(/*has_arrived=*/false)) Release(number, wave.ready);
  if (--workgroup.running_waves > 0) return std::nullopt;
  std::erase_if(waves_, [number](const WaveState& each) { return each.workgroup == number; });
  first_end_ = std::min(first_end_, workgroup.end);
  return workgroup.end;
}

}  // namespace lockstep::sim
