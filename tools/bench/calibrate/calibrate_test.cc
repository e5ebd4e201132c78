#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tools/bench/calibrate/calibration.h"
#include "tools/bench/calibrate/csv.h"
#include "tools/bench/calibrate/fit.h"
#include "tools/bench/calibrate/measured_times.h"
#include "tools/bench/calibrate/plot.h"

namespace lockstep::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string CsvError(const std::string& text) {
  return std::string(ParseCsv(text).status().message());
}

std::string Table(const std::string& row) {
  return "op,arch,device,cu_num,kernel,M,N,K,out_dtype,splitK,measured_us,binary,aiter_commit\n" +
         row;
}

std::string TableError(const std::string& row) {
  return std::string(ParseMeasuredTimes(Table(row)).status().message());
}

CalibrationRow RowOf(double measured, double modelled) {
  return {.measured = {.op = "a<b", .microseconds = measured},
          .run = TimedRun{.timing = {.microseconds = modelled}}};
}

TEST(Fit, MovesOnlyWhatTheFittedRowsFeel) {
  const double launch_us = sim::FittedFor(Arch::kGfx942).launch_ns / 1000;
  std::vector<CalibrationRow> rows;
  for (int i = 0; i < 40; ++i) {
    // The rows that are not fitted would pull the other way.
    const bool is_fitted = i < 15;
    CalibrationRow& row = rows.emplace_back(RowOf(5 + ((is_fitted ? 0.1 : -0.5) * launch_us), 5));
    row.device = "MI300X";
    row.measured.is_fitted = is_fitted;
    row.run->timing.longest.emplace();
    row.run->timing.sensitivities = {launch_us};
  }
  const auto values = Fit(rows);
  EXPECT_NEAR(values.at("gfx942 and gfx950, launch_ns").best, 1100 * launch_us, 15 * launch_us);
  const FittedValue& unfelt = values.at("gfx942 and gfx950, l2_hit_ns");
  EXPECT_EQ(unfelt.best, unfelt.now);
}

TEST(Csv, ReadsQuotesAndLineEnds) {
  const auto records = ParseCsv("\xEF\xBB\xBFx,y\r\n\n\"1,\"\"2\"\"\n3\",\n4,\"\"");
  ASSERT_TRUE(records.ok());
  ASSERT_EQ(records->size(), 3);
  EXPECT_THAT((*records)[0].fields, ElementsAre("x", "y"));
  EXPECT_THAT((*records)[1].fields, ElementsAre("1,\"2\"\n3", ""));
  EXPECT_EQ((*records)[2].line, 5);
}

TEST(Csv, NamesTheLineOfADefect) {
  EXPECT_EQ(CsvError("a,b\n1\n"), "line 2: 1 fields, but the header has 2");
  EXPECT_EQ(CsvError("a\n\"1\n2"), "line 2: a quote is never closed");
  EXPECT_THAT(CsvError("a\n\"1\"2\n"), HasSubstr("follows a closing quote"));
  EXPECT_THAT(CsvError("\177ELF"), HasSubstr("a control character"));
  EXPECT_THAT(CsvError(std::string(kMaxCsvFields, ',')), HasSubstr("more than 256 fields"));
  EXPECT_THAT(CsvError(std::string(kMaxCsvFieldBytes + 1, 'x')), HasSubstr("1024 bytes"));
  std::string tall;
  for (size_t i = 0; i <= kMaxCsvRecords; ++i) tall += "x\n";
  EXPECT_THAT(CsvError(tall), HasSubstr("more than 10000 records"));
}

