// The safetensors format: an 8-byte length, a JSON header, then the tensors' bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "conformance/tensor.h"

namespace lockstep::cli {

inline constexpr int64_t kMaxSafetensorsBytes = int64_t{1} << 32;
inline constexpr int64_t kMaxHeaderBytes = int64_t{1} << 20;

struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, conformance::HostTensor> tensors;
  // Well-formed tensors whose type Lockstep lacks, with that type's name in the file.
  std::map<std::string, std::string> other_tensors;
};

// Strict: the tensors must cover the data exactly, without gaps, overlaps or bytes left over.
absl::StatusOr<Safetensors> ParseSafetensors(std::string_view bytes);
// A bad header, or metadata without `required_key`, is refused before any data is read.
absl::StatusOr<Safetensors> ReadSafetensors(const std::string& path,
                                            const std::string& required_key = "");

// Equal contents give equal bytes. `other_tensors` are left out.
std::string SerializeSafetensors(const Safetensors& file);

}  // namespace lockstep::cli
