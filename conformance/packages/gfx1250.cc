#include "conformance/package.h"
#include "gfx1250/gemm.h"
#include "gfx1250/gemm_dispatcher.h"

namespace lockstep::gfx1250 {
namespace {

const bool kLinked = conformance::Link({Arch::kGfx1250, Gemm, QueryGemm, GetGemmDispatcher});

}  // namespace
}  // namespace lockstep::gfx1250
