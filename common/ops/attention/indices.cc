// Checks the contents of the index arrays of prefill, MHA and MLA.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/mha.h"
#include "common/mla.h"
#include "common/ops/attention/call.h"
#include "common/ops/attention/tensor.h"
#include "common/prefill.h"
#include "common/runtime/index_array.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

using Indices = std::vector<int32_t>;
using Lengths = std::vector<int64_t>;

// A field's name and value.
struct Limit {
  const char* name;
  int64_t value;
};

// Entries that never fall, from 0 or more up to `total` or less.
absl::StatusOr<Indices> DownloadIndptr(const char* name, const int32_t* data, int64_t requests,
                                       const Limit& total, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(Indices indptr, DownloadIndices(name, data, requests + 1, stream));
  for (int64_t i = 0; i <= requests; ++i) {
    if (indptr[i] < (i == 0 ? 0 : indptr[i - 1])) {
      return InvalidField(name, "[", i, "] = ", indptr[i],
                          i == 0 ? " is negative" : " is less than the entry before it");
    }
    if (indptr[i] > total.value) {
      return InvalidField(name, "[", i, "] = ", indptr[i], " is above ", total.name, " = ",
                          total.value);
    }
  }
  return indptr;
}

absl::Status CheckLengths(const char* name, const Lengths& lengths, const Limit& longest) {
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] <= longest.value) continue;
    return InvalidField(name, "[", i + 1, "] gives request ", i, " a length of ", lengths[i],
                        ", above ", longest.name, " = ", longest.value);
  }
  return absl::OkStatus();
}

absl::StatusOr<Lengths> RaggedLengths(const char* name, const int32_t* data, int64_t requests,
                                      const Limit& total, const Limit& longest,
                                      hipStream_t stream) {
  if (data == nullptr) return Lengths{total.value};
  LOCKSTEP_ASSIGN_OR_RETURN(const Indices indptr,
                            DownloadIndptr(name, data, requests, total, stream));
  Lengths lengths(requests);
  for (int64_t i = 0; i < requests; ++i) lengths[i] = indptr[i + 1] - indptr[i];
  LOCKSTEP_RETURN_IF_ERROR(CheckLengths(name, lengths, longest));
  return lengths;
}

absl::StatusOr<Lengths> PagedLengths(const PrefillArgs& args, const Limit& longest,
                                     hipStream_t stream) {
  const PageTable& table = *args.page_table;
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Indices indptr,
      DownloadIndptr("kv_indptr", args.kv_indptr, args.requests,
                     {"page_table.page_indices_size", table.page_indices_size}, stream));
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Indices pages,
      DownloadIndices("page_table.page_indices", table.page_indices, indptr.back(), stream));
  for (int64_t i = indptr.front(); i < indptr.back(); ++i) {
    if (pages[i] >= 0 && pages[i] < table.pages) continue;
    return InvalidField("page_table.page_indices[", i, "] = ", pages[i], " is not one of the ",
                        table.pages, " pages");
  }
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Indices last,
      DownloadIndices("page_table.last_page_len", table.last_page_len, args.requests, stream));
  Lengths lengths(args.requests);
  for (int64_t i = 0; i < args.requests; ++i) {
    const int64_t count = indptr[i + 1] - indptr[i];
    if (count == 0) continue;
    if (last[i] < 1 || last[i] > table.page_size) {
      return InvalidField("page_table.last_page_len[", i, "] = ", last[i], " is not from 1 to ",
                          table.page_size);
    }
    lengths[i] = (count - 1) * table.page_size + last[i];
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckLengths("kv_indptr", lengths, longest));
  return lengths;
}

// Only the entries that some query needs must name a page.
absl::StatusOr<Lengths> BlockLengths(const PrefillArgs& args, const Lengths& queries,
                                     const Limit& longest, hipStream_t stream) {
  const BlockTable& table = *args.block_table;
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Indices lengths,
      DownloadIndices("block_table.kv_lens", table.kv_lens, args.requests, stream));
  const int64_t size = table.width == 0 ? 0 : (args.requests - 1) * table.RowStride() + table.width;
  LOCKSTEP_ASSIGN_OR_RETURN(const Indices entries,
                            DownloadIndices("block_table.entries", table.entries, size, stream));
  for (int64_t i = 0; i < args.requests; ++i) {
    const int64_t most = std::min(longest.value, table.width * table.page_size);
    if (lengths[i] < 0 || lengths[i] > most) {
      return InvalidField("block_table.kv_lens[", i, "] = ", lengths[i], " is not from 0 to ", most,
                          most == longest.value ? ", which is max_kv_len" : ", which a row holds");
    }
    if (queries[i] == 0) continue;
    const int64_t unseen =
        args.window_left < 0
            ? 0
            : std::max<int64_t>(
                  0, lengths[i] - queries[i] - std::min(args.window_left, kMaxAttentionTokens));
    for (int64_t j = unseen / table.page_size; j < CeilDiv<int64_t>(lengths[i], table.page_size);
         ++j) {
      const int32_t page = entries[i * table.RowStride() + j];
      if (page >= 0 && page < table.pages) continue;
      return InvalidField("block_table.entries[", i, ", ", j, "] = ", page, " is not one of the ",
                          table.pages, " pages");
    }
  }
  return Lengths(lengths.begin(), lengths.end());
}

