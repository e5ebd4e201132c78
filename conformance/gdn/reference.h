// The gated delta rule in float64, for one value head of one sequence. Layouts, grouped heads and
// state pools are the caller's business. Value channels are independent, so a caller may pass only
// those that it checks. Gates are natural logs, and a state is [d_k, d_v].
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace lockstep::conformance {

inline constexpr int64_t kGdnChunk = 64;

// The inputs of the whole operator.
struct GdnTokens {
  int64_t length = 0;
  int64_t d_k = 0;
  int64_t d_v = 0;
  std::vector<double> q;              // [length, d_k]
  std::vector<double> k;              // [length, d_k]
  std::vector<double> v;              // [length, d_v]
  std::vector<double> log_decay;      // [length]
  std::vector<double> beta;           // [length]
  std::vector<double> initial_state;  // Empty for zeros.
  double scale = 1;
};

struct GdnOutput {
  std::vector<double> o;  // [length, d_v]
  std::vector<double> final_state;
};

// Divides each vector x of q and k by sqrt(x . x + 1e-6).
GdnTokens WithUnitKeys(GdnTokens tokens);

// The definition, one token at a time.
GdnOutput RecurGdn(const GdnTokens& tokens);

// The inputs of the scan over chunks. Gates are summed from the start of each chunk.
struct GdnScanInput {
  int64_t length = 0;
  int64_t d_k = 0;
  int64_t d_v = 0;
  std::vector<double> k;              // [length, d_k]
  std::vector<double> w;              // [length, d_k]
  std::vector<double> u;              // [length, d_v]
  std::vector<double> g;              // [length], or empty.
  std::vector<double> gk;             // [length, d_k], or empty. It only decays the state.
  std::vector<double> initial_state;  // Empty for zeros.
};

// The stages before the scan: gate sums, the triangular solve, w and u.
GdnScanInput PrepareGdnScan(const GdnTokens& tokens);

struct GdnScanOptions {
  // If set, it is applied where a kernel narrows to 16 bits, which makes the scan a model of one.
  std::function<double(double)> narrow;

  // A kernel's own h. If given, each chunk reads the state from there, as the kernel did. Errors
  // then do not feed back, so the bounds hold and stay tight on a sequence of any length.
  std::span<const double> snapshots;
  double roundoff = 0;  // The largest relative error of that kernel's narrowing.
  // Whether the decayed v_new is instead cut to a high and a low bf16.
  bool splits_updates = false;
};

struct BoundedValues {
  std::vector<double> values;
  std::vector<double> bounds;  // For f32 arithmetic that may truncate. Only with `snapshots`.
};

struct GdnScan {
  BoundedValues h;            // [chunks, d_k, d_v]: the state before each chunk.
  BoundedValues v_new;        // [length, d_v]
  BoundedValues final_state;  // In f32.
};

GdnScan ScanGdn(const GdnScanInput& input, const GdnScanOptions& options = {});

}  // namespace lockstep::conformance
