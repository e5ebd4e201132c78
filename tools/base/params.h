// Named options from a user's file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "tools/base/errors.h"

namespace lockstep::base {

using Params = std::map<std::string, std::variant<bool, double, std::string>>;

// From the text of a flat JSON object, which `what` names in an error.
absl::StatusOr<Params> ParseParams(const std::string& text, const std::string& what);

// Remembers which parameters were asked for, so that any other can be refused rather than ignored.
// Reading goes on after an error, with empty values.
class ParamReader {
 public:
  explicit ParamReader(Params params) : params_(std::move(params)) {}

  // Refuses what was not asked for, or else gives the first error.
  absl::Status Verdict() const;
  const std::vector<std::string>& asked() const { return asked_; }

  template <typename... Parts>
  void Require(bool holds, const Parts&... parts) {
    if (!holds) status_.Update(Invalid(parts...));
  }
  template <typename T>
  T Take(absl::StatusOr<T> value) {
    status_.Update(value.status());
    return value.ok() ? *std::move(value) : T();
  }

  // Whether it is there. That counts as asking.
  bool Offers(const std::string& name);

  // T is bool, double or std::string.
  template <typename T>
  std::optional<T> Param(const std::string& name) {
    if (!Offers(name)) return std::nullopt;
    const T* value = std::get_if<T>(&params_.at(name));
    Require(value != nullptr, "the parameter '", name, "' must be ",
            std::is_same_v<T, bool>     ? "true or false"
            : std::is_same_v<T, double> ? "a number"
                                        : "a string");
    return value != nullptr ? *value : T();
  }
  template <typename T>
  T RequiredParam(const std::string& name) {
    Require(Offers(name), "params has no '", name, "'");
    return Param<T>(name).value_or(T());
  }
  int64_t Integer(const std::string& name, int64_t fallback);
  // These leave `value` as it is if the parameter is absent.
  template <typename T>
  void Override(const std::string& name, T& value) {
    value = Param<T>(name).value_or(value);
  }
  void Override(const std::string& name, int64_t& value) { value = Integer(name, value); }
  // The position of the parameter's value among `names`.
  std::optional<size_t> Choice(const std::string& name, const std::vector<std::string>& names);
  std::optional<DataType> Type(const std::string& name, const std::vector<DataType>& types);

 private:
  Params params_;
  std::vector<std::string> asked_;
  absl::Status status_;
};

}  // namespace lockstep::base
