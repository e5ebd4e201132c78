// The suite stores the tokens of attention in any order, among slots that nothing may touch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/attention/problem.h"
#include "conformance/support/operands.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

struct TokenSlots {
  // With `spare` unused slots before and after them.
  static TokenSlots InOrder(int64_t outer, int64_t tokens, int64_t spare = 0);

  // From [tokens, heads, channels] to what is stored. Unused slots become NaN.
  HostTensor Scatter(const HostTensor& tensor, const HeadsPlace& place) const;
  // The way back, for an output. Fails if an unused slot is no longer poison.
  absl::StatusOr<HostTensor> Gather(const Operands& operands, const std::string& name,
                                    const HeadsPlace& place) const;

  int64_t outer = 1;
  int64_t tokens = 0;
  std::vector<int64_t> slots;  // Of each token, among outer * tokens.
};

}  // namespace lockstep::conformance
