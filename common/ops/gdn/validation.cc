#include "common/ops/gdn/validation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/attention.h"
#include "common/data_type.h"
#include "common/device/layout.h"
#include "common/device/reproducible/config.h"
#include "common/gdn.h"
#include "common/operator.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/overlap.h"
#include "common/runtime/real_parameter.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

static_assert(kGdnChunkTokens == gdn::kChunk && kMaxGdnTokens < gdn::kNever);

constexpr int kHalfBytes = 2;

template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat("GDN: ", parts...));
}

template <typename Enum>
absl::Status CheckEnum(const char* name, Enum value, Enum last) {
  if (value <= last) return absl::OkStatus();
  return InvalidGdn(name, " = ", static_cast<int>(value), " names nothing");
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
                int64_t heads, int64_t channels, bool is_optional = false,
                int bytes = std::is_same_v<Element, const float> ? 4 : kHalfBytes) {
  return {.name = name,
          .data = tensor.data,
          .element_bytes = bytes,
          .alignment = bytes,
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

Stored Pool(const char* name, const void* data, const GdnBatch& batch, DataType type,
            Stored::Axis slots, bool is_output, bool is_optional) {
  slots.stride = GdnStateStride(batch, slots.stride);
  return {name,
          data,
          SizeOf(type),
          SizeOf(type),
          GdnStateStride(batch, 0),
          {std::move(slots)},
          is_output,
          is_optional};
}

Stored::Axis SlotsOf(const GdnBatch& batch, const GdnState& state) {
  return {"state.slot_stride", state.indices == nullptr ? batch.sequences : state.pool_slots,
          state.slot_stride};
}

Stored Array(const char* name, const void* data, int bytes, int64_t count) {
  return {name, data, bytes, bytes, count, {}, false, true};
}

// Its strides have been checked.
Stored Indices(const char* name, const int32_t* data, int64_t count, int64_t stride = 1) {
  Stored indices = Array(name, data, sizeof(int32_t), 1);
  indices.axes = {{"", count, stride}};
  return indices;
}

// An update in place is no overlap, and neither is a pool that also takes the checkpoints.
void AddStates(const GdnBatch& batch, const GdnState& state, const GdnCheckpoints& checkpoints,
               std::vector<Stored>& tensors) {
  const bool has_checkpoints = checkpoints.every != 0;
  const auto add = [&](const char* name, const void* data, bool is_output, bool is_optional) {
    Stored pool =
        Pool(name, data, batch, state.type, SlotsOf(batch, state), is_output, is_optional);
    if (has_checkpoints && data != nullptr && data == checkpoints.states) {
      pool.is_output = true;
      pool.axes[0].extent = std::max(pool.axes[0].extent, checkpoints.pool_slots);
    }
    tensors.push_back(std::move(pool));
  };
  add("state.output", state.output, true, state.indices == nullptr || has_checkpoints);
  if (state.input != state.output) add("state.input", state.input, false, true);
  const bool is_shared = checkpoints.states != nullptr &&
                         (checkpoints.states == state.input || checkpoints.states == state.output);
  if (!has_checkpoints || is_shared) return;
  tensors.push_back(Pool(
      "checkpoints.states", checkpoints.states, batch, state.type,
      {"checkpoints.slot_stride", checkpoints.pool_slots, checkpoints.slot_stride}, true, false));
}

std::vector<Stored> TensorsOf(const GdnArgs& args, int64_t workspace_bytes = 0) {
  const GdnBatch& b = args.batch;
  const GdnGates& gates = args.gates;
  const GdnCheckpoints& checkpoints = args.checkpoints;
  const GdnIndexStrides strides = GdnIndexStridesOf(args);
  const auto gate = [&](const char* name, const Heads<const float>& given, const char* raw_name,
                        const InputHeads& raw, DataType type) {
    // A query may have no pointers.
    const bool is_raw = raw.data != nullptr || (given.data == nullptr && raw.token_stride != 0);
    return !is_raw ? PerToken(name, given, b, b.heads, 1)
                   : PerToken(raw_name, raw, b, b.heads, 1, false, SizeOf(type));
  };
  Stored table =
      Indices("checkpoints.indices", checkpoints.indices, b.sequences, strides.checkpoint_rows);
  table.axes.push_back(
      {"", std::min<int64_t>(checkpoints.width, checkpoints.consecutive ? 1 : INT32_MAX),
       strides.checkpoint_entries});
  table.is_optional = false;
  std::vector<Stored> tensors = {
      PerToken("q", args.q, b, b.key_heads, b.key_dim),
      PerToken("k", args.k, b, b.key_heads, b.key_dim),
      PerToken("v", args.v, b, b.heads, b.value_dim),
      gate("g", args.g, "gates.a", gates.a, gates.a_type),
      gate("beta", args.beta, "gates.b", gates.b, gates.b_type),
      PerToken("o", args.o, b, b.heads, b.value_dim),
      {"workspace", args.workspace, 1, kChunkBytes, workspace_bytes, {}, true}};
  AddStates(b, args.state, checkpoints, tensors);
  tensors.insert(
      tensors.end(),
      {Indices("batch.cu_seqlens", b.cu_seqlens, b.sequences + 1, strides.cu_seqlens),
       Indices("state.indices", args.state.indices, b.sequences, strides.state_indices),
       std::move(table),
       Indices("checkpoints.accepted", checkpoints.accepted, b.sequences, strides.accepted),
       Array("has_initial_state", args.has_initial_state, 1, b.sequences),
       Array("gates.a_log", gates.a_log, SizeOf(gates.a_log_type), b.heads),
       Array("gates.dt_bias", gates.dt_bias, SizeOf(gates.dt_bias_type), b.heads)});
  return tensors;
}

std::vector<Stored> TensorsOf(const GdnScanArgs& args) {
  const GdnBatch& b = args.batch;
  std::vector<Stored> tensors = {
      PerToken("k", args.k, b, b.key_heads, b.key_dim),
      PerToken("w", args.w, b, b.heads, b.key_dim), PerToken("u", args.u, b, b.heads, b.value_dim),
      PerToken("v_new", args.v_new, b, b.heads, b.value_dim, true),
      Pool("h", args.h, b, DataType::kBf16, {"h_chunk_stride", args.h_chunks, args.h_chunk_stride},
           true, false)};
  AddStates(b, args.state, {}, tensors);
  for (Stored& tensor : tensors) tensor.alignment = kChunkBytes;
  tensors.insert(tensors.end(), {PerToken("g", args.g, b, b.heads, 1, true),
                                 PerToken("gk", args.gk, b, b.heads, b.key_dim, true),
                                 {"chunk_offsets",
                                  args.chunk_offsets,
                                  sizeof(int32_t),
                                  sizeof(int32_t),
                                  b.cu_seqlens == nullptr ? 0 : b.sequences + 1,
                                  {},
                                  true},
                                 Indices("batch.cu_seqlens", b.cu_seqlens, b.sequences + 1),
                                 Indices("state.indices", args.state.indices, b.sequences)});
  return tensors;
}

absl::Status ValidateStride(const Stored& tensor, const Stored::Axis& axis) {
  const int64_t most = kMaxSpanBytes / tensor.element_bytes / axis.extent;
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange(axis.stride_name, axis.stride, 0, most));
  const std::string text = absl::StrCat(axis.stride_name, " = ", axis.stride);
  const int64_t bytes = axis.stride * tensor.element_bytes;
  // Only heads and sequences may share an input.
  if (&axis == tensor.axes.data() && axis.stride < tensor.run) {
    return InvalidGdn(text, " is less than the ", tensor.run, " elements that it steps over");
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
    return tensor.Address() % tensor.element_bytes != 0 ? InvalidGdn(text) : Unsupported(text);
  }
  for (const Stored::Axis& axis : tensor.axes) {
    if (axis.extent > 1) LOCKSTEP_RETURN_IF_ERROR(ValidateStride(tensor, axis));
  }
  if (!tensor.is_output) return absl::OkStatus();
  int64_t span = tensor.run;
  for (const Stored::Axis& axis : tensor.AxesByStride()) {
    if (axis.stride < span) {
      return InvalidGdn(axis.stride_name, " = ", axis.stride, " makes ", tensor.name,
                        " overlap itself");
    }
    span += (axis.extent - 1) * axis.stride;
  }
  return absl::OkStatus();
}

absl::Status ValidateBatch(const GdnBatch& batch, bool is_scan) {
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange("batch.heads", batch.heads, 1, kMaxGdnHeads));
  if (batch.key_heads < 1 || batch.heads % batch.key_heads != 0) {
    return InvalidGdn("batch.key_heads = ", batch.key_heads, " does not divide the ", batch.heads,
                      " heads");
  }
  for (const auto& [name, dim] :
       {std::pair{"batch.key_dim", batch.key_dim}, {"batch.value_dim", batch.value_dim}}) {
    if (dim < 1) return InvalidGdn(name, " = ", dim, " is not positive");
    if (dim != 64 && dim != 128 && dim != 256) {
      return Unsupported(name, " = ", dim, " is not 64, 128 or 256");
    }
  }
  if (is_scan && batch.key_dim > gdn::kKeyDim) {
    return Unsupported("batch.key_dim = ", batch.key_dim, " is above the scan's ", gdn::kKeyDim);
  }
  LOCKSTEP_RETURN_IF_ERROR(
      CheckGdnRange("batch.total_tokens", batch.total_tokens, 0, kMaxGdnTokens));
  LOCKSTEP_RETURN_IF_ERROR(
      CheckGdnRange("batch.sequences", batch.sequences, 0, kMaxGdnStates / batch.heads));
  const bool is_dense = batch.cu_seqlens == nullptr;
  if (is_dense && GdnTokensPerRun(batch) * batch.sequences != batch.total_tokens) {
    return InvalidGdn("without cu_seqlens, batch.sequences = ", batch.sequences,
                      " must divide the ", batch.total_tokens, " tokens");
  }
  return CheckGdnRange("batch.max_length", batch.max_length.value_or(kMaxGdnTokens),
                       is_dense ? GdnTokensPerRun(batch) : 0, INT64_MAX);
}

