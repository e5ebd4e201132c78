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
                                        LOCKSTEP_PACKAGE_FUNCTIONS,
                                        .copies = {{"staged", 16}, {"unaligned", 1}, {"direct", 4}},
                                        .has_transposing_copy = true});

}  // namespace
}  // namespace lockstep::gfx942
