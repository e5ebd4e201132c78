#pragma once

#include <cstdint>

#include "tools/sim/address_space.h"
#include "tools/sim/code_object.h"
#include "tools/sim/device.h"
#include "tools/sim/program.h"

namespace lockstep::sim {

// One launch of a kernel, with its arguments in device memory.
struct Dispatch {
  const Device* device = nullptr;
  const Kernel* kernel = nullptr;
  const Program* program = nullptr;
  const AddressSpace* memory = nullptr;
  uint64_t code_address = 0;
  uint64_t argument_address = 0;
  uint64_t packet_address = 0;
  Dim3 grid = {1, 1, 1};  // In workgroups.
  Dim3 block = {1, 1, 1};
  Dim3 cluster = {1, 1, 1};  // In workgroups.
  uint32_t lds_bytes = 0;    // Static and dynamic.

  [[nodiscard]] int WavesPerWorkgroup() const {
    const int wave_size = LimitsOf(device->arch).wave_size;
    return static_cast<int>((Volume(block) + wave_size - 1) / wave_size);
  }
  [[nodiscard]] uint64_t Clusters() const { return Volume(grid) / Volume(cluster); }
};

struct RunOptions {
  // The wave of a workgroup that gets to run first is the last one.
  bool reverse_waves = false;
  // For a pass that only wants the addresses of a launch: no matrix arithmetic, no stores to global
  // memory, and none of the checks but those on bounds.
  bool addresses_only = false;
  // A wave that runs more instructions than this is taken to loop for ever.
  uint64_t instruction_limit = uint64_t{1} << 27;
};

// The position of `index` in a box whose first dimension varies fastest.
constexpr Dim3 Unflatten(uint64_t index, const Dim3& box) {
  return {static_cast<uint32_t>(index % box[0]), static_cast<uint32_t>(index / box[0] % box[1]),
          static_cast<uint32_t>(index / box[0] / box[1])};
}

}  // namespace lockstep::sim
