// The small passes around GEMM, which are the same on every chip.
#include <cstdint>
#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/kernel/careful.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/params.h"

namespace lockstep {
namespace {

// Adds the parts of k in rising order, a run of columns to a thread.
template <typename Sum>
LOCKSTEP_DEVICE void ReduceParts(const GemmReduceParams& params) {
  constexpr int kLoadsInFlight = 16;
  using Sums = Vector<Sum, kSummedColumns>;
  PrefetchKernelArgument<sizeof(params)>();
  const GemmOutput& c = params.c;
  const unsigned runs = CeilDiv(params.n, kSummedColumns);
  const unsigned thread = WorkgroupId() * kGemmPassThreads + ThreadId();
  const unsigned line = thread / runs;
  const int batch = line < static_cast<unsigned>(params.m) ? 0 : line / params.m;
  if (batch >= params.batch) return;
  const int row = line - batch * params.m;
  const int column = (thread - line * runs) * kSummedColumns;
  const int count = Min(params.n - column, kSummedColumns);
  // A short run is read from earlier on, since nothing need follow the last.
  const int early = params.n < kSummedColumns ? 0 : kSummedColumns - count;
  const FetchedNumber row_scale = FetchVectorBits(c.row_scale, batch, row);
  FetchedNumber column_scales[kSummedColumns];
  FetchedNumber bias[kSummedColumns];
  Unroll<kSummedColumns>([&](int i) {
    column_scales[i] = FetchVectorBits(c.column_scale, batch, column + Min(i, count - 1));
    bias[i] = FetchVectorBits(c.bias, batch, column + Min(i, count - 1));
  });

  const int64_t part_stride = int64_t{4} * params.m * params.n;
  const char* source = params.partial_sums + batch * part_stride * params.parts +
                       4 * (int64_t{row} * params.n + column - early);
  Sums total = 0;
  if (params.n < kSummedColumns) [[unlikely]] {
#pragma nounroll
    for (int part = 0; part < params.parts; ++part, source += part_stride)
      Unroll<kSummedColumns>(
          [&](int i) { total[i] += ReadGlobal<Sum>(source + 4 * Min(i, count - 1)); });
  } else [[likely]] {
#pragma nounroll
    for (int left = params.parts; left > 0; left -= kLoadsInFlight) {
      Sums sums[kLoadsInFlight];
      Unroll<kLoadsInFlight>([&](int i) {
        sums[i] = i < left ? ReadGlobal<Sums>(source) : Sums{};
        source += part_stride;
      });
      SchedBarrier();
      Unroll<kLoadsInFlight>([&](int i) { total += sums[i]; });
    }
  }
  Unroll<kSummedColumns - 1>([&](int i) { total = i < early ? total.yzwx : total; });

  auto result = BitCast<SummedRun>(total);
  if (c.is_affine) {
    const SummedRun floats = AsFloats<Sum>(total);
    Unroll<kSummedColumns>([&](int i) {
      result[i] = ScaleAndBias(floats[i], VectorValue(c.row_scale, row_scale, kNoScale),
                               VectorValue(c.column_scale, column_scales[i], kNoScale),
                               VectorValue(c.bias, bias[i], kNoBias));
    });
  }
  StoreRun(ElementOf(c, batch, row, column), c.type, result, count);
  OverflowProbe probe;
  probe.Add(result);
  if (std::is_same_v<Sum, float> && probe.Fired(c.type)) [[unlikely]] {
    const auto& fresh = FreshKernelArgument<GemmReduceParams>();
    if (fresh.kind.MayOverflow()) RedoNonFinite(fresh, fresh.kind, batch, row, column, count);
  }
}

// A dword to a thread. The padding repeats the last row and block.
LOCKSTEP_DEVICE void TileScales(const TileScalesParams& params) {
  unsigned dword = WorkgroupId() * kGemmPassThreads + ThreadId();
  const bool is_b = dword >= params.a.dwords;
  const TileScalesParams::Side side = is_b ? params.b : params.a;
  char* const destination = params.destination + int64_t{4} * dword;
  if (is_b) dword -= params.a.dwords;
  if (dword >= side.dwords) return;
  const unsigned words = CeilDiv(params.blocks, 4);
  const unsigned column = dword / kScaleGroupRows;
  const int wanted = column / words * kScaleGroupRows + dword % kScaleGroupRows;
  const int row = Min(wanted, side.rows - 1);
  const int block = column % words * 4;
  uint32_t codes = 0;
  Unroll<4>([&](int i) {
    const char* const code = side.source + row * side.stride + Min(block + i, params.blocks - 1);
    codes |= uint32_t{ReadGlobal<uint8_t>(code)} << 8 * i;
  });
  WriteGlobal(destination, codes);
}

// A chunk to a thread.
LOCKSTEP_DEVICE void PreshuffleChunks(const PreshuffleParams& params) {
  const int64_t chunk = int64_t{WorkgroupId()} * kGemmPassThreads + ThreadId();
  if (chunk >= params.chunks) return;
  // A launch has fewer than 2^32 threads.
  const unsigned per_row = params.row_bytes / kChunkBytes;
  const Coord at = {static_cast<int>(static_cast<unsigned>(chunk) / per_row),
                    static_cast<int>(static_cast<unsigned>(chunk) % per_row * kChunkBytes)};
  WriteGlobal(params.destination + params.order.Offset(at, int64_t{params.row_bytes}),
              ReadGlobal<Words<kChunkBytes>>(params.source + at.row * params.stride + at.byte));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_KERNEL(kGemmPassThreads) gemm_reduce(GemmReduceParams params) {
  ReduceParts<float>(params);
}
LOCKSTEP_KERNEL(kGemmPassThreads) gemm_i8_reduce(GemmReduceParams params) {
  ReduceParts<uint32_t>(params);
}
LOCKSTEP_KERNEL(kGemmPassThreads) gemm_tile_scales(TileScalesParams params) { TileScales(params); }
LOCKSTEP_KERNEL(kGemmPassThreads) gemm_preshuffle(PreshuffleParams params) {
  PreshuffleChunks(params);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep
