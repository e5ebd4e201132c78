// Holds the outputs of a gated delta net's call to the float64 references.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "conformance/gdn/problem.h"
#include "conformance/support/expectation.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// What a call did not ask for is empty.
struct GdnOutputs {
  HostTensor values;  // o or v_new.
  HostTensor state;
  HostTensor h;
  HostTensor chunk_offsets;
  HostTensor checkpoints;  // If they have their own pool.

  friend bool operator==(const GdnOutputs&, const GdnOutputs&) = default;
};

// Checks every element, one head of one sequence at a time, and that what no sequence owns has
// stayed as it was. In every mode, sequences up to `longest_decode` must have reproducible bits.
absl::Status JudgeGdn(const GdnInputs& inputs, const GdnOutputs& outputs, int64_t longest_decode,
                      Accuracy& accuracy);

// flash-linear-attention's test: the RMS error, relative to the RMS of the token-by-token
// recurrence, is below 0.005, or 0.02 with a bf16 state.
absl::Status ExpectNearRecurrence(const char* name, std::span<const double> actual,
                                  std::span<const double> exact, DataType state_type);

}  // namespace lockstep::conformance
