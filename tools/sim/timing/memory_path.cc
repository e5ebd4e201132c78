#include "tools/sim/timing/memory_path.h"

#include <algorithm>

namespace lockstep::sim {

Cycle MemoryPath::Access(Cycle now, const Step& step, bool holds_room) {
  const auto start = static_cast<double>(now);
  const uint32_t bytes = step.is_write ? step.l2_bytes : std::max(step.bytes, step.l2_bytes);
  port_free_ =
      std::max(port_free_, start) + (static_cast<double>(step.bytes) / core_.l1_bytes_per_cycle);
  double done = port_free_ + share_.l1_hit_latency;
  if (step.l2_bytes > 0) {
    share_free_ = std::max(share_free_, start) +
                  (step.l2_bytes *
                   (step.is_write ? share_.cycles_per_written_byte : share_.cycles_per_read_byte));
    done = std::max(port_free_, share_free_) +
           (step.is_write ? share_.write_latency : share_.l1_miss_latency);
  }
  last_done_ = std::max(last_done_, static_cast<Cycle>(done));
  if (!holds_room) return last_done_;

  in_flight_.push_back({last_done_, bytes});
  bytes_in_flight_ += bytes;
  while (bytes_in_flight_ >= core_.bytes_in_flight) {
    opens_at_ = in_flight_.front().done;
    bytes_in_flight_ -= in_flight_.front().bytes;
    in_flight_.pop_front();
  }
  return last_done_;
}

Cycle MemoryPath::ScalarAccess(Cycle now, const Step& step) const {
  return now +
         static_cast<Cycle>(step.l2_bytes > 0 ? share_.scalar_miss_latency : share_.l1_hit_latency);
}

}  // namespace lockstep::sim
