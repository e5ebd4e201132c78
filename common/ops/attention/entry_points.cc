// A chip's functions of this operator. Compiled once for each chip.
#include "common/ops/attention/dispatch.h"
#include "common/runtime/arch.h"
#include "common/runtime/per_chip.h"

#include LOCKSTEP_CHIP_FILE(mha.h)
#include LOCKSTEP_CHIP_FILE(mla.h)
#include LOCKSTEP_CHIP_FILE(prefill.h)
#include LOCKSTEP_CHIP_KERNELS(attention_config.h)
#include LOCKSTEP_CHIP_FILE(attention_128_code.h)
#include LOCKSTEP_CHIP_FILE(attention_192_code.h)
#include LOCKSTEP_CHIP_FILE(attention_256_code.h)
#include LOCKSTEP_CHIP_FILE(attention_576_code.h)
#include LOCKSTEP_CHIP_FILE(attention_64_code.h)
#include LOCKSTEP_CHIP_FILE(attention_merge_code.h)
#include LOCKSTEP_CHIP_FILE(reproducible_attention_code.h)

namespace lockstep {

AttentionDispatcher& LOCKSTEP_CHIP::GetAttentionDispatcher() {
  static constexpr AttentionKernel kKernels[] = {
      LOCKSTEP_ATTENTION_64_KERNELS(LOCKSTEP_ATTENTION_TABLE_ROW)   //
      LOCKSTEP_ATTENTION_128_KERNELS(LOCKSTEP_ATTENTION_TABLE_ROW)  //
      LOCKSTEP_ATTENTION_192_KERNELS(LOCKSTEP_ATTENTION_TABLE_ROW)  //
      LOCKSTEP_ATTENTION_256_KERNELS(LOCKSTEP_ATTENTION_TABLE_ROW)  //
      LOCKSTEP_ATTENTION_576_KERNELS(LOCKSTEP_ATTENTION_TABLE_ROW)  //
  };
  static auto* const dispatcher = new AttentionDispatcher(
      LOCKSTEP_CHIP_ARCH, kKernels, kAttentionCosts,
      {Attention64Code(), Attention128Code(), Attention192Code(), Attention256Code(),
       Attention576Code(), AttentionMergeCode(), ReproducibleAttentionCode()});
  return *dispatcher;
}

namespace {
AttentionDispatcher& Dispatcher() { return LOCKSTEP_CHIP::GetAttentionDispatcher(); }
}  // namespace

LOCKSTEP_DEFINE_ENTRY_POINTS(MHA)
LOCKSTEP_DEFINE_ENTRY_POINTS(MLA)
LOCKSTEP_DEFINE_ENTRY_POINTS(PREFILL)

}  // namespace lockstep
