#include "conformance/package.h"
#include "gfx942/gemm.h"
#include "gfx942/gemm_dispatcher.h"

namespace lockstep::gfx942 {
namespace {

const bool kLinked = conformance::Link({Arch::kGfx942, Gemm, QueryGemm, GetGemmDispatcher});

}  // namespace
}  // namespace lockstep::gfx942
