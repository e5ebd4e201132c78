// The suite's view of a chip's package. A program sees the chips that it links, so one chip's
// tests build no other.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/arch.h"
#include "common/attention_dispatch.h"
#include "common/gdn.h"
#include "common/gdn_dispatch.h"
#include "common/gemm.h"
#include "common/gemm_dispatch.h"
#include "common/mha.h"
#include "common/prefill.h"
#include "common/tile_copy.h"

namespace lockstep::conformance {

// A way to copy, for which a chip has the kernels of LOCKSTEP_COPY_TEST_KERNELS.
struct CopyMethod {
  std::string name;
  int alignment = 1;  // Of the view's origin, stride and row length.
};

struct Package {
  Arch arch = Arch::kGfx942;
  GemmFunction* gemm = nullptr;
  QueryGemmFunction* query_gemm = nullptr;
  PreshuffleFunction* preshuffle = nullptr;
  GemmDispatcher& (*gemm_dispatcher)() = nullptr;
  PrefillFunction* prefill = nullptr;
  QueryPrefillFunction* query_prefill = nullptr;
  MergeAttentionFunction* merge_attention = nullptr;
  MhaFunction* mha = nullptr;
  QueryMhaFunction* query_mha = nullptr;
  AttentionDispatcher& (*attention_dispatcher)() = nullptr;
  TileCopyFunction* tile_copy = nullptr;
  QueryTileCopyFunction* query_tile_copy = nullptr;
  GdnFunction* gdn = nullptr;
  QueryGdnFunction* query_gdn = nullptr;
  GdnScanFunction* gdn_scan = nullptr;
  QueryGdnScanFunction* query_gdn_scan = nullptr;
  GdnDispatcher& (*gdn_dispatcher)() = nullptr;
  std::string_view copy_code;
  std::vector<CopyMethod> copies;
  bool has_transposing_copy = false;
};

// Filled before main() by the files in packages/.
inline std::map<Arch, Package>& LinkedPackages() {
  static std::map<Arch, Package> packages;
  return packages;
}

inline bool Link(const Package& package) {
  return LinkedPackages().emplace(package.arch, package).second;
}

}  // namespace lockstep::conformance

// The members of a Package that have the same names in every chip's namespace.
#define LOCKSTEP_PACKAGE_FUNCTIONS                                                          \
  .gemm = Gemm, .query_gemm = QueryGemm, .preshuffle = Preshuffle,                          \
  .gemm_dispatcher = GetGemmDispatcher, .prefill = Prefill, .query_prefill = QueryPrefill,  \
  .merge_attention = MergeAttention, .mha = Mha, .query_mha = QueryMha,                     \
  .attention_dispatcher = GetAttentionDispatcher, .tile_copy = TileCopy,                    \
  .query_tile_copy = QueryTileCopy, .gdn = Gdn, .query_gdn = QueryGdn, .gdn_scan = GdnScan, \
  .query_gdn_scan = QueryGdnScan, .gdn_dispatcher = GetGdnDispatcher, .copy_code = TestCode()
