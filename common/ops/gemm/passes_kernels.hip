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

// Adds the parts of k in rising order, an element to a thread.
template <typename Sum>
LOCKSTEP_DEVICE void ReduceParts(const GemmReduceParams& params) {
  constexpr int kLoadsInFlight = 8;
  const GemmOutput& c = params.c;
  const unsigned blocks = CeilDiv(params.n, kGemmPassThreads);
  const unsigned line = WorkgroupId() / blocks;
  const int batch = line / params.m;
  const int row = line % params.m;
  const int column = WorkgroupId() % blocks * kGemmPassThreads + ThreadId();
  if (column >= params.n) return;
  const uint32_t row_scale = FetchVectorBits(c.row_scale, batch, row);
  const uint32_t column_scale = FetchVectorBits(c.column_scale, batch, column);
  const uint32_t bias = FetchVectorBits(c.bias, batch, column);

  const int64_t part_stride = int64_t{4} * params.m * params.n;
  const char* const first = params.partial_sums + batch * part_stride * params.parts +
                            4 * (int64_t{row} * params.n + column);
  Sum total = 0;
#pragma nounroll
  for (int part = 0; part < params.parts; part += kLoadsInFlight) {
    uint32_t sums[kLoadsInFlight];
    Unroll<kLoadsInFlight>([&](int i) {
      sums[i] = ReadGlobal<uint32_t>(first + Min(part + i, params.parts - 1) * part_stride);
    });
    Unroll<kLoadsInFlight>(
        [&](int i) { total += BitCast<Sum>(sums[i] & (part + i < params.parts ? ~0U : 0U)); });
  }
  constexpr bool kIsFloat = std::is_same_v<Sum, float>;
  auto result = BitCast<uint32_t>(total);
  if (c.is_affine) {
    const float real = kIsFloat ? total : static_cast<float>(BitCast<int>(total));
    result = BitCast<uint32_t>(ScaleAndBias(real, VectorValue(c.row_scale, row_scale, kNoScale),
                                            VectorValue(c.column_scale, column_scale, kNoScale),
                                            VectorValue(c.bias, bias, kNoBias)));
  }
  StoreElement(ElementOf(c, batch, row, column), c.type, result);
  if (kIsFloat && !IsFinite(BitCast<float>(result))) [[unlikely]] {
    const auto& fresh = FreshKernelArgument<GemmReduceParams>();
    if (fresh.kind.MayOverflow()) RedoNonFinite(fresh, fresh.kind, batch, row, column, 1);
  }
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
LOCKSTEP_KERNEL(kGemmPassThreads) gemm_preshuffle(PreshuffleParams params) {
  PreshuffleChunks(params);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep
