#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "conformance/support/random.h"
#include "conformance/support/safetensors.h"
#include "conformance/support/tensor.h"
#include "tools/base/command.h"

namespace lockstep::cli {
namespace {

using conformance::HostTensor;
using conformance::ParseSafetensors;
using conformance::Safetensors;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using Words = std::vector<std::string>;

std::string Complaint(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? std::string(status.message()) : "not refused as invalid";
}

base::Command Copy() {
  return {.operands = {"FROM", "[TO]"},
          .flags = {{.name = "--size", .value = "N", .alias = "-s", .required = true},
                    {.name = "--force"}}};
}

TEST(Command, TakesFlagsInEverySpelling) {
  for (const Words& words :
       {Words{"a", "--size", "-3"}, Words{"--size=-3", "a"}, Words{"-s", "-3", "a"}}) {
    const absl::StatusOr<base::Arguments> arguments = base::Parse(Copy(), words);
    ASSERT_TRUE(arguments.ok()) << arguments.status();
    EXPECT_THAT(arguments->operands, ElementsAre("a"));
    EXPECT_EQ(arguments->Integer("--size", 0, -5, 5).value(), -3);
    EXPECT_FALSE(arguments->Has("--force"));
  }
  EXPECT_THAT(base::Parse(Copy(), Words{"-s", "1", "--", "--force", "-"})->operands,
              ElementsAre("--force", "-"));
}

TEST(Command, NamesEachMistake) {
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{"-s", "1"}, "FROM is missing"},
      {{"a"}, "--size N is missing"},
      {{"a", "b", "c", "-s", "1"}, "unexpected argument 'c'"},
      {{"a", "--siz", "1"}, "unknown option --siz"},
      {{"a", "-s"}, "-s needs a value"},
      {{"a", "--size="}, "--size needs a value"},
      {{"a", "--size", "--force"}, "--size needs a value"},
      {{"a", "-s", "1", "--size=2"}, "--size is given twice"},
      {{"a", "-s", "1", "--force=no"}, "--force takes no value"},
  };
  for (const auto& [words, message] : mistakes) {
    EXPECT_THAT(Complaint(base::Parse(Copy(), words).status()), HasSubstr(message));
  }
  for (const char* value : {"6", "1x", "1.5", "99999999999999999999"}) {
    const base::Arguments arguments = {.flags = {{"--size", value}}};
    EXPECT_THAT(Complaint(arguments.Integer("--size", 0, -5, 5).status()), HasSubstr("-5 to 5"));
  }
}

std::string File(const std::string& header, const std::string& data = "") {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + data;
}

std::string Entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

std::string OneTensor(const std::string& dtype, const std::string& shape,
                      const std::string& offsets, const std::string& data) {
  return File("{" + Entry("x", dtype, shape, offsets) + "}", data);
}

Safetensors Sample() {
  conformance::Random random(1);
  return {.metadata = {{"note", "quote \" and é"}},
          .tensors = {{"bytes", random.Integers(DataType::kI8, {3}, -128, 127)},
                      {"empty", HostTensor(DataType::kF16, {4, 0})},
                      {"fp4", random.Integers(DataType::kF4E2M1x2, {2, 3}, 0, 255)},
                      {"fp8", random.Normals(DataType::kF8E4M3, {2})},
                      {"matrix", random.Normals(DataType::kBf16, {3, 5})},
                      {"scalar", random.Normals(DataType::kF32, {})}}};
}

TEST(Safetensors, ReadsLittleEndianValuesAndNotesOtherTypes) {
  const absl::StatusOr<Safetensors> file =
      ParseSafetensors(File("{" + Entry("y", "F8_E5M2FNUZ", "[1]", "[4,5]") + "," +
                                Entry("x", "F16", "[2]", "[0,4]") + "}  ",
                            std::string("\x00\x3C\x00\xC1\x40", 5)));
  ASSERT_TRUE(file.ok()) << file.status();
  EXPECT_THAT(file->tensors.at("x").Values(), ElementsAre(1, -2.5));
  EXPECT_THAT(file->other_tensors,
              ElementsAre(Pair("y", testing::FieldsAre("F8_E5M2FNUZ", ElementsAre(1), "\x40"))));
}

