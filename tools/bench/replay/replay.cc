#include "tools/bench/replay/replay.h"

#include <algorithm>
#include <deque>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "tools/sim/timing/compute_unit.h"
#include "tools/sim/timing/lds_banks.h"

namespace lockstep::bench {
namespace {

using sim::Queue;
using sim::Step;
using sim::Unit;

constexpr Arch kArch = Arch::kGfx950;

class TracedMemory : public sim::OuterMemory {
 public:
  double Complete(const sim::Trace& /*trace*/, const Step& step, double now,
                  double /*passed*/) override {
    return now + latencies[&step];
  }
  double ScalarLatency(const Step& step) override { return latencies[&step]; }

  absl::flat_hash_map<const Step*, double> latencies;
};

// Of each lane, and of each address if there are two.
uint32_t BytesOf(const std::string& mnemonic) {
  const auto has = [&](const char* part) { return absl::StrContains(mnemonic, part); };
  if (has("b128") || has("dwordx4")) return 16;
  if (has("b96") || has("dwordx3")) return 12;
  return has("b64") || has("dwordx2") ? 8 : 4;
}

Step StepOf(uint32_t index, const sim::Instruction& instruction, const sim::Switches& switches) {
  const std::string& mnemonic = instruction.mnemonic;
  const Unit unit = instruction.opcode->unit;
  const uint32_t bytes = BytesOf(mnemonic);
  Step step = {.instruction = index};
  step.signals = step.awaits = mnemonic == "s_barrier";
  step.waits = mnemonic == "s_waitcnt";
  if (unit == Unit::kScalarMemory || unit == Unit::kVectorMemory)
    step.bytes = step.l2_bytes = bytes * sim::kMaxLanes;
  const bool fills_lds = instruction.modifiers.to_lds || absl::StrContains(mnemonic, "_lds_");
  if (fills_lds || mnemonic.starts_with("ds_read") || mnemonic.starts_with("ds_write")) {
    sim::Lanes dense;
    for (uint32_t lane = 0; lane < dense.size(); ++lane) dense[lane] = lane * bytes;
    const bool is_pair = mnemonic.starts_with("ds_read2") || mnemonic.starts_with("ds_write2");
    step.lds_cycles =
        (is_pair ? 2 : 1) * sim::LdsAccessCycles(kArch, switches, dense, ~uint64_t{0}, bytes,
                                                 !mnemonic.starts_with("ds_read"))
                                .total;
  }
  return step;
}

sim::WaitCounts CountsOf(const sim::Instruction& wait) {
  sim::WaitCounts counts;
  counts.fill(sim::kNoWait);
  const int lgkmcnt = (wait.immediate >> 8) & 15;
  counts[static_cast<size_t>(Queue::kVectorLoad)] =
      (wait.immediate & 15) | (wait.immediate >> 14 << 4);
  counts[static_cast<size_t>(Queue::kLds)] = lgkmcnt;
  if (lgkmcnt == 0) counts[static_cast<size_t>(Queue::kScalar)] = 0;
  return counts;
}

// A wait that stalls shows when the youngest access that it covers was complete. Of any other
// access the trace gives only a bound, and it is taken to be quick.
void NoteLatencies(const TracedWave& wave, std::span<const Step> steps, const sim::Trace& trace,
                   std::span<const sim::Operation> operations, TracedMemory& memory) {
  constexpr int64_t kQuickCycles = 120;
  for (const Queue queue : {Queue::kVectorLoad, Queue::kScalar}) {
    std::deque<size_t> pending;
    int64_t lds_done = 0;  // At the latest, so that a wait for LDS is not put down to memory.
    for (size_t i = 0; i < steps.size(); ++i) {
      const sim::Operation& operation = operations[steps[i].instruction];
      if (operation.queue == queue) pending.push_back(i);
      if (operation.queue == Queue::kLds) lds_done = wave[i].issued + kQuickCycles;
      if (!steps[i].waits) continue;
      const sim::WaitCounts& counts = trace.waits[steps[i].instruction];
      const size_t remaining = counts[static_cast<size_t>(queue)];
      const bool awaits_lds = counts[static_cast<size_t>(Queue::kLds)] < 15;
      const bool stalls = wave[i].issued > std::max(wave[i].ready, awaits_lds ? lds_done : 0);
      for (; pending.size() > remaining; pending.pop_front()) {
        const int64_t bound = wave[i].issued - wave[pending.front()].issued;
        const bool is_awaited = stalls && pending.size() == remaining + 1;
        memory.latencies[&steps[pending.front()]] =
            static_cast<double>(is_awaited ? bound : std::min(bound, kQuickCycles));
      }
    }
  }
}

TracedUnit ReplayUnit(const TracedUnit& traced, std::span<const sim::Instruction> program,
                      const sim::Switches& switches) {
  const std::vector<sim::Operation> operations = sim::OperationsOf(program, kArch, switches);
  TracedUnit modelled(traced.size());
  TracedMemory memory;
  sim::ComputeUnit unit(kArch, operations, memory, [&](const sim::IssueEvent& event) {
    modelled[event.workgroup][event.wave].push_back({event.instruction, event.ready, event.issued});
  });
  std::deque<sim::Trace> traces;
  for (const TracedWorkgroup& workgroup : traced) {
    modelled[traces.size()].resize(workgroup.size());
    sim::Trace& trace = traces.emplace_back();
    std::ranges::transform(program, std::back_inserter(trace.waits), CountsOf);
    for (const TracedWave& wave : workgroup) {
      std::vector<Step>& steps = trace.waves.emplace_back();
      for (const TracedStep& step : wave)
        steps.push_back(StepOf(step.instruction, program[step.instruction], switches));
      NoteLatencies(wave, steps, trace, operations, memory);
    }
    unit.Start(trace, workgroup.front().front().ready);
  }
  while (unit.Next() != sim::kNever) unit.Issue();
  return modelled;
}

}  // namespace

std::vector<TracedUnit> Replay(const ThreadTrace& trace, const sim::Switches& switches) {
  std::vector<TracedUnit> units;
  units.reserve(trace.units.size());
  for (const TracedUnit& unit : trace.units)
    units.push_back(ReplayUnit(unit, trace.program, switches));
  return units;
}

}  // namespace lockstep::bench
