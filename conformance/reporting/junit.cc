#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "conformance/reporting/formats.h"
#include "conformance/reporting/text.h"

namespace lockstep::conformance {
namespace {

struct Test {
  std::string group;
  std::string name;
  double seconds = 0;
  std::string failure;
  std::string skipped;  // The reason.
};

struct Totals {
  int tests = 0;
  int failures = 0;
  int skipped = 0;
  double seconds = 0;

  void Add(const Test& test) {
    ++tests;
    failures += !test.failure.empty();
    skipped += !test.skipped.empty();
    seconds += test.seconds;
  }
  std::string Attributes() const {
    return absl::StrFormat(R"(tests="%d" failures="%d" errors="0" skipped="%d" time="%.3f")", tests,
                           failures, skipped, seconds);
  }
};

std::string TestXml(const Test& test) {
  const std::string start = absl::StrFormat(R"(  <testcase classname="%s" name="%s" time="%.3f")",
                                            Escape(test.group), Escape(test.name), test.seconds);
  if (!test.failure.empty()) {
    return absl::StrFormat("%s><failure message=\"%s\">%s</failure></testcase>\n", start,
                           Escape(test.failure.substr(0, test.failure.find('\n'))),
                           Escape(test.failure));
  }
  if (test.skipped.empty()) return start + "/>\n";
  return absl::StrFormat("%s><skipped message=\"%s\"/></testcase>\n", start, Escape(test.skipped));
}

std::string SuiteXml(const std::string& name, const std::string& properties,
                     const std::vector<Test>& tests, Totals& all) {
  if (tests.empty()) return "";
  Totals own;
  std::string body;
  for (const Test& test : tests) {
    own.Add(test);
    all.Add(test);
    body += TestXml(test);
  }
  return absl::StrFormat(" <testsuite name=\"%s\" %s>\n%s%s </testsuite>\n", Escape(name),
                         own.Attributes(), properties, body);
}

std::string PropertiesXml(const Report::Chip& chip, int64_t seed) {
  std::string xml = "  <properties>\n";
  const auto add = [&](const char* name, const std::string& value) {
    absl::StrAppendFormat(&xml, "   <property name=\"%s\" value=\"%s\"/>\n", name, Escape(value));
  };
  add("device", chip.device);
  add("evidence", chip.evidence);
  add("compiler", chip.build.compiler);
  add("commit", chip.build.CommitText());
  add("seed", absl::StrCat(seed));
  return xml + "  </properties>\n";
}

std::vector<Test> TestsOfChip(const Report& report, size_t chip) {
  const std::string prefix = report.ChipName(chip) + ".";
  std::vector<Test> tests;
  for (const Row& row : report.rows) {
    if (row.chip != chip) continue;
    tests.push_back({prefix + row.op, row.name, row.seconds,
                     row.Passed() ? "" : absl::StrCat(row.failure, "\nTo repeat: ", row.command)});
  }
  for (const Report::Coverage& entry : report.coverage) {
    if (entry.chip != chip) continue;
    Test& test = tests.emplace_back(Test{prefix + entry.op, "every_kernel_is_launched"});
    if (!entry.not_launched.empty())
      test.failure = "no case launched " + absl::StrJoin(entry.not_launched, ", ");
  }
  return tests;
}

std::vector<Test> TestsAcrossChips(const Report& report) {
  std::vector<Test> tests;
  for (const CaseRows& one : report.Cases()) {
    if (!one.SameBits()) continue;
    Test& test = tests.emplace_back(Test{"same_bits." + one.Any().op, one.Any().name});
    if (one.BitsDiffer()) {
      test.failure = "the chips' bits differ";
    } else if (!*one.SameBits()) {
      test.skipped = "the case failed on a chip";
    }
  }
  for (const Report::Skipped& chip : report.skipped)
    tests.push_back({"chips", std::string(ArchName(chip.arch)), 0, "", chip.reason});
  // A reader of the XML alone must not take an incomplete merge for a pass.
  if (!report.merged_from.empty())
    tests.push_back({"merge", "is_complete", 0, absl::StrJoin(report.Gaps(), "\n")});
  return tests;
}

}  // namespace

std::string ToJunit(const Report& report) {
  Totals all;
  std::string body;
  for (size_t chip = 0; chip < report.chips.size(); ++chip) {
    body +=
        SuiteXml(report.ChipName(chip), PropertiesXml(report.chips[chip], report.selection.seed),
                 TestsOfChip(report, chip), all);
  }
  body += SuiteXml("across chips", "", TestsAcrossChips(report), all);
  return absl::StrCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n",
                      "<testsuites name=\"Lockstep conformance\" ", all.Attributes(), ">\n", body,
                      "</testsuites>\n");
}

}  // namespace lockstep::conformance
