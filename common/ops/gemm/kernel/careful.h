// The careful path, which computes again the elements of C that did not come out finite.
//
// A partial sum can overflow in the order of a matrix instruction or of a split, and so can the
// product of two block scales, although the result fits. This path adds in f32 in the order of k,
// and so is finite wherever such a sum is.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/groups.h"
#include "common/ops/gemm/kernel/operand.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// Each lane takes `count` elements of a row of its own, which must have been stored.
LOCKSTEP_DEVICE void RedoNonFinite(const GemmParams& params, const GemmKind& kind, int batch,
                                   int row, int first_column, int count) {
  const GemmOutput& c = params.c;
  const StoredOperand a = StoredOperand::A(params, kind, batch);
  const StoredOperand b = StoredOperand::B(params, kind, batch);
  const int source = SourceRow(params.groups.a_indices, row);
  const auto scaled = [&](const StoredOperand& of, int index, int k) {
    const float value = of.Value(index, k);
    return of.scaling == StepScaling::kNone ? value : value * of.Scale(of.ScaleBits(index, k));
  };
#pragma nounroll
  for (int column = first_column; column < first_column + count; ++column) {
    char* const element = ElementOf(c, batch, row, column);
    if (IsFinite(ValueOf({.data = element, .type = c.type}, 0, 0, 0))) continue;
    const auto finish = [&](float sum) {
      return ScaleAndBias(sum, ValueOf(c.row_scale, batch, source, kNoScale),
                          ValueOf(c.column_scale, batch, column, kNoScale),
                          ValueOf(c.bias, batch, column, kNoBias));
    };
    // No sum helps against such a scale or bias, and a bias that masks logits is common.
    if (!IsFinite(finish(0))) continue;
    float left = 0;
    float sum = 0;
#pragma nounroll
    for (int k = 0; k < a.Depth() && IsFinite(sum); ++k) {
      left = scaled(a, source, k);
      sum = __builtin_fmaf(left, scaled(b, column, k), sum);
    }
    // That spoils the whole row. The rows that pad a batch are often NaN, and must cost little.
    if (!IsFinite(left)) return;
    if (!IsFinite(sum)) continue;
    StoreElement(element, c.type, BitCast<uint32_t>(finish(sum)));
  }
}

}  // namespace lockstep
