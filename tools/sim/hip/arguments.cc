#include "tools/sim/hip/arguments.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace lockstep::sim {
namespace {

constexpr size_t kLargestSegment = 1 << 16;
// Compilers widen scalar loads past the last argument, up to the segment's alignment in memory.
constexpr size_t kSegmentAlignment = 64;

void Put(std::string& bytes, size_t offset, size_t size, uint64_t value) {
  std::memcpy(&bytes[offset], &value, std::min(size, sizeof(value)));
}

bool IsHidden(const KernelArgument& argument) { return argument.kind.starts_with("hidden_"); }

uint64_t GridDimensions(const Dispatch& dispatch) {
  const auto is_used = [&](int axis) {
    return dispatch.grid[axis] > 1 || dispatch.block[axis] > 1;
  };
  return is_used(2) ? 3 : is_used(1) ? 2 : 1;
}

uint64_t HiddenValue(const Dispatch& dispatch, const std::string& kind) {
  const size_t axis = std::clamp(kind.back(), 'x', 'z') - 'x';
  if (kind.starts_with("hidden_block_count_")) return dispatch.grid[axis];
  if (kind.starts_with("hidden_group_size_")) return dispatch.block[axis];
  if (kind == "hidden_grid_dims") return GridDimensions(dispatch);
  if (kind == "hidden_dynamic_lds_size") return dispatch.lds_bytes - dispatch.kernel->lds_bytes;
  return 0;
}

absl::StatusOr<std::string_view> BufferOf(void** extra) {
  if (extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[1] == nullptr ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[3] == nullptr ||
      extra[4] != HIP_LAUNCH_PARAM_END) {
    return absl::InvalidArgumentError("`extra` must list the buffer, its size and the end");
  }
  const auto size = *static_cast<const size_t*>(extra[3]);
  if (size > kLargestSegment) return absl::InvalidArgumentError("over 64 KiB of arguments");
  return std::string_view(static_cast<const char*>(extra[1]), size);
}

}  // namespace

absl::StatusOr<std::string> PackArguments(const Dispatch& dispatch, void** parameters,
                                          void** extra) {
  if (parameters != nullptr && extra != nullptr) {
    return absl::InvalidArgumentError("arguments are passed both as parameters and as a buffer");
  }
  const absl::StatusOr<std::string_view> buffer =
      extra == nullptr ? std::string_view() : BufferOf(extra);
  if (!buffer.ok()) return buffer.status();
  auto size = std::max<size_t>(dispatch.kernel->argument_bytes, 1);
  for (const KernelArgument& argument : dispatch.kernel->arguments) {
    size = std::max<size_t>(size, argument.offset + argument.size);
  }
  std::string bytes((size + kSegmentAlignment - 1) / kSegmentAlignment * kSegmentAlignment, '\0');
  // Even from a buffer, the runtime copies only the arguments that the metadata lists.
  for (const KernelArgument& argument : dispatch.kernel->arguments) {
    if (IsHidden(argument)) {
      Put(bytes, argument.offset, argument.size, HiddenValue(dispatch, argument.kind));
    } else if (extra != nullptr) {
      // ROCm 6 would read past the buffer, and ROCm 7 would drop the whole argument.
      if (argument.offset + argument.size > buffer->size()) {
        return absl::InvalidArgumentError("the buffer ends before the kernel's arguments do");
      }
      buffer->copy(&bytes[argument.offset], argument.size, argument.offset);
    } else {
      if (parameters == nullptr || *parameters == nullptr) {
        return absl::InvalidArgumentError("an argument of the kernel is missing");
      }
      std::memcpy(&bytes[argument.offset], *parameters++, argument.size);
    }
  }
  return bytes;
}

std::string PackPacket(const Dispatch& dispatch) {
  std::string packet(64, '\0');
  Put(packet, 2, 2, GridDimensions(dispatch));
  for (size_t axis = 0; axis < dispatch.grid.size(); ++axis) {
    Put(packet, 4 + (2 * axis), 2, dispatch.block[axis]);
    Put(packet, 12 + (4 * axis), 4, uint64_t{dispatch.grid[axis]} * dispatch.block[axis]);
  }
  Put(packet, 24, 4, dispatch.kernel->scratch_bytes);
  Put(packet, 28, 4, dispatch.lds_bytes);
  Put(packet, 40, 8, dispatch.argument_address);
  return packet;
}

}  // namespace lockstep::sim
