// The cases as GoogleTest tests, for the chips that are linked.
//
// The argument --heavy runs the heavy cases in place of the others, and --seed=N changes the data.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/device.h"
#include "conformance/package.h"
#include "conformance/suite.h"

namespace lockstep::conformance {
namespace {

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

void RegisterOperator(const Operator& op, const Package& package, bool heavy, int64_t seed) {
  const std::string suite = absl::StrFormat("%s_%s", ArchName(package.arch), op.name);
  const auto add = [&](const std::string& name, const std::function<void()>& body) {
    testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [arch = package.arch, body] { return new ChipTest(arch, body); });
  };
  const auto rows = std::make_shared<std::vector<Row>>();
  for (const Case& test_case : op.cases) {
    if (test_case.heavy != heavy) continue;
    add(test_case.name, [&op, &test_case, &package, rows, seed] {
      const Row& row = rows->emplace_back(RunCase(op, test_case, package, seed));
      EXPECT_TRUE(row.Passed()) << row.failure << "\nTo repeat: " << row.command;
    });
  }
  if (heavy) return;
  add("every_kernel_is_launched", [&op, &package, rows] {
    if (std::ssize(*rows) < std::ranges::count(op.cases, false, &Case::heavy)) {
      GTEST_SKIP() << "Only some of the cases have run.";
    }
    EXPECT_THAT(KernelsNotLaunched(op, package, *rows), testing::IsEmpty());
  });
}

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
  for (const auto& [arch, package] : conformance::LinkedPackages()) {
    for (const conformance::Operator& op : conformance::Operators()) {
      conformance::RegisterOperator(op, package, heavy, seed);
    }
  }
  return RUN_ALL_TESTS();
}
