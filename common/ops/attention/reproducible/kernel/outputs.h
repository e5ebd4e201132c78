// Finishes rows: the sink, the LSE, the normalisation and the store.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/fp8.h"
#include "common/device/number_formats.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/functions.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/options.h"
#include "common/ops/attention/kernel/work.h"
#include "common/ops/attention/reproducible/arithmetic.h"
#include "common/ops/attention/reproducible/kernel/lanes.h"
#include "common/ops/attention/reproducible/kernel/softmax.h"
#include "common/ops/attention/reproducible/kernel/values.h"

namespace lockstep::reproducible::attention {

class RowOutput {
 public:
  LOCKSTEP_DEVICE RowOutput(const AttentionParams& call, const AttentionWork& work, int row,
                            const RowState& state, bool stores_lse)
      : call_(call) {
    const AttentionResult& result = call.result;
    const Query query = Query::OfRow(call, work, row);
    const RowOptions of_row(call, work, query);
    const float offset =
        call.options.alibi_heads == 0
            ? 0
            : SlopeOf(of_row) * static_cast<float>(of_row.AlibiOrigin() - query.token);
    const float sink = result.sinks == nullptr
                           ? -kInfinity
                           : ReadEntry(result.sinks, query.head) * kLog2OfE - offset;
    const float new_max = sink > state.row_max ? sink : state.row_max;
    const float rescale = BoundedExp2(state.row_max - new_max);
    const float row_sum = Fma(state.row_sum, rescale, BoundedExp2(sink - new_max));
    if (result.lse.data != nullptr && stores_lse) {
      reproducible::Store(query.In(result.lse, work), DataType::kF32,
                          (new_max + Log2(row_sum) + offset) * result.lse_scale);
    }
    float scale = result.output_scale * ScaleOf(call.v_descale, work);
    if (call.o_descale.data != nullptr) scale = Divide(scale, ScaleOf(call.o_descale, work));
    // In f64 nothing on the way overflows.
    factor_ = double{Divide(rescale, row_sum)} * scale * Quotient(1, kGain * state.Shrink());
    is_empty_ = row_sum == 0;
    vector_ = query.In(result.o, work);
  }

  template <int kCount>
  LOCKSTEP_DEVICE void Store(int channel, Floats<kCount> sums) const {
    if (channel >= call_.options.v_dim) return;
    // The sign of a sum of 0 may depend on how many passes other rows needed.
    const Floats<kCount> values = FloatsOf<kCount>(
        [&](int i) { return is_empty_ ? 0 : static_cast<float>((sums[i] + 0.0F) * factor_); });
    const DataType type = call_.result.type;
    char* const address = vector_ + channel * SizeOf(type);
    if constexpr (kCount >= 4) {
      SizeOf(type) == 1 ? WriteGlobal(address, NarrowToAnyE4m3<kCount>(values, type))
                        : reproducible::Store(address, type, values);
    } else {
      Unroll<kCount>([&](int i) {
        SizeOf(type) == 1 ? WriteGlobal(address + i, E4m3FromFloat(type, values[i]))
                          : reproducible::Store(address + i * SizeOf(type), type, float{values[i]});
      });
    }
  }

 private:
  const AttentionParams& call_;
  double factor_;
  bool is_empty_;
  char* vector_;
};

template <Widths kWidths, int kTiles>
LOCKSTEP_DEVICE void StoreRows(const AttentionParams& call, const AttentionWork& work,
                               Accumulators<kWidths, kTiles> total, int first_tile) {
  const Lane lane = Lane::Fresh();
  const int row = work.first_row + lane.Row();
  if (row >= work.end_row) return;
  const RowOutput output(call, work, row, total.state, lane.Group() == 0 && first_tile == 0);
#pragma nounroll
  for (int chunk = 0; chunk < kWidths.ValueChunks(); ++chunk) {
#pragma nounroll
    for (int i = 0; i < kResults; ++i) {
      output.Store<kTiles>(
          chunk * kWidths.ValueChunk() + (lane.Group() * kResults + i) * kValueTiles<kWidths> +
              first_tile,
          FloatsOf<kTiles>([&](int tile) { return ElementAt(total.chunks[0].of[tile], i); }));
    }
    Rotate(total.chunks);
  }
}

}  // namespace lockstep::reproducible::attention
