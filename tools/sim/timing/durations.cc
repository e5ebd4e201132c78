#include "tools/sim/timing/durations.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lockstep::sim {

Durations::Durations(const Sample& sample, const MemoryCycles& memory,
                     std::vector<ReadSources> sources, const ComputeUnit::Listener& listener)
    : sample_(sample),
      memory_(memory),
      sources_(std::move(sources)),
      resident_(static_cast<int>(
          std::min(sample.workgroups, uint64_t{1} * sample.occupancy * memory.compute_units))),
      scales_(sample.specimen_of.size(), 1),
      appetites_(sample.specimens.size()) {
  for (size_t specimen = 0; specimen < sample.specimens.size(); ++specimen) {
    const bool is_longest = &sample.specimens[specimen] == &sample.Longest();
    if (is_longest || std::ranges::count(sample.specimen_of, specimen) > 0)
      Study(specimen, is_longest ? listener : nullptr);
  }
}

// Finds what each instruction costs the specimen's first wave, and so what other paths would.
void Durations::Study(size_t specimen, const ComputeUnit::Listener& listener) {
  const size_t instructions = sample_.operations.size();
  std::vector<double> cycles(instructions);
  std::vector<double> runs(instructions);
  Cycle wave_end = 0;
  Cycle last_issue = 0;
  const int load = (resident_ + memory_.compute_units - 1) / memory_.compute_units;
  const double duration = Replay(specimen, load, resident_, 1, [&](const IssueEvent& event) {
    if (listener) listener(event);
    last_issue = event.passed;
    if (event.workgroup != 0 || event.wave != 0) return;
    cycles[event.instruction] += static_cast<double>(event.passed - event.ready);
    ++runs[event.instruction];
    wave_end = event.passed;
  });
  const auto& [trace, path, l2_hit_share] = sample_.specimens[specimen];
  appetites_[specimen] =
      load * MemoryShare(memory_, sources_[specimen], load, resident_).TransferCycles(trace) /
      duration;

  const double mean = static_cast<double>(wave_end) / trace.Work();
  std::vector<double> totals = {0};
  for (size_t i = 0; i < instructions; ++i)
    totals.push_back(totals.back() + (runs[i] > 0 ? cycles[i] / runs[i] : mean));
  const double drain = 1 + std::max(0.0, duration - static_cast<double>(last_issue));
  for (size_t cohort = 0; cohort < scales_.size(); ++cohort) {
    if (sample_.specimen_of[cohort] != specimen) continue;
    scales_[cohort] =
        (sample_.census.cohorts[cohort].path.Cost(totals) + drain) / (path.Cost(totals) + drain);
  }
}

double Durations::Of(size_t specimen, int load, double contenders, bool is_followed) {
  const auto at = [&](int count) {
    const double first = Replay(specimen, load, count, 1);
    return is_followed ? Replay(specimen, load, count, 2) - first : first;
  };
  int low = load;
  int high = std::min(resident_, (load + 1) * memory_.compute_units);
  if (contenders > high - 0.5 || high <= low) return at(high);
  // Time is convex in the contenders, so it is straight wherever its middle lies on the chord.
  const auto chord = [&](double count) {
    return std::lerp(at(low), at(high), std::max(0.0, count - low) / (high - low));
  };
  for (bool is_straight = false; !is_straight && high - low > 1 && at(high) > 1.05 * at(low);) {
    const int middle = (low + high) / 2;
    is_straight = std::abs(at(middle) - chord(middle)) <= 0.02 * at(middle);
    (contenders < middle ? high : low) = middle;
  }
  return chord(contenders);
}

double Durations::Replay(size_t specimen, int load, int contenders, int generations,
                         const ComputeUnit::Listener& listener) {
  const auto [known, is_new] = replayed_.try_emplace({specimen, load, contenders, generations});
  if (!is_new) return known->second;
  const Trace& trace = sample_.specimens[specimen].trace;
  MemoryShare share(memory_, sources_[specimen], load, contenders);
  ComputeUnit unit(sample_.device->arch, sample_.operations, share, listener);
  int started = 0;
  for (; started < load; ++started) unit.Start(trace, 0);
  Cycle end = 0;
  while (unit.Next() != kNever) {
    const std::optional<Cycle> gone = unit.Issue();
    if (!gone) continue;
    end = std::max(end, *gone);
    if (started++ < generations * load) unit.Start(trace, *gone);
  }
  return known->second = static_cast<double>(end);
}

}  // namespace lockstep::sim