TEST(MeasuredTimes, ReadsColumnsByName) {
  const auto rows =
      ParseMeasuredTimes(Table("gemm_bf16,gfx950,MI355X,256,k.co,1,2,3,f32,4,5.5,older,abc123\n"
                               "conv,gfx950,MI355X,256,k.co,,,,,,1e3,same,\n"));
  ASSERT_TRUE(rows.ok()) << rows.status();
  EXPECT_EQ(Describe(*(*rows)[0].problem), "bf16 1x2x3 to f32");
  EXPECT_EQ((*rows)[0].splits, 4);
  EXPECT_EQ((*rows)[0].microseconds, 5.5);
  EXPECT_EQ((*rows)[0].older_commit, "abc123");
  EXPECT_TRUE(absl::IsUnimplemented((*rows)[1].problem.status()));
}

TEST(MeasuredTimes, RefusesBadCells) {
  const std::string start = "gemm_bf16,gfx950,MI355X,256,k.co,";
  for (const std::string time : {"", "0", "-1", "nan", "inf", "5us", "0x10", "1e999"}) {
    EXPECT_THAT(TableError(absl::StrCat(start, "1,2,3,bf16,1,", time, ",,")),
                HasSubstr("line 2: measured_us is '" + time + "'"));
  }
  EXPECT_THAT(TableError(start + "1.5,2,3,bf16,1,5,,"), HasSubstr("M is '1.5'"));
  EXPECT_THAT(TableError(start + "1,99999999999999999999,3,bf16,1,5,,"), HasSubstr("N is"));
  EXPECT_THAT(TableError(start + "1048576,1048576,3,bf16,1,5,,"), HasSubstr("largest tensor"));
  EXPECT_THAT(TableError(start + "1,2,3,bf16,1,5,older,--help"), HasSubstr("aiter_commit"));
  EXPECT_THAT(TableError("fmha_fwd_hd128,gfx950,MI355X,256,k.co,,,,bf16,,5,,"),
              HasSubstr("no column batch"));
  const std::string huge = "fmha_fwd,gfx950,MI355X,256,k.co,5,1048576,1,1,1,128,128,1\n";
  EXPECT_THAT(ParseMeasuredTimes("op,arch,device,cu_num,kernel,measured_us,batch,heads_q,heads_kv,"
                                 "seqlen,d_qk,d_v,causal\n" +
                                 huge + huge)
                  .status()
                  .ToString(),
              HasSubstr("line 3: the rows' batches add up to more than 1048576"));
  EXPECT_THAT(TableError(""), HasSubstr("at least a row"));
}

// What the rows mean, or the complaint.
std::string Meaning(const std::string& csv) {
  const auto rows = ParseMeasuredTimes(csv);
  if (!rows.ok()) return std::string(rows.status().message());
  std::string text;
  for (const MeasuredTime& row : *rows) {
    absl::StrAppend(&text, row.arch, " ", row.device, " ", row.compute_units, " ", row.kernel, " ",
                    Describe(row.problem.value()), " /", row.splits, " ", row.microseconds, " @",
                    row.older_commit, "\n");
  }
  return text;
}

constexpr const char* kClean =
    "op,arch,device,cu_num,kernel,M,N,K,out_dtype,bias,splitK,measured_us,binary,aiter_commit\n"
    "gemm_bf16,gfx950,MI350X or MI355X,256,k.co,1,2,3,f32,0,16,5.25,older,abc123\n"
    "gemm_bf16,gfx950,MI355X,256,k.co,4,5,6,f32,0,,7.125,same,\n";

using Edits = std::vector<std::pair<std::string, std::string>>;

