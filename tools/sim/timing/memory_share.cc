#include "tools/sim/timing/memory_share.h"

#include <algorithm>
#include <cmath>

namespace lockstep::sim {

MemoryCycles::MemoryCycles(const Device& device, const MemoryTiming& memory, double megahertz)
    : compute_units(device.compute_units),
      xcds(device.xcds),
      l1_hit(memory.l1_hit_ns * megahertz / 1000),
      write(memory.write_ns * megahertz / 1000),
      l2_hit(memory.l2_hit_ns * megahertz / 1000),
      l2_miss(memory.l2_miss_ns * megahertz / 1000),
      crowding(memory.crowding_ns * megahertz / 1000),
      l2_cost(1 / memory.l2_bytes_per_cycle),
      fabric_cost(megahertz / 1000 / memory.fabric_bytes_per_ns),
      hbm_cost(megahertz / 1000 / memory.hbm_bytes_per_ns) {}

double MemoryCycles::ReadLatency(double l2_miss_share, double contenders) const {
  return std::lerp(l2_hit, l2_miss, l2_miss_share) +
         (crowding * std::min(1.0, contenders / compute_units));
}

MemoryShare::MemoryShare(const MemoryCycles& memory, const ReadSources& sources, int load,
                         double contenders)
    : memory_(memory), read_latency_(memory.ReadLatency(sources.beyond_l2, contenders)) {
  const double units = contenders / load;
  const double units_of_xcd = std::max(1.0, units / memory.xcds);
  const double l2 = units_of_xcd * memory.l2_cost;
  const double fabric = units_of_xcd * memory.fabric_cost;
  const double hbm = units * memory.hbm_cost;
  read_cost_ = std::max({l2, fabric * sources.beyond_l2, hbm * sources.hbm});
  write_cost_ = std::max({l2, fabric, hbm});
}

double MemoryShare::Complete(const Trace& /*trace*/, const Step& step, double now, double passed) {
  if (step.l2_bytes == 0) return passed + memory_.l1_hit;
  free_ = std::max(free_, now) + (step.l2_bytes * (step.is_write ? write_cost_ : read_cost_));
  return std::max(passed, free_) + (step.is_write ? memory_.write : read_latency_);
}

}  // namespace lockstep::sim
