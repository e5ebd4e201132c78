// Checks the contents of the index arrays of a grouped GEMM.
#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/gemm.h"
#include "common/ops/gemm/validate.h"
#include "common/runtime/index_array.h"
#include "common/runtime/status_macros.h"

namespace lockstep {

absl::Status ValidateGemmIndices(const GemmArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGemm(args));
  if (!args.groups) return absl::OkStatus();
  const GemmGroups& groups = *args.groups;
  if (groups.offsets == nullptr) return absl::InvalidArgumentError("GEMM: groups.offsets is null");
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::vector<int32_t> offsets,
      DownloadIndices("groups.offsets", groups.offsets, groups.count + 1, stream));
  for (int64_t i = 0; i <= groups.count; ++i) {
    const int32_t least = i == 0 ? 0 : offsets[i - 1];
    if (offsets[i] >= least && offsets[i] <= args.m) continue;
    return absl::InvalidArgumentError(absl::StrCat("GEMM: groups.offsets[", i, "] = ", offsets[i],
                                                   " is not from ", least, " to m = ", args.m));
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int32_t> rows,
                            DownloadIndices("groups.a_indices", groups.a_indices, args.m, stream));
  for (int64_t i = offsets.front(); i < offsets.back() && !rows.empty(); ++i) {
    if (rows[i] >= 0 && rows[i] < groups.a_rows) continue;
    return absl::InvalidArgumentError(absl::StrCat("GEMM: groups.a_indices[", i, "] = ", rows[i],
                                                   " is none of the ", groups.a_rows,
                                                   " rows of a"));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
