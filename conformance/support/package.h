// The suite's view of a chip's package. A program sees the chips that it links, so one chip's
// tests build no other.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "common/gdn.h"
#include "common/gemm.h"
#include "common/mha.h"
#include "common/mla.h"
#include "common/prefill.h"
#include "common/runtime/arch.h"
#include "common/runtime/entry_points.h"
#include "common/tile_copy.h"

namespace lockstep {
class AttentionDispatcher;
class GdnDispatcher;
class GemmDispatcher;
}  // namespace lockstep

namespace lockstep::conformance {

// A way to copy, for which a chip has the kernels of LOCKSTEP_COPY_TEST_KERNELS.
struct CopyMethod {
  const char* name;
  int alignment;            // Of the view's origin, stride and row length.
  const char* instruction;  // A regular expression.
};

#define LOCKSTEP_ENQUEUE_MEMBER(Name, name) \
  Name##Function* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
#define LOCKSTEP_QUERY_MEMBER(Name, name) Query##Name##Function* query_##name = nullptr;

struct Package {
  Arch arch = Arch::kGfx942;
  // The public functions, by their names in C: gemm, query_gemm and so on.
  LOCKSTEP_ALL_ENTRY_POINTS(LOCKSTEP_ENQUEUE_MEMBER, LOCKSTEP_QUERY_MEMBER,
                            LOCKSTEP_SKIP_ENTRY_POINT)
  GemmDispatcher& (*gemm_dispatcher)() = nullptr;
  AttentionDispatcher& (*attention_dispatcher)() = nullptr;
  GdnDispatcher& (*gdn_dispatcher)() = nullptr;
  std::vector<std::string_view> code_objects;  // Those whose kernels a query can name.
  std::string_view copy_code;
  std::span<const CopyMethod> copies;
  bool has_transposing_copy = false;
};

// Filled before main() by link_package.cc.
inline std::map<Arch, Package>& LinkedPackages() {
  static std::map<Arch, Package> packages;
  return packages;
}

inline bool Link(const Package& package) {
  return LinkedPackages().emplace(package.arch, package).second;
}

}  // namespace lockstep::conformance
