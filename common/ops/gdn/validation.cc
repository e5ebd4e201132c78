#include "common/ops/gdn/validation.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/device/reproducible/config.h"
#include "common/gdn.h"
#include "common/operator.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/index_array.h"
#include "common/runtime/overlap.h"
#include "common/runtime/real_parameter.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

static_assert(kGdnChunkTokens == gdn::kChunk);

constexpr int kBf16Bytes = SizeOf(DataType::kBf16);

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("GDN: ", parts...));
}

template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat("GDN: ", parts...));
}

absl::Status CheckRange(const std::string& name, int64_t value, int64_t lowest, int64_t highest) {
  if (value >= lowest && value <= highest) return absl::OkStatus();
  return Invalid(name, " = ", value, " is not from ", lowest, " to ", highest);
}

template <typename Enum>
absl::Status CheckEnum(const char* name, Enum value, Enum last) {
  if (value <= last) return absl::OkStatus();
  return Invalid(name, " = ", static_cast<int>(value), " names nothing");
}

// A tensor as it lies in memory: runs of contiguous elements along up to three axes.
struct Stored {
  struct Axis {
    std::string stride_name;
    int64_t extent = 1;
    int64_t stride = 0;
  };

  std::string name;
  const void* data = nullptr;
  int element_bytes = 0;
  int alignment = 0;
  int64_t run = 0;
  std::vector<Axis> axes;
  bool is_output = false;
  bool is_optional = false;

  uintptr_t Address() const { return reinterpret_cast<uintptr_t>(data); }
  bool Empty() const {
    return run == 0 || std::ranges::any_of(axes, [](const Axis& axis) { return axis.extent == 0; });
  }
  // A stride along which there is no second run means nothing, and must not stop the call.
  std::vector<Axis> AxesByStride() const {
    std::vector<Axis> sorted = axes;
    std::erase_if(sorted, [](const Axis& axis) { return axis.extent < 2; });
    std::ranges::sort(sorted, {}, &Axis::stride);
    return sorted;
  }
  Footprint Bytes() const {
    Footprint footprint = {name, data, run * element_bytes, {}, is_output};
    std::ranges::transform(axes, footprint.axes.begin(), [&](const Axis& axis) {
      return Footprint::Axis{axis.extent, axis.extent > 1 ? axis.stride * element_bytes : 0};
    });
    return footprint;
  }
};

template <typename Element>
Stored PerToken(const std::string& name, const Heads<Element>& tensor, const GdnBatch& batch,
                int64_t heads, int64_t channels, bool is_optional = false) {
  constexpr bool kIsFloat = std::is_same_v<Element, const float>;
  return {.name = name,
          .data = tensor.data,
          .element_bytes = kIsFloat ? SizeOf(DataType::kF32) : kBf16Bytes,
          .alignment = kIsFloat ? SizeOf(DataType::kF32) : kChunkBytes,
          .run = channels,
          .axes = {{name + ".token_stride", GdnTokensPerRun(batch), tensor.token_stride},
                   {name + ".head_stride", heads, tensor.head_stride},
                   {name + ".outer_stride",
                    batch.cu_seqlens == nullptr ? batch.sequences
                                                : std::min<int64_t>(batch.sequences, 1),
                    tensor.outer_stride}},
          .is_output = !std::is_const_v<Element>,
          .is_optional = is_optional};
}

Stored Pool(const char* name, const void* data, const GdnBatch& batch, const GdnState& state,
            bool is_output) {
  return {
      .name = name,
      .data = data,
      .element_bytes = SizeOf(state.type),
      .alignment = kChunkBytes,
      .run = GdnStateStride(batch, 0),
      .axes = {{"state.slot_stride", state.indices == nullptr ? batch.sequences : state.pool_slots,
                GdnStateStride(batch, state.slot_stride)}},
      .is_output = is_output,
      .is_optional = !is_output || state.indices == nullptr};
}

Stored Indices(const char* name, const int32_t* data, int64_t count, bool is_output = false) {
  return {name, data, sizeof(int32_t), sizeof(int32_t), count, {}, is_output, !is_output};
}

std::vector<Stored> WithCommonTensors(const GdnBatch& batch, const GdnState& state,
                                      std::vector<Stored> tensors) {
  tensors.push_back(Pool("state.output", state.output, batch, state, true));
  // An update in place is no overlap.
  if (state.input != state.output) {
    tensors.push_back(Pool("state.input", state.input, batch, state, false));
  }
  tensors.push_back(Indices("batch.cu_seqlens", batch.cu_seqlens, batch.sequences + 1));
  tensors.push_back(Indices("state.indices", state.indices, batch.sequences));
  return tensors;
}

std::vector<Stored> TensorsOf(const GdnArgs& args) {
  const GdnBatch& b = args.batch;
  return WithCommonTensors(
      b, args.state,
      {PerToken("q", args.q, b, b.key_heads, b.key_dim),
       PerToken("k", args.k, b, b.key_heads, b.key_dim),
       PerToken("v", args.v, b, b.heads, b.value_dim),
       PerToken("g", args.g, b, b.heads, 1),
       PerToken("beta", args.beta, b, b.heads, 1),
       PerToken("o", args.o, b, b.heads, b.value_dim),
       {"workspace", args.workspace, 1, kChunkBytes, GdnWorkspaceBytes(args), {}, true}});
}

std::vector<Stored> TensorsOf(const GdnScanArgs& args) {
  const GdnBatch& b = args.batch;
  return WithCommonTensors(
      b, args.state,
      {PerToken("k", args.k, b, b.key_heads, b.key_dim),
       PerToken("w", args.w, b, b.heads, b.key_dim),
       PerToken("u", args.u, b, b.heads, b.value_dim),
       PerToken("g", args.g, b, b.heads, 1, true),
       PerToken("gk", args.gk, b, b.heads, b.key_dim, true),
       PerToken("v_new", args.v_new, b, b.heads, b.value_dim, true),
       {"h",
        args.h,
        kBf16Bytes,
        kChunkBytes,
        GdnStateStride(b, 0),
        {{"h_chunk_stride", args.h_chunks, GdnStateStride(b, args.h_chunk_stride)}},
        true},
       Indices("chunk_offsets", args.chunk_offsets, b.cu_seqlens == nullptr ? 0 : b.sequences + 1,
               true)});
}

absl::Status ValidateStride(const Stored& tensor, const Stored::Axis& axis) {
  const int64_t most = kMaxSpanBytes / tensor.element_bytes / axis.extent;
  LOCKSTEP_RETURN_IF_ERROR(CheckRange(axis.stride_name, axis.stride, 0, most));
  const std::string text = absl::StrCat(axis.stride_name, " = ", axis.stride);
  const int64_t bytes = axis.stride * tensor.element_bytes;
  // Only heads and sequences may share an input.
  if (&axis == tensor.axes.data() && axis.stride < tensor.run) {
    return Invalid(text, " is less than the ", tensor.run, " elements that it steps over");
  }
  if (axis.stride_name.ends_with("token_stride") && bytes > kMaxGdnTokenStrideBytes) {
    return Unsupported(text, " is above the limit of ", kMaxGdnTokenStrideBytes, " bytes");
  }
  if (bytes % tensor.alignment != 0) {
    return Unsupported(text, " is not a multiple of ", tensor.alignment, " bytes");
  }
  return absl::OkStatus();
}

absl::Status ValidateTensor(const Stored& tensor) {
  if (tensor.Empty() || (tensor.is_optional && tensor.data == nullptr)) return absl::OkStatus();
  if (tensor.Address() % tensor.alignment != 0) {
    const std::string text = absl::StrCat(tensor.name, " = 0x", absl::Hex(tensor.Address()),
                                          " is not aligned to ", tensor.alignment, " bytes");
    return tensor.Address() % tensor.element_bytes != 0 ? Invalid(text) : Unsupported(text);
  }
  for (const Stored::Axis& axis : tensor.axes) {
    if (axis.extent > 1) LOCKSTEP_RETURN_IF_ERROR(ValidateStride(tensor, axis));
  }
  if (!tensor.is_output) return absl::OkStatus();
  int64_t span = tensor.run;
  for (const Stored::Axis& axis : tensor.AxesByStride()) {
    if (axis.stride < span) {
      return Invalid(axis.stride_name, " = ", axis.stride, " makes ", tensor.name,
                     " overlap itself");
    }
    span += (axis.extent - 1) * axis.stride;
  }
  return absl::OkStatus();
}

