#include "conformance/runner/suite.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "conformance/activations/cases.h"
#include "conformance/async_copy/cases.h"
#include "conformance/attention/cases.h"
#include "conformance/gdn/cases.h"
#include "conformance/gemm/cases.h"
#include "conformance/sharing/cases.h"
#include "conformance/support/devices.h"

namespace lockstep::conformance {
namespace {

// The simulated product decides the number of compute units, and so the choice of kernel.
std::string DevicePrefix(const Device& device) {
  if (!device.IsSimulated() || std::getenv("LOCKSTEP_SIM_DEVICES") == nullptr) return "";
  return absl::StrCat("LOCKSTEP_SIM_DEVICES=", device.name.substr(device.name.rfind(' ') + 1), " ");
}

// It writes to a directory of its own, so as not to replace the report that it comes from.
std::string CommandOf(const Row& row, bool real_runtime, bool heavy, int64_t seed) {
  return absl::StrFormat(
      "tools/bazel run %s//conformance:report -- --arch %s --op %s --case %s --seed %d%s "
      "--out conformance-report/repeat",
      real_runtime ? "--config=gpu " : "", ArchName(row.arch), row.op, row.name, seed,
      heavy ? " --heavy" : "");
}

Operator With(Operator op, const std::vector<Case>& more) {
  op.cases.insert(op.cases.end(), more.begin(), more.end());
  return op;
}

std::vector<Operator> WithSharingCases(std::vector<Operator> operators) {
  for (Operator& op : operators) op = With(op, SharingCases(op.name));
  return operators;
}

}  // namespace

const std::vector<Operator>& Operators() {
  static const std::vector<Operator> operators = WithSharingCases(
      {GemmOperator(), AsyncCopyOperator(), With(PrefillOperator(), ActivationCases()),
       MhaOperator(), MlaOperator(), GdnScanOperator(), GdnOperator()});
  return operators;
}

Row RunCase(const Operator& op, const Case& test_case, const Package& package, int64_t seed) {
  const auto start = std::chrono::steady_clock::now();
  const absl::StatusOr<const Device*> device = UseDevice(package.arch);
  // An error that an earlier case left behind is not this one's.
  static_cast<void>(hipGetLastError());
  Trial trial = {.package = package,
                 .tier = test_case.tier,
                 .random = Random(seed, absl::StrCat(op.name, "/", test_case.name))};
  const absl::Status status = device.ok() ? test_case.run(trial) : device.status();
  Row row = {
      .arch = package.arch,
      .op = op.name,
      .name = test_case.name,
      .tier = test_case.tier,
      .evidence = device.ok() ? EvidenceOf(**device) : "",
      .findings = std::move(trial.findings),
      .seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
  if (!status.ok())
    row.failure = status.message().empty() ? status.ToString() : std::string(status.message());
  const bool real_runtime = device.ok() && !(*device)->IsSimulated();
  row.command = (device.ok() ? DevicePrefix(**device) : "") +
                CommandOf(row, real_runtime, test_case.heavy, seed);
  return row;
}

std::vector<std::string> KernelsNotLaunched(const Operator& op, const Package& package,
                                            std::span<const Row> rows) {
  std::vector<std::string> kernels = op.kernels(package);
  std::erase_if(kernels, [&](const std::string& kernel) {
    return std::ranges::any_of(rows, [&](const Row& row) {
      return row.arch == package.arch && row.findings.kernels.contains(kernel);
    });
  });
  return kernels;
}

}  // namespace lockstep::conformance
