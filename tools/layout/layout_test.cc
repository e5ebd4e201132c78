#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/base/command.h"
#include "tools/base/files.h"
#include "tools/layout/command.h"

namespace lockstep::layout {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

// What the command prints, or "error: " and its message.
std::string Layout(const std::string& line, const std::string& dump = "") {
  std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
  if (!dump.empty()) {
    words.insert(words.end(), {"--dump", testing::TempDir() + "dump.txt"});
    EXPECT_TRUE(base::WriteFile(words.back(), dump).ok());
  }
  const base::Command command = LayoutCommand();
  testing::internal::CaptureStdout();
  const absl::Status status = command.run(base::Parse(command, words).value());
  std::string output = testing::internal::GetCapturedStdout();
  if (status.ok()) return output;
  EXPECT_EQ(output, "");
  return absl::StrCat("error: ", status.message());
}

TEST(LayoutTest, ShowsBothDirections) {
  EXPECT_THAT(Layout("v_mfma_f32_32x32x8_f16 --operand B --shape 8x2"),
              testing::EndsWith("\n7  L32.v1[31:16]  L33.v1[31:16]\n"));
  EXPECT_THAT(Layout("v_wmma_f32_16x16x32_bf16 --view lanes --waves 1x2"),
              ContainsRegex("\nW1.L19 +8,19 +9,19 "));
  EXPECT_THAT(Layout("v_mfma_f32_16x16x128_f8f6f4 --operand A --format e2m3 --shape 1x6"),
              testing::EndsWith("L0.v0[35:30]\n"));
  EXPECT_THAT(
      Layout("v_mfma_scale_f32_32x32x64_f8f6f4 --operand scale-a --scale-select 2 --view lanes"),
      ContainsRegex("\nL35 +- +- +3,1 +-\n"));
}

TEST(LayoutTest, DrawsEveryListedInstruction) {
  const std::vector<std::string> lines = absl::StrSplit(Layout(""), '\n', absl::SkipEmpty());
  EXPECT_GT(lines.size(), 50);
  for (const std::string& line : lines) {
    for (const char* operand : {"A", "B", "D"}) {
      const std::string svg = Layout("--view svg --arch " + line + " --operand " + operand);
      EXPECT_TRUE(svg.starts_with("<svg ") && svg.ends_with("</svg>\n")) << line;
    }
  }
}

// The score tile of FlashInfer's prefill kernel on CDNA3, with the lanes printed in reverse.
TEST(LayoutTest, RebuildsAWorkgroupsMatrix) {
  std::string dump = "# scores\n";
  for (int thread = 255; thread >= 0; --thread) {
    absl::StrAppend(&dump, thread, ":");
    for (int r = 0; r < 64; ++r) {
      const int row =
          (32 * (thread / 64)) + (16 * (r / 16 % 2)) + (4 * (thread % 64 / 16)) + (r % 4);
      const int column = (64 * (r / 32)) + (16 * (r / 4 % 4)) + (thread % 16);
      absl::StrAppend(&dump, " ", (row * 128) + column);
    }
    dump += "\r\n";
  }
  std::string expected;
  for (int row = 0; row < 100; ++row) {
    for (int column = 0; column < 128; ++column) {
      absl::StrAppend(&expected, (row * 128) + column, column == 127 ? "\n" : ",");
    }
  }
  EXPECT_EQ(
      Layout("v_mfma_f32_16x16x16_f16 --waves 4x1 --tiles 2x4 --passes 1x2 --shape 100x999", dump),
      expected);
}

TEST(LayoutTest, DecodesRegistersInTheOperandsType) {
  const std::string words = "0xc0004040, 0xff000000";
  EXPECT_EQ(Layout("v_mfma_f32_32x32x8_bf16 --operand A --shape 1x2", words), "3,-2\n");
  EXPECT_EQ(Layout("v_mfma_f32_32x32x8_f16 --operand A --shape 1x2", words), "2.125,-2\n");
  EXPECT_EQ(Layout("v_mfma_i32_16x16x32_i8 --operand B --shape 4x1", words), "64\n64\n0\n-64\n");
  const std::string fp8 = "v_mfma_f32_16x16x32_fp8_fp8 --operand A --shape 1x1 --arch ";
  EXPECT_EQ(Layout(fp8 + "gfx942", words), "1\n");
  EXPECT_EQ(Layout(fp8 + "gfx950", words), "2\n");
  EXPECT_EQ(Layout("v_mfma_i32_16x16x32_i8 --shape 2x1", "0x7fffffff 0xffffffff 0x0 0x0"),
            "2147483647\n-1\n");
}

TEST(LayoutTest, NamesWhatIsWrongWithADump) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1 2 3", "line 1: 3 values, but a lane holds 4"},
      {"\n1 2 3 =A1", "line 2: '=A1' is not a decimal number"},
      {"0x1 0x2", "2 registers, but a lane has 4"},
      {"0x1 0x2 0x3 0x100000000", "not a 32-bit word"},
      {"64: 1 2 3 4", "the threads are 0 to 63"},
      {"1 2 3 4\n0: 1 2 3 4", "thread 0 appears twice"},
      {"lane 0: 1 2 3 4", "not a thread number"},
      {"1 nan -inf 4", "no line for thread 1"},
  };
  for (const auto& [dump, message] : cases) {
    EXPECT_THAT(Layout("v_mfma_f32_16x16x4_f32", dump), HasSubstr(message));
  }
}

TEST(LayoutTest, RefusesOptionsThatDoNotApply) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--arch gfx1250", "that is simulated for gfx1250"},
      {"--operand scale-a", "has no scales"},
      {"--operand A --format e2m1", "--format applies only to"},
      {"--tiles 0x4", "--tiles takes ROWSxCOLUMNS"},
      {"--waves 4096x4096", "threads; the most is 1024"},
      {"--tiles 4096x4096 --passes 4096x4096", "registers; the most is 1024"},
  };
  for (const auto& [flags, message] : cases) {
    EXPECT_THAT(Layout("v_mfma_f32_16x16x4_f32 " + flags), HasSubstr(message));
  }
}

}  // namespace
}  // namespace lockstep::layout
