#include "tools/sim/timing/chip.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

namespace lockstep::sim {
namespace {

// A quantity of any workgroup, interpolated by its work between those that were traced.
class ByWork {
 public:
  ByWork(const Sample& sample, const std::function<double(const Trace&)>& measure)
      : sample_(sample) {
    for (const Trace& trace : sample.traces) values_.push_back(measure(trace));
  }

  [[nodiscard]] double At(double work) const {
    const std::vector<Trace>& traces = sample_.traces;
    // Of equally long traces the first counts, since the last may be an edge tile that moves less.
    const auto first_from = [&](double length) -> size_t {
      return std::ranges::lower_bound(traces, length, {}, &Trace::Work) - traces.begin();
    };
    const size_t above = first_from(work);
    if (above == 0) return values_.front();
    const double low = traces[above - 1].Work();
    const double below = values_[first_from(low)];
    if (above == traces.size()) return below * work / low;
    return std::lerp(below, values_[above], (work - low) / (traces[above].Work() - low));
  }

  [[nodiscard]] double Of(uint64_t workgroup) const {
    if (sample_.work.empty()) return At(sample_.traces.back().Work());
    return At(sample_.work[workgroup * sample_.work.size() / sample_.workgroups].work);
  }

  [[nodiscard]] double Total() const {
    if (sample_.work.empty()) return Of(0) * static_cast<double>(sample_.workgroups);
    double sum = 0;
    for (const SurveyedWork& each : sample_.work) sum += At(each.work);
    return sum * static_cast<double>(sample_.workgroups) / static_cast<double>(sample_.work.size());
  }

