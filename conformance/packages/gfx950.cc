#include "conformance/package.h"
#include "gfx950/attention_dispatcher.h"
#include "gfx950/gdn.h"
#include "gfx950/gdn_dispatcher.h"
#include "gfx950/gemm.h"
#include "gfx950/gemm_dispatcher.h"
#include "gfx950/mha.h"
#include "gfx950/prefill.h"
#include "gfx950/test_code.h"
#include "gfx950/tile_copy.h"

namespace lockstep::gfx950 {
namespace {

const bool kLinked =
    conformance::Link({.arch = Arch::kGfx950,
                       .gemm = Gemm,
                       .query_gemm = QueryGemm,
                       .preshuffle = Preshuffle,
                       .gemm_dispatcher = GetGemmDispatcher,
                       .prefill = Prefill,
                       .query_prefill = QueryPrefill,
                       .merge_attention = MergeAttention,
                       .mha = Mha,
                       .query_mha = QueryMha,
                       .attention_dispatcher = GetAttentionDispatcher,
                       .tile_copy = TileCopy,
                       .query_tile_copy = QueryTileCopy,
                       .gdn = Gdn,
                       .query_gdn = QueryGdn,
                       .gdn_scan = GdnScan,
                       .query_gdn_scan = QueryGdnScan,
                       .gdn_dispatcher = GetGdnDispatcher,
                       .copy_code = TestCode(),
                       .copies = {{"direct16", 16}, {"direct4", 4}, {"unaligned", 1}}});

}  // namespace
}  // namespace lockstep::gfx950
