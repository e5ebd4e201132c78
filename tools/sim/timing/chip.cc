#include "tools/sim/timing/chip.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "tools/sim/timing/durations.h"
#include "tools/sim/timing/schedule.h"

namespace lockstep::sim {
namespace {

using OperationCost = std::function<double(const Operation&)>;

double CountOver(const Sample& sample, const Trace& trace, const OperationCost& count) {
  double sum = 0;
  for (const std::vector<Step>& steps : trace.waves) {
    for (const Step& step : steps) sum += count(sample.operations[step.instruction]);
  }
  return sum;
}

// How many times each specimen goes into the whole launch, going by that cost.
std::vector<double> Multiples(const Sample& sample, const OperationCost& cost) {
  std::vector<double> totals = {0};
  for (const Operation& operation : sample.operations)
    totals.push_back(totals.back() + cost(operation));
  std::vector<double> multiples(sample.specimens.size());
  for (size_t i = 0; const Census::Cohort& cohort : sample.census.cohorts) {
    const size_t specimen = sample.specimen_of[i++];
    const double own = sample.specimens[specimen].path.Cost(totals);
    multiples[specimen] += cohort.workgroups * (own > 0 ? cohort.path.Cost(totals) / own : 1);
  }
  return multiples;
}

// The whole launch's bytes, at each level.
struct Traffic {
  double l2_reads = 0;
  double l2_misses = 0;
  double hbm_reads = 0;  // What is read again comes from the last-level cache.
  double writes = 0;
  std::vector<ReadSources> sources;  // By specimen.
};

Traffic TrafficOf(const Sample& sample) {
  const std::vector<double> multiples =
      Multiples(sample, [](const Operation& each) { return each.port == Port::kMemory; });
  Traffic traffic;
  for (size_t i = 0; const auto& [trace, path, l2_hit_share] : sample.specimens) {
    // The survey counts each receiver of a multicast as a reader.
    const double misses = std::min(trace.l2_read_bytes, trace.l1_miss_bytes * (1 - l2_hit_share));
    traffic.sources.push_back({.beyond_l2 = misses / std::max(1.0, trace.l2_read_bytes)});
    traffic.l2_reads += multiples[i] * trace.l2_read_bytes;
    traffic.l2_misses += multiples[i] * misses;
    traffic.writes += multiples[i++] * trace.written_bytes;
  }
  traffic.hbm_reads = std::min(traffic.l2_misses, sample.allocated_bytes);
  for (ReadSources& each : traffic.sources)
    each.hbm = each.beyond_l2 * traffic.hbm_reads / std::max(1.0, traffic.l2_misses);
  return traffic;
}

// Of the mean matrix unit.
double MatrixCycles(const Sample& sample) {
  double cycles = 0;
  for (size_t i = 0; const double multiple : Multiples(sample, &Operation::matrix_cycles))
    cycles += multiple * CountOver(sample, sample.specimens[i++].trace, &Operation::matrix_cycles);
  return cycles / kSimdsPerCu / sample.device->compute_units;
}

// From counts alone, so that no error in cycles can choose a clock.
WorkKind KindOf(const Sample& sample, const MemoryTiming& memory, const Traffic& traffic,
                double matrix_cycles) {
  const double matrix_ns = matrix_cycles * 1000 / sample.device->peak_mhz;
  const double other_ns =
      memory.launch_ns + ((traffic.hbm_reads + traffic.writes) / memory.hbm_bytes_per_ns);
  // Under a quarter of the chip cannot draw enough power to be slowed.
  const bool is_sparse = std::cmp_less(4 * sample.workgroups, sample.device->compute_units);
  if (is_sparse || matrix_ns < kLightShare * other_ns) return WorkKind::kLight;
  const auto count = [&](const auto& what) {
    return CountOver(sample, sample.Longest().trace, what);
  };
  const double cycles = count([](const Operation& each) { return each.matrix_cycles; });
  // Softmax takes an exponential for every 32 to 100 matrix cycles, and a GEMM next to none.
  constexpr double kMatrixCyclesPerExponential = 256;
  const double exponentials =
      count([](const Operation& each) { return each.unit == Unit::kTranscendental; });
  if (exponentials * kMatrixCyclesPerExponential > cycles) return WorkKind::kAttention;
  const double bits =
      count([](const Operation& each) { return each.matrix_cycles * each.input_bits; }) / cycles;
  return bits > 12 ? WorkKind::kGemm16 : bits > 7 ? WorkKind::kGemm8 : WorkKind::kGemm4;
}

// Power goes with the cube of the clock, and idle units leave their share of it to the others.
double ClockOf(const Sample& sample, WorkKind kind) {
  const Device& device = *sample.device;
  const double at_work =
      std::min(1.0, static_cast<double>(sample.workgroups) / device.compute_units);
  return std::min(ClockMegahertz(device, WorkKind::kLight),
                  ClockMegahertz(device, kind) / std::cbrt(at_work));
}

// Between the first and the last quarter of these matrix instructions, given by start and length.
double SteadyShare(const std::vector<std::pair<Cycle, int>>& instructions) {
  const size_t first = instructions.size() / 4;
  const size_t last = 3 * first;
  if (first == 0) return 0;
  double busy = 0;
  for (size_t i = first; i < last; ++i) busy += instructions[i].second;
  return busy / static_cast<double>(instructions[last].first - instructions[first].first);
}

}  // namespace

ChipTiming TimeChip(const Sample& sample, const MemoryTiming& memory,
                    std::optional<double> megahertz, std::vector<IssueEvent>* events) {
  const Device& device = *sample.device;
  const Traffic traffic = TrafficOf(sample);
  const double matrix_cycles = MatrixCycles(sample);
  ChipTiming timing = {
      .kind = KindOf(sample, memory, traffic, matrix_cycles),
      .rounds = static_cast<double>(sample.workgroups) / sample.occupancy / device.compute_units,
      .l2_hit_share = 1 - (traffic.l2_misses / std::max(1.0, traffic.l2_reads)),
      .l2_bytes = traffic.l2_reads + traffic.writes,
      .bytes_moved = traffic.l2_misses + traffic.writes,
      .lds_conflict_cycles = sample.Longest().trace.lds_conflict_cycles,
  };
  timing.megahertz = megahertz.value_or(ClockOf(sample, timing.kind));

  std::vector<std::pair<Cycle, int>> first_simd;
  Durations durations(sample, MemoryCycles(device, memory, timing.megahertz), traffic.sources,
                      [&](const IssueEvent& event) {
                        const int cycles = sample.operations[event.instruction].matrix_cycles;
                        if (event.simd == 0 && cycles > 0)
                          first_simd.emplace_back(event.issued, cycles);
                        if (events != nullptr && event.workgroup == 0) events->push_back(event);
                      });
  timing.launch_cycles = memory.launch_ns * timing.megahertz / 1000;
  timing.cycles = timing.launch_cycles + Makespan(sample, durations);
  timing.matrix_busy = matrix_cycles / timing.cycles;
  timing.steady_matrix_busy = SteadyShare(first_simd);
  return timing;
}

}  // namespace lockstep::sim
