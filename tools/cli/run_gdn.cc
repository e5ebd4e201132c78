#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/data_type.h"
#include "common/device.h"
#include "common/gdn.h"
#include "common/layout.h"
#include "common/status_macros.h"
#include "conformance/device_buffer.h"
#include "conformance/tensor.h"
#include "lockstep.h"
#include "tools/cli/errors.h"
#include "tools/cli/run_operators.h"

namespace lockstep::cli {
namespace {

using conformance::DeviceBuffer;
using conformance::HostTensor;
using conformance::Shape;
using conformance::ShapeText;

// The tensors of one call, on the device.
class GdnTensors {
 public:
  explicit GdnTensors(const CallFile& call) : call_(call) {}

  bool Has(const std::string& name) const { return call_.file.Has(name); }

  // k, the values and cu_seqlens give the sizes, to which all else is held.
  absl::StatusOr<GdnBatch> Batch(const std::string& values_name) {
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* k, call_.Input("k", 3));
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* values, call_.Input(values_name, 3));
    LOCKSTEP_ASSIGN_OR_RETURN(starts_, call_.Indices("cu_seqlens"));
    if (starts_.size() == 0) return Invalid("cu_seqlens has no entries");
    LOCKSTEP_ASSIGN_OR_RETURN(const void* starts, Upload(starts_));
    batch_ = {.heads = values->shape()[1],
              .key_heads = k->shape()[1],
              .key_dim = k->shape()[2],
              .value_dim = values->shape()[2],
              .total_tokens = k->shape()[0],
              .sequences = starts_.size() - 1,
              .cu_seqlens = static_cast<const int32_t*>(starts)};
    int64_t longest = 0;
    for (int64_t n = 0; n < batch_.sequences; ++n) longest = std::max(longest, Length(n));
    batch_.max_length = std::min(longest, batch_.total_tokens);
    return batch_;
  }

  int64_t Chunks() const {
    int64_t chunks = 0;
    for (int64_t n = 0; n < batch_.sequences; ++n) {
      chunks += CeilDiv(std::clamp<int64_t>(Length(n), 0, batch_.total_tokens), kGdnChunkTokens);
    }
    return std::min<int64_t>(chunks, INT32_MAX);
  }

  // A token that no sequence owns would have no output.
  absl::Status RequireAllTokensOwned() const {
    if (starts_.Get(0) == 0 && Entry(batch_.sequences) == batch_.total_tokens) {
      return absl::OkStatus();
    }
    return Invalid("cu_seqlens runs from ", Entry(0), " to ", Entry(batch_.sequences),
                   ", not from 0 to the ", batch_.total_tokens, " tokens");
  }

  absl::Status Vectors(const std::string& name, int64_t heads, int64_t channels, InputHeads& to) {
    LOCKSTEP_ASSIGN_OR_RETURN(const void* data,
                              Input(name, DataType::kBf16, {batch_.total_tokens, heads, channels}));
    to = {data, heads * channels, channels};
    return absl::OkStatus();
  }

  absl::Status Gates(const std::string& name, Heads<const float>& to) {
    LOCKSTEP_ASSIGN_OR_RETURN(const void* data,
                              Input(name, DataType::kF32, {batch_.total_tokens, batch_.heads}));
    to = {static_cast<const float*>(data), batch_.heads, 1};
    return absl::OkStatus();
  }

  // The outputs follow, and need a batch that has been validated.

  absl::Status Values(const std::string& name, OutputHeads& to) {
    LOCKSTEP_ASSIGN_OR_RETURN(
        to.data,
        Output(name, DataType::kBf16, {batch_.total_tokens, batch_.heads, batch_.value_dim}));
    return absl::OkStatus();
  }

  Shape States(int64_t count) const {
    return {count, batch_.heads, batch_.key_dim, batch_.value_dim};
  }

  absl::Status State(GdnState& state) {
    const Shape shape = States(batch_.sequences);
    if (Has("initial_state")) {
      LOCKSTEP_ASSIGN_OR_RETURN(state.input, Input("initial_state", DataType::kF32, shape));
    }
    LOCKSTEP_ASSIGN_OR_RETURN(state.output, Output("final_state", DataType::kF32, shape));
    return absl::OkStatus();
  }

  absl::StatusOr<void*> Output(const std::string& name, DataType type, const Shape& shape) {
    // Many short sequences can ask for a vast result.
    constexpr int64_t kMaxOutputBytes = kMaxSafetensorsBytes - kMaxHeaderBytes;
    const int64_t bytes = conformance::ElementCount(shape) * SizeOf(type);
    output_bytes_ += bytes;
    if (output_bytes_ > kMaxOutputBytes) {
      return Invalid(name, " ", ShapeText(shape), " would take the outputs past the limit of ",
                     kMaxOutputBytes, " bytes");
    }
    LOCKSTEP_ASSIGN_OR_RETURN(void* data, Scratch(bytes));
    outputs_.push_back({name, type, shape, buffers_.size() - 1});
    return data;
  }

  absl::StatusOr<void*> Scratch(int64_t bytes) {
    LOCKSTEP_ASSIGN_OR_RETURN(buffers_.emplace_back(), DeviceBuffer::Poisoned(bytes));
    return buffers_.back().data();
  }

