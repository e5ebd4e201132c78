// One case on one device: our library, and then its peers.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/operator.h"
#include "common/runtime/device.h"
#include "tools/bench/ops/operators.h"
#include "tools/bench/peers/sources.h"
#include "tools/bench/report.h"

namespace lockstep::bench {

struct Task {
  std::string Label() const;
  // A call that the library refuses gives a row with the reason. A wrong result is an error.
  absl::StatusOr<BenchRow> Run(const PeerSources& sources, const TimerOptions& for_ours,
                               TimerOptions for_peers) const;

  const Device* device;
  std::string op;
  BenchCase bench_case;
  Numerics numerics;
  std::string refusal;  // If it is known beforehand.
};

}  // namespace lockstep::bench
