// Checks the tensors of attention calls.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/attention.h"
#include "common/ops/attention/config.h"
#include "common/runtime/overlap.h"

namespace lockstep {

template <typename... Parts>
absl::Status InvalidField(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

struct Count {
  const char* name;
  int64_t value;
  int64_t least = 0;
  int64_t most = kMaxAttentionTokens;
};

absl::Status CheckCounts(std::initializer_list<Count> counts);
absl::Status CheckAlignment(const char* name, const void* data, int bytes);

struct HeadsExtents {
  int64_t outer = 1;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t channels = 0;
};

// A tensor as it lies in memory.
class StoredHeads {
 public:
  StoredHeads() = default;
  template <typename Element>
  StoredHeads(const char* name, const Heads<Element>& heads, const HeadsExtents& extents,
              int element_bytes)
      : name_(name),
        heads_{heads.data, heads.token_stride, heads.head_stride, heads.outer_stride},
        extents_(extents),
        element_bytes_(element_bytes) {}

  // Null passes.
  absl::Status CheckAsInput() const;
  absl::Status CheckAsOutput() const;

  // The rest is for tensors that have passed.
  bool IsEmpty() const;
  // Whether every vector starts on a multiple of `bytes`.
  bool IsAligned(int bytes) const;
  // Also counts the strides that the call never takes.
  bool IsAlignedAtAnyExtent(int bytes) const;
  // `outer` is the field of HeadsParams that takes the outer stride.
  HeadsParams Params(int64_t HeadsParams::* outer) const;
  Footprint AsInput() const;
  Footprint AsOutput() const;
  // Refuses the first that has elements but no address.
  static absl::Status CheckPresent(std::initializer_list<const StoredHeads*> tensors);

 private:
  struct Axis {
    const char* name;
    int64_t stride;
    int64_t extent;
  };
  std::array<Axis, 3> Axes() const;
  // Those with more than one entry come first, by rising stride.
  std::array<Axis, 3> SortedAxes() const;
  uintptr_t Address() const { return reinterpret_cast<uintptr_t>(heads_.data); }

  const char* name_ = "";
  InputHeads heads_;
  HeadsExtents extents_;
  int element_bytes_ = 1;
};

}  // namespace lockstep
