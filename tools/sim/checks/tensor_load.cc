#include "tools/sim/checks/tensor_load.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/sim/launch.h"
#include "tools/sim/observer.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {
namespace {

constexpr int kObservedWorkgroups = 64;
constexpr int64_t kRequestBytes = 256;
constexpr int64_t kDeadlockRequests = 256;  // Of a pair of SIMDs.

// Every row of the tile counts, even one outside the tensor, and a short one as a whole request.
int64_t Requests(const Wave& wave, const Instruction& copy) {
  if (copy.operands.size() > 2 && copy.operands[2].IsScalar()) return kDeadlockRequests;  // Not 2D.
  const uint32_t* const group = &wave.registers.scalar[copy.operands[1].first];
  const int64_t row_bytes = int64_t{group[3] >> 16} << (group[0] >> 16 & 3);
  const int64_t rows = std::max<int64_t>(group[4] & 0xFFFF, 1) * std::max(group[4] >> 16, 1U);
  return rows * ((row_bytes + kRequestBytes - 1) / kRequestBytes);
}

// A copy is in flight until a wait covers it.
class TensorLoad : public Observer {
 public:
  explicit TensorLoad(int waves) : in_flight_(waves), peaks_(waves) {}

  void OnInstruction(const Wave& wave, const Instruction& instruction) override {
    wave_ = wave.Index();
    if (instruction.opcode->unit != Unit::kTensor) return;
    std::deque<int64_t>& copies = in_flight_[wave_];
    copies.push_back(Requests(wave, instruction));
    peaks_[wave_] = std::max(peaks_[wave_], std::reduce(copies.begin(), copies.end()));
  }

  void OnWait(Queue queue, uint32_t remaining) override {
    std::deque<int64_t>& copies = in_flight_[wave_];
    while (queue == Queue::kTensor && copies.size() > remaining) copies.pop_front();
  }

  // Waves spread evenly over the SIMDs, but the busiest may share a pair, and peak together.
  [[nodiscard]] int64_t OfOnePair() const {
    std::vector<int64_t> peaks = peaks_;
    std::ranges::sort(peaks, std::greater());
    peaks.resize(2 * ((peaks.size() + kSimdsPerCu - 1) / kSimdsPerCu));
    return std::reduce(peaks.begin(), peaks.end());
  }

 private:
  std::vector<std::deque<int64_t>> in_flight_;
  std::vector<int64_t> peaks_;
  int wave_ = 0;
};

}  // namespace

absl::Status RunGridWithinTensorLoad(const Dispatch& dispatch) {
  if (dispatch.device->arch != Arch::kGfx1250) return RunGrid(dispatch);
  // The first workgroups stand for all.
  std::vector<TensorLoad> loads(kObservedWorkgroups, TensorLoad(dispatch.WavesPerWorkgroup()));
  absl::Status status = RunGrid(dispatch, {}, [&](uint64_t number) {
    return number < loads.size() ? &loads[number] : nullptr;
  });
  if (!status.ok()) return status;
  // Workgroups of any kernels may share a WGP, as far as its LDS goes.
  const int64_t whole_lds = LimitsOf(Arch::kGfx1250).lds_bytes;
  for (const TensorLoad& load : loads) {
    const int64_t requests = load.OfOnePair();
    if (requests == 0 || requests * whole_lds < kDeadlockRequests * dispatch.lds_bytes) continue;
    return absl::AbortedError(absl::StrCat(
        "deadlock: a workgroup of ", dispatch.kernel->name, " can have ", requests,
        " tensor DMA requests in flight on a pair of SIMDs, which needs more than ",
        requests * whole_lds / kDeadlockRequests, " bytes of LDS; it has ", dispatch.lds_bytes));
  }
  return status;
}

}  // namespace lockstep::sim