absl::Status ValidateState(const GdnState& state) {
  if (state.type != DataType::kF32 && state.type != DataType::kBf16) {
    return InvalidGdn("state.type ", DataTypeName(state.type), " is neither f32 nor bf16");
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("state.layout", state.layout, GdnStateLayout::kValueByKey));
  if (state.indices == nullptr && state.pool_slots != 0) {
    return InvalidGdn("state.pool_slots = ", state.pool_slots, " needs state.indices");
  }
  return CheckGdnRange("state.pool_slots", state.pool_slots, 0, INT32_MAX);
}

absl::Status ValidateGates(const GdnGates& gates) {
  for (const auto& [name, type] : {std::pair{"a_type", gates.a_type},
                                   {"a_log_type", gates.a_log_type},
                                   {"dt_bias_type", gates.dt_bias_type},
                                   {"b_type", gates.b_type}}) {
    if (type == DataType::kF32 || type == DataType::kBf16 || type == DataType::kF16) continue;
    return InvalidGdn("gates.", name, " ", DataTypeName(type), " is not f32, bf16 or f16");
  }
  LOCKSTEP_RETURN_IF_ERROR(
      CheckEnum("gates.b_activation", gates.b_activation, GdnBetaActivation::kNone));
  LOCKSTEP_RETURN_IF_ERROR(
      Within("GDN", NarrowWithHeadroom("gates.softplus_beta", gates.softplus_beta).status()));
  if (gates.softplus_beta <= 0) {
    return InvalidGdn("gates.softplus_beta = ", gates.softplus_beta, " is not positive");
  }
  if (gates.softplus_threshold == INFINITY) return absl::OkStatus();
  return Within("GDN", NarrowToF32("gates.softplus_threshold", gates.softplus_threshold).status());
}

