#include "conformance/support/operands.h"

#include <hip/hip_runtime_api.h>

#include <utility>

#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"

namespace lockstep::conformance {

const View& Views::operator[](const std::string& name) const {
  static const View absent;
  return Has(name) ? by_name.at(name) : absent;
}

const DeviceTensor* Operands::Allocate(const std::string& name, DataType type, const Shape& shape,
                                       const Placement& placement) {
  if (!status_.ok()) return nullptr;
  if (tensors_.contains(name)) return &tensors_.at(name);
  absl::StatusOr<DeviceTensor> tensor = DeviceTensor::Allocate(type, shape, placement);
  status_ = tensor.status();
  if (!status_.ok()) return nullptr;
  views_.by_name[name] = {tensor->data(), shape, tensor->strides(), type};
  return &(tensors_[name] = *std::move(tensor));
}

void* Operands::Input(const std::string& name, const HostTensor& tensor,
                      const Placement& placement) {
  return Input(name, tensor, tensor.shape(), placement);
}

void* Operands::Input(const std::string& name, const HostTensor& tensor, const Shape& shape,
                      const Placement& placement) {
  if (const DeviceTensor* to = Allocate(name, tensor.type(), shape, placement))
    status_ = to->Write(tensor);
  return status_.ok() ? views_[name].data : nullptr;
}

void* Operands::Output(const std::string& name, DataType type, const Shape& shape,
                       const Placement& placement) {
  const DeviceTensor* tensor = Allocate(name, type, shape, placement);
  if (tensor != nullptr && outputs_.insert(name).second) status_ = tensor->Poison();
  return status_.ok() ? views_[name].data : nullptr;
}

absl::StatusOr<HostTensor> Operands::Read(const std::string& name) const {
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  if (!tensors_.contains(name)) return HostTensor();
  absl::StatusOr<HostTensor> tensor = tensors_.at(name).Read();
  LOCKSTEP_RETURN_IF_ERROR(Within(name, tensor.status()));
  return tensor;
}

absl::Status Operands::Poison() const {
  for (const std::string& name : outputs_) LOCKSTEP_RETURN_IF_ERROR(tensors_.at(name).Poison());
  return absl::OkStatus();
}

absl::Status Operands::ExpectUntouched() const {
  for (const std::string& name : outputs_) {
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor tensor, Read(name));
    if (IsPoison(tensor.bytes())) continue;
    return absl::DataLossError(name + " was written by a call that should not have run");
  }
  return absl::OkStatus();
}

}  // namespace lockstep::conformance
