// A tensor of attention on the device, whose tokens may lie in any order among unused ones.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "conformance/attention/problem.h"
#include "conformance/device_tensor.h"
#include "conformance/tensor.h"

namespace lockstep::conformance {

// Where each token of a host tensor is stored.
struct TokenMap {
  int64_t outer = 1;
  int64_t tokens = 0;
  std::vector<int64_t> slots;  // Among outer * tokens.

  // In order, with `spare` unused slots before and after them.
  static TokenMap InOrder(int64_t outer, int64_t tokens, int64_t spare = 0);
};

// Room that an address skips, which is allocated but never touched.
struct HeadsGaps {
  int64_t leading_tokens = 0;
  int64_t outer_spread = 1;  // Only every so many pages exist.
};

class DeviceHeads {
 public:
  DeviceHeads() = default;

  // It starts as poison.
  static absl::StatusOr<DeviceHeads> Create(DataType type, const TokenMap& map, int64_t heads,
                                            int64_t channels, const HeadsPlace& place,
                                            const HeadsGaps& gaps = {});

  template <typename Element>
  Heads<Element> As() const {
    return {static_cast<Element*>(heads_.data), heads_.token_stride, heads_.head_stride,
            heads_.outer_stride};
  }

  // `tensor` is [tokens, heads, channels]. Unused slots become NaN.
  absl::Status Write(const HostTensor& tensor, const TokenMap& map) const;
  // Fails if an unused slot is no longer poison, and leaves all of them poison.
  absl::StatusOr<HostTensor> Take(const TokenMap& map) const;

 private:
  DataType type_ = DataType::kF32;
  Shape shape_;
  DeviceTensor tensor_;
  OutputHeads heads_;
};

}  // namespace lockstep::conformance
