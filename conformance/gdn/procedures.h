// The ways in which a case of the gated delta net can exercise a problem. Each checks at least one
// call against the references.
#pragma once

#include "absl/status/status.h"
#include "conformance/gdn/problem.h"
#include "conformance/support/case.h"

namespace lockstep::conformance::gdn_cases {

absl::Status CallOnce(const GdnProblem& problem, Trial& trial);
// Every value_slice must give the same bits.
absl::Status CallEverySlice(const GdnProblem& problem, Trial& trial);
absl::Status CallRepeatedly(const GdnProblem& problem, Trial& trial, int calls);
// Captures the call, and replays it with new data on two streams.
absl::Status ReplayGraph(const GdnProblem& problem, Trial& trial, int replays);

// The problem has one sequence. Cuts it after `first` tokens, and passes the state on.
absl::Status Resume(const GdnProblem& problem, Trial& trial, int64_t first);
// The problem has one sequence, and one checkpoint in a pool of its own. A call that starts from
// there must give the same bits.
absl::Status ResumeAtCheckpoint(const GdnProblem& problem, Trial& trial);
// The problem has no initial state. Its second sequence must give the same bits alone, and as the
// start of a longer one.
absl::Status VaryNeighbours(const GdnProblem& problem, Trial& trial);
// The problem has one sequence and one head. A NaN or an infinity in any input of that token must
// change no bit of an earlier output, and show in the token's own.
absl::Status SpoilToken(const GdnProblem& problem, Trial& trial, int64_t token);

// The method must follow the work and the number of compute units, and the workspace the tokens.
absl::Status CheckPlans(const GdnProblem& problem, Trial& trial);
// The library would split the problem's sequence, but must also manage with less workspace.
absl::Status CallWithoutRoomToSplit(const GdnProblem& problem, Trial& trial);

// For these, the problem updates a pool in place, which each refusal must leave as it is.
absl::Status TryUnsupported(const GdnProblem& problem, Trial& trial);
absl::Status TryBadArguments(const GdnProblem& problem, Trial& trial);
// The problem has 100 tokens in three sequences, and a pool of four slots.
absl::Status TryBadIndices(const GdnProblem& problem, Trial& trial);
// For these, it has all gates, and two sequences in slots 0 and 1 of six, with two checkpoints
// each.
absl::Status TryBadServingOptions(const GdnProblem& problem, Trial& trial);
absl::Status TryBadCheckpoints(const GdnProblem& problem, Trial& trial);

}  // namespace lockstep::conformance::gdn_cases