absl::Status ValidateBatch(const GdnBatch& batch) {
  LOCKSTEP_RETURN_IF_ERROR(CheckRange("batch.heads", batch.heads, 1, kMaxGdnHeads));
  if (batch.key_heads < 1 || batch.heads % batch.key_heads != 0) {
    return Invalid("batch.key_heads = ", batch.key_heads, " does not divide the ", batch.heads,
                   " heads");
  }
  for (const auto& [name, dim] :
       {std::pair{"batch.key_dim", batch.key_dim}, {"batch.value_dim", batch.value_dim}}) {
    if (dim < 1) return Invalid(name, " = ", dim, " is not positive");
    if (dim != 64 && dim != 128) return Unsupported(name, " = ", dim, " is neither 64 nor 128");
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckRange("batch.total_tokens", batch.total_tokens, 0, kMaxGdnTokens));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckRange("batch.sequences", batch.sequences, 0, kMaxGdnStates / batch.heads));
  const bool is_dense = batch.cu_seqlens == nullptr;
  if (is_dense && GdnTokensPerRun(batch) * batch.sequences != batch.total_tokens) {
    return Invalid("without cu_seqlens, batch.sequences = ", batch.sequences, " must divide the ",
                   batch.total_tokens, " tokens");
  }
  return CheckRange("batch.max_length", batch.max_length.value_or(kMaxGdnTokens),
                    is_dense ? GdnTokensPerRun(batch) : 0, INT64_MAX);
}

absl::Status ValidateState(const GdnState& state) {
  if (state.type != DataType::kF32 && state.type != DataType::kBf16) {
    return Invalid("state.type ", DataTypeName(state.type), " is neither f32 nor bf16");
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("state.layout", state.layout, GdnStateLayout::kValueByKey));
  if (state.indices == nullptr && state.pool_slots != 0) {
    return Invalid("state.pool_slots = ", state.pool_slots, " needs state.indices");
  }
  return CheckRange("state.pool_slots", state.pool_slots, 0, INT32_MAX);
}

template <typename Args>
absl::Status ValidateCommon(const Args& args) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateBatch(args.batch));
  LOCKSTEP_RETURN_IF_ERROR(ValidateState(args.state));
  if (std::ranges::count(std::array{0, 16, 32, 64}, args.value_slice) == 0) {
    return Invalid("value_slice = ", args.value_slice, " is not 0, 16, 32 or 64");
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("numerics", args.numerics, Numerics::kBatchInvariant));
  for (const Stored& tensor : TensorsOf(args)) LOCKSTEP_RETURN_IF_ERROR(ValidateTensor(tensor));
  if (args.numerics == Numerics::kReproducible && args.value_slice != 0 &&
      args.value_slice != reproducible::kGdnSlice) {
    return Unsupported(
        "value_slice = ", args.value_slice,
        " is not supported with reproducible numerics; supported: ", reproducible::kGdnSlice);
  }
  return absl::OkStatus();
}

absl::Status ValidatePointers(const std::vector<Stored>& tensors) {
  std::vector<Footprint> footprints;
  footprints.reserve(tensors.size());
  for (const Stored& tensor : tensors) {
    if (tensor.Empty() || (tensor.is_optional && tensor.data == nullptr)) continue;
    if (tensor.data == nullptr) return Invalid(tensor.name, " is null");
    footprints.push_back(tensor.Bytes());
  }
  return Within("GDN", CheckNoOverlap(footprints));
}

// Gives the chunks of all packed sequences.
absl::StatusOr<int64_t> ValidateLengths(const GdnBatch& batch, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::vector<int32_t> starts,
      DownloadIndices("batch.cu_seqlens", batch.cu_seqlens, batch.sequences + 1, stream));
  int64_t chunks = 0;
  for (int64_t n = 0; n < std::ssize(starts); ++n) {
    const int64_t before = n == 0 ? 0 : starts[n - 1];
    if (starts[n] < before || starts[n] > batch.total_tokens) {
      return CheckRange(absl::StrCat("cu_seqlens[", n, "]"), starts[n], before, batch.total_tokens);
    }
    const int64_t length = n == 0 ? 0 : starts[n] - before;
    if (batch.max_length.has_value() && length > *batch.max_length) {
      return Invalid("cu_seqlens[", n, "] = ", starts[n], " ends a sequence of ", length,
                     " tokens, but batch.max_length = ", *batch.max_length);
    }
    chunks += CeilDiv(length, gdn::kChunk);
  }
  return chunks;
}

