#include "common/runtime/overlap.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

// From the first byte to one past the last; 0 without any.
int64_t SpanBytes(const Footprint& tensor) {
  if (tensor.data == nullptr || tensor.run_bytes == 0) return 0;
  int64_t bytes = tensor.run_bytes;
  for (const auto& [extent, stride] : tensor.axes) {
    if (extent == 0) return 0;
    bytes += (extent - 1) * stride;
  }
  return bytes;
}

// Whether some sum of the two tensors' strides, each taken fewer times than its axis is long, lies
// in a window. That is a knapsack problem, so the search has a limit. Slices of one array take a
// few steps whatever their size, because their strides divide each other.
class StrideSums {
 public:
  StrideSums(const Footprint& a, const Footprint& b) {
    for (const Footprint* tensor : {&a, &b}) {
      for (const auto& [extent, stride] : tensor->axes) {
        if (extent > 1 && stride > 0) terms_.at(count_++) = {stride, extent - 1};
      }
    }
    std::ranges::sort(terms_, std::greater(), &Term::stride);
    JoinTerms();
    for (int i = count_ - 1; i > 0; --i) {
      terms_[i - 1].rest = terms_[i].rest + terms_[i].stride * terms_[i].most;
    }
  }

  // Both ends count. It is also true once the search has given up.
  // NOLINTNEXTLINE(misc-no-recursion): one level for each term.
  bool Reach(int64_t low, int64_t high, int first = 0) {
    if (first == count_) return low <= 0 && high >= 0;
    if (high < 0) return false;
    // The longer strides only give multiples of their common divisor.
    int64_t divisor = 0;
    for (int i = first; i < count_; ++i) {
      divisor = std::gcd(divisor, terms_[i].stride);
      if (high - high % divisor + terms_[i].rest < low) return false;
    }
    const auto [stride, most, rest] = terms_[first];
    for (int64_t sum = std::min(high / stride, most) * stride; sum >= 0 && sum + rest >= low;
         sum -= stride) {
      if (--steps_left_ < 0 || Reach(low - sum, high - sum, first + 1)) return true;
    }
    return false;
  }

  bool HasGivenUp() const { return steps_left_ < 0; }

 private:
  struct Term {
    int64_t stride = 0;
    int64_t most = 0;  // Times that it can be taken.
    int64_t rest = 0;  // The largest sum of the later terms.
  };

  // A stride that can fill the gaps of a multiple of itself stands for both.
  void JoinTerms() {
    for (int shorter = count_ - 1; shorter > 0; --shorter) {
      for (int longer = shorter - 1; longer >= 0; --longer) {
        Term& kept = terms_[shorter];
        const int64_t ratio = terms_[longer].stride / kept.stride;
        if (ratio * kept.stride != terms_[longer].stride || ratio > kept.most + 1) continue;
        kept.most += ratio * terms_[longer].most;
        std::shift_left(terms_.begin() + longer, terms_.end(), 1);
        --shorter;
        --count_;
      }
    }
  }

  std::array<Term, 6> terms_ = {};  // By falling stride.
  int count_ = 0;
  int steps_left_ = 1 << 16;
};

absl::Status CheckPair(const Footprint& output, const Footprint& other, int64_t distance) {
  // Counting the other's bytes back from its last one makes every stride a positive term.
  const int64_t last = distance + SpanBytes(other) - 1;
  StrideSums sums(output, other);
  if (!sums.Reach(last - (output.run_bytes - 1) - (other.run_bytes - 1), last)) {
    return absl::OkStatus();
  }
  const std::string first(output.name);
  const std::string second(other.name);
  if (!sums.HasGivenUp()) {
    return absl::InvalidArgumentError(absl::StrCat(first, " overlaps ", second));
  }
  return absl::UnimplementedError(absl::StrCat(
      first, " interleaves with ", second,
      ", and their strides are too unlike to rule out an overlap; give them separate memory"));
}

}  // namespace

absl::Status CheckNoOverlap(std::span<const Footprint> tensors) {
  for (const Footprint& output : tensors) {
    const int64_t bytes = output.is_output ? SpanBytes(output) : 0;
    if (bytes == 0) continue;
    for (const Footprint& other : tensors) {
      const auto distance = static_cast<int64_t>(reinterpret_cast<uintptr_t>(other.data) -
                                                 reinterpret_cast<uintptr_t>(output.data));
      if (distance >= bytes || &other == &output) continue;
      const int64_t other_bytes = SpanBytes(other);
      if (other_bytes == 0 || distance <= -other_bytes) continue;
      if (absl::Status status = CheckPair(output, other, distance); !status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