absl::StatusOr<Indices> DownloadBits(const char* name, const float* data, int64_t count,
                                     hipStream_t stream) {
  return DownloadIndices(name, reinterpret_cast<const int32_t*>(data), count, stream);
}

enum class Sign : uint8_t { kAny, kNotNegative, kNotZero };

absl::Status CheckScale(const char* name, const DeviceScale& scale, Sign sign,
                        const PrefillArgs& args, hipStream_t stream) {
  if (scale.data == nullptr) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(const Indices bits,
                            DownloadBits(name, scale.data, EntriesOf(scale, args), stream));
  for (int64_t request = 0; request < (scale.request_stride == 0 ? 1 : args.requests); ++request) {
    for (int64_t head = 0; head < args.kv_heads; ++head) {
      const auto value =
          std::bit_cast<float>(bits[request * scale.request_stride + head * scale.head_stride]);
      const char* const fault = !std::isfinite(value)                     ? "not finite"
                                : sign == Sign::kNotNegative && value < 0 ? "negative"
                                : sign == Sign::kNotZero && value == 0    ? "zero"
                                                                          : nullptr;
      if (fault == nullptr) continue;
      return InvalidField(name, "[", request, ", ", head, "] = ", value, " is ", fault);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFactors(const PrefillArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(
      CheckScale("q_descale", args.q_descale, Sign::kNotNegative, args, stream));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckScale("k_descale", args.k_descale, Sign::kNotNegative, args, stream));
  LOCKSTEP_RETURN_IF_ERROR(CheckScale("v_descale", args.v_descale, Sign::kAny, args, stream));
  LOCKSTEP_RETURN_IF_ERROR(CheckScale("o_descale", args.o_descale, Sign::kNotZero, args, stream));
  LOCKSTEP_ASSIGN_OR_RETURN(const Indices slopes,
                            DownloadBits("alibi_slopes", args.alibi_slopes, args.q_heads, stream));
  for (size_t head = 0; head < slopes.size(); ++head) {
    const auto slope = std::bit_cast<float>(slopes[head]);
    if (!std::isfinite(slope))
      return InvalidField("alibi_slopes[", head, "] = ", slope, " is not finite");
  }
  return absl::OkStatus();
}

absl::Status CheckMask(const CustomMask& mask, const Lengths& queries, const Lengths& keys,
                       hipStream_t stream) {
  const Limit bytes = {"custom_mask.bytes", mask.bytes};
  const char* name = mask.indptr != nullptr ? "custom_mask.indptr" : bytes.name;
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Lengths given,
      RaggedLengths(name, mask.indptr, std::ssize(queries), bytes, bytes, stream));
  for (size_t i = 0; i < queries.size(); ++i) {
    const int64_t needed = CeilDiv(queries[i] * keys[i], 8);
    if (given[i] >= needed) continue;
    return InvalidField(name, " gives request ", i, " ", given[i], " bytes, but its mask takes ",
                        needed);
  }
  return absl::OkStatus();
}

absl::Status CheckIndices(const PrefillArgs& args, hipStream_t stream) {
  if (args.requests == 0) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Lengths queries,
      RaggedLengths("qo_indptr", args.qo_indptr, args.requests, {"total_q", args.total_q},
                    {"max_q_len", args.max_q_len.value_or(kMaxAttentionTokens)}, stream));
  const Limit longest = {"max_kv_len", args.max_kv_len.value_or(kMaxAttentionTokens)};
  LOCKSTEP_ASSIGN_OR_RETURN(const Lengths keys,
                            args.block_table ? BlockLengths(args, queries, longest, stream)
                            : args.page_table
                                ? PagedLengths(args, longest, stream)
                                : RaggedLengths("kv_indptr", args.kv_indptr, args.requests,
                                                {"total_kv", args.total_kv}, longest, stream));
  LOCKSTEP_RETURN_IF_ERROR(CheckFactors(args, stream));
  return args.custom_mask ? CheckMask(*args.custom_mask, queries, keys, stream) : absl::OkStatus();
}

absl::Status CheckIndices(const MhaArgs& args, hipStream_t stream) {
  if (!args.packed || args.batch == 0) return absl::OkStatus();
  const PackedSequences& packed = *args.packed;
  LOCKSTEP_RETURN_IF_ERROR(RaggedLengths("packed.cu_seqlens_q", packed.cu_seqlens_q, args.batch,
                                         {"packed.total_q", packed.total_q}, {"q_len", args.q_len},
                                         stream)
                               .status());
  return RaggedLengths("packed.cu_seqlens_kv", packed.cu_seqlens_kv, args.batch,
                       {"packed.total_kv", packed.total_kv}, {"kv_len", args.kv_len}, stream)
      .status();
}

absl::Status CheckIndices(const MlaArgs& args, hipStream_t stream) {
  return CheckIndices(AsPrefill(args), stream);
}

template <typename Args>
absl::Status Validate(const Args& args, hipStream_t stream) {
  const absl::Status fields = DescribeCall(args).status();
  return Within(OperatorName(args), fields.ok() ? CheckIndices(args, stream) : fields);
}

}  // namespace

absl::Status ValidatePrefillIndices(const PrefillArgs& args, hipStream_t stream) {
  return Validate(args, stream);
}

absl::Status ValidateMhaIndices(const MhaArgs& args, hipStream_t stream) {
  return Validate(args, stream);
}

absl::Status ValidateMlaIndices(const MlaArgs& args, hipStream_t stream) {
  return Validate(args, stream);
}

}  // namespace lockstep
