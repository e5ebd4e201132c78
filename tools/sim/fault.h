#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace lockstep::sim {

// What a kernel can do wrong.
enum class Rule : uint8_t {
  kUnsupported,
  kMissingWait,
  kLdsRace,
  kUnwrittenLds,
  kLdsBounds,
  kGlobalBounds,
  kRegisterBudget,
  kDeadlock,
  kWaitStates,
  kDisputed,
  kUndefined,
};

// The words that open the diagnosis of a broken rule.
std::string_view RuleName(Rule rule);

inline constexpr int kWholeWave = -1;

// Thrown from inside an instruction, and caught by the workgroup, which adds where it happened.
// It never leaves the simulator.
struct Fault {
  Rule rule;
  int lane;
  std::string detail;
};

template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void RaiseAtLane(Rule rule, int lane,
                                                        const Pieces&... pieces) {
  throw Fault{.rule = rule, .lane = lane, .detail = absl::StrCat(pieces...)};
}

template <typename... Pieces>
[[noreturn]] void Raise(Rule rule, const Pieces&... pieces) {
  RaiseAtLane(rule, kWholeWave, pieces...);
}

}  // namespace lockstep::sim
