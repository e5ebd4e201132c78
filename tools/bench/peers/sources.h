// The places that peers come from, as the command line names them.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/device.h"
#include "tools/base/command.h"
#include "tools/bench/job/job.h"
#include "tools/bench/peers/aiter/checkout.h"
#include "tools/bench/peers/prebuilt/set.h"
#include "tools/bench/peers/triton/set.h"

namespace lockstep::bench {

class PeerSources {
 public:
  static std::vector<base::Flag> Flags();
  static absl::StatusOr<PeerSources> Open(const base::Arguments& arguments);

  // The peers that are worth timing on that problem.
  absl::StatusOr<std::vector<Contender>> For(const Problem& problem, const Device& device) const;

 private:
  std::optional<AiterCheckout> aiter_;
  std::optional<PrebuiltSet> prebuilt_;
  std::optional<TritonSet> triton_;
};

}  // namespace lockstep::bench