  absl::StatusOr<CallResult> Result(const KernelPlan& plan) const {
    LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernels"));
    CallResult result = {.plan = plan};
    for (const auto& [name, type, shape, buffer] : outputs_) {
      HostTensor& tensor = result.outputs[name] = HostTensor(type, shape);
      LOCKSTEP_RETURN_IF_ERROR(buffers_[buffer].Read(tensor.bytes()));
    }
    return result;
  }

 private:
  struct Pending {
    std::string name;
    DataType type;
    Shape shape;
    size_t buffer;
  };

  int64_t Entry(int64_t n) const { return static_cast<int64_t>(starts_.Get(n)); }
  int64_t Length(int64_t n) const { return Entry(n + 1) - Entry(n); }

  absl::StatusOr<const void*> Input(const std::string& name, DataType type, const Shape& shape) {
    LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* tensor, call_.Input(name, shape.size()));
    if (tensor->type() != type || tensor->shape() != shape) {
      return Invalid("tensor '", name, "' is ", DataTypeName(tensor->type()), " ",
                     ShapeText(tensor->shape()), "; expected ", DataTypeName(type), " ",
                     ShapeText(shape));
    }
    return Upload(*tensor);
  }

  absl::StatusOr<const void*> Upload(const HostTensor& tensor) {
    LOCKSTEP_ASSIGN_OR_RETURN(buffers_.emplace_back(), DeviceBuffer::CopyOf(tensor.bytes()));
    return buffers_.back().data();
  }

  const CallFile& call_;
  HostTensor starts_;
  GdnBatch batch_;
  std::vector<DeviceBuffer> buffers_;
  std::vector<Pending> outputs_;
  int64_t output_bytes_ = 0;
};

}  // namespace

absl::StatusOr<CallResult> RunGdn(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(call.AcceptOnly(
      {"q", "k", "v", "g", "beta", "cu_seqlens", "initial_state"}, {"scale", "l2norm_qk"}));
  GdnTensors tensors(call);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnBatch batch, tensors.Batch("v"));
  GdnArgs args = {.batch = batch, .numerics = numerics};
  LOCKSTEP_ASSIGN_OR_RETURN(args.scale, call.Param<double>("scale"));
  LOCKSTEP_ASSIGN_OR_RETURN(args.l2norm_qk, call.Param<bool>("l2norm_qk"));
  LOCKSTEP_RETURN_IF_ERROR(tensors.Vectors("q", batch.key_heads, batch.key_dim, args.q));
  LOCKSTEP_RETURN_IF_ERROR(tensors.Vectors("k", batch.key_heads, batch.key_dim, args.k));
  LOCKSTEP_RETURN_IF_ERROR(tensors.Vectors("v", batch.heads, batch.value_dim, args.v));
  LOCKSTEP_RETURN_IF_ERROR(tensors.Gates("g", args.g));
  LOCKSTEP_RETURN_IF_ERROR(tensors.Gates("beta", args.beta));
  args.o = {nullptr, args.v.token_stride, args.v.head_stride};
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdnIndices(args, nullptr));
  LOCKSTEP_RETURN_IF_ERROR(tensors.RequireAllTokensOwned());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryGdn(args));

  LOCKSTEP_RETURN_IF_ERROR(tensors.Values("o", args.o));
  LOCKSTEP_RETURN_IF_ERROR(tensors.State(args.state));
  args.workspace_bytes = plan.workspace_bytes;
  LOCKSTEP_ASSIGN_OR_RETURN(args.workspace, tensors.Scratch(plan.workspace_bytes));
  LOCKSTEP_RETURN_IF_ERROR(Gdn(args, nullptr));
  return tensors.Result(plan);
}

absl::StatusOr<CallResult> RunGdnScan(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(
      call.AcceptOnly({"k", "w", "u", "g", "cu_seqlens", "initial_state"}, {}));
  GdnTensors tensors(call);
  LOCKSTEP_ASSIGN_OR_RETURN(const GdnBatch batch, tensors.Batch("u"));
  GdnScanArgs args = {.batch = batch, .h_chunks = tensors.Chunks(), .numerics = numerics};
  LOCKSTEP_RETURN_IF_ERROR(tensors.Vectors("k", batch.key_heads, batch.key_dim, args.k));
  LOCKSTEP_RETURN_IF_ERROR(tensors.Vectors("w", batch.heads, batch.key_dim, args.w));
  LOCKSTEP_RETURN_IF_ERROR(tensors.Vectors("u", batch.heads, batch.value_dim, args.u));
  if (tensors.Has("g")) LOCKSTEP_RETURN_IF_ERROR(tensors.Gates("g", args.g));
  args.v_new = {nullptr, args.u.token_stride, args.u.head_stride};
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdnScanIndices(args, nullptr));
  LOCKSTEP_RETURN_IF_ERROR(tensors.RequireAllTokensOwned());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryGdnScan(args));

  LOCKSTEP_RETURN_IF_ERROR(tensors.Values("v_new", args.v_new));
  LOCKSTEP_RETURN_IF_ERROR(tensors.State(args.state));
  LOCKSTEP_ASSIGN_OR_RETURN(args.h,
                            tensors.Output("h", DataType::kBf16, tensors.States(args.h_chunks)));
  LOCKSTEP_ASSIGN_OR_RETURN(void* offsets,
                            tensors.Scratch(sizeof(int32_t) * (batch.sequences + 1)));
  args.chunk_offsets = static_cast<int32_t*>(offsets);
  LOCKSTEP_RETURN_IF_ERROR(GdnScan(args, nullptr));
  return tensors.Result(plan);
}

}  // namespace lockstep::cli
