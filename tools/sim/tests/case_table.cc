#include "tools/sim/tests/case_table.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <istream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/runtime/arch.h"

namespace lockstep::sim {
namespace {

using Strings = std::vector<std::string>;

void Require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

// The text once for each alternative between the brackets.
Strings Variants(const std::string& text, char open, const std::string& separator, char close) {
  Strings variants = {""};
  size_t done = 0;
  for (size_t start = text.find(open); start != std::string::npos; start = text.find(open, done)) {
    const size_t end = text.find(close, start);
    Require(end != std::string::npos, "an unclosed bracket");
    const Strings choices = absl::StrSplit(text.substr(start + 1, end - start - 1), separator);
    if (done == 0) variants.resize(choices.size());
    Require(choices.size() == variants.size(), "lists of unequal length");
    for (size_t i = 0; i < choices.size(); ++i)
      variants[i] += text.substr(done, start - done) + choices[i];
    done = end + 1;
  }
  for (std::string& variant : variants) variant += text.substr(done);
  return variants;
}

uint32_t ParseBits(const std::string& text) {
  size_t used = 0;
  const uint32_t bits = absl::StrContains(text, '.')
                            ? std::bit_cast<uint32_t>(std::stof(text, &used))
                            : std::stoll(text, &used, 0);
  Require(used == text.size(), text + " is no number");
  return bits;
}

std::vector<Value> ParseValues(const std::string& text) {
  std::vector<Value> values;
  for (const auto word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(word, '=');
    const Strings parts = absl::StrSplit(sides.first, absl::ByAnyChar("[:]"), absl::SkipEmpty());
    const uint32_t bits = ParseBits(sides.second);
    if (parts.size() == 3) {
      for (int i = std::stoi(parts[1]); i <= std::stoi(parts[2]); ++i) {
        values.push_back({.name = absl::StrCat(parts[0], i), .bits = bits});
      }
      continue;
    }
    values.push_back({.name = parts.at(0), .bits = bits});
    if (parts.size() == 2) values.back().index = std::stoi(parts[1]);
  }
  return values;
}

// A bar between spaces divides the columns; the assembler's |v0| does not.
Case ParseCase(const std::string& text) {
  const Strings columns = absl::StrSplit(" " + text, " | ");
  Require(columns.size() == 3, "not three columns");
  const std::pair<std::string, std::string> outcome = absl::StrSplit(columns[2], "! ");
  return {.setup = ParseValues(columns[0]),
          .code = columns[1],
          .expected = ParseValues(outcome.first),
          .diagnosis = absl::StrSplit(outcome.second, " ... ", absl::SkipEmpty())};
}

std::vector<Case> Expand(const std::string& text) {
  std::vector<Case> cases;
  for (const std::string& variant : Variants(text, '<', "/", '>')) {
    const Strings pair = Variants(variant, '{', " => ", '}');
    cases.push_back(ParseCase(pair.front()));
    Require(!cases.back().diagnosis.empty() || (pair.size() == 1 && !cases.back().expected.empty()),
            "nothing is expected");
    if (pair.size() == 1) continue;
    cases.push_back(ParseCase(pair.back()));
    cases.back().diagnosis.clear();
  }
  return cases;
}

std::vector<Arch> ParseArchs(const std::string& text) {
  std::vector<Arch> archs;
  for (const Arch arch : kArchs) {
    if (text == "@ all" || absl::StrContains(text, std::string(ArchName(arch))))
      archs.push_back(arch);
  }
  return archs;
}

// Each with the number of its first line.
std::vector<std::pair<int, std::string>> JoinedLines(std::istream& table) {
  std::vector<std::pair<int, std::string>> lines;
  std::string line;
  for (int number = 1; std::getline(table, line); ++number) {
    const size_t indent = line.find_first_not_of(' ');
    if (indent == std::string::npos || line[indent] == '#') continue;
    if (indent == 0 || lines.empty()) {
      lines.emplace_back(number, line);
    } else {
      lines.back().second += line.substr(indent - 1);
    }
  }
  return lines;
}

}  // namespace

std::vector<Case> ReadCases(std::istream& table) {
  std::vector<Case> cases;
  std::vector<Arch> archs;
  for (const auto& [number, text] : JoinedLines(table)) {
    if (text.starts_with('@')) {
      archs = ParseArchs(text);
      continue;
    }
    try {
      Require(!archs.empty(), "no chip is named above");
      for (Case& one : Expand(text)) {
        one.line = number;
        for (const Arch arch : archs) cases.emplace_back(one).arch = arch;
      }
    } catch (const std::exception& error) {
      throw std::runtime_error(absl::StrCat("line ", number, ": ", error.what()));
    }
  }
  return cases;
}

}  // namespace lockstep::sim
