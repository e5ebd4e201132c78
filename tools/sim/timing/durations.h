// How long a sample's workgroups take, under whatever conditions a launch puts them.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "tools/sim/timing/compute_unit.h"
#include "tools/sim/timing/memory_share.h"
#include "tools/sim/timing/sample.h"

namespace lockstep::sim {

class Durations {
 public:
  // `sources` has an entry for each specimen. `listener` hears the longest specimen on a full chip.
  Durations(const Sample& sample, const MemoryCycles& memory, std::vector<ReadSources> sources,
            const ComputeUnit::Listener& listener);

  // The cycles of a specimen on a unit that runs `load` like it, while `contenders` workgroups
  // contend for memory. If `is_followed`, another starts whenever one ends, and the time is that
  // from one generation to the next.
  double Of(size_t specimen, int load, double contenders, bool is_followed);

  // A cohort's time over its specimen's.
  [[nodiscard]] double ScaleOf(size_t cohort) const { return scales_[cohort]; }
  // The share of its time for which a specimen keeps memory busy, on a full chip.
  [[nodiscard]] double AppetiteOf(size_t specimen) const { return appetites_[specimen]; }

 private:
  void Study(size_t specimen, const ComputeUnit::Listener& listener);
  double Replay(size_t specimen, int load, int contenders, int generations,
                const ComputeUnit::Listener& listener = nullptr);

  const Sample& sample_;
  MemoryCycles memory_;
  std::vector<ReadSources> sources_;
  int resident_;  // At the launch's start.
  std::vector<double> scales_;
  std::vector<double> appetites_;
  std::map<std::tuple<size_t, int, int, int>, double> replayed_;
};

}  // namespace lockstep::sim
