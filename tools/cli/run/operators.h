// The operators of `lockstep run`.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/operator.h"
#include "tools/cli/run/reader.h"

namespace lockstep::cli {

// One for each `op`. They make the call on the current device.
absl::StatusOr<CallResult> RunAsyncCopy(Reader& in, Numerics numerics);
absl::StatusOr<CallResult> RunPrefill(Reader& in, Numerics numerics);
absl::StatusOr<CallResult> RunMha(Reader& in, Numerics numerics);
absl::StatusOr<CallResult> RunMla(Reader& in, Numerics numerics);
absl::StatusOr<CallResult> RunMergeAttention(Reader& in, Numerics numerics);
absl::StatusOr<CallResult> RunGemm(Reader& in, Numerics numerics);
absl::StatusOr<CallResult> RunGdn(Reader& in, Numerics numerics);
absl::StatusOr<CallResult> RunGdnScan(Reader& in, Numerics numerics);

using Runner = absl::StatusOr<CallResult> (*)(Reader&, Numerics);

inline const std::map<std::string, Runner>& Runners() {
  static const std::map<std::string, Runner> runners = {{"async_copy", RunAsyncCopy},
                                                        {"gdn", RunGdn},
                                                        {"gdn_fwd_h", RunGdnScan},
                                                        {"gemm", RunGemm},
                                                        {"merge_attention", RunMergeAttention},
                                                        {"mha", RunMha},
                                                        {"mla", RunMla},
                                                        {"prefill", RunPrefill}};
  return runners;
}

}  // namespace lockstep::cli