absl::Status ValidateSlots(const GdnState& state, int64_t sequences, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int32_t> slots,
                            DownloadIndices("state.indices", state.indices, sequences, stream));
  std::map<int32_t, int64_t> owners;
  for (int64_t n = 0; n < std::ssize(slots); ++n) {
    if (slots[n] == kGdnPaddingIndex) continue;
    if (slots[n] < 0 || slots[n] >= state.pool_slots) {
      return Invalid("state.indices[", n, "] = ", slots[n], " is neither one of the pool's ",
                     state.pool_slots, " slots nor the padding index ", kGdnPaddingIndex);
    }
    if (const auto [owner, is_new] = owners.emplace(slots[n], n); !is_new) {
      return Invalid("state.indices[", n, "] = ", slots[n], " repeats entry ", owner->second);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckRoom(const GdnScanArgs& args, int64_t chunks) {
  if (args.h_chunks >= chunks) return absl::OkStatus();
  return Invalid("h_chunks = ", args.h_chunks, " is less than the sequences' ", chunks, " chunks");
}

}  // namespace

int64_t GdnWorkspaceBytes(const GdnArgs& args) {
  if (args.numerics == Numerics::kReproducible) return 0;
  return args.batch.total_tokens * args.batch.heads *
         (gdn::kFactorBytes + gdn::kScaleBytes + gdn::kPExtensionBytes);
}

int64_t GdnTokensPerRun(const GdnBatch& batch) {
  if (batch.cu_seqlens != nullptr) return batch.total_tokens;
  return batch.sequences == 0 ? 0 : batch.total_tokens / batch.sequences;
}

int64_t GdnStateStride(const GdnBatch& batch, int64_t stride) {
  return stride != 0 ? stride : batch.heads * batch.key_dim * batch.value_dim;
}

absl::Status ValidateGdn(const GdnArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(
      Within("GDN", NarrowWithHeadroom("scale", args.scale.value_or(1)).status()));
  return ValidateCommon(args);
}

absl::Status ValidateGdn(const GdnScanArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("g_base", args.g_base, GdnGateBase::kTwo));
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("gk_base", args.gk_base, GdnGateBase::kTwo));
  LOCKSTEP_RETURN_IF_ERROR(CheckRange("h_chunks", args.h_chunks, 0, INT32_MAX));
  LOCKSTEP_RETURN_IF_ERROR(ValidateCommon(args));
  if (args.batch.cu_seqlens != nullptr) return absl::OkStatus();
  if (args.chunk_offsets != nullptr) return Invalid("chunk_offsets needs batch.cu_seqlens");
  return CheckRoom(args, args.batch.sequences * CeilDiv(GdnTokensPerRun(args.batch), gdn::kChunk));
}

absl::Status ValidateGdnPointers(const GdnArgs& args) {
  if (const int64_t needed = GdnWorkspaceBytes(args); args.workspace_bytes < needed) {
    return Invalid("workspace_bytes = ", args.workspace_bytes, " is less than the ", needed,
                   " that the call needs");
  }
  return ValidatePointers(TensorsOf(args));
}

absl::Status ValidateGdnPointers(const GdnScanArgs& args) {
  return ValidatePointers(TensorsOf(args));
}

absl::Status ValidateGdnIndices(const GdnArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdn(args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateLengths(args.batch, stream).status());
  return ValidateSlots(args.state, args.batch.sequences, stream);
}

absl::Status ValidateGdnScanIndices(const GdnScanArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdn(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const int64_t chunks, ValidateLengths(args.batch, stream));
  LOCKSTEP_RETURN_IF_ERROR(CheckRoom(args, chunks));
  return ValidateSlots(args.state, args.batch.sequences, stream);
}

}  // namespace lockstep
