#include "tools/cli/check.h"

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "conformance/tensor.h"
#include "tools/cli/call_file.h"
#include "tools/cli/errors.h"
#include "tools/cli/safetensors.h"

namespace lockstep::cli {
namespace {

using conformance::HostTensor;
using conformance::IsFloat;
using conformance::ShapeText;

struct Verdict {
  bool passed;
  std::string detail;
};

Verdict EveryElement(const HostTensor& actual, const HostTensor& expected, const std::string& rule,
                     const std::function<bool(double actual, double expected)>& holds) {
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (holds(actual.Get(i), expected.Get(i))) continue;
    return {false, absl::StrFormat("element %s is %.10g, expected %.10g",
                                   ShapeText(conformance::CoordinateOf(i, actual.shape())),
                                   actual.Get(i), expected.Get(i))};
  }
  return {true, absl::StrCat("all ", actual.size(), " elements are ", rule)};
}

// Over the elements that are expected to be finite.
double RelativeL2Error(const HostTensor& actual, const HostTensor& expected) {
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double value = expected.Get(i);
    if (!std::isfinite(value)) continue;
    error += (actual.Get(i) - value) * (actual.Get(i) - value);
    norm += value * value;
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

bool BothFinite(double actual, double expected) {
  return std::isfinite(actual) && std::isfinite(expected);
}

Verdict Judge(const std::string& name, const HostTensor& actual, const HostTensor& expected,
              const Params& peer_errors) {
  if (actual.shape() != expected.shape() || IsFloat(actual.type()) != IsFloat(expected.type())) {
    return {false, absl::StrCat("it is ", DataTypeName(actual.type()), ShapeText(actual.shape()),
                                ", expected ", DataTypeName(expected.type()),
                                ShapeText(expected.shape()))};
  }
  if (!IsFloat(expected.type())) return EveryElement(actual, expected, "equal", std::equal_to());
  if (name == "lse") {
    return EveryElement(actual, expected, "within 0.02 + 1e-4 |lse|", [](double a, double e) {
      return a == e || (BothFinite(a, e) && std::abs(a - e) <= 0.02 + 1e-4 * std::abs(e));
    });
  }
  Verdict finite = EveryElement(actual, expected, "",
                                [](double a, double e) { return a == e || BothFinite(a, e); });
  if (!finite.passed) return finite;
  // Without a peer, the yardstick is a result that is exact but for its rounding.
  const double yardstick =
      peer_errors.contains(name)
          ? std::get<double>(peer_errors.at(name))
          : RelativeL2Error(HostTensor(actual.type(), actual.shape(), expected.Values()), expected);
  if (!std::isfinite(yardstick)) return {false, "the expected values overflow the output's type"};
  const double limit = 1.25 * yardstick + 1e-4;
  const double error = RelativeL2Error(actual, expected);
  return {error <= limit, absl::StrFormat("relative L2 error %.3e, limit %.3e", error, limit)};
}

absl::StatusOr<Params> PeerErrors(const Safetensors& call) {
  LOCKSTEP_ASSIGN_OR_RETURN(Params errors, ParseParams(call, "peer_error"));
  for (const auto& [name, value] : errors) {
    if (!std::holds_alternative<double>(value) || std::get<double>(value) < 0) {
      return Invalid(Quoted(name), " in peer_error is not a number of 0 or more");
    }
  }
  return errors;
}

absl::StatusOr<std::vector<std::string>> ExpectedOutputs(const Safetensors& call) {
  const std::string prefix = kExpectedPrefix;
  for (const auto& [name, dtype] : call.other_tensors) {
    if (name.starts_with(prefix)) return FindTensor(call, name).status();
  }
  std::vector<std::string> names;
  for (const auto& [name, tensor] : call.tensors) {
    if (name.starts_with(prefix)) names.push_back(name.substr(prefix.size()));
  }
  if (names.empty()) return Invalid("no tensor is named ", prefix, "*; the call file goes second");
  return names;
}

absl::Status Check(const Arguments& arguments) {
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
    const Verdict verdict =
        actual.ok() ? Judge(name, **actual, call.tensors.at(kExpectedPrefix + name), *peer_errors)
                    : Verdict{false, std::string(actual.status().message())};
    absl::PrintF("%s %s: %s\n", verdict.passed ? "ok" : "FAIL", absl::CHexEscape(name),
                 verdict.detail);
    failed += !verdict.passed;
  }
  if (failed == 0) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(failed, " of ", names->size(), " outputs failed"));
}

}  // namespace

Command CheckCommand() {
  return {.name = "check",
          .summary = "Compares the outputs of a run with the expected tensors of its input file.",
          .operands = {"OUT.safetensors", "IN.safetensors"},
          .run = Check};
}

}  // namespace lockstep::cli
