#include "tools/sim/timing/schedule.h"

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

namespace lockstep::sim {
namespace {

class Schedule {
 public:
  Schedule(const Sample& sample, Durations& durations)
      : sample_(sample),
        durations_(durations),
        xcds_(sample.device->xcds),
        units_of_xcd_(sample.device->compute_units / xcds_),
        started_(xcds_),
        loads_(sample.device->compute_units),
        counts_(sample.specimens.size()) {}

  double Run() {
    double now = 0;
    for (Fill(); !running_.empty(); Fill()) now += AdvanceToNextEnd();
    return now;
  }

 private:
  struct Running {
    int unit;
    size_t specimen;
    double remaining;     // In the specimen's durations.
    double duration = 0;  // Of the specimen, as things stand.
  };

  // At or beyond the number of workgroups once the XCD has started all of its own.
  [[nodiscard]] uint64_t NextOf(int xcd) const {
    const uint64_t members = sample_.cluster_size;
    return ((((started_[xcd] / members) * xcds_) + xcd) * members) + (started_[xcd] % members);
  }

  void Fill() {
    for (int xcd = 0; xcd < xcds_; ++xcd) {
      const auto loads = std::span(loads_).subspan(size_t{1} * xcd * units_of_xcd_, units_of_xcd_);
      for (; NextOf(xcd) < sample_.workgroups; ++started_[xcd]) {
        int& load = *std::ranges::min_element(loads);
        if (load == sample_.occupancy) break;
        const size_t cohort = sample_.census.CohortOf(NextOf(xcd));
        running_.push_back({static_cast<int>(&load - loads_.data()), sample_.specimen_of[cohort],
                            durations_.ScaleOf(cohort)});
        ++load;
        ++counts_[running_.back().specimen];
      }
    }
  }

  // A workgroup that wants less of memory than this one leaves it the rest of its share.
  [[nodiscard]] double ContendersOf(size_t specimen) const {
    const double own = durations_.AppetiteOf(specimen);
    double contenders = 0;
    for (size_t other = 0; other < counts_.size(); ++other) {
      const double appetite = durations_.AppetiteOf(other);
      contenders += counts_[other] * (appetite < own ? appetite / own : 1);
    }
    return contenders;
  }

  double AdvanceToNextEnd() {
    // By specimen, load, and whether others wait.
    std::vector<double> known(counts_.size() * sample_.occupancy * 2);
    double step = std::numeric_limits<double>::infinity();
    for (Running& each : running_) {
      const int load = loads_[each.unit];
      const bool is_followed = NextOf(each.unit / units_of_xcd_) < sample_.workgroups;
      double& duration =
          known[(((each.specimen * sample_.occupancy) + load - 1) * 2) + (is_followed ? 1 : 0)];
      if (duration == 0)
        duration = durations_.Of(each.specimen, load, ContendersOf(each.specimen), is_followed);
      each.duration = duration;
      step = std::min(step, each.remaining * duration);
    }
    for (Running& each : running_) each.remaining -= step / each.duration;
    std::erase_if(running_, [&](const Running& each) {
      if (each.remaining * each.duration >= 1) return false;
      --loads_[each.unit];
      --counts_[each.specimen];
      return true;
    });
    return step;
  }

  const Sample& sample_;
  Durations& durations_;
  int xcds_;
  int units_of_xcd_;
  std::vector<uint64_t> started_;  // By XCD.
  std::vector<int> loads_;         // By unit.
  std::vector<int> counts_;        // Of running workgroups, by specimen.
  std::vector<Running> running_;
};

}  // namespace

double Makespan(const Sample& sample, Durations& durations) {
  const auto starting = [&](uint64_t workgroups) {
    return static_cast<double>(workgroups * sample.specimens.front().trace.waves.size()) *
           kCyclesPerWaveStart / sample.device->xcds;
  };
  const uint64_t places = uint64_t{1} * sample.occupancy * sample.device->compute_units;
  return std::max(starting(sample.workgroups), starting(std::min(places, sample.workgroups)) +
                                                   Schedule(sample, durations).Run());
}

}  // namespace lockstep::sim
