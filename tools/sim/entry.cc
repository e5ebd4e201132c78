#include "tools/sim/entry.h"

#include <cstring>

namespace lockstep::sim {
namespace {

constexpr uint32_t kJunk = 0xFFC1FFC1;

void SetUserRegisters(const Dispatch& dispatch, Registers& registers) {
  const EntryState& entry = dispatch.kernel->entry;
  int next = 0;
  const auto add_pair = [&](bool enabled, uint64_t value) {
    if (!enabled) return;
    registers.scalar[next++] = value;
    registers.scalar[next++] = value >> 32;
  };
  add_pair(entry.dispatch_pointer, dispatch.packet_address);
  add_pair(entry.queue_pointer, 0);
  add_pair(entry.argument_pointer, dispatch.argument_address);
  add_pair(entry.dispatch_id, 0);
  for (int i = 0; i < entry.preloaded_dwords; ++i) {
    const uint64_t address = dispatch.argument_address + (4 * (entry.preload_offset_dwords + i));
    if (const Region* region = dispatch.memory->Find(address, 4)) {
      std::memcpy(&registers.scalar[next + i], region->At(address), 4);
    }
  }
}

void SetWorkgroupIdGfx9(const EntryState& entry, const Dim3& workgroup, Registers& registers) {
  int next = entry.user_sgprs;
  for (size_t axis = 0; axis < workgroup.size(); ++axis) {
    if (entry.workgroup_id[axis]) registers.scalar[next++] = workgroup[axis];
  }
}

// Without clusters, each workgroup counts as one.
void SetWorkgroupIdGfx1250(const Dispatch& dispatch, const Dim3& workgroup, int wave,
                           Registers& registers) {
  Dim3 cluster_id;
  uint32_t place_in_cluster = (Volume(dispatch.cluster) - 1) << 24;
  for (size_t axis = 0; axis < workgroup.size(); ++axis) {
    cluster_id[axis] = workgroup[axis] / dispatch.cluster[axis];
    place_in_cluster |= (workgroup[axis] % dispatch.cluster[axis]) << (4 * axis);
    place_in_cluster |= (dispatch.cluster[axis] - 1) << (12 + (4 * axis));
  }
  constexpr uint32_t kHasYAndZ = 1U << 30;
  uint32_t* ttmp = &registers.scalar[kFirstTtmp];
  ttmp[6] = place_in_cluster;
  ttmp[7] = cluster_id[1] | (cluster_id[2] << 16);
  ttmp[8] = (wave << 25) | kHasYAndZ;
  ttmp[9] = cluster_id[0];
  registers.cluster_id = Volume(dispatch.cluster) > 1 ? 1 : 0;
}

}  // namespace

Registers EntryRegisters(const Dispatch& dispatch, const Dim3& workgroup, int wave) {
  Registers registers;
  Lanes junk;
  junk.fill(kJunk);
  registers.scalar.fill(kJunk);
  registers.vector.assign(dispatch.kernel->vector_registers, junk);
  registers.mode = dispatch.kernel->entry.mode;
  SetUserRegisters(dispatch, registers);
  if (dispatch.device->arch == Arch::kGfx1250) {
    SetWorkgroupIdGfx1250(dispatch, workgroup, wave, registers);
  } else {
    SetWorkgroupIdGfx9(dispatch.kernel->entry, workgroup, registers);
  }

  const int wave_size = LimitsOf(dispatch.device->arch).wave_size;
  uint64_t exec = 0;
  for (int lane = 0; lane < wave_size; ++lane) {
    const uint64_t thread = (wave * wave_size) + lane;
    if (thread >= Volume(dispatch.block)) break;
    const Dim3 id = Unflatten(thread, dispatch.block);
    registers.vector[0][lane] = id[0] | (id[1] << 10) | (id[2] << 20);
    exec |= uint64_t{1} << lane;
  }
  registers.scalar[kExec] = exec;
  registers.scalar[kExec + 1] = exec >> 32;
  return registers;
}

uint32_t EntryOffset(const Dispatch& dispatch) {
  // The code before it loads the arguments for firmware that cannot preload them.
  constexpr uint32_t kAfterPreloadFallback = 256;
  const bool preloads = dispatch.kernel->entry.preloaded_dwords > 0;
  return preloads && dispatch.device->arch != Arch::kGfx1250 ? kAfterPreloadFallback : 0;
}

}  // namespace lockstep::sim
