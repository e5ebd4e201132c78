#include "tools/layout/dump.h"

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/runtime/status_macros.h"
#include "tools/layout/layout.h"
#include "tools/sim/lanes.h"
#include "tools/sim/matrix/formats.h"
#include "tools/sim/matrix/model.h"

namespace lockstep::layout {
namespace {

using Words = std::vector<absl::string_view>;
using Values = std::vector<std::string>;

template <typename... Pieces>
absl::Status Error(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

std::string Quoted(absl::string_view word) {
  return absl::StrCat("'", absl::CHexEscape(word.substr(0, 40)), "'");
}

template <typename Number>
std::string Shortest(Number value) {
  std::array<char, 32> text = {};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string ValueText(const Tiling& tiling, uint32_t bits) {
  using enum sim::MatrixOperand;
  if (tiling.operand == kScaleA || tiling.operand == kScaleB) {
    return Shortest(sim::DecodeScale(bits));
  }
  const sim::MatrixInstruction& instruction = *tiling.instruction;
  const bool is_a = tiling.operand == kA;
  sim::MatrixType type = (is_a ? sim::TypeOfA : sim::TypeOfB)(instruction, tiling.options);
  if (tiling.operand == kAccumulator) {
    if (type == sim::MatrixType::kInt8) return Shortest(static_cast<int32_t>(bits));
    type = sim::MatrixType::kF32;
  }
  const bool is_signed = is_a ? tiling.options.signed_a : tiling.options.signed_b;
  return Shortest(static_cast<float>(sim::ValueOf(type, is_signed, bits)));
}

bool IsRegister(absl::string_view word) { return absl::StartsWithIgnoreCase(word, "0x"); }

absl::StatusOr<Values> DecodeRegisters(const Tiling& tiling, const Words& words) {
  if (std::cmp_not_equal(words.size(), tiling.RegistersPerLane())) {
    return Error(words.size(), " registers, but a lane has ", tiling.RegistersPerLane());
  }
  std::vector<sim::Lanes> registers(words.size());
  for (size_t i = 0; i < words.size(); ++i) {
    if (!IsRegister(words[i]) || !absl::SimpleHexAtoi(words[i], registers[i].data())) {
      return Error(Quoted(words[i]), " is not a 32-bit word like 0x3f800000");
    }
  }
  Values values(tiling.ElementsPerLane());
  for (int element = 0; std::string& value : values) {
    value = ValueText(tiling,
                      sim::ElementBits(registers.data(), 0, element++, tiling.TileShape().bits));
  }
  return values;
}

absl::StatusOr<Values> ReadValues(const Tiling& tiling, const Words& words) {
  if (!words.empty() && IsRegister(words.front())) return DecodeRegisters(tiling, words);
  Values values;
  for (const absl::string_view word : words) {
    if (double number = 0; !IsRegister(word) && absl::SimpleAtod(word, &number)) {
      values.push_back(Shortest(number));
    } else {
      return Error(Quoted(word), " is not a decimal number");
    }
  }
  if (std::cmp_not_equal(values.size(), tiling.ElementsPerLane())) {
    return Error(values.size(), " values, but a lane holds ", tiling.ElementsPerLane());
  }
  return values;
}

// `thread` is that of the line before, and becomes this line's.
absl::Status ReadLine(const Tiling& tiling, absl::string_view line, int& thread,
                      std::vector<Values>& threads) {
  ++thread;
  if (const size_t colon = line.find(':'); colon != absl::string_view::npos) {
    if (!absl::SimpleAtoi(line.substr(0, colon), &thread)) {
      return Error(Quoted(line.substr(0, colon)), " is not a thread number");
    }
    line.remove_prefix(colon + 1);
  }
  if (thread < 0 || thread >= tiling.Threads()) {
    return Error("thread ", thread, ", but the threads are 0 to ", tiling.Threads() - 1);
  }
  if (!threads[thread].empty()) return Error("thread ", thread, " appears twice");
  const Words words = absl::StrSplit(line, absl::ByAnyChar(" \t,"), absl::SkipEmpty());
  LOCKSTEP_ASSIGN_OR_RETURN(threads[thread], ReadValues(tiling, words));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> RebuildMatrix(const Tiling& tiling, const Grid<Place>& places,
                                          const std::string& dump) {
  std::vector<Values> threads(tiling.Threads());
  int thread = -1;
  for (int number = 0;
       absl::string_view line : absl::StrSplit(absl::StripPrefix(dump, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    if (const absl::Status status = ReadLine(tiling, line, thread, threads); !status.ok()) {
      return Error("line ", number, ": ", status.message());
    }
  }
  std::string csv;
  for (const auto& row : places) {
    for (const Place& place : row) {
      thread = (place.wave * tiling.Lanes()) + place.lane;
      if (threads[thread].empty()) return Error("no line for thread ", thread);
      absl::StrAppend(&csv, threads[thread][place.element], ",");
    }
    csv.back() = '\n';
  }
  return csv;
}

}  // namespace lockstep::layout
