// Runs the report program as a user would.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "conformance/reporting/storage.h"
#include "tools/base/program_fixture.h"

namespace lockstep::conformance {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Program : public base::ProgramFixture {
 protected:
  // In the script, `report` is the program.
  void Expect(const std::string& script, int status, const std::string& message) {
    const std::string program = (root_ / "conformance/report").string();
    EXPECT_EQ(Shell(absl::StrCat("report() { '", program, "' \"$@\"; }; ", script)), status)
        << script << '\n'
        << printed_;
    EXPECT_THAT(printed_, HasSubstr(message)) << script;
  }

  void RunOnThreeMachines() {
    for (const char* device : {"MI300X", "MI355X", "MI455X"}) {
      Expect(absl::StrCat("export LOCKSTEP_SIM_DEVICES=", device, "; report --case ties/f16 --out ",
                          device),
             0, "skipped, because");
    }
  }
};

TEST_F(Program, MergesAndComparesWithAnExitStatusForEachVerdict) {
  RunOnThreeMachines();
  Expect("report merge MI300X MI355X/report.json MI455X", 0,
         "Passed: simulated on gfx942, gfx950, gfx1250");
  for (const char* name : {"report.html", "report.json", "report.xml"})
    EXPECT_TRUE(fs::exists(fs::path("conformance-report/merged") / name));
  Expect("report merge MI300X MI355X", 3, "Incomplete: no report covers gfx1250");
  Expect("report merge MI300X MI300X", 2, "both hold");
  Expect("report merge MI300X", 2, "REPORT... is missing");
  Expect("report compare MI300X MI355X", 0, "Differences: 0; gaps: 0");
  Expect("report compare MI300X conformance-report/merged", 3, "gfx950: only in");

  Report other = ReadReport("MI455X")->report;
  other.rows[0].findings.digest = Digest(1);
  ASSERT_TRUE(WriteReport(other, "other").ok());
  Expect("report merge MI300X MI355X other", 1, "the chips' bits differ");
  Expect("report compare MI455X other", 1, "DIFFERS: gemm ties/f16 on gfx1250");
}

TEST_F(Program, PrintsTheRelativeErrorBesideTheShare) {
  Expect("report --op gemm --case accuracy/bf16_tn --arch gfx950 --out \"$(printf 'a\\nb')\"", 0,
         "a\\x0ab/report.html");
  // Rounding to bf16 alone leaves about 2^-9.
  EXPECT_NEAR(ReadReport("a\nb")->report.rows.at(0).findings.accuracy.relative_error.value(), 2e-3,
              1e-3);
  EXPECT_THAT(printed_, testing::ContainsRegex("ok +[0-9.]+e-03 +[0-9.]+%"));
}

TEST_F(Program, LosesNoFile) {
  RunOnThreeMachines();
  const std::string before = Contents("MI455X/report.html") + Contents("MI455X/report.json");
  Expect("report merge MI300X MI455X --out ./MI455X/", 2, "would replace MI455X/report.json");
  Expect("ulimit -f 2; report merge MI300X MI355X --out MI455X", 1, "cannot write");
  Expect("head -c 500 MI300X/report.json >cut; report merge cut MI355X --out MI455X", 2,
         "cut: the file is not valid JSON");
  Expect("truncate -s 40M huge; report compare huge MI355X", 2, "the limit is 33554432");
  Expect("report merge absent MI355X --out new", 2, "cannot read absent");
  Expect("report --out cut/below", 1, "cannot write");
  EXPECT_EQ(Contents("MI455X/report.html") + Contents("MI455X/report.json"), before);
  Expect("ls -A MI455X | wc -l; test ! -e new", 0, "3\n");
}

TEST_F(Program, TakesPathsFromWhereBazelRunWasTyped) {
  Expect(
      "export BUILD_WORKING_DIRECTORY=$PWD; mkdir -p x.runfiles/x; cd x.runfiles/x; "
      "report --case ties/f16 --out here && report compare here here",
      0, "Differences: 0");
  EXPECT_TRUE(fs::exists("here/report.xml"));
}

TEST_F(Program, GivesACommandThatRepeatsARow) {
  Expect("export LOCKSTEP_SIM_DEVICES=MI325X; report --op gemm --case misaligned --seed 7", 0, "");
  const Row row = ReadReport("conformance-report")->report.rows.back();
  Expect(absl::StrReplaceAll(row.command, {{" tools/bazel run //conformance:report --",
                                            "; export LOCKSTEP_SIM_DEVICES; report"}}),
         0, "1 of 1 cases pass, simulated (Simulated AMD Instinct MI325X)");
  EXPECT_EQ(ReadReport("conformance-report/repeat")->report.rows.at(0).findings.digest,
            row.findings.digest);
}

TEST_F(Program, NamesTheCommitOnlyOfACheckoutThatBazelHasJustBuilt) {
  const auto build_in = [&](const std::string& workspace) {
    Expect(absl::StrCat("export BUILD_WORKSPACE_DIRECTORY=\"$PWD\"/'", workspace,
                        "'; report --case ties/f16 --arch gfx942"),
           0, "");
    return ReadReport("conformance-report")->report.chips.at(0).build;
  };
  ASSERT_EQ(Shell("git init -q 'a $b' && cd 'a $b' && mkdir inner && touch tracked untracked && "
                  "git add tracked && git -c user.name=a -c user.email=a commit -qm a && "
                  "git rev-parse HEAD"),
            0)
      << printed_;
  const std::string commit = printed_.substr(0, printed_.find('\n'));
  const Build clean = build_in("a $b");
  EXPECT_THAT(clean.compiler, HasSubstr("clang version"));
  EXPECT_EQ(clean.commit, commit);
  EXPECT_FALSE(clean.dirty);
  Expect("echo edit >'a $b/tracked'", 0, "");
  EXPECT_EQ(build_in("a $b").CommitText(), commit.substr(0, 12) + " (modified)");
  EXPECT_EQ(build_in("a $b/inner").commit, "");
  Expect("cd 'a $b'; report --case ties/f16 --arch gfx942", 0, "at commit unknown");
}

}  // namespace
}  // namespace lockstep::conformance
