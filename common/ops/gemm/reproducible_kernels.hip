// Reproducible GEMM for every float type, layout and scaling. Each element of C is one chain of
// FMAs in the order of k. A step of A and B waits in registers while the last one is multiplied.
#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/square.h"
#include "common/device/tile_order.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/operand.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"
#include "common/ops/gemm/reproducible_config.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_KERNELS(chip.h)

namespace lockstep::reproducible {
namespace {

using LOCKSTEP_CHIP::kXcds;

// One operand of a tile.
struct Operand : StoredOperand {
  // A run of which only `count` values exist. It never leaves a tile.
  LOCKSTEP_DEVICE StoredRun ReadPartly(int index, int k, int count) const {
    const char* const address = Data() + Offset(index, k);
    if (count >= kRun) return ReadRun(address, Bits());
    StoredRun run = {};
#pragma nounroll
    for (int i = 0; i < count * Bits() / 8; ++i) {
      const uint32_t byte = uint32_t{ReadGlobal<uint8_t>(address + i)} << i % 4 * 8;
      Unroll<4>([&](int word) { run[word] |= word == i / 4 ? byte : 0; });
    }
    return run;
  }

  int first;               // The tile's place in m or n.
  const int32_t* indices;  // See SourceRow().
};

// A thread's runs of one step. What lies outside the operand is never summed or never stored.
template <int kExtent, int kDepth>
class StagedStep {
  static constexpr int kRuns = kExtent * kDepth / kRun / kThreads;

 public:
  LOCKSTEP_DEVICE explicit StagedStep(const Operand& from) {
    Unroll<kRuns>([&](int run) {
      offsets_[run] = from.Offset(IndexWithin(from, run), PlaceOf(from, run).k);
    });
  }

  // Whether no run crosses the operand's edge along m or n.
  static LOCKSTEP_DEVICE bool HasWholeRuns(const Operand& from) {
    return !from.k_is_row || from.extent % kRun == 0 || from.first + kExtent <= from.extent;
  }

  // No lane branches here, or the compiler would wait for each load before the next.
  LOCKSTEP_DEVICE void FetchWhole(const Operand& from, int first_k) {
    const char* const step = from.Data() + from.Offset(0, first_k);
    Unroll<kRuns>([&](int run) { runs_[run] = ReadRun(step + offsets_[run], from.Bits()); });
    if (from.scaling == StepScaling::kNone) return;
    Unroll<kRuns>([&](int run) {
      scales_[run] = from.ScaleBits(IndexWithin(from, run), first_k + PlaceOf(from, run).k);
    });
  }

  LOCKSTEP_DEVICE void FetchAtEdge(const Operand& from, int first_k) {
    Unroll<kRuns>([&](int run) {
      const Place at = PlaceOf(from, run);
      const int index = from.first + at.index;
      const int k = first_k + at.k;
      if (index >= from.extent || k >= from.Depth()) return;
      const int source = SourceRow(from.indices, index);
      runs_[run] =
          from.ReadPartly(source, k, from.k_is_row ? from.extent - index : from.Depth() - k);
      if (from.scaling != StepScaling::kNone) scales_[run] = from.ScaleBits(source, k);
    });
  }

  LOCKSTEP_DEVICE void Commit(const Operand& from, int first_k, Panel<kExtent / kSide> to) const {
    Unroll<kRuns>([&](int run) {
      const Place at = PlaceOf(from, run);
      Floats<kRun> values = Widen(from.type, runs_[run]);
      if (!from.k_is_row) {
        if (from.scaling != StepScaling::kNone) values *= from.Scale(scales_[run]);
        to.WriteAlongK(at.k, at.index, values);
        return;
      }
#pragma nounroll
      for (int i = 0; i < kRun && from.scaling != StepScaling::kNone; ++i) {
        const uint32_t bits = from.ScaleBits(Min(from.first + at.index + i, from.extent - 1),
                                             Min(first_k + at.k, from.Depth() - 1));
        SetElement(values, i, ElementAt(values, i) * from.Scale(bits));
      }
      to.WriteAtK(at.k, at.index, values);
    });
  }

 private:
  struct Place {
    int index;
    int k;
  };

  static LOCKSTEP_DEVICE Place PlaceOf(const Operand& from, int run) {
    // Pinned, or what follows from it for every layout would occupy registers throughout.
    const int thread = PinnedPerLane(ThreadId());
    __builtin_assume(thread >= 0 && thread < kThreads);
    const int number = run * kThreads + thread;
    return from.k_is_row ? Place{number * kRun % kExtent, number * kRun / kExtent}
                         : Place{number * kRun / kDepth, number * kRun % kDepth};
  }

  // A run past the edge repeats the last.
  static LOCKSTEP_DEVICE int IndexWithin(const Operand& from, int run) {
    const int last = (from.extent - 1) & (from.k_is_row ? -kRun : -1);
    return SourceRow(from.indices, Min(from.first + PlaceOf(from, run).index, last));
  }

