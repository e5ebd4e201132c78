// Shows the suite a chip. Compiled once for each.
#include "common/ops/attention/dispatch.h"
#include "common/ops/gdn/dispatch.h"
#include "common/ops/gemm/dispatch.h"
#include "common/runtime/entry_points.h"
#include "common/runtime/per_chip.h"
#include "conformance/support/package.h"

#include LOCKSTEP_CHIP_FILE(attention_64_code.h)
#include LOCKSTEP_CHIP_FILE(attention_128_code.h)
#include LOCKSTEP_CHIP_FILE(attention_192_code.h)
#include LOCKSTEP_CHIP_FILE(attention_256_code.h)
#include LOCKSTEP_CHIP_FILE(attention_576_code.h)
#include LOCKSTEP_CHIP_FILE(gdn_bf16_code.h)
#include LOCKSTEP_CHIP_FILE(gdn_f16_code.h)
#include LOCKSTEP_CHIP_FILE(gdn_passes_code.h)
#include LOCKSTEP_CHIP_FILE(gdn_scan_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_16_bit_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_block_scaled_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_narrow_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_stream_code.h)
#include LOCKSTEP_CHIP_FILE(gemm_weight_only_code.h)
#include LOCKSTEP_CHIP_FILE(reproducible_attention_code.h)
#include LOCKSTEP_CHIP_FILE(reproducible_gdn_code.h)
#include LOCKSTEP_CHIP_FILE(reproducible_gemm_code.h)
#include LOCKSTEP_CHIP_FILE(tile_copy_code.h)
#include LOCKSTEP_CHIP_FILE(test_code.h)
#include LOCKSTEP_CHIP_TESTS(copy_methods.h)

namespace lockstep::LOCKSTEP_CHIP {

LOCKSTEP_DECLARE_ENTRY_POINTS(ALL)

namespace {

#define LOCKSTEP_SET_ENQUEUE(Name, name) package.name = Name;
#define LOCKSTEP_SET_QUERY(Name, name) package.query_##name = Query##Name;

const bool kLinked = [] {
  conformance::Package package = {
      .arch = LOCKSTEP_CHIP_ARCH,
      .gemm_dispatcher = GetGemmDispatcher,
      .attention_dispatcher = GetAttentionDispatcher,
      .gdn_dispatcher = GetGdnDispatcher,
      .code_objects = {Attention64Code(), Attention128Code(), Attention192Code(),
                       Attention256Code(), Attention576Code(), GdnBf16Code(), GdnF16Code(),
                       GdnPassesCode(), GdnScanCode(), Gemm16BitCode(), GemmBlockScaledCode(),
                       GemmNarrowCode(), GemmStreamCode(), GemmWeightOnlyCode(),
                       ReproducibleAttentionCode(), ReproducibleGdnCode(), ReproducibleGemmCode(),
                       TileCopyCode()},
      .copy_code = TestCode(),
      .copies = kCopyMethods,
      .has_transposing_copy = kHasTransposingCopy};
  LOCKSTEP_ALL_ENTRY_POINTS(LOCKSTEP_SET_ENQUEUE, LOCKSTEP_SET_QUERY, LOCKSTEP_SKIP_ENTRY_POINT)
  return conformance::Link(package);
}();

}  // namespace
}  // namespace lockstep::LOCKSTEP_CHIP
