// The exact path, for the results that digits cannot vouch for. It sums in f64, in which the
// products are exact and nothing overflows.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/fetch.h"

namespace lockstep::reproducible::gemm {

// So many adjacent lanes share a result, and each takes one run of each block.
inline constexpr int kTeam = kBlock / kRun;

// A short sum takes one lane, since many of its neighbours will need this path too.
LOCKSTEP_DEVICE bool NeedsTeam(int depth) { return depth > 64; }

// Adds those 8 apart, then 4, 2 and 1.
template <int kDistance = kTeam / 2>
LOCKSTEP_DEVICE double SumOfTeam(double part) {
  if constexpr (kDistance == 0) {
    return part;
  } else {
    constexpr int kRotateRow = 0x120 + kDistance;
    auto other = BitCast<Vector<int, 2>>(part);
    Unroll<2>([&](int i) {
      other[i] = __builtin_amdgcn_update_dpp(0, other[i], kRotateRow, 15, 15, true);
    });
    return SumOfTeam<kDistance / 2>(part + BitCast<double>(other));
  }
}

// A lane's runs of one row, loaded several at once where the layout allows.
class RunQueue {
 public:
  static constexpr int kLength = 4;

  // The lane's runs lie `own` values past each k that is asked for.
  LOCKSTEP_DEVICE RunQueue(const Operand& from, int index, int own)
      : from_(from), index_(index), own_(own), first_(from.Data() + from.Offset(index, own)) {}

  LOCKSTEP_DEVICE void Fetch(int k, int stride) {
    if (!from_.HasWholeRuns()) return;
    Unroll<kLength>([&](int i) {
      const int at = k + i * stride;
      if (at >= from_.Depth()) return;
      // No lane branches here, or each load would be waited for before the next.
      runs_[i] = ReadRun(Left(at) > 0 ? first_ + from_.Offset(0, at) : from_.Data(), from_.Bits());
    });
  }

  LOCKSTEP_DEVICE Floats<kRun> Take(int k) {
    const StoredRun run =
        from_.HasWholeRuns() ? runs_[0] : from_.GatherRun(first_ + from_.Offset(0, k), Left(k));
    Unroll<kLength - 1>([&](int i) { runs_[i] = runs_[i + 1]; });
    return Widen(from_.type, run);
  }

  LOCKSTEP_DEVICE double Scale(int k) const {
    if (from_.scaling == StepScaling::kNone) return 1;
    return from_.Scale(from_.ScaleBits(index_, Min(k + own_, from_.Depth() - 1)));
  }

 private:
  LOCKSTEP_DEVICE int Left(int k) const { return from_.Depth() - k - own_; }

  const Operand& from_;
  int index_;
  int own_;
  const char* first_;
  StoredRun runs_[kLength] = {};
};

// All lanes must be active, and a team must agree on the row of A and the column.
LOCKSTEP_DEVICE float ExactSum(const Operand& a, int row, const Operand& b, int column) {
  const int depth = a.Depth();
  const int stride = NeedsTeam(depth) ? kBlock : kRun;
  const int own = NeedsTeam(depth) ? Lane() % kTeam * kRun : 0;
  RunQueue left(a, row, own);
  RunQueue right(b, column, own);
  double chain = 0;
#pragma nounroll
  for (int step = 0; step * stride < depth; ++step) {
    const int k = step * stride;
    if (step % RunQueue::kLength == 0) left.Fetch(k, stride), right.Fetch(k, stride);
    const Floats<kRun> x = left.Take(k);
    const Floats<kRun> y = right.Take(k);
    double of_run = 0;
    Unroll<kRun>([&](int i) { of_run = __builtin_fma(double{x[i]}, double{y[i]}, of_run); });
    const double added = __builtin_fma(of_run, left.Scale(k) * right.Scale(k), chain);
    chain = k + own < depth ? added : chain;
  }
  return static_cast<float>(NeedsTeam(depth) ? SumOfTeam(chain) : chain);
}

}  // namespace lockstep::reproducible::gemm
