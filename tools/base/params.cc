#include "tools/base/params.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/runtime/status_macros.h"
#include "tools/base/strict_json.h"

namespace lockstep::base {

absl::StatusOr<Params> ParseParams(const std::string& text, const std::string& what) {
  LOCKSTEP_ASSIGN_OR_RETURN(const nlohmann::json json, ParseJsonObject(text, what));
  Params params;
  for (const auto& [name, value] : json.items()) {
    if (value.is_boolean()) {
      params[name] = value.get<bool>();
    } else if (value.is_number()) {
      params[name] = value.get<double>();
    } else if (value.is_string()) {
      params[name] = value.get<std::string>();
    } else {
      return Invalid(Quoted(name), " in ", what, " is not a boolean, a number or a string");
    }
  }
  return params;
}

absl::Status ParamReader::Verdict() const {
  for (const auto& [name, value] : params_) {
    if (std::ranges::count(asked_, name) > 0) continue;
    return Invalid("the parameter ", Quoted(name), " is not supported; this operator takes ",
                   absl::StrJoin(asked_, ", "));
  }
  return status_;
}

bool ParamReader::Offers(const std::string& name) {
  if (std::ranges::count(asked_, name) == 0) asked_.push_back(name);
  return params_.contains(name);
}

int64_t ParamReader::Integer(const std::string& name, int64_t fallback) {
  const double value = Param<double>(name).value_or(fallback);
  const bool whole = value == std::floor(value) && std::abs(value) <= 0x1p53;
  Require(whole, "the parameter '", name, "' must be a whole number of at most 2^53");
  return whole ? static_cast<int64_t>(value) : fallback;
}

std::optional<size_t> ParamReader::Choice(const std::string& name,
                                          const std::vector<std::string>& names) {
  const std::optional<std::string> value = Param<std::string>(name);
  if (!value) return std::nullopt;
  const size_t index = std::ranges::find(names, *value) - names.begin();
  Require(index < names.size(), name, " is ", Quoted(*value), "; expected one of ",
          absl::StrJoin(names, ", "));
  return index % names.size();
}

std::optional<DataType> ParamReader::Type(const std::string& name,
                                          const std::vector<DataType>& types) {
  std::vector<std::string> names(types.size());
  std::ranges::transform(types, names.begin(), DataTypeName);
  const std::optional<size_t> index = Choice(name, names);
  return index ? std::optional(types[*index]) : std::nullopt;
}

}  // namespace lockstep::base
