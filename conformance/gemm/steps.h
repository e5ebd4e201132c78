// The steps from which GEMM's procedures are made.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/gemm.h"
#include "conformance/gemm/checked_call.h"
#include "conformance/gemm/problem.h"
#include "conformance/support/case.h"

namespace lockstep::conformance {

// The kernel that the public call uses, which is noted as launched.
absl::StatusOr<std::string> NoteKernel(const GemmArgs& args, Trial& trial);

// A public call, whose result is checked.
absl::StatusOr<HostTensor> Call(const CheckedGemm& gemm, const GemmArgs& args, Trial& trial);
// The call as every chip makes it, so its output goes into the digest.
absl::StatusOr<HostTensor> PlainCall(const CheckedGemm& gemm, Trial& trial);
// Runs each kernel that serves the call, but for the one that the public call chooses, and then
// `check`.
absl::Status CallOtherKernels(const GemmArgs& args, Trial& trial,
                              const std::function<absl::Status()>& check);

absl::Status ExpectSameBits(const HostTensor& first, const HostTensor& again);

// The call must fail in this way, and so must its query, which ignores where pointers lead.
absl::Status ExpectRefusal(const CheckedGemm& gemm, const GemmArgs& args, const Package& package,
                           absl::StatusCode code, const std::string& naming);

// What the message must name, and how to spoil the arguments.
template <typename Args>
using Mistakes = std::vector<std::pair<std::string, void (*)(Args&)>>;

// Each is refused with that code, and the good call then works.
absl::Status ExpectRefusals(const GemmProblem& problem, const Mistakes<GemmArgs>& mistakes,
                            Trial& trial,
                            absl::StatusCode code = absl::StatusCode::kInvalidArgument);

}  // namespace lockstep::conformance
