#include "conformance/support/expectation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace lockstep::conformance {
namespace {

uint32_t ComparedBits(const HostTensor& tensor, int64_t index, Tier tier) {
  return tier != Tier::kIdentical && std::isnan(tensor.Get(index)) ? ~0U : tensor.Bits(index);
}

void KeepWorst(std::optional<double>& worst, double value) {
  worst = std::max(worst.value_or(0), value);
}

// 0 for the correctly rounded result where that is not finite, and infinite for any other there.
double ErrorOverBound(const Expectation& expected, const HostTensor& actual, int64_t index) {
  const double value = actual.Get(index);
  const double exact = expected.exact[index];
  if (std::isfinite(value) && std::isfinite(exact)) {
    return value == exact ? 0 : std::abs(value - exact) / expected.bound[index];
  }
  const bool same = std::isnan(exact) ? std::isnan(value) : value == RoundTo(actual.type(), exact);
  return same ? 0 : std::numeric_limits<double>::infinity();
}

// At most 1 for a right element.
double ErrorOf(const Expectation& expected, const HostTensor& actual, int64_t index) {
  const Tier tier = expected.tier;
  if (tier == Tier::kBounded) return ErrorOverBound(expected, actual, index);
  const bool same = ComparedBits(actual, index, tier) == ComparedBits(expected.model, index, tier);
  return same ? 0 : std::numeric_limits<double>::infinity();
}

ErrorMap MapErrors(const Expectation& expected, const HostTensor& actual) {
  int64_t columns = 1;
  for (const int64_t extent : actual.shape()) columns = extent > 1 ? extent : columns;
  const int64_t rows = actual.size() / columns;
  // Powers of two, so that blocks line up with waves and tiles.
  const auto block = [](int64_t extent) -> int64_t {
    return std::bit_ceil<uint64_t>((extent - 1) / ErrorMap::kMaxSide + 1);
  };
  ErrorMap map = {expected.name, actual.shape(), block(rows), block(columns)};
  map.lines.assign((rows - 1) / map.block_rows + 1,
                   std::string((columns - 1) / map.block_columns + 1, '0'));
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double error = ErrorOf(expected, actual, i);
    const char wrong = std::isnan(actual.Get(i)) ? ErrorMap::kWrongNan : ErrorMap::kWrong;
    char& cell = map.lines[i / columns / map.block_rows][i % columns / map.block_columns];
    cell = std::max(cell, error <= 1 ? static_cast<char>('0' + std::min(9.0, 10 * error)) : wrong);
  }
  return map;
}

std::string ValueText(const HostTensor& tensor, int64_t index) {
  return absl::StrFormat("%.10g (0x%0*x)", tensor.Get(index), 2 * SizeOf(tensor.type()),
                         tensor.Bits(index));
}

absl::Status CompareElements(const Expectation& expected, const HostTensor& actual,
                             Accuracy& accuracy) {
  const Tier tier = expected.tier;
  int64_t first = 0;
  int64_t wrong = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double error = ErrorOf(expected, actual, i);
    if (tier == Tier::kBounded) KeepWorst(accuracy.error_over_bound, error);
    const bool good = error <= 1;
    if (!good && wrong++ == 0) first = i;
  }
  if (wrong == 0) return absl::OkStatus();
  const std::string wanted =
      tier == Tier::kBounded
          ? absl::StrFormat("%.10g within %.3g", expected.exact[first], expected.bound[first])
          : ValueText(expected.model, first);
  return absl::DataLossError(absl::StrCat(expected.name,
                                          ShapeText(CoordinateOf(first, actual.shape())), " is ",
                                          ValueText(actual, first), ", expected ", wanted, "; ",
                                          wrong, " of ", actual.size(), " elements are wrong"));
}

// Over the elements that are finite. An output that should be all zeros has no relative error.
void NoteRelativeError(const Expectation& expected, const HostTensor& actual, Accuracy& accuracy) {
  double error_squares = 0;
  double exact_squares = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double error = actual.Get(i) - expected.exact[i];
    if (!std::isfinite(error)) continue;
    error_squares += error * error;
    exact_squares += expected.exact[i] * expected.exact[i];
  }
  if (exact_squares > 0)
    KeepWorst(accuracy.relative_error, std::sqrt(error_squares / exact_squares));
}

absl::Status CompareRms(const Expectation& expected, const HostTensor& actual, Accuracy& accuracy) {
  double actual_squares = 0;
  double model_squares = expected.unmodelled_squares;
  int64_t count = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double actual_error = actual.Get(i) - expected.exact[i];
    const double model_error = expected.model.Get(i) - expected.exact[i];
    if (!std::isfinite(actual_error) || !std::isfinite(model_error)) continue;
    actual_squares += actual_error * actual_error;
    model_squares += model_error * model_error;
    ++count;
  }
  if (count < kMinRmsElements) return absl::OkStatus();
  const double ratio = actual_squares == 0 ? 0 : std::sqrt(actual_squares / model_squares);
  KeepWorst(accuracy.rms_over_model, ratio);
  if (ratio <= kMaxRmsRatio) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("the RMS error of %s is %.3g times the host model's; the limit is %g",
                      expected.name, ratio, kMaxRmsRatio));
}

}  // namespace

std::string TierName(Tier tier) {
  constexpr std::array kNames = {"identical", "exact", "bounded"};
  return kNames.at(static_cast<size_t>(tier));
}

absl::Status Compare(const Expectation& expected, const HostTensor& actual, Accuracy& accuracy) {
  const HostTensor& model = expected.model;
  if (actual.type() != model.type() || actual.shape() != model.shape()) {
    return absl::DataLossError(absl::StrCat(expected.name, " is ", DataTypeName(actual.type()),
                                            ShapeText(actual.shape()), ", expected ",
                                            DataTypeName(model.type()), ShapeText(model.shape())));
  }
  const bool is_bounded = expected.tier == Tier::kBounded;
  if (!is_bounded && actual == model) return absl::OkStatus();
  absl::Status status = CompareElements(expected, actual, accuracy);
  if (is_bounded) NoteRelativeError(expected, actual, accuracy);
  if (status.ok() && is_bounded) status = CompareRms(expected, actual, accuracy);
  if (!status.ok()) accuracy.error_map = MapErrors(expected, actual);
  return status;
}

void Digest::Add(const HostTensor& tensor, Tier tier) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const uint32_t bits = ComparedBits(tensor, i, tier);
    for (int byte = 0; byte < SizeOf(tensor.type()); ++byte) {
      state_ = (state_ ^ (bits >> 8 * byte & 0xFF)) * 0x100000001B3;
    }
  }
}

std::string Digest::Hex() const { return absl::StrFormat("%016x", state_); }

}  // namespace lockstep::conformance
