// GEMM for few rows, which memory limits, and for weights that must be widened.
//
// Each wave streams its own operands, so the main loop has no barrier, and waves hide each other's
// waits. A tile's extent is chosen at run time, since rows that are not read cost no bandwidth. So
// the host can give every compute unit the same share, and the waves divide its k.
//
// Chip has the Mma, FragmentInLds(), LdsBarrier(), Prepare(), EndStep() and kXcds.
#pragma once

#include <utility>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/operand.h"
#include "common/ops/gemm/kernel/stream_epilogue.h"
#include "common/ops/gemm/kernel/stream_operand.h"
#include "common/ops/gemm/kernel/stream_work.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

template <GemmConfig kConfig, typename Chip>
class StreamingWave {
  using Mma = Chip::Mma;
  using Epilogue = StreamEpilogue<kConfig, Chip>;
  using A = StreamedOperand<kConfig, Chip, false>;
  using B = StreamedOperand<kConfig, Chip, true>;
  using ScalesOfA = StreamedScales<kConfig, Chip, false>;
  using ScalesOfB = StreamedScales<kConfig, Chip, true>;
  static constexpr StreamLds kLds = {kConfig, Mma::kLayout.wave_size};
  static constexpr int kSlices = sizeof(typename A::Stored) / Mma::kBytesOfA;

 public:
  LOCKSTEP_DEVICE StreamingWave(const GemmParams& params, const StreamWork& work, LdsAddress lds)
      : StreamingWave(StoredOperand::A(params, kConfig.Kind(), work.batch),
                      {work.origin.row, work.m_end, work.a_indices},
                      StoredOperand::B(params, kConfig.Kind(), work.batch),
                      {work.origin.column, work.n_end, nullptr}, work, lds) {}

  // In the order of Step(), on which the compiler's waits rely.
  LOCKSTEP_DEVICE void Fetch(int set, int step) {
    Aim(set, step);
    SchedBarrier();
    Unroll<A::kFragments>([&](int i) { a_.Fetch(set, i); });
    Unroll<B::kFragments>([&](int i) {
      SchedBarrier();
      b_.Fetch(set, i);
    });
    SchedBarrier();
  }

  // Whatever passes to LDS is at once fetched anew, for the step that takes this set next.
  //   scales | A(0) .. A(last) | B(0) | B(1), multiply by B(0) | B(2), multiply by B(1) | ..
  LOCKSTEP_DEVICE void Step(int set, int step, Epilogue::Accumulators& acc) {
    a_scales_.Commit(set, step);
    b_scales_.Commit(set, step);
    LaneFence();
    Aim(set, step + kConfig.tile.slots);
    Fragment<A, ScalesOfA> a[A::kFragments];
    Fragment<B, ScalesOfB> b[B::kFragments];
    const auto take = [&](auto& to, auto& operand, const auto& scales, int i) {
      SchedBarrier();
      to = {operand.Take(set, i, step), scales.Read(i)};
      operand.Fetch(set, i);
      SchedBarrier();
    };
    Unroll<A::kFragments>([&](int i) { take(a[i], a_, a_scales_, i); });
    take(b[0], b_, b_scales_, 0);

    decltype(Mma::DecodeA({}, 0)) rows[A::kFragments][kSlices];
    Unroll<A::kFragments * kSlices>([&](int i) {
      const auto& [values, scales] = a[i / kSlices];
      rows[i / kSlices][i % kSlices] =
          Mma::DecodeA(Part<Mma::kBytesOfA>(values, i % kSlices),
                       scales.template OfSlice<kSlices>(i % kSlices, lane_));
    });
    Unroll<B::kFragments>([&](int column) {
      if (column + 1 < B::kFragments) take(b[column + 1], b_, b_scales_, column + 1);
      constexpr bool kHasBlocks = kConfig.scaling == StepScaling::kBlock;
      const auto& [values, scales] = b[column];
      typename Mma::Accumulator sums[A::kFragments];
      Unroll<A::kFragments>([&](int row) { sums[row] = kHasBlocks ? 0 : acc[row][column]; });
      Unroll<kSlices>([&](int slice) {
        const auto weights = Mma::DecodeB(Part<Mma::kBytesOfB>(values, slice),
                                          scales.template OfSlice<kSlices>(slice, lane_));
        Unroll<A::kFragments>(
            [&](int row) { sums[row] = Mma::Multiply(weights, rows[row][slice], sums[row]); });
      });
      Unroll<A::kFragments>([&](int row) {
        if constexpr (kHasBlocks) {
          const float scale = a[row].scales.OfBlock() * scales.OfBlock();
          Unroll<Mma::kLayout.ResultRegisters()>([&](int i) {
            acc[row][column][i] = __builtin_fmaf(sums[row][i], scale, acc[row][column][i]);
          });
        } else {
          acc[row][column] = sums[row];
        }
      });
    });
    Chip::EndStep();
  }