absl::Status ValidateCheckpoints(const GdnCheckpoints& table) {
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange("checkpoints.every", table.every, 0, kMaxGdnTokens));
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange("checkpoints.width", table.width, 0, kMaxGdnTokens));
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange("checkpoints.pool_slots", table.pool_slots, 0, INT32_MAX));
  if (table.every == 0 &&
      (table.states != nullptr || table.indices != nullptr || table.width != 0)) {
    return InvalidGdn("checkpoints.states, indices and width need checkpoints.every");
  }
  if (table.accepted != nullptr && table.every != 1) {
    return InvalidGdn("checkpoints.accepted needs checkpoints.every = 1, not ", table.every);
  }
  if (table.every == 1 || table.every % kGdnChunkTokens == 0) return absl::OkStatus();
  return Unsupported("checkpoints.every = ", table.every, " is neither 1 nor a multiple of ",
                     kGdnChunkTokens);
}

// Kernels count an array's entries in 32 bits.
absl::Status ValidateIndexStrides(const GdnArgs& args) {
  const GdnIndexStrides& given = args.index_strides;
  const int64_t most = INT32_MAX / (args.batch.sequences + 1);
  for (const auto& [name, stride] : {std::pair{"cu_seqlens", given.cu_seqlens},
                                     {"state_indices", given.state_indices},
                                     {"accepted", given.accepted}}) {
    LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange(absl::StrCat("index_strides.", name), stride, 0, most));
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange("index_strides.checkpoint_entries",
                                         given.checkpoint_entries, 0,
                                         most / std::max<int64_t>(args.checkpoints.width, 1)));
  return CheckGdnRange("index_strides.checkpoint_rows", GdnIndexStridesOf(args).checkpoint_rows, 0,
                       most);
}

