// Calls that must be refused with a status that names the cause, and must write nothing.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "conformance/case.h"

namespace lockstep::conformance::attention {

template <typename Args>
struct Mistake {
  std::string naming;  // What the message must hold.
  std::function<void(Args&)> make;
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
};

absl::Status ExpectRefusal(const absl::Status& status, absl::StatusCode code,
                           const std::string& naming);

std::vector<Case> PrefillRefusals();
std::vector<Case> MhaRefusals();

}  // namespace lockstep::conformance::attention
