// The file that says how a directory's code objects are launched. docs/internals/peers.md describes
// the format.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/runtime/arch.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/prebuilt/expression.h"

namespace lockstep::bench {

inline constexpr std::string_view kPrebuiltFile = "prebuilt.json";
inline constexpr int64_t kMaxPrebuiltFileBytes = 1 << 20;
inline constexpr size_t kMaxPrebuiltKernels = 1024;
// Of any list in the file, and so of a kernel's arguments.
inline constexpr size_t kMaxPrebuiltListLength = 128;

// Where a kernel's operands differ from those of the bench's own call.
enum class PrebuiltLayout : uint8_t {
  kPreshuffledB,
  kE8m0Scales,
  kHeadMajorValues,
  kHeadMajorGates,
  kValueByKeyStates,
};

struct SpacingWaiver {
  std::string first;
  std::string second;
  int states = 0;
};

// Members are named as the keys of the file. Those from `conditions` to `arguments` are
// expressions.
struct PrebuiltKernel {
  bool Has(PrebuiltLayout wanted) const;
  // What a message about it starts with.
  std::string Label() const;

  std::string name;
  Arch arch = Arch::kGfx942;
  std::string file;
  std::string symbol;
  Problem op;  // Only its kind matters.
  GemmType type = GemmType::kBf16;
  std::vector<PrebuiltLayout> layout;
  Rounding rounding = Rounding::kNearest;
  Standing standing = Standing::kWeak;
  std::string remark;
  std::vector<std::string> conditions;  // The key "requires".
  std::string tried_if = "1";
  std::array<std::string, 3> grid;
  std::vector<std::string> arguments;
  int threads = 0;
  int lds_bytes = 0;
  std::array<uint32_t, 3> cluster = {1, 1, 1};
  std::vector<SpacingWaiver> short_spacings;
  bool early_overwrites = false;
};

// In the order of their names. An error names the kernel and the key.
absl::StatusOr<std::vector<PrebuiltKernel>> ParsePrebuiltKernels(std::string_view text);

// What any expression may use.
NamedValues SizesOf(const Problem& problem);
// What an argument may use too: the sizes, the addresses in `at`, and the bits of f32 scalars.
NamedValues ArgumentValuesOf(const Problem& problem, const conformance::Views& at);

}  // namespace lockstep::bench