  int64_t offsets_[kRuns];
  StoredRun runs_[kRuns] = {};
  uint32_t scales_[kRuns] = {};
};

template <int kRows, int kColumns>
LOCKSTEP_DEVICE void StoreTile(const GemmParams& params, const FmaTile<kRows, kColumns>& acc,
                               const GemmWork& work) {
  const int batch = work.batch;
  const TileIndex origin = work.origin;
  const GemmOutput& c = params.c;
  const auto column_of = [&](int i) {
    return origin.column + Panel<kColumns>::Position(ThreadColumn(), i);
  };
  const auto per_column = [&](const GemmVector& vector, float if_absent) {
    return FloatsOf<kColumns>(
        [&](int i) { return ValueOf(vector, batch, Min(column_of(i), params.n - 1), if_absent); });
  };
  const Floats<kColumns> scales = per_column(c.column_scale, kNoScale);
  const Floats<kColumns> bias = per_column(c.bias, kNoBias);
#pragma nounroll
  for (int i = 0; i < kRows; ++i) {
    const int row = origin.row + Panel<kRows>::Position(ThreadRow(), i);
    if (row >= work.m_end) continue;
    const Floats<kColumns> line = ScaleAndBias(
        acc.LineAt(i), ValueOf(c.row_scale, batch, SourceRow(work.a_indices, row), kNoScale),
        scales, bias);
    Unroll<kColumns / 4>([&](int quad) {
      const int column = column_of(4 * quad);
      const auto values = BitCast<Floats<4>>(Part<16>(line, quad));
      if (column + 4 <= params.n) {
        Store(ElementOf(c, batch, row, column), c.type, values);
        return;
      }
#pragma nounroll
      for (int j = 0; j < params.n - column; ++j) {
        Store(ElementOf(c, batch, row, column + j), c.type, values[j]);
      }
    });
  }
}

template <int kTile>
LOCKSTEP_DEVICE void GemmWorkgroup(const AnyGemmParams& params) {
  constexpr int kM = kGemmTiles[kTile].m;
  constexpr int kN = kGemmTiles[kTile].n;
  constexpr int kDepth = kGemmTiles[kTile].depth;
  using PanelA = Panel<kM / kSide>;
  using PanelB = Panel<kN / kSide>;
  const PanelA a_panel = {AllocateLds<kDepth*(PanelA::kPitch + PanelB::kPitch)>()};
  const PanelB b_panel = {a_panel.At(kDepth, 0)};

  const GemmWork work = FindTile<LOCKSTEP_CHIP::kWaveSize, kXcds, kM>(
      params, {kM, kN}, {CeilDiv(params.m, kM), CeilDiv(params.n, kN)}, /*step_k=*/kGemmStepBytes);
  if (work.IsSpare()) return;
  Operand a = {StoredOperand::A(params, params.kind, work.batch), work.origin.row, work.a_indices};
  a.extent = work.m_end;
  const Operand b = {StoredOperand::B(params, params.kind, work.batch), work.origin.column,
                     nullptr};
  const int depth = a.Depth();

  FmaTile<kM / kSide, kN / kSide> acc;
  StagedStep<kM, kDepth> a_step(a);
  StagedStep<kN, kDepth> b_step(b);
  const int whole_depth =
      Pinned(Uniform(a_step.HasWholeRuns(a) && b_step.HasWholeRuns(b) ? depth : 0));
  const auto is_whole = [&](int k) { return k + kDepth <= whole_depth; };
  const auto read = [&](int i) {
    return Factors<kM / kSide, kN / kSide>{a_panel.Read(i, ThreadRow()),
                                           b_panel.Read(i, ThreadColumn())};
  };
  if (is_whole(0)) a_step.FetchWhole(a, 0), b_step.FetchWhole(b, 0);
#pragma nounroll
  for (int k = 0; k < depth; k += kDepth) {
    if (!is_whole(k)) [[unlikely]] {
      a_step.FetchAtEdge(a, k);
      b_step.FetchAtEdge(b, k);
    }
    LdsBarrier();  // Every wave has read the last step.
    a_step.Commit(a, k, a_panel);
    b_step.Commit(b, k, b_panel);
    LdsBarrier();
    // Together, the loads of both operands would fill the memory's queue and hold up the FMAs.
    constexpr int kHalf = kDepth / 2;
    int done = 0;
#pragma nounroll
    for (; done + kHalf <= Min(depth - k, kDepth); done += kHalf) {
      if (is_whole(k + kDepth))
        done == 0 ? a_step.FetchWhole(a, k + kDepth) : b_step.FetchWhole(b, k + kDepth);
      MultiplyWithPriority<kHalf>([&](int i) { return read(done + i); },
                                  [&](const auto& factors) { acc.Add(factors); });
    }
    // A tail is not padded, since adding zeros would turn a sum of -0 into +0.
#pragma nounroll
    for (; done < Min(depth - k, kDepth); ++done) acc.Add(read(done));
  }
  StoreTile(params, acc, work);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_TWO_WAVES_A_SIMD reproducible_gemm_256x128(AnyGemmParams params) {
  GemmWorkgroup<0>(params);
}

LOCKSTEP_KERNEL(kThreads) reproducible_gemm_64x64(AnyGemmParams params) {
  GemmWorkgroup<1>(params);
}

// An element to a thread.
LOCKSTEP_KERNEL(kGemmPassThreads) reproducible_gemm_one_nan(AnyGemmParams params) {
  const unsigned blocks = CeilDiv(params.n, kGemmPassThreads);
  const unsigned line = WorkgroupId() / blocks;
  const int column = WorkgroupId() % blocks * kGemmPassThreads + ThreadId();
  if (column >= params.n) return;
  if (const GroupParams& groups = params.groups; params.is_grouped) {
    const auto row = static_cast<int>(line);
    if (row < ReadConstant(groups.offsets, 0) || row >= ReadConstant(groups.offsets, groups.count))
      return;
  }
  char* const element = ElementOf(params.c, line / params.m, line % params.m, column);
  const float value = ValueOf({.data = element, .type = params.c.type}, 0, 0, 0);
  if (__builtin_isnan(value) != 0) Store(element, params.c.type, value);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::reproducible
