#pragma once

#include <cstdint>
#include <deque>

#include "tools/sim/timing/constants.h"
#include "tools/sim/timing/trace.h"

namespace lockstep::sim {

using Cycle = int64_t;

// The memory system as one compute unit sees it while the others take their shares, in cycles.
struct MemoryShare {
  double l1_hit_latency = 0;
  double l1_miss_latency = 0;
  double write_latency = 0;
  double scalar_miss_latency = 0;
  double cycles_per_read_byte = 0;  // That misses L1.
  double cycles_per_written_byte = 0;
};

// One compute unit's way to memory: its L1 port, then its share of what lies beyond, in order.
class MemoryPath {
 public:
  MemoryPath(const CoreTiming& core, const MemoryShare& share) : core_(core), share_(share) {}

  // Before this, too much is in flight for another access to issue.
  [[nodiscard]] Cycle OpensAt() const { return opens_at_; }

  // Returns when the access completes. A tensor copy needs no room in L1.
  Cycle Access(Cycle now, const Step& step, bool holds_room);
  [[nodiscard]] Cycle ScalarAccess(Cycle now, const Step& step) const;

 private:
  struct InFlight {
    Cycle done;
    uint32_t bytes;
  };

  const CoreTiming& core_;
  MemoryShare share_;
  double port_free_ = 0;
  double share_free_ = 0;
  Cycle last_done_ = 0;
  Cycle opens_at_ = 0;
  std::deque<InFlight> in_flight_;
  int64_t bytes_in_flight_ = 0;
};

}  // namespace lockstep::sim
