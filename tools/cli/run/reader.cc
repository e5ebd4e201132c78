#include "tools/cli/run/reader.h"

#include <algorithm>

#include "tools/cli/numbers.h"

namespace lockstep::cli {

void Reader::NoteInput(const std::string& name) {
  if (std::ranges::count(inputs_, name) == 0) inputs_.push_back(name);
}

absl::Status Reader::CallVerdict() const {
  LOCKSTEP_RETURN_IF_ERROR(call_.AcceptOnly(inputs_, asked()));
  return Verdict();
}

Shape Reader::ShapeOf(const std::string& name, size_t rank) {
  const HostTensor* tensor = Take(FindTensor(call_.file, name));
  if (tensor == nullptr) return Shape(rank);
  const size_t given = tensor->shape().size();
  Require(given == rank, "tensor '", name, "' has ", given, " dimensions, not ", rank);
  return given == rank ? tensor->shape() : Shape(rank);
}

bool Reader::Takes(const std::string& name) {
  NoteInput(name);
  return Has(name);
}

HostTensor Reader::Tensor(const std::string& name) {
  NoteInput(name);
  if (Take(FindTensor(call_.file, name)) == nullptr) return {};
  return std::exchange(call_.file.tensors.at(name), {});
}

HostTensor Reader::Tensor(const std::string& name, const Shape& shape,
                          std::optional<DataType> type) {
  Shape wanted = ShapeOf(name, shape.size());
  HostTensor tensor = Tensor(name);
  if (tensor.shape() != wanted) return {DataType::kF32, wanted};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kAny) wanted[axis] = shape[axis];
  }
  const DataType wanted_type = type.value_or(tensor.type());
  Require(tensor.shape() == wanted && tensor.type() == wanted_type, "tensor '", name, "' is ",
          DataTypeName(tensor.type()), ShapeText(tensor.shape()), ", expected ",
          DataTypeName(wanted_type), ShapeText(wanted));
  return tensor;
}

std::vector<int32_t> Reader::Indices(const std::string& name, int64_t count) {
  NoteInput(name);
  std::vector<int32_t> indices = Take(call_.Indices(name));
  Require(count == kAny || std::ssize(indices) == count, "tensor '", name, "' has ", indices.size(),
          " entries, not ", count);
  return indices;
}

HostTensor Reader::IndexMatrix(const std::string& name, int64_t rows) {
  NoteInput(name);
  HostTensor indices = conformance::IndexTensor(Take(call_.Indices(name, 2)));
  const Shape shape = Take(Numbers::Of(call_.file, name)).shape;
  if (shape.size() != 2 || indices.size() != conformance::ElementCount(shape)) return indices;
  Require(shape[0] == rows, "tensor '", name, "' has ", shape[0], " rows, not ", rows);
  return Resized(indices, shape);
}

bool Reader::AddOutput(const std::string& name, DataType type, const Shape& shape) {
  outputs_[name] = shape;
  output_bytes_ += SizeOf(type) * static_cast<double>(conformance::ElementCount(shape));
  return output_bytes_ <= kMaxOutputBytes;
}

void Reader::RequireOutput(const std::string& name, DataType type, const Shape& shape) {
  Require(AddOutput(name, type, shape), name, " ", ShapeText(shape), " would pass the limit of ",
          kMaxOutputBytes, " bytes");
}

absl::StatusOr<CallResult> Reader::Results(const Operands& operands, const KernelPlan& plan,
                                           const std::string& operand) const {
  CallResult result = {.plan = plan};
  for (const auto& [name, shape] : outputs_) {
    LOCKSTEP_ASSIGN_OR_RETURN(HostTensor tensor, operands.Read(operand.empty() ? name : operand));
    result.outputs[name] = Resized(std::move(tensor), shape);
  }
  return result;
}

std::vector<int64_t> StepsOf(const std::vector<int32_t>& indptr, int64_t total) {
  std::vector<int64_t> steps;
  int64_t start = 0;
  for (size_t i = 0; i < indptr.size(); ++i) {
    const int64_t end = std::clamp<int64_t>(indptr[i], start, total);
    if (i > 0) steps.push_back(end - start);
    start = end;
  }
  return steps;
}

}  // namespace lockstep::cli
