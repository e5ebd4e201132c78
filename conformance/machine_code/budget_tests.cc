// Holds the kernels of the default bench cases to the chip's budgets.txt, so that neither an edit
// nor another compiler undoes their tuning unnoticed.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tools/base/files.h"
#include "tools/inspect/main_loop.h"
#include "tools/sim/code_object.h"

namespace lockstep::test {
namespace {

struct Budget {
  std::string kernel;
  int registers = 0;
  int loop_instructions = 0;
};

std::vector<Budget> ReadBudgets() {
  std::vector<Budget> budgets;
  std::ifstream file(std::getenv("LOCKSTEP_BUDGETS"));
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    Budget& budget = budgets.emplace_back();
    std::istringstream fields(line);
    EXPECT_TRUE(fields >> budget.kernel >> budget.registers >> budget.loop_instructions) << line;
  }
  return budgets;
}

TEST(Budget, HoldsForEveryHeadlineKernel) {
  std::vector<sim::CodeObject> objects;
  for (const auto path : absl::StrSplit(std::getenv("LOCKSTEP_SHIPPED_CODE"), ' ')) {
    const std::string file = base::ReadFile(std::string(path), sim::kMaxCodeObjectBytes).value();
    objects.push_back(sim::ParseCodeObject(file).value());
  }
  const std::vector<Budget> budgets = ReadBudgets();
  ASSERT_FALSE(budgets.empty());
  for (const Budget& budget : budgets) {
    SCOPED_TRACE(budget.kernel);
    const auto object = std::ranges::find_if(
        objects, [&](const sim::CodeObject& each) { return each.Find(budget.kernel) != nullptr; });
    ASSERT_NE(object, objects.end()) << "No such kernel ships.";
    const sim::Kernel& kernel = *object->Find(budget.kernel);
    EXPECT_EQ(kernel.scratch_bytes, 0);
    EXPECT_LE(kernel.vector_registers, budget.registers);
    const auto instructions = std::ssize(inspect::MainLoop(*object, kernel));
    EXPECT_LE(instructions, budget.loop_instructions);
    EXPECT_GE(instructions, budget.loop_instructions * 9 / 10)
        << "Lower the budget, unless this is no longer the main loop.";
  }
}

}  // namespace
}  // namespace lockstep::test
