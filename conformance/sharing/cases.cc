#include "conformance/sharing/cases.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/runtime/device.h"
#include "common/runtime/status_macros.h"
#include "conformance/sharing/samples.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/graph.h"

namespace lockstep::conformance {
namespace sharing {
namespace {

using Tensors = std::vector<Operand>;
using Outputs = std::map<std::string, HostTensor>;

// What the strictest operator asks of addresses and strides.
constexpr int kAlignment = 16;

int64_t RowBytes(const Operand& operand) {
  return std::ssize(operand.contents.bytes()) / operand.rows;
}
int64_t PaddedRowBytes(const Operand& operand) {
  return CeilDiv(RowBytes(operand), kAlignment) * kAlignment;
}

// Its rows lie `pitch` bytes apart.
View ViewAt(const Operand& operand, uint8_t* data, int64_t pitch) {
  const HostTensor& tensor = operand.contents;
  const int64_t row_length = tensor.size() / operand.rows;
  View view = {data, tensor.shape(), DenseStrides(tensor.shape()), tensor.type()};
  for (int64_t& stride : view.strides) {
    if (stride >= row_length) stride = stride / row_length * pitch / SizeOf(tensor.type());
  }
  return view;
}

// Poisoned device memory in which operands lie side by side, as column slices.
class Slab {
 public:
  static absl::StatusOr<Slab> Create(Tensors operands) {
    Slab slab;
    int64_t rows = 0;
    for (Operand& operand : operands) {
      rows = std::max(rows, operand.rows);
      const int64_t column = std::exchange(slab.pitch_, slab.pitch_ + PaddedRowBytes(operand));
      slab.slices_.push_back({std::move(operand), column});
    }
    slab.image_.assign(rows * slab.pitch_, kPoison);
    for (const auto& [operand, column] : slab.slices_) {
      for (int64_t row = 0; operand.role == Role::kInput && row < operand.rows; ++row) {
        std::copy_n(&operand.contents.bytes()[row * RowBytes(operand)], RowBytes(operand),
                    &slab.image_[row * slab.pitch_ + column]);
      }
    }
    LOCKSTEP_ASSIGN_OR_RETURN(slab.buffer_, DeviceBuffer::CopyOf(slab.image_));
    return slab;
  }

  void AddTo(Views& views) const {
    for (const auto& [operand, column] : slices_) {
      views.by_name[operand.name] = ViewAt(operand, buffer_.data() + column, pitch_);
    }
  }

  // Adds the outputs. Nothing but they and the workspace may have changed.
  absl::Status Read(Outputs& outputs) const {
    std::vector<uint8_t> bytes(image_.size());
    LOCKSTEP_RETURN_IF_ERROR(buffer_.Read(bytes));
    for (const auto& [operand, column] : slices_) {
      if (operand.role == Role::kInput) continue;
      HostTensor tensor = operand.contents;
      for (int64_t row = 0; row < operand.rows; ++row) {
        uint8_t* first = &bytes[row * pitch_ + column];
        std::copy_n(first, RowBytes(operand), &tensor.bytes()[row * RowBytes(operand)]);
        std::fill_n(first, RowBytes(operand), kPoison);
      }
      if (operand.role == Role::kOutput) outputs[operand.field] = std::move(tensor);
    }
    return bytes == image_ ? absl::OkStatus()
                           : absl::DataLossError("a byte outside the outputs has changed");
  }

 private:
  struct Slice {
    Operand operand;
    int64_t column;
  };

  std::vector<Slice> slices_;
  int64_t pitch_ = 0;
  std::vector<uint8_t> image_;
  DeviceBuffer buffer_;
};

// The memory of one call.
struct Memory {
  std::vector<Slab> slabs;
  Views views;

  absl::Status Add(Tensors operands) {
    LOCKSTEP_ASSIGN_OR_RETURN(Slab slab, Slab::Create(std::move(operands)));
    slab.AddTo(views);
    slabs.push_back(std::move(slab));
    return absl::OkStatus();
  }

  static absl::StatusOr<Memory> Apart(const Tensors& operands) {
    Memory memory;
    for (const Operand& operand : operands) LOCKSTEP_RETURN_IF_ERROR(memory.Add({operand}));
    return memory;
  }

  absl::StatusOr<Outputs> Read() const {
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernels"));
    Outputs outputs;
    for (const Slab& slab : slabs) LOCKSTEP_RETURN_IF_ERROR(slab.Read(outputs));
    return outputs;
  }
};

absl::StatusOr<Tensors> Draw(const Sample& sample, Trial& trial) {
  Tensors operands = sample.draw(trial.random);
  if (!sample.query) return operands;
  LOCKSTEP_ASSIGN_OR_RETURN(const Memory memory, Memory::Apart(operands));
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, sample.query(trial.package, memory.views));
  if (plan.workspace_bytes == 0) return absl::InternalError("the call takes no workspace");
  operands.push_back(
      {"workspace", sample.workspace, Role::kWorkspace, {DataType::kU8, {plan.workspace_bytes}}});
  return operands;
}

// The other families hold such a call to the reference. Here it gives the bits to expect.
absl::StatusOr<Outputs> CallAlone(const Sample& sample, const Tensors& operands, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Memory memory, Memory::Apart(operands));
  LOCKSTEP_RETURN_IF_ERROR(sample.enqueue(trial.package, memory.views, nullptr));
  LOCKSTEP_ASSIGN_OR_RETURN(Outputs outputs, memory.Read());
  for (const auto& [name, tensor] : outputs) {
    const auto is_written = [is_float = IsFloat(tensor.type())](double value) {
      return is_float ? std::isfinite(value) : value != -1;
    };
    if (!std::ranges::all_of(tensor.Values(), is_written)) {
      return absl::DataLossError("a lone call left poison in " + name);
    }
    trial.findings.digest.Add(tensor, trial.tier);
  }
  return outputs;
}

absl::Status ExpectOutputs(const Outputs& alone, const Memory& memory, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Outputs actual, memory.Read());
  for (const auto& [name, tensor] : alone) {
    LOCKSTEP_RETURN_IF_ERROR(
        Within("against a lone call",
               Compare({.name = name, .model = tensor}, actual.at(name), trial.findings.accuracy)));
  }
  return absl::OkStatus();
}

