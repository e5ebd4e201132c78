// Chooses the launches of a reproducible call. Every choice gives the same bits.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/ops/attention/call.h"
#include "common/ops/attention/plan.h"
#include "common/ops/attention/reproducible/config.h"
#include "common/runtime/module.h"

namespace lockstep::reproducible::attention {

enum class Role : uint8_t { kSlice, kPrompt, kDecode };

struct Kernel {
  std::string_view name;
  Role role;
  Widths widths;
  int cache_bytes = 0;  // Of an element. 0 if it takes any.
};

// All but those that join and merge.
std::span<const Kernel> Kernels();

struct Step {
  Launch launch;
  Params params;
};

// Prompts are sliced and computed, and then decodes are computed and joined. Any may be left out.
struct Plan {
  std::span<const Step> Steps() const { return std::span(steps).first(step_count); }

  std::string_view kernel;  // The one that does most of the work.
  int64_t workspace_bytes = 0;
  bool slices = false;  // In its first step.
  bool joins = false;   // In its last.
  std::array<Step, 4> steps;
  int step_count = 0;
};

// It uses at most `workspace_bytes`, unless the call gives the number of parts.
absl::StatusOr<Plan> PlanCall(const AttentionCall& call, const AttentionChip& chip,
                              int64_t workspace_bytes);

}  // namespace lockstep::reproducible::attention
