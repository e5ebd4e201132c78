// The launch descriptions that tools/triton/compile.sh writes beside its code objects.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "tools/bench/job/problem.h"
#include "tools/sim/waivers.h"

namespace lockstep::bench {

struct TritonArgument {
  std::string name;
  std::string type;  // Triton's name for it: "i32", "fp32", or a pointer such as "*bf16".
  int64_t multiple_of = 1;
};

struct TritonKernel {
  std::string File() const;                        // Relative to the manifest.
  int64_t Constant(const std::string& key) const;  // 0 if there is none.
  int64_t Extent(const std::string& key) const;    // Likewise, but at least 1.
  const TritonArgument* FindArgument(const std::string& key) const;
  // The types that a GEMM serves, as a problem without extents.
  absl::StatusOr<GemmProblem> GemmTypes() const;

  std::string op;
  std::string name;
  Arch arch = Arch::kGfx942;
  bool in_sweep = false;  // Otherwise it is of the quick set.
  std::string symbol;
  int threads = 0;
  int lds_bytes = 0;
  sim::Waivers waivers;
  std::vector<TritonArgument> arguments;
  // What it was specialised for.
  std::map<std::string, int64_t> constants;
  std::map<std::string, std::string> labels;
  // Only for a probe.
  std::vector<int32_t> inputs;
  std::vector<int32_t> expected;
};

inline constexpr std::string_view kTritonManifest = "triton_manifest.json";
inline constexpr int64_t kMaxTritonManifestBytes = 8 << 20;

absl::StatusOr<std::vector<TritonKernel>> ParseTritonManifest(std::string_view text);

}  // namespace lockstep::bench
