#include "conformance/attention/device_heads.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "conformance/device_buffer.h"

namespace lockstep::conformance {

TokenMap TokenMap::InOrder(int64_t outer, int64_t tokens, int64_t spare) {
  TokenMap map = {outer, tokens + 2 * spare, std::vector<int64_t>(outer * tokens)};
  std::iota(map.slots.begin(), map.slots.end(), spare);
  return map;
}

absl::StatusOr<DeviceHeads> DeviceHeads::Create(DataType type, const TokenMap& map, int64_t heads,
                                                int64_t channels, const HeadsPlace& place,
                                                const HeadsGaps& gaps) {
  int64_t span = channels + place.pad;
  const auto next_stride = [&span](int64_t least, int64_t extent) {
    const int64_t stride = std::max(least, span);
    span = stride * std::max<int64_t>(extent, 1);
    return stride;
  };
  DeviceHeads result;
  OutputHeads& strides = result.heads_;
  if (place.head_major) strides.token_stride = next_stride(place.min_token_stride, map.tokens);
  strides.head_stride = next_stride(place.min_head_stride, heads);
  if (!place.head_major) strides.token_stride = next_stride(place.min_token_stride, map.tokens);
  strides.outer_stride = next_stride(place.min_outer_stride, map.outer);

  const int64_t leading = gaps.leading_tokens * strides.token_stride;
  result.type_ = type;
  result.shape_ = {map.outer, map.tokens, heads, channels};
  LOCKSTEP_ASSIGN_OR_RETURN(
      result.tensor_,
      DeviceTensor::Poisoned(type, result.shape_,
                             {.strides = {strides.outer_stride * gaps.outer_spread,
                                          strides.token_stride, strides.head_stride, 1},
                              .offset = place.offset + leading,
                              .straddles_4gib = place.straddles_4gib}));
  strides.data = static_cast<char*>(result.tensor_.data()) - leading * SizeOf(type);
  return result;
}

absl::Status DeviceHeads::Write(const HostTensor& tensor, const TokenMap& map) const {
  const int64_t token_bytes = shape_[2] * shape_[3] * SizeOf(type_);
  HostTensor stored(type_, shape_);
  // Poison is a number in e4m3fnuz.
  std::ranges::fill(stored.bytes(), type_ == DataType::kF8E4M3Fnuz ? 0x80 : kPoison);
  for (int64_t token = 0; token < std::ssize(map.slots); ++token) {
    std::copy_n(&tensor.bytes()[token * token_bytes], token_bytes,
                &stored.bytes()[map.slots[token] * token_bytes]);
  }
  return tensor_.Write(stored);
}

absl::StatusOr<HostTensor> DeviceHeads::Take(const TokenMap& map) const {
  const int64_t token_bytes = shape_[2] * shape_[3] * SizeOf(type_);
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor stored, tensor_.Read());
  LOCKSTEP_RETURN_IF_ERROR(tensor_.Poison());
  HostTensor tensor(type_, {std::ssize(map.slots), shape_[2], shape_[3]});
  for (int64_t token = 0; token < std::ssize(map.slots); ++token) {
    uint8_t* const slot = &stored.bytes()[map.slots[token] * token_bytes];
    std::copy_n(slot, token_bytes, &tensor.bytes()[token * token_bytes]);
    std::fill_n(slot, token_bytes, kPoison);
  }
  const auto stray =
      std::ranges::find_if(stored.bytes(), [](uint8_t byte) { return byte != kPoison; });
  if (stray == stored.bytes().end()) return tensor;
  return absl::DataLossError(absl::StrCat("token ", (stray - stored.bytes().begin()) / token_bytes,
                                          " of an output was written, and should not have been"));
}

}  // namespace lockstep::conformance
