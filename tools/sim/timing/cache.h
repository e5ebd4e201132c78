#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tools/sim/timing/constants.h"

namespace lockstep::sim {

// A fully associative cache that evicts the line that it filled longest ago.
class Cache {
 public:
  explicit Cache(int64_t bytes) : capacity_(bytes / kCacheLineBytes) {}

  // Returns whether it hit.
  bool Access(uint64_t line) {
    if (!lines_.insert(line).second) return true;
    if (order_.size() < capacity_) {
      order_.push_back(line);
    } else {
      lines_.erase(std::exchange(order_[fills_ % capacity_], line));
    }
    ++fills_;
    return false;
  }

 private:
  size_t capacity_;
  size_t fills_ = 0;
  std::vector<uint64_t> order_;
  absl::flat_hash_set<uint64_t> lines_;
};

}  // namespace lockstep::sim
