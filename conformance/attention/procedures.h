// What a case can do with a problem. Each holds every output that it gets to the reference.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "conformance/attention/problem.h"
#include "conformance/support/case.h"

namespace lockstep::conformance::attention {

using Procedure = ProcedureOf<AttentionProblem>;
using Edit = std::function<void(AttentionInputs&)>;
using Problems = std::vector<AttentionProblem>;

// Has the call claim rows enough to fill a chip. Only then does reproducible mode give a long
// request to its kernel for prompts.
void ClaimManyRows(AttentionProblem& problem);

// A case of the bounded tier, which applies the procedure to each problem.
Case MakeCase(std::string name, Procedure procedure, Problems problems);

// The public call, after the index arrays have passed their validation.
absl::Status CallOnce(const AttentionProblem& problem, Trial& trial);
// That, and then each other kernel of the chip that serves the problem.
absl::Status CallEveryKernel(const AttentionProblem& problem, Trial& trial);
// Every call must give the same bits.
Procedure CallRepeatedly(int calls);
// With `parts` of 0, the library must choose to split the keys.
absl::Status ExpectSplit(const AttentionProblem& problem, Trial& trial);
// Captures the call, and replays it on two streams with new data and the requests in a new order.
absl::Status ReplayGraph(const AttentionProblem& problem, Trial& trial);
// A causal request must have the same bits alone, among others, in pages, with only its last query,
// and with so many more tokens after it, from every kernel that the library could choose.
Procedure ChangeNeighbours(int64_t more_tokens);
// A reproducible causal request must have the same bits as a prompt and as a decode, each with and
// without a workspace. Each of those must launch the kernels that it stands for.
absl::Status ChangePlan(const AttentionProblem& problem, Trial& trial);
// A reproducible call with the workspace that it asks for, and then with ever less.
absl::Status ShrinkWorkspace(const AttentionProblem& problem, Trial& trial);
// Runs every kernel before and after the edit. What stays finite must keep its bits; in
// reproducible mode, where a poisoned value sends its whole vector to FMAs, each such row must.
Procedure PoisonKeys(Edit poison);
// Every kernel's output must be finite wherever that of reproducible mode is.
absl::Status FiniteLikeReproducible(const AttentionProblem& problem, Trial& trial);
// Puts the worst absolute error of o in the report, beside another kernel's, and limits it.
Procedure ReportWorstError(double upstream, double limit);

}  // namespace lockstep::conformance::attention
