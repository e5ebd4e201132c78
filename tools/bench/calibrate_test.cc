#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/bench/calibration.h"
#include "tools/bench/calibration_plot.h"
#include "tools/bench/csv.h"
#include "tools/bench/measured_times.h"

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
  EXPECT_THAT(CsvError("a\n1\"2\"\n"), HasSubstr("stray quote"));
  EXPECT_THAT(CsvError("\177ELF"), HasSubstr("not a text file"));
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
  for (const std::string time : {"", "0", "-1", "nan", "inf", "5us", " 5", "1e999"}) {
    EXPECT_THAT(TableError(absl::StrCat(start, "1,2,3,bf16,1,", time, ",,")),
                HasSubstr("line 2: measured_us is '" + time + "'"));
  }
  EXPECT_THAT(TableError(start + "1.5,2,3,bf16,1,5,,"), HasSubstr("M is '1.5'"));
  EXPECT_THAT(TableError(start + "1,99999999999999999999,3,bf16,1,5,,"), HasSubstr("N is"));
  EXPECT_THAT(TableError(start + "1048576,1048576,3,bf16,1,5,,"), HasSubstr("largest tensor"));
  EXPECT_THAT(TableError(start + "1,2,3,bf16,1,5,older,--help"), HasSubstr("aiter_commit"));
  EXPECT_THAT(TableError("fmha_fwd_hd128,gfx950,MI355X,256,k.co,,,,bf16,,5,,"),
              HasSubstr("no column batch"));
  EXPECT_THAT(TableError(""), HasSubstr("at least a row"));
  EXPECT_THAT(std::string(ParseMeasuredTimes("a,a\n1,2").status().message()), HasSubstr("twice"));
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
