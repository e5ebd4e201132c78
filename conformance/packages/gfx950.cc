#include "conformance/package.h"
#include "gfx950/gemm.h"
#include "gfx950/gemm_dispatcher.h"
#include "gfx950/test_code.h"

namespace lockstep::gfx950 {
namespace {

const bool kLinked =
    conformance::Link({.arch = Arch::kGfx950,
                       .gemm = Gemm,
                       .query_gemm = QueryGemm,
                       .gemm_dispatcher = GetGemmDispatcher,
                       .copy_code = TestCode(),
                       .copies = {{"direct16", 16}, {"direct4", 4}, {"unaligned", 1}}});

}  // namespace
}  // namespace lockstep::gfx950