 private:
  const Sample& sample_;
  std::vector<double> values_;
};

// The whole launch's bytes, at each level.
struct Traffic {
  double l2_reads;
  double l2_misses;
  double hbm_reads;  // What is read again comes from the last-level cache.
  double writes;
};

Traffic TrafficOf(const Sample& sample) {
  const double reads = ByWork(sample, &Trace::l2_read_bytes).Total();
  // The survey counts each receiver of a multicast as a reader.
  const double misses = std::min(
      reads, ByWork(sample, &Trace::l1_miss_bytes).Total() * (1 - sample.reuse.l2_hit_share));
  return {.l2_reads = reads,
          .l2_misses = misses,
          .hbm_reads = std::min(misses, sample.reuse.allocated_bytes),
          .writes = ByWork(sample, &Trace::written_bytes).Total()};
}

double CountOver(const Sample& sample, const Trace& trace,
                 const std::function<double(const Operation&)>& count) {
  double sum = 0;
  for (const std::vector<Step>& steps : trace.waves) {
    for (const Step& step : steps) sum += count(sample.operations[step.instruction]);
  }
  return sum;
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
    return CountOver(sample, sample.traces.back(), what);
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

MemoryShare ShareOf(const Device& device, const MemoryTiming& memory, const Traffic& traffic,
                    double megahertz, double active_units) {
  const double cycles_per_ns = megahertz / 1000;
  const double units_per_xcd = std::max(1.0, active_units / device.xcds);
  const double l2_cost = units_per_xcd / memory.l2_bytes_per_cycle;
  const double fabric_cost = units_per_xcd * cycles_per_ns / memory.fabric_bytes_per_ns;
  const double hbm_cost = active_units * cycles_per_ns / memory.hbm_bytes_per_ns;
  const double crowding = memory.crowding_ns * active_units / device.compute_units;
  const double reads = std::max(1.0, traffic.l2_reads);
  const double miss_share = traffic.l2_misses / reads;
  return {
      .l1_hit_latency = memory.l1_hit_ns * cycles_per_ns,
      .l1_miss_latency =
          (std::lerp(memory.l2_hit_ns, memory.l2_miss_ns, miss_share) + crowding) * cycles_per_ns,
      .write_latency = memory.write_ns * cycles_per_ns,
      .scalar_miss_latency = memory.l2_miss_ns * cycles_per_ns,
      .cycles_per_read_byte =
          std::max({l2_cost, fabric_cost * miss_share, hbm_cost * traffic.hbm_reads / reads}),
      .cycles_per_written_byte = std::max({l2_cost, fabric_cost, hbm_cost}),
  };
}

// Workgroups go to the XCDs in turn, and there to whichever place is free first.
double Makespan(const Sample& sample, const std::function<double(uint64_t)>& duration) {
  const Device& device = *sample.device;
  const uint64_t members = sample.cluster_size;
  const size_t places =
      std::max<size_t>(1, sample.occupancy * device.compute_units / device.xcds / members);
  double end = 0;
  for (int xcd = 0; xcd < device.xcds; ++xcd) {
    std::priority_queue free(std::greater<>(), std::vector<double>(places, 0));
    for (uint64_t first = xcd * members; first < sample.workgroups;
         first += device.xcds * members) {
      const double done = free.top() + duration(first);
      free.pop();
      free.push(done);
      end = std::max(end, done);
    }
  }
  return end;
}

}  // namespace

ChipTiming TimeChip(const Sample& sample, const MemoryTiming& memory,
                    std::optional<double> megahertz, std::vector<IssueEvent>* events) {
  const Device& device = *sample.device;
  const Traffic traffic = TrafficOf(sample);
  const double matrix_cycles = ByWork(sample,
                                      [&](const Trace& trace) {
                                        return CountOver(sample, trace, &Operation::matrix_cycles);
                                      })
                                   .Total() /
                               kSimdsPerCu / device.compute_units;
  const uint64_t places = uint64_t{1} * sample.occupancy * device.compute_units;
  const Trace& longest = sample.Longest();
  ChipTiming timing = {
      .kind = KindOf(sample, memory, traffic, matrix_cycles),
      .rounds = static_cast<double>(sample.workgroups) / static_cast<double>(places),
      .l2_hit_share = sample.reuse.l2_hit_share,
      .l2_bytes = traffic.l2_reads + traffic.writes,
      .bytes_moved = traffic.l2_misses + traffic.writes,
      .lds_conflict_cycles = longest.lds_conflict_cycles,
  };
  timing.megahertz = megahertz.value_or(ClockMegahertz(device, timing.kind));

  // A workgroup's time while `resident` of them are on the chip.
  const auto run = [&](const Trace& trace, uint64_t resident, std::vector<IssueEvent>* steps) {
    const uint64_t units = std::min<uint64_t>(resident, device.compute_units);
    const int copies = static_cast<int>((resident + units - 1) / units);
    const MemoryShare share =
        ShareOf(device, memory, traffic, timing.megahertz, static_cast<double>(resident) / copies);
    return RunComputeUnit(device.arch, sample.operations, trace, copies, share, steps);
  };
  const uint64_t resident = std::min(places, sample.workgroups);
  const UnitTiming crowded = run(longest, resident, events);
  const ByWork durations(sample, [&](const Trace& trace) {
    return static_cast<double>(
        trace.Work() == longest.Work() ? crowded.cycles : run(trace, resident, nullptr).cycles);
  });
  // A last round that does not fill the chip has more of it for each workgroup.
  const uint64_t tail = sample.workgroups % resident;
  const double tail_factor = tail == 0 ? 1
                                       : static_cast<double>(run(longest, tail, nullptr).cycles) /
                                             static_cast<double>(crowded.cycles);

  timing.launch_cycles = memory.launch_ns * timing.megahertz / 1000;
  timing.cycles =
      timing.launch_cycles + Makespan(sample, [&](uint64_t workgroup) {
        return durations.Of(workgroup) * (workgroup >= sample.workgroups - tail ? tail_factor : 1);
      });
  timing.matrix_busy = matrix_cycles / timing.cycles;
  timing.steady_matrix_busy = crowded.steady_matrix_busy;
  return timing;
}

}  // namespace lockstep::sim
