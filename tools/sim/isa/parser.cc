#include "tools/sim/isa/parser.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace lockstep::sim {
namespace {

using std::string_view;

// Where flat addresses would reach LDS. No allocation lies there, so such an access faults.
constexpr int64_t kLdsBase = int64_t{1} << 48;

bool Strip(string_view& text, string_view prefix, string_view suffix = {}) {
  if (text.size() < prefix.size() + suffix.size()) return false;
  if (!text.starts_with(prefix) || !text.ends_with(suffix)) return false;
  text = text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
  return true;
}

// Splits at spaces and commas outside brackets.
std::vector<string_view> Tokens(string_view text) {
  std::vector<string_view> tokens;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ' ';
    if (c == '(' || c == '[') ++depth;
    if (c == ')' || c == ']') --depth;
    if (depth > 0 || (c != ' ' && c != ',')) continue;
    if (i > start) tokens.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return tokens;
}

std::optional<int64_t> Integer(string_view text) {
  const bool negative = Strip(text, "-");
  const int base = Strip(text, "0x") ? 16 : 10;
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return static_cast<int64_t>(negative ? -value : value);
}

int SmallInteger(string_view text) { return static_cast<int>(Integer(text).value_or(0)); }

std::vector<int> IntegerList(string_view text) {
  std::vector<int> values;
  Strip(text, "[", "]");
  for (const string_view token : Tokens(text)) values.push_back(SmallInteger(token));
  return values;
}

int BitList(string_view text) {
  int mask = 0;
  for (int bit = 0; const int value : IntegerList(text)) mask |= value << bit++;
  return mask;
}

// "7" or "[4:7]".
bool ParseRange(string_view text, Operand::Kind kind, int base, Operand& operand) {
  Strip(text, "[", "]");
  const size_t colon = text.find(':');
  const std::optional<int64_t> first = Integer(text.substr(0, colon));
  const std::optional<int64_t> last =
      colon == string_view::npos ? first : Integer(text.substr(colon + 1));
  if (!first || !last) return false;
  operand.kind = kind;
  operand.first = base + static_cast<int>(*first);
  operand.count = static_cast<int>(*last - *first) + 1;
  return true;
}

bool ParseRegister(string_view text, int first_accumulator, Operand& operand) {
  static const auto* const names = new std::map<string_view, std::pair<int, int>>{
      {"vcc", {kVcc, 2}},   {"vcc_lo", {kVcc, 1}},   {"vcc_hi", {kVcc + 1, 1}},
      {"exec", {kExec, 2}}, {"exec_lo", {kExec, 1}}, {"exec_hi", {kExec + 1, 1}},
      {"m0", {kM0, 1}},
  };
  if (const auto named = names->find(text); named != names->end()) {
    operand.kind = Operand::Kind::kScalar;
    std::tie(operand.first, operand.count) = named->second;
    return true;
  }
  operand.high_half = Strip(text, "", ".h");
  Strip(text, "", ".l");
  if (Strip(text, "ttmp")) return ParseRange(text, Operand::Kind::kScalar, kFirstTtmp, operand);
  if (Strip(text, "s")) return ParseRange(text, Operand::Kind::kScalar, 0, operand);
  if (Strip(text, "v")) return ParseRange(text, Operand::Kind::kVector, 0, operand);
  return Strip(text, "a") && ParseRange(text, Operand::Kind::kVector, first_accumulator, operand);
}

bool ParseConstant(string_view text, Operand& operand) {
  if (!Strip(text, "lit(", ")")) Strip(text, "lit64(", ")");
  if (const std::optional<int64_t> integer = Integer(text)) {
    operand.kind = Operand::Kind::kInteger;
    operand.integer = *integer;
    return true;
  }
  const auto [end, error] = std::from_chars(text.begin(), text.end(), operand.real);
  if (error != std::errc() || end != text.end()) return false;
  operand.kind = Operand::Kind::kReal;
  return true;
}

std::optional<Operand> ParseOperand(string_view text, int first_accumulator) {
  Operand operand;
  if (text == "off" || text == "null" || text.starts_with("hwreg(") ||
      text.starts_with("gpr_idx(") || text.starts_with("UC_VERSION")) {
    return operand;
  }
  if (text == "src_scc") return Operand{.kind = Operand::Kind::kScc};
  if (text == "src_shared_base")
    return Operand{.kind = Operand::Kind::kInteger, .integer = kLdsBase};
  if (ParseConstant(text, operand)) return operand;
  operand.negate = Strip(text, "-") || Strip(text, "neg(", ")");
  operand.absolute = Strip(text, "|", "|");
  operand.sign_extend = Strip(text, "sext(", ")");
  if (ParseConstant(text, operand) || ParseRegister(text, first_accumulator, operand)) {
    return operand;
  }
  return std::nullopt;
}

template <typename T>
T& Ensure(std::unique_ptr<T>& part) {
  if (!part) part = std::make_unique<T>();
  return *part;
}

bool ParseSdwa(string_view key, string_view value, Modifiers& modifiers) {
  if (key == "dst_unused") {
    Ensure(modifiers.sdwa).unused = value == "UNUSED_PRESERVE" ? Sdwa::Unused::kPreserve
                                    : value == "UNUSED_SEXT"   ? Sdwa::Unused::kSignExtend
                                                               : Sdwa::Unused::kZero;
    return true;
  }
  if (key != "dst_sel" && key != "src0_sel" && key != "src1_sel") return false;
  Sdwa& sdwa = Ensure(modifiers.sdwa);
  BitField& field = key == "dst_sel" ? sdwa.destination : sdwa.sources[key == "src0_sel" ? 0 : 1];
  if (Strip(value, "BYTE_")) field.width = 8;
  if (Strip(value, "WORD_")) field.width = 16;
  field.shift = field.width * SmallInteger(value);
  return true;
}

// The lane that `lane` reads under a DPP control; none if `key` is not one.
std::optional<int> DppSourceLane(string_view key, const std::vector<int>& values, int lane) {
  const int n = values.empty() ? 0 : values.front();
  const int row = lane & ~15;
  const int column = lane & 15;
  const auto within = [](int base, int index, int size) {
    return index >= 0 && index < size ? base + index : Dpp::kNoLane;
  };
  if (key == "quad_perm" && values.size() == 4) return (lane & ~3) + values[lane & 3];
  if (key == "dpp8" && values.size() == 8) return (lane & ~7) + values[lane & 7];
  if (key == "row_shl") return within(row, column + n, 16);
  if (key == "row_shr") return within(row, column - n, 16);
  if (key == "row_ror") return row + ((column - n) & 15);
  if (key == "wave_shl") return within(0, lane + 1, kMaxLanes);
  if (key == "wave_shr") return within(0, lane - 1, kMaxLanes);
  if (key == "wave_rol") return (lane + 1) & 63;
  if (key == "wave_ror") return (lane - 1) & 63;
  if (key == "row_mirror") return lane ^ 15;
  if (key == "row_half_mirror") return lane ^ 7;
  if (key == "row_xmask") return lane ^ n;
  if (key == "row_share" || key == "row_newbcast") return row + n;
  if (key == "row_bcast") return within(0, (n == 15 ? row : lane & ~31) - 1, kMaxLanes);
  return std::nullopt;
}

bool ParseDpp(string_view key, string_view value, Modifiers& modifiers) {
  if (key == "row_mask") {
    Ensure(modifiers.dpp).row_mask = SmallInteger(value);
  } else if (key == "bank_mask") {
    Ensure(modifiers.dpp).bank_mask = SmallInteger(value);
  } else if (key == "bound_ctrl") {
    Ensure(modifiers.dpp).zero_invalid = true;
  } else if (key == "fi") {
    Ensure(modifiers.dpp).fetch_inactive = true;
  } else {
    const std::vector<int> values = IntegerList(value);
    for (int lane = 0; lane < kMaxLanes; ++lane) {
      const std::optional<int> source = DppSourceLane(key, values, lane);
      if (!source) return false;
      Ensure(modifiers.dpp).source_lane[lane] = static_cast<int8_t>(*source);
    }
    if (key == "dpp8") modifiers.dpp->zero_invalid = true;
  }
  return true;
}

int MatrixFormat(string_view name) {
  constexpr std::array<string_view, 5> kNames = {"FP8", "BF8", "FP6", "BF6", "FP4"};
  Strip(name, "MATRIX_FMT_");
  return static_cast<int>(std::ranges::find(kNames, name) - kNames.begin());
}

bool ParseModifier(string_view token, Modifiers& modifiers) {
  using Setter = void (*)(Modifiers&, string_view);
  using M = Modifiers;
  using V = string_view;
  constexpr Setter kHint = [](M&, V) {};
  static const auto* const setters = new std::map<string_view, Setter>{
      {"offset", [](M& m, V v) { m.offset = SmallInteger(v); }},
      {"offset0", [](M& m, V v) { m.offset0 = SmallInteger(v); }},
      {"offset1", [](M& m, V v) { m.offset1 = SmallInteger(v); }},
      {"offen", [](M& m, V) { m.vector_offset = true; }},
      {"lds", [](M& m, V) { m.to_lds = true; }},
      {"scale_offset", [](M& m, V) { m.scale_offset = true; }},
      {"glc", [](M& m, V) { m.returns = m.coherent = true; }},
      {"sc0", [](M& m, V) { m.returns = true; }},
      {"sc1", [](M& m, V) { m.coherent = true; }},
      {"scope", [](M& m, V v) { m.coherent = v == "SCOPE_DEV" || v == "SCOPE_SYS"; }},
      {"th", [](M& m, V v) { m.returns = v.ends_with("RETURN"); }},
      {"nt", kHint},
      {"nv", kHint},
      {"clamp", [](M& m, V) { m.clamp = true; }},
      {"mul", [](M& m, V v) { m.output_scale = static_cast<float>(SmallInteger(v)); }},
      {"div", [](M& m, V) { m.output_scale = 0.5F; }},
      {"op_sel", [](M& m, V v) { m.op_sel = BitList(v); }},
      {"op_sel_hi", [](M& m, V v) { m.op_sel_hi = BitList(v); }},
      {"neg_lo", [](M& m, V v) { m.neg_lo = BitList(v); }},
      {"neg_hi", [](M& m, V v) { m.neg_hi = BitList(v); }},
      {"bitop3", [](M& m, V v) { m.truth_table = SmallInteger(v); }},
      {"byte_sel", [](M& m, V v) { m.byte_select = SmallInteger(v); }},
      {"cbsz", [](M& m, V v) { m.format[0] = SmallInteger(v); }},
      {"blgp", [](M& m, V v) { m.format[1] = SmallInteger(v); }},
      {"matrix_a_fmt", [](M& m, V v) { m.format[0] = MatrixFormat(v); }},
      {"matrix_b_fmt", [](M& m, V v) { m.format[1] = MatrixFormat(v); }},
      {"matrix_a_scale", [](M& m, V v) { m.scale_row[0] = v.ends_with("ROW1") ? 1 : 0; }},
      {"matrix_b_scale", [](M& m, V v) { m.scale_row[1] = v.ends_with("ROW1") ? 1 : 0; }},
      {"matrix_a_reuse", kHint},
      {"matrix_b_reuse", kHint},
  };
  const size_t colon = token.find(':');
  const string_view key = token.substr(0, colon);
  const string_view value = colon == string_view::npos ? string_view() : token.substr(colon + 1);
  if (const auto setter = setters->find(key); setter != setters->end()) {
    setter->second(modifiers, value);
    return true;
  }
  return ParseSdwa(key, value, modifiers) || ParseDpp(key, value, modifiers);
}

}  // namespace

void ParseInstruction(string_view text, int first_accumulator, Instruction& instruction) {
  const std::vector<string_view> tokens = Tokens(text);
  if (tokens.empty()) return;
  string_view mnemonic = tokens.front();
  for (const string_view encoding : {"_dpp", "_sdwa", "_e32", "_e64"})
    Strip(mnemonic, "", encoding);
  instruction.mnemonic = mnemonic;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (const std::optional<Operand> operand = ParseOperand(tokens[i], first_accumulator)) {
      instruction.operands.push_back(*operand);
    } else if (!ParseModifier(tokens[i], instruction.modifiers)) {
      instruction.problem = "unknown operand or modifier " + std::string(tokens[i]);
    }
  }
}

}  // namespace lockstep::sim