TEST(Safetensors, ReadsBackWhatItWrote) {
  const std::string bytes = SerializeSafetensors(Sample());
  const absl::StatusOr<Safetensors> file = ParseSafetensors(bytes);
  ASSERT_TRUE(file.ok()) << file.status();
  EXPECT_EQ(file->metadata, Sample().metadata);
  EXPECT_EQ(file->tensors, Sample().tensors);
  EXPECT_EQ(bytes[0] % 8, 0);
  EXPECT_THAT(bytes, HasSubstr(R"("data_offsets":[0,4],"dtype":"F32")"));
}

TEST(Safetensors, NamesEachDefect) {
  const std::string x = Entry("x", "I8", "[2]", "[0,2]");
  std::string crowded = R"({"x":[{})";
  for (int i = 0; i < 300'000; ++i) crowded += ",{}";
  const std::vector<std::pair<std::string, std::string>> defects = {
      {"", "not a safetensors file"},
      {"PK\3\4 an archive", "not a safetensors file"},
      {std::string(8, '\xFF') + "{}", "the limit is 1048576"},
      {File("{}  ").substr(0, 11), "cut short in its header"},
      {File("{"), "not valid JSON"},
      {File("{}{}"), "not valid JSON"},
      {File("{\"\xFF\":1}"), "not valid JSON"},
      {File(std::string("{}\0x", 4)), "NUL"},
      {File(R"({"x":1e999})"), "too large"},
      {File(R"({"x":)" + std::string(500'000, '[')), "nested more than 8 deep"},
      {File(crowded + "]}"), "more than 16384 items"},
      {File("{" + x + "," + x + "}", "ab"), "repeats the key 'x'"},
      {File(R"({"__metadata__":{"op":1}})"), "not an object of strings"},
      {File(R"({"x":[1,2,3]})"), "expected exactly"},
      {File(R"({"\u001b[2J":{}})"), "tensor '\\x1b[2J'"},
      {OneTensor("F17", "[1]", "[0,2]", "ab"), "unknown dtype 'F17'"},
      {OneTensor("I8", "[-2]", "[0,2]", "ab"), "shape is not"},
      {OneTensor("I8", "[2.0]", "[0,2]", "ab"), "shape is not"},
      {OneTensor("I8", "[9223372036854775808,0]", "[0,0]", ""), "shape is not"},
      {OneTensor("I8", "[4294967296,4294967296]", "[0,0]", ""), "does not match"},
      {OneTensor("F16", "[2]", "[0,2]", "ab"), "does not match"},
      {OneTensor("I8", "[2]", "[2,0]", "ab"), "not [begin, end]"},
      {OneTensor("I8", "[1099511627776]", "[0,1099511627776]", "ab"), "cut short"},
      {OneTensor("I8", "[1]", "[1,2]", "ab"), "gap before"},
      {OneTensor("I8", "[1]", "[0,1]", "ab"), "1 bytes follow"},
      {File("{" + x + "," + Entry("y", "I8", "[2]", "[1,3]") + "}", "abc"), "overlaps"},
  };
  for (const auto& [bytes, message] : defects) {
    EXPECT_THAT(Complaint(ParseSafetensors(bytes).status()), HasSubstr(message));
  }
}

TEST(Safetensors, RefusesEveryTruncation) {
  const std::string bytes = SerializeSafetensors(Sample());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(ParseSafetensors(bytes.substr(0, size)).ok()) << size;
  }
}

TEST(Safetensors, AMutatedFileIsRefusedOrConsistent) {
  const std::string original = SerializeSafetensors(Sample());
  const std::string letters = "0123456789-.e\"{}[],: ";
  conformance::Random random(2);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes = original;
    bytes[random.Integer(0, std::ssize(bytes) - 1)] =
        letters[random.Integer(0, std::ssize(letters) - 1)];
    const absl::StatusOr<Safetensors> file = ParseSafetensors(bytes);
    if (!file.ok()) continue;
    size_t data_bytes = 0;
    for (const auto& [name, tensor] : file->tensors) data_bytes += tensor.bytes().size();
    EXPECT_EQ(data_bytes, 3 + 6 + 2 + 30 + 4) << bytes;
  }
}

}  // namespace
}  // namespace lockstep::cli
