// A quick pass over each parser with the same changes to its seeds every time. It is blind;
// fuzzer.cc is guided by coverage.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <exception>
#include <random>
#include <string>

#include "absl/strings/escaping.h"
#include "tools/fuzz/parsers.h"

namespace lockstep::fuzz {
namespace {

class Mutator {
 public:
  std::string Mutate(std::string input) {
    for (size_t changes = 1 + Below(3); changes > 0 && !input.empty(); --changes) Change(input);
    return input;
  }

 private:
  // The standard's distributions differ between libraries.
  size_t Below(size_t limit) { return engine_() % limit; }

  void Change(std::string& input) {
    static constexpr auto kValues = std::to_array<const char*>(
        {"0", "1", "2", "-1", "0.5", "1e300", "1e999", "2147483648", "4611686018427387904",
         "9223372036854775807", "18446744073709551616", "null", "[]", "{}", "\"\"", "\\u001b"});
    static constexpr auto kWords = std::to_array<uint64_t>(
        {0, 1, 0xFF, 0xFFFF, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX - 7, UINT64_MAX});
    constexpr const char* kDigits = "0123456789";
    const size_t at = Below(input.size());
    const size_t length = 1 + Below(16);
    switch (Below(7)) {
      case 0:
        input[at] = static_cast<char>(input[at] ^ (1 << Below(8)));
        break;
      case 1:
        input.erase(at, Below(8) == 0 ? std::string::npos : length);
        break;
      case 2:
        input.insert(at, input.substr(Below(input.size()), length));
        break;
      case 3:
      case 4: {
        const size_t bytes = size_t{1} << Below(4);
        const uint64_t word = kWords.at(Below(kWords.size()));
        input.replace(at / bytes * bytes, bytes, reinterpret_cast<const char*>(&word), bytes);
        break;
      }
      default:
        if (const size_t digit = input.find_first_of(kDigits, at); digit != std::string::npos) {
          input.replace(digit, input.find_first_not_of(kDigits, digit) - digit,
                        kValues.at(Below(kValues.size())));
        }
    }
  }

  std::mt19937_64 engine_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

class FuzzTest : public testing::TestWithParam<size_t> {};

TEST_P(FuzzTest, KeepsItsPromises) {
  constexpr int kInputs = 3000;
  const Parser& parser = Parsers().at(GetParam());
  for (const std::string& seed : parser.seeds) ASSERT_EQ(parser.read(seed), absl::OkStatus());
  Mutator mutator;
  int accepted = 0;
  for (int i = 0; i < kInputs; ++i) {
    const std::string input = mutator.Mutate(parser.seeds[i % parser.seeds.size()]);
    try {
      accepted += parser.Check(input) ? 1 : 0;
    } catch (const std::exception& error) {
      FAIL() << error.what() << "\non input " << i << ": " << absl::CEscape(input.substr(0, 2000));
    }
  }
  // Otherwise the changes are too harsh or too mild to test much.
  EXPECT_GT(accepted, kInputs / 100);
  EXPECT_LT(accepted, kInputs - kInputs / 100);
}

INSTANTIATE_TEST_SUITE_P(, FuzzTest, testing::Range<size_t>(0, Parsers().size()),
                         [](const auto& info) { return Parsers().at(info.param).name; });

}  // namespace
}  // namespace lockstep::fuzz
