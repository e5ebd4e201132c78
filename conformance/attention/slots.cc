#include "conformance/attention/slots.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "conformance/attention/operands.h"
#include "conformance/support/device_buffer.h"

namespace lockstep::conformance {
namespace {

// The bytes of one head in one slot.
std::span<uint8_t> VectorAt(HostTensor& stored, const HeadsPlace& place, int64_t slot,
                            int64_t head) {
  const auto [outer, tokens, heads, channels] = HeadsShape::Of(stored.shape(), place);
  const int64_t index = place.head_major ? (slot / tokens * heads + head) * tokens + slot % tokens
                                         : slot * heads + head;
  const int64_t bytes = channels * SizeOf(stored.type());
  return stored.bytes().subspan(index * bytes, bytes);
}

}  // namespace

TokenSlots TokenSlots::InOrder(int64_t outer, int64_t tokens, int64_t spare) {
  TokenSlots map = {outer, tokens + 2 * spare, std::vector<int64_t>(outer * tokens)};
  std::iota(map.slots.begin(), map.slots.end(), spare);
  return map;
}

HostTensor TokenSlots::Scatter(const HostTensor& tensor, const HeadsPlace& place) const {
  const int64_t heads = tensor.shape()[1];
  HostTensor stored(tensor.type(), HeadsShape{outer, tokens, heads, tensor.shape()[2]}.In(place));
  // Poison is a number in e4m3fnuz.
  std::ranges::fill(stored.bytes(), tensor.type() == DataType::kF8E4M3Fnuz ? 0x80 : kPoison);
  for (int64_t i = 0; i < std::ssize(slots) * heads; ++i) {
    const std::span<uint8_t> to = VectorAt(stored, place, slots[i / heads], i % heads);
    std::copy_n(&tensor.bytes()[i * to.size()], to.size(), to.begin());
  }
  return stored;
}

absl::StatusOr<HostTensor> TokenSlots::Gather(const Operands& operands, const std::string& name,
                                              const HeadsPlace& place) const {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor stored, operands.Read(name));
  if (!operands.views().Has(name)) return stored;
  const HeadsShape shape = HeadsShape::Of(stored.shape(), place);
  const int64_t heads = shape.heads;
  HostTensor tensor(stored.type(), {std::ssize(slots), heads, shape.channels});
  for (int64_t i = 0; i < std::ssize(slots) * heads; ++i) {
    const std::span<uint8_t> from = VectorAt(stored, place, slots[i / heads], i % heads);
    std::ranges::copy(from, &tensor.bytes()[i * from.size()]);
    std::ranges::fill(from, kPoison);
  }
  for (int64_t i = 0; i < outer * tokens * heads; ++i) {
    if (IsPoison(VectorAt(stored, place, i / heads, i % heads))) continue;
    return absl::DataLossError(
        absl::StrCat("token ", i / heads, " of an output was written, and should not have been"));
  }
  return tensor;
}

}  // namespace lockstep::conformance
