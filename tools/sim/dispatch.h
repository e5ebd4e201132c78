#pragma once

#include <cstdint>
#include <span>

#include "tools/sim/address_space.h"
#include "tools/sim/code_object.h"
#include "tools/sim/device.h"
#include "tools/sim/program.h"
#include "tools/sim/waivers.h"

namespace lockstep::sim {

// The position of `index` in a box whose first dimension varies fastest.
constexpr Dim3 Unflatten(uint64_t index, const Dim3& box) {
  return {static_cast<uint32_t>(index % box[0]), static_cast<uint32_t>(index / box[0] % box[1]),
          static_cast<uint32_t>(index / box[0] / box[1])};
}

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
  Waivers waivers;

  [[nodiscard]] int WavesPerWorkgroup() const {
    const int wave_size = LimitsOf(device->arch).wave_size;
    return static_cast<int>((Volume(block) + wave_size - 1) / wave_size);
  }
  [[nodiscard]] uint64_t Clusters() const { return Volume(grid) / Volume(cluster); }
  // Workgroups are numbered in the order of dispatch: cluster by cluster, x fastest.
  [[nodiscard]] Dim3 WorkgroupId(uint64_t number) const {
    const Dim3 origin =
        Unflatten(number / Volume(cluster),
                  {grid[0] / cluster[0], grid[1] / cluster[1], grid[2] / cluster[2]});
    Dim3 id = Unflatten(number % Volume(cluster), cluster);
    for (size_t axis = 0; axis < id.size(); ++axis) id[axis] += origin[axis] * cluster[axis];
    return id;
  }
};

// A skipped comparison still gives an answer, the same in all active lanes.
enum class Skip : uint8_t { kNone, kPlain, kAsFalse, kAsTrue };

struct RunOptions {
  // The wave of a workgroup that gets to run first is the last one.
  bool reverse_waves = false;
  // A wave that runs more instructions than this is taken to loop for ever.
  uint64_t instruction_limit = uint64_t{1} << 27;
  // Each workgroup runs alone, as if the others were always in time: it leaves a polling loop after
  // one round, and no cluster barrier holds it up.
  bool is_sample = false;

  // The rest is for a quick survey of a launch, which computes nothing.
  // No matrix arithmetic, no stores to global memory, and no checks but those on bounds. A wave
  // ends quietly at the instruction limit.
  bool addresses_only = false;
  bool first_wave_only = false;
  // If not empty, says for each instruction of the program whether it is counted but not run.
  std::span<const Skip> skipped;
};

}  // namespace lockstep::sim
