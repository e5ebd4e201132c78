// The library's functions. Each chip's, those of lockstep.h and of the C library, and the
// conformance suite's table all follow from these lists.
#pragma once

// With the name in C++ and in C. For Gemm, whose arguments are GemmArgs:
//   ENQUEUE  Gemm(), a GemmFunction, and lockstep_gemm()
//   QUERY    QueryGemm(), a QueryGemmFunction, and lockstep_query_gemm()
//   CHECK    ValidateGemmIndices(), which needs no chip, and lockstep_validate_gemm_indices()
// clang-format off
#define LOCKSTEP_GEMM_ENTRY_POINTS(ENQUEUE, QUERY, CHECK) \
  ENQUEUE(Gemm, gemm) QUERY(Gemm, gemm) CHECK(Gemm, gemm) \
  ENQUEUE(Preshuffle, preshuffle)

#define LOCKSTEP_PREFILL_ENTRY_POINTS(ENQUEUE, QUERY, CHECK)                \
  ENQUEUE(Prefill, prefill) QUERY(Prefill, prefill) CHECK(Prefill, prefill) \
  ENQUEUE(MergeAttention, merge_attention)

#define LOCKSTEP_MHA_ENTRY_POINTS(ENQUEUE, QUERY, CHECK) \
  ENQUEUE(Mha, mha) QUERY(Mha, mha) CHECK(Mha, mha)

#define LOCKSTEP_MLA_ENTRY_POINTS(ENQUEUE, QUERY, CHECK) \
  ENQUEUE(Mla, mla) QUERY(Mla, mla) CHECK(Mla, mla)

#define LOCKSTEP_GDN_ENTRY_POINTS(ENQUEUE, QUERY, CHECK) \
  ENQUEUE(Gdn, gdn) QUERY(Gdn, gdn) CHECK(Gdn, gdn)      \
  ENQUEUE(GdnScan, gdn_scan) QUERY(GdnScan, gdn_scan) CHECK(GdnScan, gdn_scan)

#define LOCKSTEP_TILE_COPY_ENTRY_POINTS(ENQUEUE, QUERY, CHECK) \
  ENQUEUE(TileCopy, tile_copy) QUERY(TileCopy, tile_copy)

#define LOCKSTEP_ALL_ENTRY_POINTS(...)       \
  LOCKSTEP_GEMM_ENTRY_POINTS(__VA_ARGS__)    \
  LOCKSTEP_PREFILL_ENTRY_POINTS(__VA_ARGS__) \
  LOCKSTEP_MHA_ENTRY_POINTS(__VA_ARGS__)     \
  LOCKSTEP_MLA_ENTRY_POINTS(__VA_ARGS__)     \
  LOCKSTEP_GDN_ENTRY_POINTS(__VA_ARGS__)     \
  LOCKSTEP_TILE_COPY_ENTRY_POINTS(__VA_ARGS__)
// clang-format on

#define LOCKSTEP_SKIP_ENTRY_POINT(...)

// Declares one list's functions in the current namespace. They have the types that the public
// headers of common/ document, so the chips cannot drift apart.
#define LOCKSTEP_DECLARE_ENTRY_POINTS(list)                                        \
  LOCKSTEP_##list##_ENTRY_POINTS(LOCKSTEP_DECLARE_ENQUEUE, LOCKSTEP_DECLARE_QUERY, \
                                 LOCKSTEP_SKIP_ENTRY_POINT)
#define LOCKSTEP_DECLARE_ENQUEUE(Name, name) Name##Function Name;
#define LOCKSTEP_DECLARE_QUERY(Name, name) Query##Name##Function Query##Name;
