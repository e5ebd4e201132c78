// Reading, writing, merging and comparing, on reports that are made up.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "conformance/reporting/compare.h"
#include "conformance/reporting/formats.h"
#include "conformance/reporting/merge.h"
#include "conformance/reporting/storage.h"
#include "conformance/reporting/text.h"
#include "tools/base/files.h"
#include "tools/base/printable.h"

namespace lockstep::conformance {
namespace {

using enum Arch;
using Json = nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// One machine's run of an identical and a bounded case.
ReportFile RunOn(Arch arch, const std::string& evidence = "measured") {
  const std::string name(ArchName(arch));
  Report report = {.chips = {{arch, evidence + " " + name, evidence, {"clang 23", "c0ffee"}}},
                   .coverage = {{0, "gemm", 1}}};
  const Row row = {.arch = arch, .op = "gemm", .evidence = evidence, .command = "again"};
  report.rows.assign(2, row);
  report.rows[0].name = "ints";
  report.rows[0].findings = {.kernels = {"tile"}, .digest = Digest(7)};
  report.rows[1].name = "floats";
  report.rows[1].tier = Tier::kBounded;
  report.rows[1].findings = {.accuracy = {0.5, 1.0, std::nullopt, 0.0017},
                             .digest = Digest(static_cast<int>(arch))};
  return {name + ".json", report};
}

std::vector<ReportFile> RunOnEach() { return {RunOn(kGfx942), RunOn(kGfx950), RunOn(kGfx1250)}; }

void Fail(Row& row) {
  row.failure = "c[1, 2] is 3";
  row.findings.accuracy.error_map = ErrorMap{"c", {2, 3}, 1, 1, {"05n", "0xx"}};
}

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  EXPECT_TRUE(absl::IsInvalidArgument(result.status())) << result.status();
  return std::string(result.status().message());
}

// The file is what commit 7991df1 wrote for `--op async_copy`, on two simulated chips.
TEST(Reading, KeepsAllOfTheFirstReleasesReport) {
  const std::string path = "conformance/reporting/testdata/first_release.json";
  const ReportFile file = ReadReport(path).value();
  const Json before = Json::parse(base::ReadFile(path, kMaxReportBytes).value());
  for (const Json& change : Json::diff(before, Json::parse(ToJson(file.report)))) {
    EXPECT_EQ(change["op"], "add") << change;
  }
  EXPECT_EQ(file.report.rows.size(), 18);
  EXPECT_THAT(ToHtml(file.report), AllOf(HasSubstr("9 of 9 pass"), HasSubstr("<td>unknown</td>")));
  EXPECT_EQ(CompareReports(file, file)->Judge(), Verdict::kPassed);
}

TEST(Reading, GivesBackWhatWasWritten) {
  std::vector<ReportFile> files = RunOnEach();
  files.push_back(RunOn(kGfx950, "simulated"));
  Fail(files[3].report.rows[1]);
  files[0].report.chips[0].build.dirty = true;
  const Report merged = Merge(files).value();
  const Report read = FromJson("\xEF\xBB\xBF" + ToJson(merged)).value();
  EXPECT_EQ(ToJson(read), ToJson(merged));
  EXPECT_EQ(ToHtml(read), ToHtml(merged));
}

TEST(Reading, NamesWhatIsWrong) {
  Report report = RunOn(kGfx942).report;
  Fail(report.rows[1]);
  const Json good = Json::parse(ToJson(report));
  const std::vector<std::tuple<std::string, Json, std::string>> edits = {
      {"/format_version", 2, "format_version 2, and this release reads 1"},
      {"/format_version", nullptr, "not a conformance report"},
      {"/seed", -1, "seed must be an integer"},
      {"/seed", UINT64_MAX, "seed must be an integer"},
      {"/chips", Json::array(), "chips must be a list of 1 to 16"},
      {"/chips/0/arch", "gfx90a", "chips[0].arch is 'gfx90a'"},
      {"/chips/0/evidence", "modelled", "expected one of simulated, measured"},
      {"/rows", Json::array(), "a row of every chip"},
      {"/rows/0", 3, "rows[0] must be an object"},
      {"/rows/0/chip", 1, "rows[0] must be of one of the report's chips"},
      {"/rows/0/evidence", "simulated", "that of its chip"},
      {"/rows/0/case", "floats", "rows[1] must be the only row"},
      {"/rows/0/case", "a\nb", "rows[0].case must be one line"},
      {"/rows/0/digest", nullptr, "rows[0].digest must be text"},
      {"/rows/0/digest", "7", "16 hexadecimal digits"},
      {"/rows/0/passed", false, "rows[0].passed must be"},
      {"/rows/1/error_map/lines/1", "0x", "lines[1] must be"},
      {"/rows/1/error_map/lines/1", "\"><", "lines[1] must be"},
      {"/rows/1/error_map/lines", Json::array(), "1 to 64 lines"},
      {"/rows/1", Json(good["rows"][0]).patch(R"([{"op":"add","path":"/case","value":"x"}])"_json),
       "passed must be true, since nothing in the report failed"}};
  for (const auto& [pointer, value, message] : edits) {
    Json json = good;
    json[Json::json_pointer(pointer)] = value;
    EXPECT_THAT(ErrorOf(FromJson(json.dump())), HasSubstr(message)) << pointer;
  }
  Json later = good;
  later["rows"][0]["new_key"] = {1, 2};
  EXPECT_TRUE(FromJson(later.dump()).ok());
}

TEST(Reading, RefusesWhatIsNoReport) {
  const std::string text = ToJson(RunOn(kGfx942).report);
  for (size_t length = 0; length < text.size() - 1; length += 7) {
    EXPECT_THAT(ErrorOf(FromJson(text.substr(0, length))), HasSubstr("not valid JSON"));
  }
  EXPECT_THAT(ErrorOf(FromJson(std::string(1 << 20, '['))), HasSubstr("nested more than 8"));
  EXPECT_THAT(ErrorOf(FromJson("{\"seed\": 2," + text.substr(1))), HasSubstr("repeats the key"));
  // This would take minutes if each object cost a pass over those before it.
  std::string many = "{\"rows\": [{}";
  for (int i = 0; i < 1'100'000; ++i) many += ",{}";
  EXPECT_THAT(ErrorOf(FromJson(many + "]}")), HasSubstr("more than 2000000 items"));
}

TEST(Merging, PassesThreeMachinesThatAgree) {
  const Report merged = Merge(std::vector{RunOn(kGfx1250), RunOn(kGfx942), RunOn(kGfx950)}).value();
  EXPECT_EQ(merged.Headline(), "Passed: measured on gfx942, gfx950, gfx1250");
  EXPECT_THAT(merged.Summary(), Contains(HasSubstr("1 of the 1 cases that demand it")));
}

TEST(Merging, FailsOnOtherBitsThoughEachMachinePassed) {
  std::vector<ReportFile> files = RunOnEach();
  files[2].report.rows[0].findings.digest = Digest(8);
  const Report merged = Merge(files).value();
  EXPECT_EQ(merged.Judge(), Verdict::kFailed);
  EXPECT_THAT(merged.Failures(),
              ElementsAre(AllOf(HasSubstr("gemm ints"), HasSubstr("08 on gfx1250"))));
  EXPECT_THAT(ToHtml(merged), HasSubstr("BITS DIFFER"));
  EXPECT_THAT(ToJunit(merged), HasSubstr("<failure message=\"the chips' bits differ"));
}

TEST(Merging, KeepsAMachinesFailures) {
  std::vector<ReportFile> files = RunOnEach();
  Fail(files[1].report.rows[1]);
  files[2].report.coverage[0].not_launched = {"idle"};
  EXPECT_THAT(Merge(files)->Failures(), ElementsAre(HasSubstr("floats on gfx950: c[1, 2]"),
                                                    HasSubstr("gfx1250: no case launched idle")));
}

TEST(Merging, IsIncompleteWithoutEveryCaseOnEveryChipAtOneCommit) {
  std::vector<ReportFile> files = {RunOn(kGfx942), RunOn(kGfx950)};
  files[1].report.rows.pop_back();
  files[1].report.chips[0].build.commit = "decade";
  const Report merged = Merge(files).value();
  EXPECT_EQ(merged.Judge(), Verdict::kIncomplete);
  EXPECT_THAT(merged.Gaps(), ElementsAre("no report covers gfx1250",
                                         "gfx950 did not run 1 of the 2 cases, such as gemm floats",
                                         HasSubstr("different commits: c0ffee, decade")));
  EXPECT_EQ(Json::parse(ToJson(merged))["passed"], false);
  EXPECT_THAT(ToHtml(merged), HasSubstr("1 not run"));
  EXPECT_THAT(ToJunit(merged), HasSubstr("<failure message=\"no report covers gfx1250"));
  EXPECT_EQ(FromJson(ToJson(merged))->Judge(), Verdict::kIncomplete);
}

TEST(Merging, GoesOnFromAnEarlierMerge) {
  const ReportFile two = {"two", Merge(std::vector{RunOn(kGfx942), RunOn(kGfx1250)}).value()};
  const Report all = Merge(std::vector{two, RunOn(kGfx950)}).value();
  EXPECT_EQ(all.Judge(), Verdict::kPassed);
  EXPECT_EQ(all.merged_from.size(), 3);
}

TEST(Merging, KeepsAGpuApartFromItsSimulation) {
  const Report merged = Merge(std::vector{RunOn(kGfx942), RunOn(kGfx942, "simulated"),
                                          RunOn(kGfx950, "simulated"), RunOn(kGfx1250)})
                            .value();
  EXPECT_EQ(merged.Headline(),
            "Passed: measured on gfx942 (measured gfx942), gfx1250; "
            "simulated on gfx942 (simulated gfx942), gfx950");
}

TEST(Merging, JoinsADevicesRunsOnlyIfTheirCasesDifferAndTheirBuildsDoNot) {
  std::vector<ReportFile> files = {RunOn(kGfx942), RunOn(kGfx942)};
  EXPECT_THAT(ErrorOf(Merge(files)), HasSubstr("both hold gemm ints on measured gfx942"));
  for (Row& row : files[1].report.rows) row.op = "mha";
  EXPECT_EQ(Merge(files)->chips.size(), 1);
  EXPECT_EQ(Merge(files)->Cases().size(), 4);
  files[1].report.chips[0].build.commit = "decade";
  EXPECT_THAT(ErrorOf(Merge(files)), HasSubstr("from different commits or compilers"));
}

TEST(Merging, RefusesAResultThatCouldNotBeReadAgain) {
  std::vector<ReportFile> files = {RunOn(kGfx942), RunOn(kGfx950)};
  for (ReportFile& file : files) file.report.rows[0].command.assign(kMaxReportBytes / 2, 'x');
  EXPECT_THAT(ErrorOf(Merge(files)),
              AllOf(HasSubstr("read again"), HasSubstr("the limit is 33554432")));
}

TEST(Formats, ShowTheShareAloneWhereAReportHasNoRelativeError) {
  Json json = Json::parse(ToJson(RunOn(kGfx942).report));
  json["rows"][1].erase("relative_error");
  EXPECT_THAT(ToHtml(FromJson(json.dump()).value()),
              HasSubstr("<small>50.0% of the allowed error, RMS"));
}

TEST(Seeds, MustBeTheSame) {
  std::vector<ReportFile> files = RunOnEach();
  files[2].report.selection.seed = 9;
  EXPECT_THAT(ErrorOf(Merge(files)), HasSubstr("gfx1250.json has seed 9"));
  EXPECT_THAT(ErrorOf(CompareReports(files[0], files[2])), HasSubstr("gfx1250.json has seed 9"));
}

template <typename Edit>
Comparison CompareWith(Arch arch, Edit edit) {
  ReportFile second = RunOn(arch);
  edit(second.report);
  return CompareReports(RunOn(kGfx942), second).value();
}

TEST(Comparing, TellsDifferencesFromChangesThatAreAllowed) {
  const auto new_bits = [](size_t row) {
    return [row](Report& report) { report.rows[row].findings.digest = Digest(99); };
  };
  EXPECT_THAT(CompareWith(kGfx942, new_bits(0)).differences,
              ElementsAre(HasSubstr("gemm ints on gfx942: identical bits")));
  const Comparison bounded = CompareWith(kGfx942, new_bits(1));
  EXPECT_EQ(bounded.Judge(), Verdict::kPassed);
  EXPECT_THAT(bounded.changes, ElementsAre(HasSubstr("other bits within the bound")));
  EXPECT_THAT(CompareWith(kGfx942, [](Report& r) { r.rows[0].findings.kernels = {"new"}; }).changes,
              ElementsAre(HasSubstr("other kernels: tile, then new")));
  EXPECT_THAT(CompareWith(kGfx942, [](Report& r) { Fail(r.rows[1]); }).differences,
              ElementsAre(HasSubstr("passes, then fails (c[1, 2] is 3)")));
  EXPECT_THAT(CompareWith(kGfx942, [](Report& r) { r.rows[0].tier = Tier::kBounded; }).differences,
              ElementsAre(HasSubstr("tier identical, then bounded")));
  EXPECT_THAT(
      CompareWith(kGfx942, [](Report& r) { r.coverage[0].not_launched = {"idle"}; }).differences,
      ElementsAre(HasSubstr("not launched: none, then idle")));

  const Comparison across = CompareWith(kGfx950, new_bits(0));
  EXPECT_THAT(across.differences, ElementsAre(HasSubstr("ints on gfx942 and gfx950")));
  EXPECT_THAT(across.changes, IsEmpty());
}

TEST(Comparing, SaysWhatItCouldNotCompare) {
  const Comparison fewer = CompareWith(kGfx942, [](Report& report) { report.rows.pop_back(); });
  EXPECT_EQ(fewer.Judge(), Verdict::kIncomplete);
  EXPECT_THAT(fewer.gaps, ElementsAre(HasSubstr("only in gfx942.json")));
  EXPECT_THAT(
      CompareReports({"all", Merge(RunOnEach()).value()}, RunOn(kGfx950, "simulated"))->gaps,
      ElementsAre("gfx942: only in all", "gfx1250: only in all"));
  ReportFile other = RunOn(kGfx942);
  Fail(other.report.rows[0]);
  EXPECT_THAT(CompareReports(other, other)->gaps, ElementsAre(HasSubstr("fails in both")));
  for (Row& row : other.report.rows) row.op = "mha";
  EXPECT_THAT(ErrorOf(CompareReports(RunOn(kGfx942), other)), HasSubstr("no case in common"));
}

TEST(Comparing, DoesNotPassReportsThatFailAlike) {
  ReportFile idle = RunOn(kGfx942);
  idle.report.coverage[0].not_launched = {"idle"};
  EXPECT_EQ(CompareReports(idle, idle)->Judge(), Verdict::kIncomplete);
  ReportFile unmeasured = idle;
  unmeasured.report.coverage.clear();
  EXPECT_THAT(CompareReports(idle, unmeasured)->differences, IsEmpty());
}

TEST(Merging, DoesNotCallTwoSelectionsEverything) {
  std::vector<ReportFile> files = {RunOn(kGfx942), RunOn(kGfx950)};
  files[0].report.selection.name = "ties";
  files[1].report.selection.name = "empty";
  EXPECT_EQ(Merge(files)->selection.name, "(several)");
}

TEST(Text, KeepsUtf8AndSpellsOutTheRest) {
  EXPECT_EQ(base::Printable(std::string{'\xE2', '\x80', '\xAE'}), R"(\xe2\x80\xae)");
  EXPECT_EQ(base::Printable("é€😀\n\t"), "é€😀\n\t");
  EXPECT_EQ(base::Printable("\x1B\xC2\x9B\xC0\x80\xED\xA0\x80\xEF\xBF\xBF\xE2\x82"),
            R"(\x1b\xc2\x9b\xc0\x80\xed\xa0\x80\xef\xbf\xbf\xe2\x82)");
}

TEST(Text, StaysTextInEveryPlaceOfEveryFormat) {
  const std::string hostile = "\"><script>&\x1B]]>";
  std::vector<ReportFile> files = {RunOn(kGfx942), RunOn(kGfx942, "simulated")};
  Report& report = files[0].report;
  Row& row = report.rows[0];
  Fail(row);
  row.findings.kernels = report.rows[1].findings.kernels = {hostile};
  report.coverage[0].not_launched = {hostile};
  Report::Chip& chip = report.chips[0];
  for (std::string* text :
       {&files[0].path, &report.selection.op, &report.selection.name, &chip.device,
        &chip.build.commit, &chip.build.compiler, &row.op, &row.name, &row.failure, &row.command,
        &row.findings.remark, &row.findings.accuracy.error_map->output, &report.coverage[0].op}) {
    *text = hostile;
  }
  Report merged = FromJson(ToJson(Merge(files).value())).value();
  merged.skipped.push_back({kGfx950, hostile});
  EXPECT_EQ(merged.rows[0].name, hostile);
  for (const std::string& text : {ToHtml(merged), ToJunit(merged)}) {
    EXPECT_THAT(text, AllOf(HasSubstr(R"(&quot;&gt;&lt;script&gt;&amp;\x1b]]&gt;)"),
                            Not(HasSubstr("<script")), Not(HasSubstr("\x1B"))));
  }
}

TEST(Formats, ShowEachFigureOfARow) {
  std::vector<ReportFile> files = RunOnEach();
  Fail(files[1].report.rows[0]);
  const Report merged = Merge(files).value();
  const std::string html = ToHtml(merged);
  EXPECT_LT(html.find("1 of 2 pass"), html.find("<h2>"));
  for (const char* part :
       {"relative error 1.7e-03, 50.0% of the allowed error, RMS 1.000", "0000000000000007",
        "<code>tile</code>", "clang 23", "c0ffee", R"(<path stroke="#d22" d="M1 1.5h2"/>)"}) {
    EXPECT_THAT(html, HasSubstr(part));
  }
  EXPECT_EQ(Json::parse(ToJson(merged))["rows"][1]["relative_error"], 0.0017);
  EXPECT_THAT(ToJunit(merged),
              AllOf(HasSubstr(R"(conformance" tests="11" failures="1" errors="0" skipped="1")"),
                    HasSubstr("c[1, 2] is 3\nTo repeat: again</failure>")));
}

}  // namespace
}  // namespace lockstep::conformance
