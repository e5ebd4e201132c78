#include "tools/cli/run/custom_mask.h"

#include <algorithm>
#include <string>
#include <vector>

#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"

namespace lockstep::cli {
namespace {

using conformance::HostTensor;
using conformance::OtherTensor;
using conformance::Request;
using conformance::Shape;
using conformance::ShapeText;

constexpr const char* kMask = "custom_mask";
constexpr const char* kIndptr = "mask_indptr";
constexpr const char* kUseBool = "save a mask with an element for each query and key as BOOL";

// Where each request's share starts, and lastly the total.
struct Offsets {
  std::vector<int64_t> queries = {0};
  std::vector<int64_t> keys = {0};
  std::vector<int64_t> pairs = {0};
  std::vector<int64_t> bytes = {0};
};

absl::StatusOr<Offsets> OffsetsOf(std::span<const Request> requests) {
  Offsets offsets;
  for (const auto [queries, keys] : requests) {
    offsets.queries.push_back(offsets.queries.back() + queries);
    offsets.keys.push_back(offsets.keys.back() + keys);
    offsets.pairs.push_back(offsets.pairs.back() + queries * keys);
    offsets.bytes.push_back(offsets.bytes.back() + CeilDiv(queries * keys, 8));
    if (offsets.bytes.back() > INT32_MAX) return base::Invalid("a packed mask must be below 2 GiB");
  }
  return offsets;
}

absl::Status CheckIndptr(const CallFile& call, const Offsets& offsets) {
  if (!call.file.Has(kIndptr)) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int32_t> indptr, call.Indices(kIndptr));
  if (indptr.size() != offsets.bytes.size()) {
    return base::Invalid(kIndptr, " has ", indptr.size(), " entries, not ", offsets.bytes.size());
  }
  for (size_t i = 0; i < indptr.size(); ++i) {
    if (indptr[i] == offsets.bytes[i]) continue;
    return base::Invalid(kIndptr, "[", i, "] = ", indptr[i], ", expected ", offsets.bytes[i],
                         ": it counts packed bytes, ceil(queries x keys / 8) for each request");
  }
  return absl::OkStatus();
}

absl::StatusOr<HostTensor> AsPacked(const HostTensor& mask, const Offsets& offsets) {
  const Shape shape = {offsets.bytes.back()};
  if (mask.size() == 0 && shape[0] == 0) return HostTensor(DataType::kU8, shape);
  if (mask.type() != DataType::kU8 || mask.shape() != shape) {
    return base::Invalid(kMask, " is ", DataTypeName(mask.type()), ShapeText(mask.shape()),
                         ", but packed, the ", offsets.pairs.back(),
                         " pairs of a query and a key take u8", ShapeText(shape), "; ", kUseBool);
  }
  // With eight queries, a byte for each key is also the size of the packed mask.
  if (mask.size() == offsets.keys.back() && offsets.pairs.back() > offsets.keys.back() &&
      std::ranges::max(mask.bytes()) == 1) {
    return base::Invalid(kMask, " has a 0 or 1 for each key, so it may not be packed; ", kUseBool);
  }
  return mask;
}

// Whether the mask has a column for each key of every request. If not, the requests' masks follow
// each other without gaps.
absl::StatusOr<bool> IsBlockDiagonal(Shape shape, std::span<const Request> requests,
                                     const Offsets& offsets) {
  const std::string given = ShapeText(shape);
  // PyTorch's attention takes axes of 1 for the batch and the heads.
  while (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
  if (shape == Shape{offsets.pairs.back()}) return false;
  const Shape whole = {offsets.queries.back(), offsets.keys.back()};
  if (shape == whole) return true;
  if (shape.size() == 2 && shape[0] == whole[0] &&
      std::ranges::all_of(requests, [&](Request each) { return each.keys == shape[1]; })) {
    return false;
  }
  return base::Invalid(kMask, " is BOOL", given, ", expected [queries, keys] = ", ShapeText(whole),
                       ", or the requests' masks end to end in [", offsets.pairs.back(), "]");
}

absl::StatusOr<HostTensor> Pack(const OtherTensor& mask, std::span<const Request> requests,
                                const Offsets& offsets) {
  if (mask.bytes.empty() && offsets.pairs.back() == 0) return HostTensor(DataType::kU8, {0});
  if (mask.dtype != "BOOL") return base::Invalid(kMask, " is ", mask.dtype, "; ", kUseBool);
  LOCKSTEP_ASSIGN_OR_RETURN(const bool is_diagonal, IsBlockDiagonal(mask.shape, requests, offsets));
  HostTensor bits(DataType::kU8, {offsets.bytes.back()});
  for (size_t r = 0; r < requests.size(); ++r) {
    const auto [queries, keys] = requests[r];
    const int64_t columns = is_diagonal ? offsets.keys.back() : keys;
    const int64_t first = is_diagonal ? offsets.queries[r] * columns : offsets.pairs[r];
    for (int64_t element = 0; element < queries * columns; ++element) {
      if (mask.bytes[first + element] == 0) continue;
      const int64_t query = element / columns;
      const int64_t key = element % columns - (is_diagonal ? offsets.keys[r] : 0);
      if (key < 0 || key >= keys) {
        return base::Invalid(kMask, ShapeText({offsets.queries[r] + query, element % columns}),
                             " is true, but that key belongs to another request");
      }
      const int64_t pair = query * keys + key;
      bits.bytes()[offsets.bytes[r] + pair / 8] |= 1 << pair % 8;
    }
  }
  return bits;
}

}  // namespace

absl::StatusOr<PackedMask> ReadCustomMask(const CallFile& call, std::span<const Request> requests) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Offsets offsets, OffsetsOf(requests));
  PackedMask mask = {.indptr = {offsets.bytes.begin(), offsets.bytes.end()}};
  if (call.file.other_tensors.contains(kMask)) {
    LOCKSTEP_ASSIGN_OR_RETURN(mask.bits,
                              Pack(call.file.other_tensors.at(kMask), requests, offsets));
  } else {
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* given, FindTensor(call.file, kMask));
    LOCKSTEP_ASSIGN_OR_RETURN(mask.bits, AsPacked(*given, offsets));
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckIndptr(call, offsets));
  return mask;
}

}  // namespace lockstep::cli
