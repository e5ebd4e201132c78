#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "tools/sim/workgroup.h"

namespace lockstep::sim {

// Gives the observer of the workgroup with that number, or null. Several threads may call it at
// once.
using ObserverSource = std::function<Observer*(uint64_t workgroup)>;

// Workgroups that are resident together and share a barrier. Without clusters, each is alone in
// one.
class Cluster {
 public:
  // `first` is the number of its first workgroup, and in a sample of its only one.
  Cluster(const Dispatch& dispatch, const RunOptions& options, uint64_t first,
          const ObserverSource& observers);

  // Runs until it has ended, and returns true, or until it polls. Throws Diagnosis.
  bool Run();

  [[nodiscard]] uint64_t First() const { return first_; }

  // For a cluster that has polled for too long.
  [[nodiscard]] Diagnosis DiagnoseEndlessPolling() const;

 private:
  [[nodiscard]] Diagnosis DiagnoseDeadlock(Wave::State state, const char* detail) const;

  uint64_t first_;
  Barrier barrier_;
  std::deque<Workgroup> workgroups_;
};

}  // namespace lockstep::sim
