#include "tools/cli/check/command.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/safetensors.h"
#include "conformance/support/tensor.h"
#include "tools/base/errors.h"
#include "tools/cli/call_file.h"
#include "tools/cli/check/operator_error.h"
#include "tools/cli/numbers.h"

namespace lockstep::cli {
namespace {

using conformance::HostTensor;
using conformance::IsFloat;
using conformance::ReadSafetensors;
using conformance::ShapeText;

struct Verdict {
  bool passed;
  std::string detail;
};

Verdict EveryElement(const HostTensor& actual, const Numbers& expected, const std::string& rule,
                     const std::function<bool(double actual, double expected)>& holds) {
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (holds(actual.Get(i), expected.at(i))) continue;
    return {false, absl::StrFormat("element %s is %.10g, expected %.10g",
                                   ShapeText(conformance::CoordinateOf(i, actual.shape())),
                                   actual.Get(i), expected.at(i))};
  }
  return {true, absl::StrCat("all ", actual.size(), " elements are ", rule)};
}

// Over the elements that are expected to be finite.
double RelativeL2Error(const std::function<double(int64_t)>& actual, const Numbers& expected) {
  double error = 0;
  double norm = 0;
  for (int64_t i = 0, count = conformance::ElementCount(expected.shape); i < count; ++i) {
    const double value = expected.at(i);
    if (!std::isfinite(value)) continue;
    const double difference = actual(i) - value;
    error += difference * difference;
    norm += value * value;
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

bool BothFinite(double actual, double expected) {
  return std::isfinite(actual) && std::isfinite(expected);
}

// The error of a right result, from the operator's roundings and those of the two tensors.
double OwnError(double operator_error, DataType output_type, const Numbers& expected) {
  const double rounding = RelativeL2Error(
      [&](int64_t i) { return conformance::RoundTo(output_type, expected.at(i)); }, expected);
  // Expected values in 16 bits hide their own rounding, so the format's RMS error stands for it.
  const bool is_narrow = expected.type == DataType::kF16 || expected.type == DataType::kBf16;
  const double storage =
      is_narrow ? conformance::UnitInLastPlace(*expected.type, 1) / std::sqrt(12.0) : 0;
  return std::hypot(operator_error, rounding, storage);
}

absl::StatusOr<Verdict> Judge(const std::string& name, const HostTensor& actual,
                              const Safetensors& call, const Params& peer_errors) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Numbers expected, Numbers::Of(call, kExpectedPrefix + name));
  if (actual.shape() != expected.shape) {
    return Verdict{false,
                   absl::StrCat("it is ", DataTypeName(actual.type()), ShapeText(actual.shape()),
                                ", expected ", expected.type_name, ShapeText(expected.shape))};
  }
  if (!IsFloat(actual.type())) return EveryElement(actual, expected, "equal", std::equal_to());
  if (!expected.is_float || OpOf(call.metadata) == "async_copy") {
    return EveryElement(actual, expected, "equal", [&](double a, double e) {
      return a == conformance::RoundTo(actual.type(), e) || (std::isnan(a) && std::isnan(e));
    });
  }
  if (name == "lse") {
    return EveryElement(actual, expected, "within 0.02 + 1e-4 |lse|", [](double a, double e) {
      return a == e || (BothFinite(a, e) && std::abs(a - e) <= 0.02 + 1e-4 * std::abs(e));
    });
  }
  Verdict finite = EveryElement(actual, expected, "",
                                [](double a, double e) { return a == e || BothFinite(a, e); });
  if (!finite.passed) return finite;
  double yardstick = 0;
  if (peer_errors.contains(name)) {
    yardstick = std::get<double>(peer_errors.at(name));
  } else {
    LOCKSTEP_ASSIGN_OR_RETURN(const double operator_error, OperatorError(call));
    yardstick = OwnError(operator_error, actual.type(), expected);
  }
  if (!std::isfinite(yardstick))
    return Verdict{false, "the expected values overflow the output's type"};
  const double limit = 1.25 * yardstick + 1e-4;
  const double error = RelativeL2Error([&](int64_t i) { return actual.Get(i); }, expected);
  return Verdict{error <= limit,
                 absl::StrFormat("relative L2 error %.3e, limit %.3e", error, limit)};
}

absl::StatusOr<Params> PeerErrors(const Safetensors& call) {
  LOCKSTEP_ASSIGN_OR_RETURN(Params errors, ParseParams(call, "peer_error"));
  for (const auto& [name, value] : errors) {
    if (!std::holds_alternative<double>(value) || std::get<double>(value) < 0) {
      return base::Invalid(base::Quoted(name), " in peer_error is not a number of 0 or more");
    }
  }
  return errors;
}

absl::StatusOr<std::vector<std::string>> ExpectedOutputs(const Safetensors& call) {
  const std::string prefix = kExpectedPrefix;
  std::vector<std::string> names;
  const auto add = [&](const auto& tensors) {
    for (const auto& [name, tensor] : tensors) {
      if (name.starts_with(prefix)) names.push_back(name.substr(prefix.size()));
    }
  };
  add(call.tensors);
  add(call.other_tensors);
  std::ranges::sort(names);
  for (const std::string& name : names)
    LOCKSTEP_RETURN_IF_ERROR(Numbers::Of(call, prefix + name).status());
  if (names.empty())
    return base::Invalid("no tensor is named ", prefix, "*; the call file goes second");
  return names;
}

absl::Status Check(const base::Arguments& arguments) {
  const std::string& call_path = arguments.operands[1];
  LOCKSTEP_ASSIGN_OR_RETURN(const Safetensors outputs, ReadSafetensors(arguments.operands[0]));
  LOCKSTEP_ASSIGN_OR_RETURN(const Safetensors call, ReadSafetensors(call_path));
  const absl::StatusOr<Params> peer_errors = PeerErrors(call);
  LOCKSTEP_RETURN_IF_ERROR(Within(call_path, peer_errors.status()));
  const absl::StatusOr<std::vector<std::string>> names = ExpectedOutputs(call);
  LOCKSTEP_RETURN_IF_ERROR(Within(call_path, names.status()));

  int failed = 0;
  for (const std::string& name : *names) {
    const absl::StatusOr<const HostTensor*> actual = FindTensor(outputs, name);
    const absl::StatusOr<Verdict> verdict =
        actual.ok() ? Judge(name, **actual, call, *peer_errors)
                    : Verdict{false, std::string(actual.status().message())};
    LOCKSTEP_RETURN_IF_ERROR(Within(call_path, verdict.status()));
    absl::PrintF("%s %s: %s\n", verdict->passed ? "ok" : "FAIL", absl::CHexEscape(name),
                 verdict->detail);
    failed += !verdict->passed;
  }
  if (failed == 0) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(failed, " of ", names->size(), " outputs failed"));
}

}  // namespace

base::Command CheckCommand() {
  return {.name = "check",
          .summary = "Compares the outputs of a run with the expected tensors of its input file.",
          .operands = {"OUT.safetensors", "IN.safetensors"},
          .run = Check};
}

}  // namespace lockstep::cli
