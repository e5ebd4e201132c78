// The safetensors format: an 8-byte length, a JSON header, then the tensors' bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

inline constexpr int64_t kMaxSafetensorsBytes = int64_t{1} << 32;
inline constexpr int64_t kMaxHeaderBytes = int64_t{1} << 20;

using Metadata = std::map<std::string, std::string>;

// A well-formed tensor whose type Lockstep lacks.
struct OtherTensor {
  std::string dtype;  // As the file names it.
  Shape shape;
  std::string bytes;
};

struct Safetensors {
  Metadata metadata;
  std::map<std::string, HostTensor> tensors;
  std::map<std::string, OtherTensor> other_tensors;

  bool Has(const std::string& name) const {
    return tensors.contains(name) || other_tensors.contains(name);
  }
};

// Refuses a tensor whose type Lockstep lacks.
absl::StatusOr<const HostTensor*> FindTensor(const Safetensors& file, const std::string& name);

// Strict: the tensors must cover the data exactly, without gaps, overlaps or bytes left over.
absl::StatusOr<Safetensors> ParseSafetensors(std::string_view bytes);

using MetadataCheck = std::function<absl::Status(const Metadata&)>;
// A bad header, or metadata that fails `check`, is refused before any data is read.
absl::StatusOr<Safetensors> ReadSafetensors(const std::string& path,
                                            const MetadataCheck& check = nullptr);

// Equal contents give equal bytes.
std::string SerializeSafetensors(const Safetensors& file);

}  // namespace lockstep::conformance
