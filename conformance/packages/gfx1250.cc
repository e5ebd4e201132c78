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
                                        LOCKSTEP_PACKAGE_FUNCTIONS,
                                        .copies = {{"tensor", 1}, {"lane16", 16}, {"lane4", 4}}});

}  // namespace
}  // namespace lockstep::gfx1250
