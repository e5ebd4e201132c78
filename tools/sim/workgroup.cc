#include "tools/sim/workgroup.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"

namespace lockstep::sim {

Workgroup::Workgroup(const Dispatch& dispatch, const RunOptions& options, const Dim3& id,
                     Barrier& cluster_barrier, Observer* observer)
    : dispatch_(dispatch),
      options_(options),
      id_(id),
      observer_(observer),
      running_waves_(options.first_wave_only ? 1 : dispatch.WavesPerWorkgroup()),
      barrier_(running_waves_),
      cluster_barrier_(cluster_barrier),
      progress_(running_waves_, {.published = std::vector<Tickets>(running_waves_)}),
      arriving_(running_waves_),
      lds_(dispatch.lds_bytes, 0xFF) {
  if (!options.addresses_only) {
    lds_order_.emplace(dispatch.device->arch, dispatch.lds_bytes, running_waves_);
  }
  for (int index = 0; index < running_waves_; ++index) waves_.emplace_back(*this, index);
}

bool Workgroup::Run() {
  bool progressed = false;
  for (bool is_first = true; is_first || FindWave(Wave::State::kReady); is_first = false) {
    for (size_t turn = 0; turn < waves_.size(); ++turn) {
      Wave& wave = waves_[options_.reverse_waves ? waves_.size() - 1 - turn : turn];
      if (!is_first && wave.GetState() == Wave::State::kPolling) continue;
      try {
        progressed |= wave.Run();
      } catch (const Fault& fault) {
        throw Diagnose(wave, fault);
      }
    }
  }
  return progressed;
}

const Wave* Workgroup::FindWave(Wave::State state) const {
  const auto found = std::ranges::find(waves_, state, &Wave::GetState);
  return found == waves_.end() ? nullptr : &*found;
}

Diagnosis Workgroup::Diagnose(const Wave& wave, const Fault& fault) const {
  return {absl::StrCat(std::string(RuleName(fault.rule)), ": ", fault.detail, "\n  in kernel ",
                       dispatch_.kernel->name, " on ", std::string(ArchName(wave.GetArch())), ", ",
                       Describe(wave.Current()), "\n  workgroup (", absl::StrJoin(id_, ", "),
                       "), wave ", wave.Index(), ", ",
                       fault.lane == kWholeWave ? "all lanes" : absl::StrCat("lane ", fault.lane))};
}

void Workgroup::Signal(BarrierScope scope, int wave, const Tickets& done) {
  if (scope == BarrierScope::kCluster) {
    if (cluster_signalled_++ > cluster_barrier_.Completions()) {
      Raise(Rule::kUndefined, "the workgroup signals the cluster barrier twice in one round");
    }
    cluster_barrier_.Arrive();
    return;
  }
  BarrierProgress& progress = progress_[wave];
  if (progress.signalled++ > progress.passed) {
    Raise(Rule::kUndefined, "the wave signals the barrier again without having waited for it");
  }
  arriving_[wave] = done;
  if (barrier_.Arrive()) completed_ = arriving_;
}

bool Workgroup::Pass(BarrierScope scope, int wave) {
  BarrierProgress& progress = progress_[wave];
  const bool is_cluster = scope == BarrierScope::kCluster;
  if (is_cluster && options_.is_sample) return true;
  uint64_t& passed = is_cluster ? progress.cluster_passed : progress.passed;
  const uint64_t completions = (is_cluster ? cluster_barrier_ : barrier_).Completions();
  if (passed == completions) return false;
  passed = completions;
  if (!is_cluster) progress.published = completed_;
  return true;
}

void Workgroup::Leave(int wave, const Tickets& done) {
  if (progress_[wave].signalled > progress_[wave].passed && !options_.addresses_only) {
    Raise(Rule::kUndefined, "the wave ends between a barrier's signal and its wait");
  }
  arriving_[wave] = done;
  if (barrier_.Leave(/*has_arrived=*/false)) completed_ = arriving_;
  if (--running_waves_ == 0) {
    cluster_barrier_.Leave(cluster_signalled_ > cluster_barrier_.Completions());
  }
}

void Workgroup::BeginLdsAccess(const Instruction& instruction, int wave, const Counters& counters) {
  if (!lds_order_) return;
  lds_order_->Begin({.instruction = &instruction,
                     .wave = wave,
                     .counters = &counters,
                     .published = progress_[wave].published,
                     .may_overwrite_early = dispatch_.waivers.early_overwrites});
}

void Workgroup::CheckLdsBounds(int lane, uint32_t address, uint32_t bytes) const {
  if (uint64_t{address} + bytes <= lds_.size()) return;
  RaiseAtLane(Rule::kLdsBounds, lane, bytes, " bytes at ", address, " are outside the ",
              lds_.size(), " bytes of the workgroup");
}

const uint8_t* Workgroup::ReadLds(int lane, uint32_t address, uint32_t bytes) {
  CheckLdsBounds(lane, address, bytes);
  if (lds_order_) lds_order_->Read(lane, address, bytes);
  return &lds_[address];
}

void Workgroup::WriteLds(int lane, uint32_t address, uint32_t bytes, const void* data) {
  CheckLdsBounds(lane, address, bytes);
  if (lds_order_) {
    lds_order_->Write(lane, address, bytes, std::memcmp(&lds_[address], data, bytes) != 0);
  }
  std::memcpy(&lds_[address], data, bytes);
}

}  // namespace lockstep::sim
