#include "gfx950/attention_dispatcher.h"

#include "common/arch.h"
#include "common/attention_config.h"
#include "gfx950/attention_128_code.h"
#include "gfx950/attention_192_code.h"
#include "gfx950/attention_256_code.h"
#include "gfx950/attention_64_code.h"
#include "gfx950/attention_config.h"
#include "gfx950/attention_merge_code.h"
#include "gfx950/reproducible_attention_code.h"

namespace lockstep::gfx950 {

AttentionDispatcher& GetAttentionDispatcher() {
  static constexpr AttentionKernel kKernels[] = {
      LOCKSTEP_GFX950_ATTENTION_64(LOCKSTEP_ATTENTION_TABLE_ROW)   //
      LOCKSTEP_GFX950_ATTENTION_128(LOCKSTEP_ATTENTION_TABLE_ROW)  //
      LOCKSTEP_GFX950_ATTENTION_192(LOCKSTEP_ATTENTION_TABLE_ROW)  //
      LOCKSTEP_GFX950_ATTENTION_256(LOCKSTEP_ATTENTION_TABLE_ROW)  //
  };
  static auto* const dispatcher = new AttentionDispatcher(
      Arch::kGfx950, kKernels,
      {Attention64Code(), Attention128Code(), Attention192Code(), Attention256Code(),
       AttentionMergeCode(), ReproducibleAttentionCode()});
  return *dispatcher;
}

}  // namespace lockstep::gfx950
