#include "tools/sim/fault.h"

namespace lockstep::sim {

std::string_view RuleName(Rule rule) {
  switch (rule) {
    case Rule::kUnsupported:
      return "not simulated";
    case Rule::kMissingWait:
      return "missing wait";
    case Rule::kLdsRace:
      return "LDS race";
    case Rule::kUnwrittenLds:
      return "read of unwritten LDS";
    case Rule::kLdsBounds:
      return "LDS access out of bounds";
    case Rule::kGlobalBounds:
      return "global access out of bounds";
    case Rule::kRegisterBudget:
      return "register out of budget";
    case Rule::kDeadlock:
      return "deadlock";
    case Rule::kWaitStates:
      return "missing wait states";
    case Rule::kDisputed:
      return "disputed behaviour";
    case Rule::kUndefined:
      return "undefined behaviour";
  }
  return "";
}

}  // namespace lockstep::sim
