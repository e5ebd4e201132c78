// A safetensors file that holds one call of an operator. docs/call-files.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "conformance/support/safetensors.h"
#include "tools/base/errors.h"

namespace lockstep::cli {

using conformance::Metadata;
using conformance::Safetensors;

// Tensors whose names start so are the known results, not inputs.
inline constexpr const char* kExpectedPrefix = "expected.";

using Params = std::map<std::string, std::variant<bool, double, std::string>>;

// A metadata entry that is a flat JSON object. Empty if the file has no such entry.
absl::StatusOr<Params> ParseParams(const Safetensors& file, const std::string& key);

// Empty if the metadata names no operator.
std::string OpOf(const Metadata& metadata);

struct CallFile {
  std::string op;
  Params params;
  Safetensors file;

  // An operator that is not among `ops` is refused before any data is read.
  static absl::StatusOr<CallFile> Read(const std::string& path,
                                       const std::vector<std::string>& ops);

  // Refuses any other input or parameter, and an option that stands in the metadata beside
  // `params`, since ignoring one would give a wrong answer.
  absl::Status AcceptOnly(const std::vector<std::string>& input_names,
                          const std::vector<std::string>& param_names) const;

  // A list of integers of any width.
  absl::StatusOr<std::vector<int32_t>> Indices(const std::string& name) const;

  // T is bool, double or std::string.
  template <typename T>
  absl::StatusOr<T> Param(const std::string& name) const {
    if (!params.contains(name)) return base::Invalid("params has no '", name, "'");
    if (const T* value = std::get_if<T>(&params.at(name))) return *value;
    constexpr const char* kKind = std::is_same_v<T, bool>     ? "true or false"
                                  : std::is_same_v<T, double> ? "a number"
                                                              : "a string";
    return base::Invalid("the parameter '", name, "' must be ", kKind);
  }
};

}  // namespace lockstep::cli
