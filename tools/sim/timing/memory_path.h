#pragma once

#include <cstdint>
#include <deque>

#include "tools/sim/timing/constants.h"
#include "tools/sim/timing/trace.h"

namespace lockstep::sim {

using Cycle = int64_t;

// What answers a compute unit's accesses once they are past its L1 port.
class OuterMemory {
 public:
  virtual ~OuterMemory() = default;

  // When the access is complete. It was issued at `now`, and has left the port at `passed`.
  virtual double Complete(const Trace& trace, const Step& step, double now, double passed) = 0;
  // Of a scalar load that misses the scalar cache.
  virtual double ScalarLatency(const Step& step) = 0;
};

// One compute unit's way to memory: its L1 port, then what lies beyond, in order.
class MemoryPath {
 public:
  MemoryPath(const CoreTiming& core, OuterMemory& outer) : core_(&core), outer_(&outer) {}

  // Before this, too much is in flight for another access to issue.
  [[nodiscard]] Cycle OpensAt() const { return opens_at_; }

  // When the latest access has left the port.
  [[nodiscard]] Cycle SentAt() const { return static_cast<Cycle>(port_free_); }

  // Returns when the access completes.
  Cycle Access(Cycle now, const Trace& trace, const Step& step);
  // `is_warm` if an earlier workgroup has left the kernel's arguments in the scalar cache.
  [[nodiscard]] Cycle ScalarAccess(Cycle now, const Step& step, bool is_warm) const;

 private:
  struct InFlight {
    Cycle done;
    uint32_t bytes;
  };

  const CoreTiming* core_;
  OuterMemory* outer_;
  double port_free_ = 0;
  Cycle last_done_ = 0;
  Cycle opens_at_ = 0;
  std::deque<InFlight> in_flight_;
  int64_t bytes_in_flight_ = 0;
};

}  // namespace lockstep::sim
