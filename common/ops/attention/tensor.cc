#include "common/ops/attention/tensor.h"

#include <algorithm>
#include <utility>

#include "common/runtime/status_macros.h"

namespace lockstep {

absl::Status CheckCounts(std::initializer_list<Count> counts) {
  for (const auto& [name, value, least, most] : counts) {
    if (value < least) return InvalidField(name, " = ", value, " is less than ", least);
    if (value > most) return InvalidField(name, " = ", value, " is above the limit of ", most);
  }
  return absl::OkStatus();
}

absl::Status CheckAlignment(const char* name, const void* data, int bytes) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  if (address % bytes == 0) return absl::OkStatus();
  return InvalidField(name, " = 0x", absl::Hex(address), " is not aligned to ", bytes, " bytes");
}

std::array<StoredHeads::Axis, 3> StoredHeads::Axes() const {
  return {{{"token_stride", heads_.token_stride, extents_.tokens},
           {"head_stride", heads_.head_stride, extents_.heads},
           {"outer_stride", heads_.outer_stride, extents_.outer}}};
}

std::array<StoredHeads::Axis, 3> StoredHeads::SortedAxes() const {
  std::array<Axis, 3> axes = Axes();
  std::ranges::sort(axes, {},
                    [](const Axis& axis) { return std::pair(axis.extent <= 1, axis.stride); });
  return axes;
}

bool StoredHeads::IsEmpty() const {
  return extents_.outer == 0 || extents_.tokens == 0 || extents_.heads == 0;
}

absl::Status StoredHeads::CheckAsInput() const {
  for (const auto& [axis, stride, extent] : Axes()) {
    if (stride < 0) return InvalidField(name_, ".", axis, " = ", stride, " is negative");
    if (extent > 1 && stride > kMaxSpanBytes / element_bytes_ / extent) {
      return InvalidField(name_, ".", axis, " = ", stride, " makes ", name_,
                          " span more than 2^47 bytes");
    }
  }
  return CheckAlignment(name_, heads_.data, element_bytes_);
}

absl::Status StoredHeads::CheckAsOutput() const {
  LOCKSTEP_RETURN_IF_ERROR(CheckAsInput());
  if (IsEmpty()) return absl::OkStatus();
  int64_t span = extents_.channels;
  for (const auto& [axis, stride, extent] : SortedAxes()) {
    if (extent == 1) break;
    if (stride < span) {
      return InvalidField(name_, ".", axis, " = ", stride, " makes ", name_,
                          " overlap itself; it must be at least ", span);
    }
    span += (extent - 1) * stride;
  }
  return absl::OkStatus();
}

bool StoredHeads::IsAligned(int bytes) const {
  return Address() % bytes == 0 && std::ranges::all_of(Axes(), [&](const Axis& axis) {
           return axis.extent <= 1 || axis.stride * element_bytes_ % bytes == 0;
         });
}

bool StoredHeads::IsAlignedAtAnyExtent(int bytes) const {
  return Address() % bytes == 0 && std::ranges::all_of(Axes(), [&](const Axis& axis) {
           return axis.stride % (bytes / element_bytes_) == 0;
         });
}

HeadsParams StoredHeads::Params(int64_t HeadsParams::* outer) const {
  // Without a second entry a stride means nothing, and must not slow or stop the call.
  const auto bytes = [&](const Axis& axis) {
    return (axis.extent > 1 ? axis.stride : extents_.channels) * element_bytes_;
  };
  const auto [tokens, heads, outers] = Axes();
  HeadsParams params = {.data = static_cast<char*>(const_cast<void*>(heads_.data)),
                        .token = bytes(tokens),
                        .head = bytes(heads)};
  params.*outer = outers.extent > 1 ? bytes(outers) : 0;
  return params;
}

Footprint StoredHeads::AsInput() const {
  Footprint footprint = {name_, heads_.data, extents_.channels * element_bytes_};
  std::ranges::transform(Axes(), footprint.axes.begin(), [&](const Axis& axis) {
    return Footprint::Axis{axis.extent, axis.extent > 1 ? axis.stride * element_bytes_ : 0};
  });
  return footprint;
}

Footprint StoredHeads::AsOutput() const {
  Footprint footprint = AsInput();
  footprint.is_output = true;
  return footprint;
}

absl::Status StoredHeads::CheckPresent(std::initializer_list<const StoredHeads*> tensors) {
  for (const StoredHeads* tensor : tensors) {
    if (!tensor->IsEmpty() && tensor->Address() == 0)
      return InvalidField(tensor->name_, " is null");
  }
  return absl::OkStatus();
}

}  // namespace lockstep
