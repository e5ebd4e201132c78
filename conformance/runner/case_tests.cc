// The cases as GoogleTest tests, for the chips that are linked.
//
// The argument --heavy runs the heavy cases in place of the others, and --seed=N changes the data.
// A whole run leaves a report among Bazel's test outputs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/runtime/device.h"
#include "conformance/reporting/storage.h"
#include "conformance/runner/run.h"
#include "conformance/runner/suite.h"
#include "conformance/support/devices.h"
#include "conformance/support/package.h"
#include "tools/base/files.h"
#include "tools/sim/checks/tensor_load.h"
#include "tools/sim/code_object.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/launch.h"

namespace lockstep::conformance {
namespace {

std::set<std::string> ShippedKernels() {
  const char* paths = std::getenv("LOCKSTEP_SHIPPED_CODE");
  if (paths == nullptr) return {};
  std::set<std::string> shipped;
  for (const std::string& path : std::vector<std::string>(absl::StrSplit(paths, ' '))) {
    const std::string file = base::ReadFile(path, sim::kMaxCodeObjectBytes).value();
    const sim::CodeObject object = sim::ParseCodeObject(file).value();
    for (const sim::Kernel& kernel : object.kernels) shipped.insert(kernel.name);
  }
  return shipped;
}

class ChipTest : public testing::Test {
 public:
  ChipTest(Arch arch, std::function<void()> body) : arch_(arch), body_(std::move(body)) {}

 private:
  void TestBody() override {
    // A machine has one kind of GPU, so another's tests are skipped. Having none is a failure.
    const absl::Status found = FindDevice(arch_).status();
    int count = 0;
    if (!found.ok() && hipGetDeviceCount(&count) == hipSuccess && count > 0) {
      GTEST_SKIP() << found.message();
    }
    ASSERT_TRUE(found.ok()) << found.message();
    body_();
  }

  Arch arch_;
  std::function<void()> body_;
};

void AddTest(Arch arch, const std::string& group, const std::string& name,
             const std::function<void()>& body) {
  testing::RegisterTest(absl::StrFormat("%s_%s", ArchName(arch), group).c_str(), name.c_str(),
                        nullptr, nullptr, __FILE__, __LINE__,
                        [arch, body] { return new ChipTest(arch, body); });
}

// The tests of one chip, and what they have found so far.
class ChipShare {
 public:
  ChipShare(const Package& package, bool heavy, int64_t seed) : package_(package), seed_(seed) {
    for (const Operator& op : Operators()) {
      for (const Case& test_case : op.cases) {
        if (test_case.heavy != heavy) continue;
        AddTest(package.arch, op.name, test_case.name, [&] { RunOne(op, test_case); });
      }
      if (heavy) continue;
      AddTest(package.arch, op.name, "every_kernel_is_launched", [&] { CheckKernelTable(op); });
    }
    if (heavy) return;
    AddTest(package.arch, "code", "every_shipped_kernel_has_run", [&] { CheckShippedCode(); });
    AddTest(package.arch, "report", "is_written", [&] { LeaveReport(); });
  }

 private:
  void RunOne(const Operator& op, const Case& test_case) {
    // This does nothing on a GPU.
    const sim::ScopedLauncher watcher([&](const sim::Dispatch& dispatch) {
      simulated_kernels_.insert(dispatch.kernel->name);
      const bool is_shipped = shipped_.contains(dispatch.kernel->name);
      return is_shipped ? sim::RunGridWithinTensorLoad(dispatch) : sim::RunGrid(dispatch);
    });
    const Row& row = rows_.emplace_back(RunCase(op, test_case, package_, seed_));
    EXPECT_TRUE(row.Passed()) << row.failure << "\nTo repeat: " << row.command;
  }

  bool HasRun(const Operator& op) const {
    return std::ranges::count(rows_, op.name, &Row::op) ==
           std::ranges::count(op.cases, false, &Case::heavy);
  }
  bool HasRunAll() const {
    return std::ranges::all_of(Operators(), [&](const Operator& op) { return HasRun(op); });
  }

  void CheckKernelTable(const Operator& op) const {
    if (!HasRun(op)) GTEST_SKIP() << "Only some of the cases have run.";
    EXPECT_THAT(KernelsNotLaunched(op, package_, rows_), testing::IsEmpty());
  }

  // Trusts neither the kernel tables nor what the cases say that they launched.
  void CheckShippedCode() const {
    if (!HasRunAll()) GTEST_SKIP() << "Only some of the cases have run.";
    if (!(*FindDevice(package_.arch))->IsSimulated())
      GTEST_SKIP() << "Only the simulator tells of launches.";
    ASSERT_FALSE(shipped_.empty()) << "Run this test through Bazel.";
    for (const std::string& name : shipped_)
      EXPECT_TRUE(simulated_kernels_.contains(name)) << "No case launched " << name;
  }

  void LeaveReport() const {
    const char* directory = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
    if (directory == nullptr || !HasRunAll()) GTEST_SKIP() << "This is no whole run under Bazel.";
    Report report = FindChips({.seed = seed_}, {package_}).value();
    report.rows = rows_;
    for (const Operator& op : Operators()) AddCoverage(op, package_, 0, report);
    EXPECT_EQ(WriteReport(report, directory), absl::OkStatus());
  }

  const Package& package_;
  int64_t seed_;
  std::vector<Row> rows_;
  std::set<std::string> shipped_ = ShippedKernels();
  std::set<std::string> simulated_kernels_;
};

}  // namespace
}  // namespace lockstep::conformance

int main(int argc, char** argv) {
  namespace conformance = lockstep::conformance;
  testing::InitGoogleMock(&argc, argv);
  bool heavy = false;
  int64_t seed = conformance::kDefaultSeed;
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    if (word == "--heavy") {
      heavy = true;
    } else if (!word.starts_with("--seed=") ||
               !absl::SimpleAtoi(word.substr(word.find('=') + 1), &seed) || seed < 0) {
      absl::FPrintF(stderr, "Bad argument '%s'; expected --heavy or --seed=N.\n", word);
      return 2;
    }
  }
  std::list<conformance::ChipShare> shares;
  for (const auto& [arch, package] : conformance::LinkedPackages())
    shares.emplace_back(package, heavy, seed);
  return RUN_ALL_TESTS();
}
