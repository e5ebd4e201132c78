#include "tools/sim/timing/memory_path.h"

#include <algorithm>

namespace lockstep::sim {

Cycle MemoryPath::Access(Cycle now, const Trace& trace, const Step& step) {
  const auto start = static_cast<double>(now);
  port_free_ =
      std::max(port_free_, start) + (static_cast<double>(step.bytes) / core_->l1_bytes_per_cycle);
  last_done_ =
      std::max(last_done_, static_cast<Cycle>(outer_->Complete(trace, step, start, port_free_)));

  const uint32_t bytes = step.is_write ? step.l2_bytes : std::max(step.bytes, step.l2_bytes);
  in_flight_.push_back({last_done_, bytes});
  bytes_in_flight_ += bytes;
  while (bytes_in_flight_ >= core_->bytes_in_flight) {
    opens_at_ = in_flight_.front().done;
    bytes_in_flight_ -= in_flight_.front().bytes;
    in_flight_.pop_front();
  }
  return last_done_;
}

Cycle MemoryPath::ScalarAccess(Cycle now, const Step& step, bool is_warm) const {
  const bool hits = step.l2_bytes == 0 || (is_warm && step.reads_arguments);
  return now + (hits ? core_->scalar_hit : static_cast<Cycle>(outer_->ScalarLatency(step)));
}

}  // namespace lockstep::sim
