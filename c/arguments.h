// Turns C's argument structs into the library's, which then validates them.
#pragma once

#include "c/lockstep_c.h"
#include "c/reader.h"
#include "common/gdn.h"
#include "common/gemm.h"
#include "common/mha.h"
#include "common/prefill.h"
#include "common/tile_copy.h"

namespace lockstep::c {

TileCopyArgs Convert(Reader& read, const lockstep_tile_copy_args& args);
GemmArgs Convert(Reader& read, const lockstep_gemm_args& args);
PreshuffleArgs Convert(Reader& read, const lockstep_preshuffle_args& args);
PrefillArgs Convert(Reader& read, const lockstep_prefill_args& args);
MergeAttentionArgs Convert(Reader& read, const lockstep_merge_attention_args& args);
MhaArgs Convert(Reader& read, const lockstep_mha_args& args);
GdnArgs Convert(Reader& read, const lockstep_gdn_args& args);
GdnScanArgs Convert(Reader& read, const lockstep_gdn_scan_args& args);

}  // namespace lockstep::c