// The options that say how the work is divided.
absl::Status ValidateMethod(const GdnArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange("segment_tokens", args.segment_tokens, 0, kMaxGdnTokens));
  if (args.segment_tokens % kGdnChunkTokens != 0) {
    return InvalidGdn("segment_tokens = ", args.segment_tokens, " is not a multiple of ",
                      kGdnChunkTokens);
  }
  if (args.segment_tokens != 0 && (args.numerics != Numerics::kFast || args.token_by_token)) {
    return Unsupported("segment_tokens = ", args.segment_tokens,
                       " needs fast numerics, and rules out token_by_token");
  }
  if (args.value_slice == 0 || args.numerics == Numerics::kReproducible) return absl::OkStatus();
  if (args.token_by_token || args.checkpoints.every == 1) {
    return Unsupported("value_slice = ", args.value_slice,
                       " is not supported with token_by_token, or a checkpoint for each token");
  }
  return absl::OkStatus();
}

template <typename Args>
absl::Status ValidateCommon(const Args& args) {
  constexpr bool kIsScan = std::is_same_v<Args, GdnScanArgs>;
  LOCKSTEP_RETURN_IF_ERROR(ValidateBatch(args.batch, kIsScan));
  LOCKSTEP_RETURN_IF_ERROR(ValidateState(args.state));
  if (std::ranges::count(std::array{0, 16, 32, 64}, args.value_slice) == 0) {
    return InvalidGdn("value_slice = ", args.value_slice, " is not 0, 16, 32 or 64");
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("numerics", args.numerics, Numerics::kBatchInvariant));
  if (args.numerics == Numerics::kReproducible && args.value_slice != 0 &&
      args.value_slice != reproducible::kGdnSlice) {
    return Unsupported(
        "value_slice = ", args.value_slice,
        " is not supported with reproducible numerics; supported: ", reproducible::kGdnSlice);
  }
  return absl::OkStatus();
}

absl::Status ValidateTensors(const std::vector<Stored>& tensors) {
  for (const Stored& tensor : tensors) LOCKSTEP_RETURN_IF_ERROR(ValidateTensor(tensor));
  return absl::OkStatus();
}

absl::Status ValidatePointers(const std::vector<Stored>& tensors) {
  std::vector<Footprint> footprints;
  footprints.reserve(tensors.size());
  for (const Stored& tensor : tensors) {
    if (tensor.Empty() || (tensor.is_optional && tensor.data == nullptr)) continue;
    if (tensor.data == nullptr) return InvalidGdn(tensor.name, " is null");
    footprints.push_back(tensor.Bytes());
  }
  return Within("GDN", CheckNoOverlap(footprints));
}

}  // namespace

absl::Status CheckGdnRange(const std::string& name, int64_t value, int64_t lowest,
                           int64_t highest) {
  if (value >= lowest && value <= highest) return absl::OkStatus();
  return InvalidGdn(name, " = ", value, " is not from ", lowest, " to ", highest);
}

