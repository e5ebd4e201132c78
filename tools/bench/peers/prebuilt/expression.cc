#include "tools/bench/peers/prebuilt/expression.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "tools/base/errors.h"

namespace lockstep::bench {
namespace {

// Holds the result of any operator on 64-bit values.
using Wide = __int128;

struct Operator {
  std::string_view sign;
  int precedence;
  Wide (*apply)(Wide a, Wide b);
};

constexpr Wide kUndefined = Wide{1} << 64;

// A sign comes before any that it starts with.
constexpr auto kOperators = std::to_array<Operator>({
    {"||", 1, [](Wide a, Wide b) -> Wide { return a != 0 || b != 0; }},
    {"&&", 2, [](Wide a, Wide b) -> Wide { return a != 0 && b != 0; }},
    {"==", 3, [](Wide a, Wide b) -> Wide { return a == b; }},
    {"!=", 3, [](Wide a, Wide b) -> Wide { return a != b; }},
    {"<=", 4, [](Wide a, Wide b) -> Wide { return a <= b; }},
    {">=", 4, [](Wide a, Wide b) -> Wide { return a >= b; }},
    {"<", 4, [](Wide a, Wide b) -> Wide { return a < b; }},
    {">", 4, [](Wide a, Wide b) -> Wide { return a > b; }},
    {"+", 5, [](Wide a, Wide b) { return a + b; }},
    {"-", 5, [](Wide a, Wide b) { return a - b; }},
    {"*", 6, [](Wide a, Wide b) { return a * b; }},
    {"/", 6, [](Wide a, Wide b) { return b == 0 ? kUndefined : a / b; }},
    {"%", 6, [](Wide a, Wide b) { return b == 0 ? kUndefined : a % b; }},
});

// NOLINTBEGIN(misc-no-recursion): the length of the text bounds the depth.
class Evaluator {
 public:
  Evaluator(std::string_view text, const NamedValues& values) : rest_(text), values_(values) {}

  absl::StatusOr<int64_t> Run() {
    const int64_t value = Conditional();
    if (!rest_.empty()) Expected("an operator");
    if (!syntax_.ok()) return syntax_;
    if (is_undefined_) return absl::OutOfRangeError("overflows or divides by zero");
    return value;
  }

 private:
  int64_t Conditional() {
    const int64_t condition = Binary(1);
    if (!Take("?")) return condition;
    const int64_t first = Conditional();
    Expect(":");
    const int64_t second = Conditional();
    return condition != 0 ? first : second;
  }

  int64_t Binary(int least_precedence) {
    int64_t value = Operand();
    while (true) {
      const auto* next = std::ranges::find_if(kOperators, [&](const Operator& each) {
        return each.precedence >= least_precedence && Take(each.sign);
      });
      if (next == kOperators.end()) return value;
      value = Narrowed(next->apply(value, Binary(next->precedence + 1)));
    }
  }

  int64_t Operand() {
    if (Take("-")) return Narrowed(-Wide{Operand()});
    if (Take("(")) return Before(")");
    const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_letter));
    if (word.empty()) Expected("a number or a name");
    rest_.remove_prefix(word.size());
    if (word == "ceil_div") return CeilDiv();
    if (values_.contains(word)) return values_.at(word);
    int64_t number = 0;
    if (!absl::SimpleAtoi(word, &number)) {
      const auto name = [](std::string* text, const auto& value) { *text += value.first; };
      Fail(base::Invalid("has ", base::Quoted(word), ", which is no 64-bit number and none of ",
                         absl::StrJoin(values_, ", ", name)));
    }
    return number;
  }

  int64_t CeilDiv() {
    Expect("(");
    const Wide a = Before(",");
    const Wide b = Before(")");
    return Narrowed(b == 0 ? kUndefined : a / b + (a % b != 0 && (a < 0) == (b < 0)));
  }

  int64_t Before(const std::string& sign) {
    const int64_t value = Conditional();
    Expect(sign);
    return value;
  }

  int64_t Narrowed(Wide value) {
    using Limits = std::numeric_limits<int64_t>;
    is_undefined_ = is_undefined_ || value < Limits::min() || value > Limits::max();
    return static_cast<int64_t>(value);
  }

  bool Take(std::string_view sign) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }
  void Expect(const std::string& sign) {
    if (!Take(sign)) Expected("'" + sign + "'");
  }
  void Expected(const std::string& what) {
    Fail(base::Invalid(
        "lacks ", what,
        rest_.empty() ? " at its end" : " before " + base::Quoted(std::string(rest_))));
  }
  void Fail(const absl::Status& status) {
    syntax_.Update(status);
    rest_ = {};
  }

  std::string_view rest_;
  const NamedValues& values_;
  absl::Status syntax_;
  bool is_undefined_ = false;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

absl::StatusOr<int64_t> Evaluate(std::string_view text, const NamedValues& values) {
  if (text.size() > kMaxExpressionBytes) {
    return base::Invalid("is longer than ", kMaxExpressionBytes, " bytes");
  }
  return Evaluator(text, values).Run();
}

}  // namespace lockstep::bench
