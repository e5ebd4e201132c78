// The memory system as one compute unit sees it while others take their shares.
#pragma once

#include "tools/sim/device.h"
#include "tools/sim/timing/constants.h"
#include "tools/sim/timing/memory_path.h"

namespace lockstep::sim {

// The memory system at one clock, in cycles.
struct MemoryCycles {
  MemoryCycles(const Device& device, const MemoryTiming& memory, double megahertz);

  // Of a read that misses L1, while that many workgroups contend for memory.
  [[nodiscard]] double ReadLatency(double l2_miss_share, double contenders) const;

  int compute_units;
  int xcds;
  double l1_hit;
  double write;
  double l2_hit;
  double l2_miss;
  double crowding;
  // For each byte, of one XCD's L2 and fabric, and of all HBM.
  double l2_cost;
  double fabric_cost;
  double hbm_cost;
};

// Where the reads that miss L1 are served, as shares of them.
struct ReadSources {
  double beyond_l2 = 0;
  double hbm = 0;
};

class MemoryShare : public OuterMemory {
 public:
  // The unit runs `load` of the `contenders` workgroups that contend for memory.
  MemoryShare(const MemoryCycles& memory, const ReadSources& sources, int load, double contenders);

  double Complete(const Trace& trace, const Step& step, double now, double passed) override;
  double ScalarLatency(const Step& /*step*/) override { return memory_.l2_miss; }

  // How long the workgroup's bytes alone would take.
  [[nodiscard]] double TransferCycles(const Trace& trace) const {
    return (trace.l2_read_bytes * read_cost_) + (trace.written_bytes * write_cost_);
  }

 private:
  MemoryCycles memory_;
  double read_latency_;
  double read_cost_;
  double write_cost_;
  double free_ = 0;
};

}  // namespace lockstep::sim
