// A safetensors file that holds one call of an operator. docs/call-files.md describes the format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "conformance/support/safetensors.h"
#include "tools/base/params.h"

namespace lockstep::cli {

using conformance::Metadata;
using conformance::Safetensors;

// Tensors whose names start so are the known results, not inputs.
inline constexpr const char* kExpectedPrefix = "expected.";

using base::Params;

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

  // Refuses any other input, and an option that stands in the metadata beside
  // `params`, since ignoring one would give a wrong answer.
  absl::Status AcceptOnly(const std::vector<std::string>& input_names,
                          const std::vector<std::string>& param_names) const;

  // A list of integers of any width.
  absl::StatusOr<std::vector<int32_t>> Indices(const std::string& name, size_t rank = 1) const;
};

}  // namespace lockstep::cli
