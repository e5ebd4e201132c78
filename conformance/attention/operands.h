// How attention's operands lie on the device.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/mha.h"
#include "common/mla.h"
#include "common/prefill.h"
#include "conformance/attention/problem.h"
#include "conformance/support/operands.h"
#include "conformance/support/package.h"

namespace lockstep::conformance {

// The extents of a stored q, k, v, o or LSE.
struct HeadsShape {
  // From [outer,] tokens and heads in the order of `place`, then channels.
  static HeadsShape Of(const Shape& shape, const HeadsPlace& place);
  Shape In(const HeadsPlace& place) const;

  int64_t outer = 1;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t channels = 0;
};

// The inputs must be as they are stored. Operands have the names of docs/call-files.md, and the
// index arrays follow from the problem's requests.
void Upload(const AttentionProblem& problem, const AttentionInputs& stored, Operands& operands);
// All but the mask and the arrays that give lengths and pages.
void UploadTensors(const AttentionProblem& problem, const AttentionInputs& stored,
                   Operands& operands);
PrefillArgs PrefillArgsOf(const AttentionProblem& problem, const Views& at);
MhaArgs MhaArgsOf(const AttentionProblem& problem, const Views& at);
MlaArgs MlaArgsOf(const AttentionProblem& problem, const Views& at);

// With `accumulate`, the caller then writes the earlier result to "o" and "lse".
void Upload(const MergeProblem& problem, const HostTensor& part_o, const HostTensor& part_lse,
            Operands& operands);
MergeAttentionArgs ArgsOf(const MergeProblem& problem, const Views& at);

// For code that treats prefill, MHA and MLA alike.
using AttentionArgs = std::variant<PrefillArgs, MhaArgs, MlaArgs>;

AttentionArgs ArgsOf(const AttentionProblem& problem, const Views& at);
absl::Status Enqueue(const Package& package, const AttentionArgs& args, hipStream_t stream);
absl::StatusOr<KernelPlan> Query(const Package& package, const AttentionArgs& args);
absl::Status ValidateIndices(const AttentionArgs& args);

}  // namespace lockstep::conformance
