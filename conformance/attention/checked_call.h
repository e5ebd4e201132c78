// Attention on the device with the suite's data, whose results are held to the reference.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "conformance/attention/expected.h"
#include "conformance/attention/operands.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/reproducible.h"
#include "conformance/attention/slots.h"
#include "conformance/support/case.h"
#include "conformance/support/operands.h"

namespace lockstep::conformance {

// The LSE counts only if `actual` has one.
absl::Status ExpectSameBits(const AttentionOutputs& wanted, const AttentionOutputs& actual);

class CheckedAttention {
 public:
  // In the identical tier a call is reproducible, whatever the problem says.
  static absl::StatusOr<CheckedAttention> Create(const AttentionProblem& problem, Trial& trial);

  const AttentionArgs& args() const { return args_; }
  const ExpectedAttention& expected() const { return expected_; }

  // New inputs at the same addresses, with the requests in another order.
  absl::Status Refill(Trial& trial);
  // Waits for the device, holds the outputs to the reference, and poisons them for the next call.
  absl::StatusOr<AttentionOutputs> TakeResult(Trial& trial) const;
  absl::Status ExpectUntouched() const { return operands_.ExpectUntouched(); }

 private:
  absl::Status Fill(Trial& trial);

  AttentionProblem problem_;
  TokenSlots queries_;
  Operands operands_;
  AttentionArgs args_;
  ExpectedAttention expected_;
  std::optional<AttentionOutputs> reproducible_;
};

}  // namespace lockstep::conformance
