// The launch descriptions that tools/triton/compile.sh writes beside its code objects.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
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

// A package's kernel has only what a launch needs. Its arguments are in the plans.
struct TritonKernel {
  std::string File() const;                        // Relative to the manifest.
  int64_t Constant(const std::string& key) const;  // 0 if there is none.
  int64_t Extent(const std::string& key) const;    // Likewise, but at least 1.
  const TritonArgument* FindArgument(const std::string& key) const;
  // The types that a GEMM serves, as a problem without extents.
  absl::StatusOr<GemmProblem> GemmTypes() const;

  std::string op;  // "gemm", "attention" or "probe" for ours, and otherwise "package".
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

using TritonValue = std::variant<const void*, int32_t, int64_t, float>;

// A place in one of the problem's operands, or in scratch.
struct TritonTensor {
  std::string name;
  int64_t offset = 0;  // In bytes.
};

struct TritonLaunch {
  std::string kernel;
  std::array<int64_t, 3> grid = {};
  std::vector<std::variant<TritonTensor, TritonValue>> arguments;
};

struct TritonRun {
  std::vector<TritonLaunch> launches;
  std::map<std::string, int64_t> scratch_bytes;
};

// How a peer wants its operands, where it has a choice.
struct TritonLayout {
  int64_t page_size = 0;      // Of attention's cache; 0 without pages.
  bool in_place = false;      // The delta net's final state replaces the initial one.
  bool value_by_key = false;  // Its states are transposed.
};

// What a package's own launcher did for one call.
struct TritonPlan {
  size_t call = 0;  // Its place among the manifest's calls.
  std::string name;
  bool is_strong = false;
  std::string remark;
  TritonLayout layout;
  std::map<std::string, TritonKernel> kernels;  // By name.
  std::string main_kernel;
  TritonRun run;
  TritonRun stand_in;  // Only for the whole delta net, whose grids follow the lengths.
};

struct TritonManifest {
  std::vector<TritonKernel> kernels;
  std::vector<std::string> calls;  // That the packages were asked about, as TritonCall has them.
  std::vector<TritonPlan> plans;
};

inline constexpr std::string_view kTritonManifest = "triton_manifest.json";
inline constexpr int64_t kMaxTritonManifestBytes = 8 << 20;

absl::StatusOr<TritonManifest> ParseTritonManifest(std::string_view text);

}  // namespace lockstep::bench
