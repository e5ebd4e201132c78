#include "conformance/package.h"
#include "gfx1250/attention_dispatcher.h"
#include "gfx1250/gdn.h"
#include "gfx1250/gdn_dispatcher.h"
#include "gfx1250/gemm.h"
#include "gfx1250/gemm_dispatcher.h"
#include "gfx1250/mha.h"
#include "gfx1250/prefill.h"
#include "gfx1250/test_code.h"
#include "gfx1250/tile_copy.h"

namespace lockstep::gfx1250 {
namespace {

const bool kLinked = conformance::Link({.arch = Arch::kGfx1250,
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
                                        .copies = {{"tensor", 1}, {"lane16", 16}, {"lane4", 4}}});

}  // namespace
}  // namespace lockstep::gfx1250
