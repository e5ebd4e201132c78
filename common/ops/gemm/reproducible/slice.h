// Slices A and B into the workspace, for the tiled kernel. A wave takes one fragment.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/kernel/groups.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/digits.h"
#include "common/ops/gemm/reproducible/fetch.h"

namespace lockstep::reproducible::gemm {

inline constexpr int kLaneChunks = kLaneValues / kChunkBytes;

// Within a fragment in the workspace, where a lane's first digits lie if it has that row.
LOCKSTEP_DEVICE int LaneDigitsOffset(int row) {
  return kLayout.Group(Lane()) * kLaneChunks * kChunkPitch + row * kChunkBytes;
}

// Calls body(digit, chunk, offset) for the lane's share of such a fragment.
template <typename Body>
LOCKSTEP_DEVICE void ForLaneChunks(const Body& body) {
  Unroll<kDigits * kLaneChunks>([&](int i) {
    const int digit = i % kDigits;
    const int chunk = i / kDigits;
    body(digit, chunk,
         LaneDigitsOffset(kLayout.Index(Lane())) + digit * kDigitPitch + chunk * kChunkPitch);
  });
}

// By write(offset, value).
template <typename Write>
LOCKSTEP_DEVICE void WriteFragment(const Fragment& fragment, const Write& write) {
  ForLaneChunks([&](int digit, int chunk, int offset) {
    write(offset, Part<kChunkBytes>(fragment.digits[digit], chunk));
  });
  if (Lane() < kFragmentRows) write(kUnitsOffset + 4 * Lane(), fragment.unit);
}

LOCKSTEP_DEVICE void SlicingWorkgroup() {
  PrefetchKernelArgument<sizeof(Params)>();
  const auto& params = KernelArgument<Params>();
  const int wave = Uniform(ThreadId() / kWaveSize);
  const LdsAddress lds = AllocateLds<kSlicingWaves * kStoredBytes>() + wave * kStoredBytes;
  unsigned number = WorkgroupId() * kSlicingWaves + wave;
  if (number >= params.fragments_of_both) return;
  const bool is_b = number >= params.fragments_of_a;
  if (is_b) number -= params.fragments_of_a;
  const Params::Side& side = params.sides[is_b ? 1 : 0];
  const unsigned band = Uniform(number / params.blocks);
  const int batch = Uniform(band / side.fragments);
  const Operand from = Operand::Of(params, is_b, batch);
  Place place = {.first = static_cast<int>(band - batch * side.fragments) * kFragmentRows,
                 .end = from.extent,
                 .block = static_cast<int>(number - band * params.blocks)};

  // Rows that no group owns, and the weights of an empty group, are not read.
  int begin = 0;
  if (const GroupParams& groups = params.groups; params.is_grouped) {
    const int lower = ReadConstant(groups.offsets, is_b ? batch : 0);
    const int upper = ReadConstant(groups.offsets, is_b ? batch + 1 : groups.count);
    if (!is_b) begin = lower, place.end = upper;
    if (lower >= upper || place.first >= place.end || place.first + kFragmentRows <= begin) return;
  }
  const int32_t* const indices = is_b ? nullptr : params.groups.a_indices;
  const int row = kLayout.Index(Lane());
  place.is_gathered = indices != nullptr;
  place.source = SourceRow(indices, Max(Min(place.first + row, place.end - 1), begin));

  FetchedFragment fetched;
  fetched.Fetch(from, place, Chunks::Of(from, place));
  const Fragment fragment = SliceStored(from, fetched.Commit(from, place, lds), lds);

  char* const to = side.digits + int64_t{number} * kFragmentBytes;
  WriteFragment(fragment, [&](int offset, auto part) { WriteGlobal(to + offset, part); });
}

}  // namespace lockstep::reproducible::gemm