 private:
  template <typename Operand, typename Scales>
  struct Fragment {
    Operand::Stored values;
    Scales::OfFragment scales;
  };

  LOCKSTEP_DEVICE StreamingWave(const StoredOperand& a, const StreamedRows& rows,
                                const StoredOperand& b, const StreamedRows& columns,
                                const StreamWork& work, LdsAddress lds)
      : lane_(work.lane),
        a_(a, rows, work, lds),
        b_(b, columns, work, lds),
        a_scales_(a, rows, work, lds + kLds.step_scales),
        b_scales_(b, columns, work, lds + kLds.step_scales + 4 * kConfig.ScaleWords() * kLds.rows) {
  }

  LOCKSTEP_DEVICE void Aim(int set, int step) {
    a_scales_.Fetch(set, step);
    b_scales_.Fetch(set, step);
    a_.Aim(step);
    b_.Aim(step);
  }

  int lane_;
  A a_;
  B b_;
  ScalesOfA a_scales_;
  ScalesOfB b_scales_;
};

template <GemmConfig kConfig, typename Chip>
LOCKSTEP_DEVICE void StreamingWorkgroup(const StreamParams& params) {
  constexpr int kWaveSize = Chip::Mma::kLayout.wave_size;
  constexpr int kWaves = kConfig.tile.Waves();
  constexpr int kWaveBytes = StreamLds(kConfig, kWaveSize).bytes;
  using Epilogue = StreamEpilogue<kConfig, Chip>;
  PrefetchKernelArgument<sizeof(params)>();
  const StreamShape& shape = params.shape;
  const GemmWork workgroup = FindTile<kWaveSize, Chip::kXcds, kConfig.tile.m>(
      params, {shape.rows, shape.columns * (kWaves >> shape.team_bits)}, {shape.down, shape.across},
      kConfig.StepK());
  if (workgroup.IsSpare()) return;
  const auto work = StreamWork::Of<kConfig>(params, workgroup);
  const LdsAddress lds = AllocateLds<kWaves * kWaveBytes>() + work.wave * kWaveBytes;
  Chip::Prepare();

  // A wave without work reads none of its operands.
  StreamingWave<kConfig, Chip> wave(params, work, lds);
  int step = work.first_step;
  const int end = step + work.steps;
  Unroll<kConfig.tile.slots>([&](int set) { wave.Fetch(set, step + set); });
  const Epilogue epilogue(params, work, lds);
  typename Epilogue::Accumulators acc;
  Unroll<Epilogue::kRows * Epilogue::kColumns>(
      [&](int i) { acc[i / Epilogue::kColumns][i % Epilogue::kColumns] = 0; });
  if (work.steps > 0) {
    const auto go_round = [&]<int... kSet>(std::integer_sequence<int, kSet...>)
                              __attribute__((always_inline, flatten)) {
                                return ((wave.Step(kSet, step, acc), ++step < end) && ...);
                              };
#pragma nounroll
    while (go_round(std::make_integer_sequence<int, kConfig.tile.slots>())) {
    }
  }
  epilogue.Store(acc);
}

}  // namespace lockstep
