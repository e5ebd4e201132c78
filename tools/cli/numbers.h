// A file's tensor as numbers, also where Lockstep does not compute in its type.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "conformance/support/safetensors.h"
#include "conformance/support/tensor.h"

namespace lockstep::cli {

struct Numbers {
  std::string type_name;
  std::optional<DataType> type;  // Empty for F64 and the integers that Lockstep lacks.
  bool is_float = false;
  conformance::Shape shape;
  // By row-major index. It reads from the file, which must outlive it.
  std::function<double(int64_t)> at;

  static absl::StatusOr<Numbers> Of(const conformance::Safetensors& file, const std::string& name);
};

}  // namespace lockstep::cli
