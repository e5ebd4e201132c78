// Integer expressions in a launch description.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep::bench {

using NamedValues = std::map<std::string, int64_t, std::less<>>;

inline constexpr size_t kMaxExpressionBytes = 256;

// As in C, on 64 bits: decimal numbers, names, parentheses, * / % + - < <= > >= == != && || ?: and
// ceil_div(a, b). Every operand is evaluated, whatever a condition gives.
//
// Text that is no expression gives kInvalidArgument, for any values. Otherwise an overflow or a
// division by zero gives kOutOfRange.
absl::StatusOr<int64_t> Evaluate(std::string_view text, const NamedValues& values);

}  // namespace lockstep::bench
