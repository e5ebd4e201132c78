// The tensors and parameters of a call file, on their way to the device and back.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "conformance/device_buffer.h"
#include "conformance/tensor.h"
#include "tools/cli/call_file.h"
#include "tools/cli/errors.h"
#include "tools/cli/run_operators.h"

namespace lockstep::cli {

// For an extent that is not prescribed.
inline constexpr int64_t kAny = -1;

// Reading goes on after an error, and status() has the first. A missing tensor reads as empty.
class Operands {
 public:
  explicit Operands(const CallFile& call) : call_(call) {}

  const absl::Status& status() const { return status_; }
  template <typename... Parts>
  void Require(bool holds, const Parts&... parts) {
    if (!holds) status_.Update(Invalid(parts...));
  }

  template <typename T>
  std::optional<T> Param(const std::string& name) {
    if (!call_.params.contains(name)) return std::nullopt;
    return Take(call_.Param<T>(name));
  }
  int64_t Integer(const std::string& name, int64_t fallback);
  // The position of the parameter's value among `names`.
  std::optional<size_t> Choice(const std::string& name, const std::vector<std::string>& names);

  bool Has(const std::string& tensor) const { return call_.file.Has(tensor); }
  const conformance::HostTensor& Host(const std::string& name, const conformance::Shape& shape,
                                      std::optional<DataType> type = std::nullopt);
  template <typename T = void>
  T* Upload(const conformance::HostTensor& tensor) {
    return static_cast<T*>(Keep(conformance::DeviceBuffer::CopyOf(tensor.bytes())));
  }
  const conformance::HostTensor& HostIndices(const std::string& name, int64_t count);
  // Null if the file has no such tensor.
  const int32_t* Indices(const std::string& name, int64_t count);
  void* Workspace(int64_t bytes) { return Keep(conformance::DeviceBuffer::Allocate(bytes)); }
  // It starts as the input of the same name if there is one, and else as poison.
  void* Output(const std::string& name, DataType type, const conformance::Shape& shape);

  // Waits for the call, and reads the outputs.
  absl::StatusOr<CallResult> Finish(const KernelPlan& plan);

 private:
  template <typename T>
  T Take(absl::StatusOr<T> value) {
    status_.Update(value.status());
    return value.ok() ? *std::move(value) : T();
  }
  void* Keep(absl::StatusOr<conformance::DeviceBuffer> buffer);

  const CallFile& call_;
  absl::Status status_;
  std::deque<conformance::HostTensor> made_;  // Stand-ins, and indices that were narrowed.
  std::vector<conformance::DeviceBuffer> buffers_;
  std::map<std::string, size_t> output_buffers_;
  double output_bytes_ = 0;
  CallResult result_;
};

}  // namespace lockstep::cli
