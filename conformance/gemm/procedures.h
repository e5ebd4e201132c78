// The ways in which a case puts a problem to a package.
#pragma once

#include "absl/status/status.h"
#include "conformance/gemm/problem.h"
#include "conformance/support/case.h"

namespace lockstep::conformance {

// One public call.
absl::Status CallOnce(const GemmProblem& problem, Trial& trial);

// The public call, then each other kernel of the chip that serves the problem. A small problem
// would never be given a large tile otherwise.
absl::Status CallEveryKernel(const GemmProblem& problem, Trial& trial);

// The first rows of A must give the same bits alone, whichever kernel the library chooses.
absl::Status TakeFewerRows(const GemmProblem& problem, Trial& trial);

// A call with an automatic split must make do with less workspace than it would like, or none.
absl::Status ShrinkWorkspace(const GemmProblem& problem, Trial& trial);

// Every call must give the bits of the first.
absl::Status CallRepeatedly(const GemmProblem& problem, Trial& trial, int calls);

// Captures the call, then replays it with new data, and new sizes of groups, on two streams in
// turn.
absl::Status ReplayGraph(const GemmProblem& problem, Trial& trial);

// Each option gives the right answer in the way that it asks for, or is refused as unimplemented.
absl::Status TryOptions(const GemmProblem& problem, Trial& trial);

// Each instruction shape and k_pack that TileLang has for bytes, with A, B, both or neither in its
// tiles and in every layout. It is honoured wherever TileLang offers it, and else may be refused.
absl::Status TryPreshuffledInstructions(const GemmProblem& problem, Trial& trial);

// The preshuffle routine puts B in the problem's tiles, and refuses bad arguments by name.
absl::Status ShuffleOnDevice(const GemmProblem& problem, Trial& trial);

// Each bad argument is refused by name, writes nothing, and leaves the next call working.
absl::Status TryBadArguments(const GemmProblem& problem, Trial& trial);

// Likewise for scales, tiles, batches and the workspace, from a split batch of MXFP4 with a bias.
absl::Status TryBadOptions(const GemmProblem& problem, Trial& trial);

// A, B and C are squares of side m, and the three blocks of columns of one matrix.
absl::Status InterleaveWithInputs(const GemmProblem& problem, Trial& trial);

// The query accepts every m up to the problem's.
absl::Status QueryEveryM(const GemmProblem& problem, Trial& trial);

// With dense operands of ones, every element is k. C is read in parts, so it may be huge.
absl::Status MultiplyOnes(const GemmProblem& problem, Trial& trial);

}  // namespace lockstep::conformance
