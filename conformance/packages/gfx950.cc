#include "conformance/package.h"
#include "gfx950/gemm.h"
#include "gfx950/gemm_dispatcher.h"

namespace lockstep::gfx950 {
namespace {

const bool kLinked = conformance::Link({Arch::kGfx950, Gemm, QueryGemm, GetGemmDispatcher});

}  // namespace
}  // namespace lockstep::gfx950
