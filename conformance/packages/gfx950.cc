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
                       LOCKSTEP_PACKAGE_FUNCTIONS,
                       .copies = {{"direct16", 16}, {"direct4", 4}, {"unaligned", 1}}});

}  // namespace
}  // namespace lockstep::gfx950