absl::Status ValidateGdnRoom(const GdnScanArgs& args, int64_t chunks) {
  if (args.h_chunks >= chunks) return absl::OkStatus();
  return InvalidGdn("h_chunks = ", args.h_chunks, " is less than the sequences' ", chunks,
                    " chunks");
}

GdnIndexStrides GdnIndexStridesOf(const GdnArgs& args) {
  GdnIndexStrides strides = args.index_strides;
  for (int64_t* stride : {&strides.cu_seqlens, &strides.state_indices, &strides.checkpoint_entries,
                          &strides.accepted}) {
    if (*stride == 0) *stride = 1;
  }
  if (strides.checkpoint_rows == 0) {
    strides.checkpoint_rows =
        args.checkpoints.consecutive ? 1 : args.checkpoints.width * strides.checkpoint_entries;
  }
  return strides;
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
  if (args.type != DataType::kBf16 && args.type != DataType::kF16) {
    return InvalidGdn("type ", DataTypeName(args.type), " is neither bf16 nor f16");
  }
  LOCKSTEP_RETURN_IF_ERROR(ValidateCommon(args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateGates(args.gates));
  LOCKSTEP_RETURN_IF_ERROR(ValidateCheckpoints(args.checkpoints));
  LOCKSTEP_RETURN_IF_ERROR(ValidateIndexStrides(args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateMethod(args));
  return ValidateTensors(TensorsOf(args));
}

absl::Status ValidateGdn(const GdnScanArgs& args) {
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("g_base", args.g_base, GdnGateBase::kTwo));
  LOCKSTEP_RETURN_IF_ERROR(CheckEnum("gk_base", args.gk_base, GdnGateBase::kTwo));
  LOCKSTEP_RETURN_IF_ERROR(CheckGdnRange("h_chunks", args.h_chunks, 0, INT32_MAX));
  LOCKSTEP_RETURN_IF_ERROR(ValidateCommon(args));
  LOCKSTEP_RETURN_IF_ERROR(ValidateTensors(TensorsOf(args)));
  if (args.batch.cu_seqlens != nullptr) return absl::OkStatus();
  if (args.chunk_offsets != nullptr) return InvalidGdn("chunk_offsets needs batch.cu_seqlens");
  return ValidateGdnRoom(args,
                         args.batch.sequences * CeilDiv(GdnTokensPerRun(args.batch), gdn::kChunk));
}

absl::Status ValidateGdnPointers(const GdnArgs& args, int64_t workspace_bytes) {
  if (args.workspace_bytes < workspace_bytes) {
    return InvalidGdn("workspace_bytes = ", args.workspace_bytes, " is less than the ",
                      workspace_bytes, " that the call needs");
  }
  if (workspace_bytes > 0 && reinterpret_cast<uintptr_t>(args.workspace) % kChunkBytes != 0) {
    return Unsupported("workspace is not aligned to ", kChunkBytes, " bytes");
  }
  const GdnGates& gates = args.gates;
  if (gates.a.data != nullptr && args.g.data != nullptr)
    return InvalidGdn("gates.a replaces g, but both are given");
  if (gates.b.data != nullptr && args.beta.data != nullptr) {
    return InvalidGdn("gates.b replaces beta, but both are given");
  }
  if (gates.a_log != nullptr && gates.a.data == nullptr && args.batch.total_tokens > 0) {
    return InvalidGdn("gates.a_log is given, but gates.a is null");
  }
  if (gates.dt_bias != nullptr && gates.a_log == nullptr) {
    return InvalidGdn("gates.dt_bias is given, but gates.a_log is null");
  }
  const GdnCheckpoints& table = args.checkpoints;
  if (table.states != nullptr &&
      (table.states == args.state.input || table.states == args.state.output) &&
      GdnStateStride(args.batch, table.slot_stride) !=
          GdnStateStride(args.batch, args.state.slot_stride)) {
    return InvalidGdn("checkpoints.states overlaps the state, but has another slot_stride");
  }
  return ValidatePointers(TensorsOf(args, workspace_bytes));
}

absl::Status ValidateGdnPointers(const GdnScanArgs& args) {
  return ValidatePointers(TensorsOf(args));
}

}  // namespace lockstep
