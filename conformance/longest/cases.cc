#include "conformance/longest/cases.h"

#include <cstdint>

#include "conformance/attention/procedures.h"
#include "conformance/gemm/case_makers.h"
#include "conformance/gemm/procedures.h"

namespace lockstep::conformance {
namespace {

// The shortest tail that keeps rows aligned.
constexpr int64_t kLength = 32768 + 8;

Case LongestKeys(int64_t dim, bool heavy) {
  return attention::MakeCase("longest/keys", attention::CallOnce,
                             {{.requests = {{32, kLength}}, .dim = dim, .causal = true}}, heavy);
}

}  // namespace

std::vector<Case> LongestGemmCases() {
  return {gemm::Make("longest/k", Tier::kBounded, CallOnce,
                     {{.m = 32, .n = 32, .k = kLength, .trans_b = true}})};
}

std::vector<Case> LongestPrefillCases() { return {LongestKeys(64, /*heavy=*/false)}; }
std::vector<Case> LongestMhaCases() { return {LongestKeys(kMhaDim, /*heavy=*/true)}; }

}  // namespace lockstep::conformance
