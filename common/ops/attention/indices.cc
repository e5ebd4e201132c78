// Checks the contents of the index arrays of prefill and MHA.
#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/mha.h"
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
  LOCKSTEP_RETURN_IF_ERROR(DescribeCall(args).status());
  if (args.requests == 0) return absl::OkStatus();
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Lengths queries,
      RaggedLengths("qo_indptr", args.qo_indptr, args.requests, {"total_q", args.total_q},
                    {"max_q_len", args.max_q_len.value_or(kMaxAttentionTokens)}, stream));
  const Limit longest = {"max_kv_len", args.max_kv_len.value_or(kMaxAttentionTokens)};
  LOCKSTEP_ASSIGN_OR_RETURN(const Lengths keys,
                            args.page_table
                                ? PagedLengths(args, longest, stream)
                                : RaggedLengths("kv_indptr", args.kv_indptr, args.requests,
                                                {"total_kv", args.total_kv}, longest, stream));
  return args.custom_mask ? CheckMask(*args.custom_mask, queries, keys, stream) : absl::OkStatus();
}

absl::Status CheckIndices(const MhaArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(DescribeCall(args).status());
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

}  // namespace

absl::Status ValidatePrefillIndices(const PrefillArgs& args, hipStream_t stream) {
  return Within(OperatorName(args), CheckIndices(args, stream));
}

absl::Status ValidateMhaIndices(const MhaArgs& args, hipStream_t stream) {
  return Within(OperatorName(args), CheckIndices(args, stream));
}

}  // namespace lockstep