TEST(MeasuredTimes, MeanTheSameAsSpreadsheetsSaveThem) {
  const std::string meaning =
      "gfx950 MI350X or MI355X 256 k.co bf16 1x2x3 to f32 /16 5.25 @abc123\n"
      "gfx950 MI355X 256 k.co bf16 4x5x6 to f32 /1 7.125 @\n";
  for (const Edits& edits : std::vector<Edits>{
           {},
           {{"op,", "\xEF\xBB\xBF\"op\","}, {"\n", "\r\n"}},
           {{"\n", "\r"}},
           {{",", ";"}},
           {{",", "\t"}},
           {{",", ";"}, {"5.25", "5,25"}, {"7.125", "7,125"}, {"op,", "sep=;\nop;"}},
           {{"5.25", "\"5,25\""}, {"7.125", "\"7,125\""}},
           {{"\n", "\n\n,,,,,,,,,,,,,\n  \n"}},
           {{"\n", ",,\n"}},
           {{",", " ,\xC2\xA0"}, {"k.co", " \"k.co\" "}},
           {{"op,", "The \"times\" by M, N, K\n,,,\nop,"}},
           {{"splitK", "splitk"}, {"M,N,K", "m,n,k"}, {"measured_us", "Measured (us)"}},
           {{"splitK", "Split_K"},
            {"gemm_bf16,gfx", "GEMM_BF16,GFX"},
            {"MI", "mi"},
            {"f32", "F32"},
            {"older", "Older"}},
           {{",16,", ",16.0,"}, {",0,", ",FALSE,"}}}) {
    const std::string csv = absl::StrReplaceAll(kClean, edits);
    EXPECT_EQ(Meaning(csv), meaning) << csv;
  }
  EXPECT_EQ(Meaning(std::string(kClean) + kClean), meaning + meaning);
}

TEST(MeasuredTimes, NameWhatIsAmbiguous) {
  for (const auto& [edits, message] : std::vector<std::pair<Edits, std::string>>{
           {{{"splitK", "k_splits"}}, "'k_splits' would be ignored; name it splitK"},
           {{{"splitK", "spiltK"}}, "'spiltK' would be ignored"},
           {{{"bias", "has_bias"}}, "name it bias"},
           {{{"binary", "binry"}}, "name it binary"},
           {{{"bias", "SPLITK"}}, "has splitK twice"},
           {{{"7.125", "\"7,125\""}}, "line 3: measured_us is '7,125'; expected no thousands"},
           {{{",", ";"}, {"5.25", "5,25"}},
            "line 3: measured_us is '7.125'; expected no thousands"},
           {{{",", ";"}, {"5.25", "5"}}, "line 3: measured_us is '7.125'; expected no thousands"},
           {{{",4,", ",4.000,"}, {"op,", "Title\r\n\r\nop,"}}, "line 5: M is '4.000'"},
           {{{"7.125", "7,125"}}, "line 3: 15 fields"},
           {{{",", " "}}, "is a header with arch"},
           {{{",", std::string(",\0", 2)}}, "as CSV in UTF-8"}}) {
    EXPECT_THAT(Meaning(absl::StrReplaceAll(kClean, edits)), HasSubstr(message));
  }
}

TEST(Calibration, SummarisesOnlyRowsThatRan) {
  std::vector<CalibrationRow> rows = {RowOf(100, 70), RowOf(100, 90), RowOf(10, 12), {}};
  const ErrorSummary summary = Summarise(rows);
  EXPECT_EQ(summary.rows, 4);
  EXPECT_EQ(summary.ran, 3);
  EXPECT_NEAR(*summary.median, 0.2, 1e-12);
  EXPECT_NEAR(*summary.percentile_90, 0.28, 1e-12);
  EXPECT_NEAR(*summary.bias, -0.1, 1e-12);
  EXPECT_THAT(CalibrationJson(rows), HasSubstr("\"modelled_us\": null"));
}

TEST(Calibration, PlotsOnLogarithmicAxesAndEscapesText) {
  const std::vector<CalibrationRow> rows = {RowOf(10, 100)};
  const std::string svg = CalibrationPlot(rows);
  EXPECT_THAT(svg, HasSubstr(R"(cx="330.0" cy="50.0")"));  // Half way along, and at the top.
  EXPECT_THAT(svg, HasSubstr("a&lt;b"));
  EXPECT_THAT(svg, Not(HasSubstr("a<b")));
}

}  // namespace
}  // namespace lockstep::bench
