#include "conformance/package.h"
#include "gfx942/attention_dispatcher.h"
#include "gfx942/gdn.h"
#include "gfx942/gdn_dispatcher.h"
#include "gfx942/gemm.h"
#include "gfx942/gemm_dispatcher.h"
#include "gfx942/mha.h"
#include "gfx942/prefill.h"
#include "gfx942/test_code.h"
#include "gfx942/tile_copy.h"

namespace lockstep::gfx942 {
namespace {

const bool kLinked = conformance::Link({.arch = Arch::kGfx942,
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
                                        .copies = {{"staged", 16}, {"unaligned", 1}, {"direct", 4}},
                                        .has_transposing_copy = true});

}  // namespace
}  // namespace lockstep::gfx942
