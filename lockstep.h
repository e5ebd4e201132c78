// Lockstep for a program that may meet any of the chips. Each function calls the package of the
// calling thread's current device; common/ documents the arguments.
#pragma once

#include "common/gdn.h"
#include "common/gemm.h"
#include "common/mha.h"
#include "common/prefill.h"
#include "common/tile_copy.h"

namespace lockstep {

TileCopyFunction TileCopy;
QueryTileCopyFunction QueryTileCopy;

GemmFunction Gemm;
QueryGemmFunction QueryGemm;
PreshuffleFunction Preshuffle;

PrefillFunction Prefill;
QueryPrefillFunction QueryPrefill;
MergeAttentionFunction MergeAttention;

MhaFunction Mha;
QueryMhaFunction QueryMha;

GdnFunction Gdn;
QueryGdnFunction QueryGdn;
GdnScanFunction GdnScan;
QueryGdnScanFunction QueryGdnScan;

}  // namespace lockstep
