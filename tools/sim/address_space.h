#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace lockstep::sim {

// One allocation, as the device and the host address it.
struct Region {
  uint64_t address = 0;
  uint64_t size = 0;
  uint8_t* data = nullptr;

  [[nodiscard]] bool Contains(uint64_t first, uint64_t bytes) const {
    return first - address < size && bytes <= size - (first - address);
  }
  [[nodiscard]] uint8_t* At(uint64_t first) const { return data + (first - address); }

  // The last copy may be cut short. Copies of whole pages share host memory until they are written.
  absl::Status FillRepeating(std::span<const uint8_t> pattern) const;
};

// Device memory. Allocations are exact to the byte and far apart, and a page costs host memory
// only once it is written. Lookups may run concurrently with each other, but not with changes.
class AddressSpace {
 public:
  AddressSpace() = default;
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;
  ~AddressSpace();

  // New memory reads as zeros.
  absl::StatusOr<Region> Allocate(uint64_t bytes);
  absl::StatusOr<Region> AllocateAt(uint64_t address, uint64_t bytes);

  // False if no allocation starts there.
  bool Free(uint64_t address);

  // The allocation that holds all of the range, or null.
  [[nodiscard]] const Region* Find(uint64_t address, uint64_t bytes) const;

  // Says where a range that Find refused lies, relative to the nearest allocation.
  [[nodiscard]] std::string DescribeMiss(uint64_t address, uint64_t bytes) const;

 private:
  std::map<uint64_t, Region> regions_;
  uint64_t cursor_ = 0;
};

}  // namespace lockstep::sim
