#include "tools/bench/peers/sources.h"

#include "common/runtime/status_macros.h"

namespace lockstep::bench {

std::vector<base::Flag> PeerSources::Flags() {
  return {{"--peers", "AITER_CHECKOUT", "Where AITER's prebuilt kernels are."},
          {"--prebuilt", "DIRECTORY", "Further code objects, and the prebuilt.json for them."},
          {"--triton", "DIRECTORY", "What tools/triton/compile.sh --sweep wrote."}};
}

absl::StatusOr<PeerSources> PeerSources::Open(const base::Arguments& arguments) {
  PeerSources sources;
  if (arguments.Has("--peers")) {
    LOCKSTEP_ASSIGN_OR_RETURN(sources.aiter_, AiterCheckout::Open(arguments.Text("--peers")));
  }
  if (arguments.Has("--prebuilt")) {
    LOCKSTEP_ASSIGN_OR_RETURN(sources.prebuilt_, PrebuiltSet::Open(arguments.Text("--prebuilt")));
  }
  if (arguments.Has("--triton")) {
    LOCKSTEP_ASSIGN_OR_RETURN(sources.triton_, TritonSet::OpenSweep(arguments.Text("--triton")));
  }
  return sources;
}

absl::StatusOr<std::vector<Contender>> PeerSources::For(const Problem& problem,
                                                        const Device& device) const {
  std::vector<Contender> peers;
  // No source has such kernels, and they would take the problem for a plain product.
  const auto* const gemm = std::get_if<GemmProblem>(&problem);
  if (gemm != nullptr && (gemm->weights || !gemm->groups.empty())) return peers;
  if (aiter_) {
    LOCKSTEP_ASSIGN_OR_RETURN(peers,
                              aiter_->Shortlist(problem, *device.arch, device.compute_units));
  }
  if (prebuilt_) {
    LOCKSTEP_ASSIGN_OR_RETURN(const auto described, prebuilt_->Shortlist(problem, *device.arch));
    peers.insert(peers.end(), described.begin(), described.end());
  }
  if (triton_) {
    LOCKSTEP_ASSIGN_OR_RETURN(const auto sweep, triton_->Shortlist(problem, *device.arch));
    peers.insert(peers.end(), sweep.begin(), sweep.end());
  }
  return peers;
}

}  // namespace lockstep::bench