// Each stream has its own data and workspace, and both have their work before the host waits.
absl::Status CallOnTwoStreams(const Sample& sample, Trial& trial) {
  std::array<Outputs, 2> alone;
  std::array<Memory, 2> memory;
  std::vector<Stream> streams;
  for (const int i : {0, 1}) {
    LOCKSTEP_ASSIGN_OR_RETURN(const Tensors operands, Draw(sample, trial));
    LOCKSTEP_ASSIGN_OR_RETURN(alone[i], CallAlone(sample, operands, trial));
    LOCKSTEP_ASSIGN_OR_RETURN(memory[i], Memory::Apart(operands));
    LOCKSTEP_ASSIGN_OR_RETURN(Stream stream, CreateStream());
    streams.push_back(std::move(stream));
  }
  if (alone[0] == alone[1]) return absl::InternalError("different inputs gave the same outputs");
  for (const int i : {0, 1}) {
    LOCKSTEP_RETURN_IF_ERROR(sample.enqueue(trial.package, memory[i].views, streams[i].get()));
  }
  for (const int i : {0, 1}) {
    LOCKSTEP_RETURN_IF_ERROR(
        Within(absl::StrCat("stream ", i), ExpectOutputs(alone[i], memory[i], trial)));
  }
  return absl::OkStatus();
}

absl::Status CallOnSlicesOfOneBuffer(const Sample& sample, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Tensors operands, Draw(sample, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const Outputs alone, CallAlone(sample, operands, trial));
  Memory memory;
  LOCKSTEP_RETURN_IF_ERROR(memory.Add(operands));
  LOCKSTEP_RETURN_IF_ERROR(sample.enqueue(trial.package, memory.views, nullptr));
  return ExpectOutputs(alone, memory, trial);
}

// The end of the first row of `second` runs at most 16 bytes into the last row of `first`. Where
// there are rows enough, neither starts on a byte of the other.
absl::Status ExpectOverlapRefused(const Sample& sample, const Operand& first, const Operand& second,
                                  Views views, Trial& trial) {
  const int64_t pitch = PaddedRowBytes(first) + PaddedRowBytes(second);
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer buffer,
                            DeviceBuffer::Allocate((first.rows + second.rows) * pitch));
  uint8_t* const last_row = buffer.data() + first.rows * pitch;
  views.by_name[first.name] = ViewAt(first, buffer.data() + pitch, pitch);
  views.by_name[second.name] =
      ViewAt(second, last_row + kAlignment - PaddedRowBytes(second), pitch);
  const absl::Status status = sample.enqueue(trial.package, views, nullptr);
  const auto says = [&](const Operand& written, const Operand& other) {
    return written.role != Role::kInput &&
           std::string(status.message())
               .ends_with(": " + written.field + " overlaps " + other.field);
  };
  if (absl::IsInvalidArgument(status) && (says(first, second) || says(second, first))) {
    return absl::OkStatus();
  }
  return absl::InternalError(absl::StrCat(second.field, " running into ", first.field,
                                          " was answered with ", status.ToString()));
}

absl::Status RefuseEveryOverlap(const Sample& sample, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Tensors operands, Draw(sample, trial));
  LOCKSTEP_ASSIGN_OR_RETURN(const Memory memory, Memory::Apart(operands));
  LOCKSTEP_ASSIGN_OR_RETURN(const Outputs before, memory.Read());
  for (const Operand& first : operands) {
    for (const Operand& second : operands) {
      if (&first == &second || (first.role == Role::kInput && second.role == Role::kInput))
        continue;
      LOCKSTEP_RETURN_IF_ERROR(ExpectOverlapRefused(sample, first, second, memory.views, trial));
    }
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const Outputs after, memory.Read());
  return after == before ? absl::OkStatus() : absl::DataLossError("a refused call wrote an output");
}

}  // namespace
}  // namespace sharing

std::vector<Case> SharingCases(std::string_view op) {
  std::vector<Case> cases;
  for (const sharing::Sample& sample : sharing::Samples()) {
    if (sample.op != op) continue;
    const auto add = [&](const char* family, auto* procedure) {
      cases.push_back({family + sample.name, Tier::kBounded,
                       [&sample, procedure](Trial& trial) { return procedure(sample, trial); }});
    };
    add("streams/", sharing::CallOnTwoStreams);
    add("slices/", sharing::CallOnSlicesOfOneBuffer);
    add("overlap/", sharing::RefuseEveryOverlap);
  }
  return cases;
}

}  // namespace lockstep::conformance
