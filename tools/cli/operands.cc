#include "tools/cli/operands.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/device.h"
#include "common/status_macros.h"

namespace lockstep::cli {

using conformance::DeviceBuffer;
using conformance::HostTensor;
using conformance::Shape;
using conformance::ShapeText;

int64_t Operands::Integer(const std::string& name, int64_t fallback) {
  const double value = Param<double>(name).value_or(fallback);
  const bool whole = value == std::floor(value) && std::abs(value) <= 0x1p53;
  Require(whole, "the parameter '", name, "' must be a whole number of at most 2^53");
  return whole ? static_cast<int64_t>(value) : fallback;
}

std::optional<size_t> Operands::Choice(const std::string& name,
                                       const std::vector<std::string>& names) {
  const std::optional<std::string> value = Param<std::string>(name);
  if (!value) return std::nullopt;
  const size_t index = std::ranges::find(names, *value) - names.begin();
  Require(index < names.size(), name, " is ", Quoted(*value), "; expected one of ",
          absl::StrJoin(names, ", "));
  return index % names.size();
}

const HostTensor& Operands::Host(const std::string& name, const Shape& shape,
                                 std::optional<DataType> type) {
  const HostTensor* tensor = Take(call_.Input(name, shape.size()));
  if (tensor == nullptr) return made_.emplace_back(DataType::kF32, Shape(shape.size()));
  Shape wanted = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kAny) wanted[axis] = tensor->shape()[axis];
  }
  const DataType wanted_type = type.value_or(tensor->type());
  Require(tensor->shape() == wanted && tensor->type() == wanted_type, "tensor '", name, "' is ",
          DataTypeName(tensor->type()), ShapeText(tensor->shape()), ", expected ",
          DataTypeName(wanted_type), ShapeText(wanted));
  return *tensor;
}

const HostTensor& Operands::HostIndices(const std::string& name, int64_t count) {
  const HostTensor& indices = made_.emplace_back(Take(call_.Indices(name)));
  Require(count == kAny || indices.size() == count, "tensor '", name, "' has ", indices.size(),
          " entries, not ", count);
  return indices;
}

const int32_t* Operands::Indices(const std::string& name, int64_t count) {
  return Has(name) ? Upload<int32_t>(HostIndices(name, count)) : nullptr;
}

void* Operands::Output(const std::string& name, DataType type, const Shape& shape) {
  // Empty inputs can ask for a vast result.
  constexpr int64_t kMostBytes = kMaxSafetensorsBytes - kMaxHeaderBytes;
  double bytes = SizeOf(type);
  for (const int64_t extent : shape) bytes *= static_cast<double>(extent);
  output_bytes_ += bytes;
  Require(output_bytes_ <= kMostBytes, name, " ", ShapeText(shape), " would pass the limit of ",
          kMostBytes, " bytes");
  if (!status_.ok()) return nullptr;
  result_.outputs[name] = HostTensor(type, shape);
  output_buffers_[name] = buffers_.size();
  if (Has(name)) return Upload(Host(name, shape, type));
  return Keep(DeviceBuffer::Poisoned(static_cast<int64_t>(bytes)));
}

absl::StatusOr<CallResult> Operands::Finish(const KernelPlan& plan) {
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  for (auto& [name, tensor] : result_.outputs) {
    LOCKSTEP_RETURN_IF_ERROR(buffers_.at(output_buffers_.at(name)).Read(tensor.bytes()));
  }
  result_.plan = plan;
  return std::move(result_);
}

void* Operands::Keep(absl::StatusOr<DeviceBuffer> buffer) {
  return buffers_.emplace_back(Take(std::move(buffer))).data();
}

}  // namespace lockstep::cli
