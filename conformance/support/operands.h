// The tensors of one call on the device. Each operator's operands.h has an Upload(), which puts
// them here, and an ArgsOf(), which fills the library's argument struct from their views.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "conformance/support/device_tensor.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// Where a tensor lies in device memory.
struct View {
  void* data = nullptr;  // Null if there are no elements.
  Shape shape = {0};
  std::vector<int64_t> strides;  // In elements.
  DataType type = DataType::kU8;

  int64_t size() const { return ElementCount(shape); }
  // The last axis is -1. One that the tensor lacks has a stride of 0.
  int64_t stride(int axis) const { return -axis > std::ssize(strides) ? 0 : strides.end()[axis]; }

  template <typename Element = int32_t>
  Element* As() const {
    return static_cast<Element*>(data);
  }
  // The axes are [outer,] tokens, heads and channels, or have the heads before the tokens.
  template <typename Element = const void>
  Heads<Element> AsHeads(bool head_major = false) const {
    return {As<Element>(), stride(head_major ? -2 : -3), stride(head_major ? -3 : -2), stride(-4)};
  }
};

struct Views {
  bool Has(const std::string& name) const { return by_name.contains(name); }
  // That of an absent tensor is empty.
  const View& operator[](const std::string& name) const;

  std::map<std::string, View> by_name;
};

// After a failure pointers are null, and status() has the first error.
class Operands {
 public:
  const absl::Status& status() const { return status_; }
  const Views& views() const { return views_; }

  // A name that is there already keeps its address, and gets these contents.
  void* Input(const std::string& name, const HostTensor& tensor, const Placement& placement = {});
  // The same elements in another shape.
  void* Input(const std::string& name, const HostTensor& tensor, const Shape& shape,
              const Placement& placement);
  // It starts as poison. A name that is there already stays as it is.
  void* Output(const std::string& name, DataType type, const Shape& shape,
               const Placement& placement = {});
  void Workspace(int64_t bytes, const Placement& placement = {}) {
    Output("workspace", DataType::kU8, {bytes}, placement);
  }

  // Waits for the device. Fails if a byte around the tensor has changed. An absent one is empty.
  absl::StatusOr<HostTensor> Read(const std::string& name) const;
  // These two are for all outputs and the workspace.
  absl::Status Poison() const;
  absl::Status ExpectUntouched() const;

 private:
  // Null after a failure.
  const DeviceTensor* Allocate(const std::string& name, DataType type, const Shape& shape,
                               const Placement& placement);

  absl::Status status_;
  std::map<std::string, DeviceTensor> tensors_;
  std::set<std::string> outputs_;
  Views views_;
};

}  // namespace lockstep::conformance
