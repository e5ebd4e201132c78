#include "common/attention_tensor.h"

#include <algorithm>
#include <utility>

#include "common/status_macros.h"

namespace lockstep {
namespace {

// No GPU addresses more, and byte offsets below it cannot overflow.
constexpr int64_t kMaxSpanBytes = int64_t{1} << 47;

}  // namespace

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

bool StoredHeads::HoldsStartOf(const StoredHeads& other) const {
  if (IsEmpty() || other.IsEmpty() || other.Address() < Address()) return false;
  auto offset = static_cast<int64_t>((other.Address() - Address()) / element_bytes_);
  const std::array<Axis, 3> axes = SortedAxes();
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->stride > 0)
      offset -= std::min(offset / axis->stride, axis->extent - 1) * axis->stride;
  }
  return offset < extents_.channels;
}

absl::Status StoredHeads::CheckPointers(std::span<const StoredHeads> inputs,
                                        std::span<const StoredHeads> outputs) {
  for (const std::span<const StoredHeads> tensors : {inputs, outputs}) {
    for (const StoredHeads& tensor : tensors) {
      if (!tensor.IsEmpty() && tensor.Address() == 0) return InvalidField(tensor.name_, " is null");
      for (const StoredHeads& output : outputs) {
        if (&output != &tensor && (output.HoldsStartOf(tensor) || tensor.HoldsStartOf(output))) {
          return InvalidField(output.name_, " overlaps ", tensor.name_);
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
