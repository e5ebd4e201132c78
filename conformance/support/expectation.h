// The three tiers, as checks of one output tensor. docs/numerics.md states them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

enum class Tier : uint8_t {
  kIdentical,  // The host model's bits.
  kExact,      // Likewise, except that any NaN stands for any other.
  kBounded,    // Each element within its bound, and an RMS error near the host model's.
};

std::string TierName(Tier tier);

inline constexpr double kMaxRmsRatio = 1.25;
// With fewer elements, chance alone could take the ratio over its limit.
inline constexpr int64_t kMinRmsElements = 1024;

// What an operator's reference says about one output.
struct Expectation {
  std::string name;
  Tier tier = Tier::kIdentical;
  // The result of the documented rounding points on the host. It sets type and shape.
  HostTensor model;
  // For the bounded tier: the float64 result, and how far from it each element may lie.
  std::vector<double> exact;
  std::vector<double> bound;
  // The summed squares of f32 errors that the model leaves out, such as those of the hardware's
  // approximate functions. They count towards its RMS error.
  double unmodelled_squares = 0;
};

// Where in an output the errors lie. Its last axis that is longer than 1 runs across, and those
// before it down. A character stands for the worst of a block of elements: a digit for the tenths
// of their bound that right ones reach, or one of the marks.
struct ErrorMap {
  static constexpr int64_t kMaxSide = 64;
  static constexpr char kWrong = 'x';
  static constexpr char kWrongNan = 'n';  // As an element is that nothing wrote.

  std::string output;
  Shape shape;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  std::vector<std::string> lines;
};

// The worst figures of the bounded comparisons so far.
struct Accuracy {
  std::optional<double> error_over_bound;
  std::optional<double> rms_over_model;
  std::optional<ErrorMap> error_map;  // Of the latest comparison that failed, in any tier.
  // The L2 norm of an output's error over that of its float64 result.
  std::optional<double> relative_error;
};

// Checks every element. A failure names the first bad coordinate and counts the others.
absl::Status Compare(const Expectation& expected, const HostTensor& actual, Accuracy& accuracy);

// A 64-bit FNV-1a hash of outputs, by which chips are compared. Outputs that a tier treats as
// the same bits have the same digest.
class Digest {
 public:
  Digest() = default;
  explicit Digest(uint64_t state) : state_(state) {}

  void Add(const HostTensor& tensor, Tier tier);
  std::string Hex() const;

  friend bool operator==(const Digest&, const Digest&) = default;

 private:
  uint64_t state_ = 0xCBF29CE484222325;
};

}  // namespace lockstep::conformance
