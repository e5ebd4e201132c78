// The problems of conformance/ as the bench poses them, to our library and to peers alike.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/status.h"
#include "common/data_type.h"
#include "common/runtime/arch.h"
#include "conformance/async_copy/problem.h"
#include "conformance/attention/problem.h"
#include "conformance/gdn/problem.h"
#include "conformance/gemm/problem.h"

namespace lockstep::bench {

using conformance::AttentionProblem;
using conformance::CopyProblem;
using conformance::GdnProblem;
using conformance::GemmProblem;
using Problem = std::variant<CopyProblem, GemmProblem, AttentionProblem, GdnProblem>;

// The operands' type and their scales. fp8 is e4m3 in the chip's native format.
enum class GemmType : uint8_t {
  kF16,
  kBf16,
  kI8,
  kScaledI8,        // One f32 per row of A and of B.
  kScaledFp8,       // Likewise.
  kOtherFp8,        // Likewise, in the e4m3 format that the chip lacks.
  kBlockScaledFp8,  // One f32 per 1x128 block of A and per 128x128 block of B.
  kMxfp8,           // One e8m0 per 32 elements of a row. Always OCP.
  kMxfp4,
};

DataType NativeFp8(Arch arch);
std::string_view GemmTypeName(GemmType type);

// B is [n, k], block scales have the orders that AITER also asks for, and the library may split k.
GemmProblem GemmOf(GemmType type, Arch arch, int64_t m, int64_t n, int64_t k,
                   DataType output = DataType::kBf16);
bool HasType(const GemmProblem& problem, GemmType type, Arch arch);
// Of one value.
int BitsOf(DataType type);

// The library may split the keys, and has index arrays only if the requests need them. Only peers
// are asked for the LSE, which they give as [batch, head, query].
AttentionProblem AttentionOf(AttentionProblem problem, bool lse = false);
bool HasEqualRequests(const AttentionProblem& problem);
// The same kind of problem, small enough to run in full on the simulator.
AttentionProblem StandIn(AttentionProblem problem);

// As fla-core has it: q and k are normalised, the scan's gates have base 2, and sequences of equal
// length are a dense batch.
GdnProblem GdnOf(GdnProblem problem);
GdnProblem StandIn(GdnProblem problem);
// Gives each state, and each checkpoint that the problem asks for, a random slot of one pool.
GdnProblem InPool(GdnProblem problem);

inline constexpr int64_t kMaxExtent = int64_t{1} << 20;
inline constexpr int64_t kMaxKeys = int64_t{1} << 26;  // Of all requests.
inline constexpr int64_t kMaxHeads = 1024;
inline constexpr int64_t kMaxHeadChannels = 1024;
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 33;

// Checks the limits above. Everything else in this package takes a valid problem.
absl::Status Validate(const Problem& problem);

// The name of a case, such as "bf16 8192x8192x8192".
std::string Describe(const Problem& problem);

}  // namespace lockstep::bench
