#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tools/base/files.h"
#include "tools/coverage/instructions.h"
#include "tools/coverage/page.h"

namespace lockstep::coverage {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(Coverage, ThePageListsEveryShippedInstruction) {
  const auto page = base::ReadFile("docs/internals/instruction-coverage.md", 1 << 20);
  const auto shipped = ContainedBelow(".");
  ASSERT_TRUE(page.ok()) << page.status();
  ASSERT_TRUE(shipped.ok()) << shipped.status();
  ASSERT_EQ(shipped->size(), kArchs.size());
  for (const auto& [arch, names] : *shipped) {
    const Names listed = ListedIn(*page, arch);
    for (const std::string& name : names) {
      EXPECT_TRUE(listed.contains(name))
          << ArchName(arch) << " uses " << name
          << "; docs/internals/instruction-coverage.md says what to do";
    }
  }
}

TEST(Coverage, SortsShippedInstructionsByWhoRanThem) {
  const Coverage coverage = {.shipped = {{Arch::kGfx950, {"a", "b", "c", "d", "e"}}},
                             .by_aiter = {{Arch::kGfx950, {"a", "b", "z"}}},
                             .by_triton = {{Arch::kGfx950, {"b", "c"}}, {Arch::kGfx942, {"d"}}}};
  const std::string page = WithTables("Some `text`.\n", coverage);
  EXPECT_THAT(page, StartsWith("Some `text`.\n"));
  EXPECT_THAT(page, HasSubstr("| AITER and Triton | 1 | `b` |\n"
                              "| AITER | 1 | `a` |\n"
                              "| Triton | 1 | `c` |\n"
                              "| **The manual alone** | 2 | `d` `e` |\n"));
  EXPECT_EQ(WithTables(page, coverage), page);
  EXPECT_THAT(ListedIn(page, Arch::kGfx950), ElementsAre("a", "b", "c", "d", "e"));
  EXPECT_THAT(ListedIn(page, Arch::kGfx942), ElementsAre());
}

TEST(Coverage, AWrongAnswerCountsForNothing) {
  EXPECT_FALSE(ExecutedBy([] { return absl::DataLossError("wrong"); }).ok());
}

}  // namespace
}  // namespace lockstep::coverage
