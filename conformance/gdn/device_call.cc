#include "conformance/gdn/device_call.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "common/device.h"
#include "common/layout.h"
#include "common/status_macros.h"

namespace lockstep::conformance {
namespace {

constexpr int64_t kGap = 8;  // Elements; the least that keeps bf16 vectors aligned.
constexpr int64_t kFarTokenBytes = 16 << 20;
constexpr int64_t kFarStateBytes = int64_t{9} << 28;

// The same elements in another shape.
HostTensor Reshaped(const HostTensor& tensor, const Shape& shape) {
  HostTensor reshaped(tensor.type(), shape);
  std::ranges::copy(tensor.bytes(), reshaped.bytes().begin());
  return reshaped;
}

// On the device, a tensor of tokens is [sequence, token, head, channel]; packed ones count as one.
Shape DeviceShape(const GdnProblem& p, const Shape& shape) {
  if (shape.size() != 3) return shape;
  if (!p.is_dense) return {1, shape[0], shape[1], shape[2]};
  return {p.Sequences(), p.lengths.empty() ? 0 : p.lengths[0], shape[1], shape[2]};
}

std::vector<int64_t> Strides(GdnMemory memory, DataType type, const Shape& shape) {
  if (shape.size() == 2) {
    if (memory == GdnMemory::kViews) return {shape[1] + kGap, 1};
    if (memory == GdnMemory::kFar) return {kFarStateBytes / SizeOf(type), 1};
  }
  if (shape.size() != 4) return {};
  const int64_t tokens = shape[1];
  const int64_t channels = shape[3];
  if (memory == GdnMemory::kHeadMajor) {
    return {tokens * shape[2] * channels, channels, tokens * channels, 1};
  }
  if (memory != GdnMemory::kViews && memory != GdnMemory::kFar) return {};
  const int64_t token = memory == GdnMemory::kFar ? kFarTokenBytes / SizeOf(type)
                                                  : shape[2] * (channels + kGap) + 3 * kGap;
  return {tokens * token + kGap, token, channels + kGap, 1};
}

HostTensor Integers(const std::vector<double>& values) {
  return {DataType::kI32, {std::ssize(values)}, values};
}

int64_t Chunks(const GdnProblem& p) {
  int64_t chunks = 0;
  for (const int64_t length : p.lengths) chunks += CeilDiv(length, kGdnChunk);
  return chunks;
}

std::map<std::string, HostTensor> InputsByName(const GdnInputs& in) {
  const GdnProblem& p = in.problem;
  std::map<std::string, HostTensor> named = {{"k", in.k}};
  if (p.is_scan) {
    named.insert({{"w", in.w}, {"v", in.u}});
    if (p.has_g) named["g"] = in.g;
    if (p.has_gk) named["gk"] = in.gk;
  } else {
    named.insert({{"q", in.q}, {"v", in.v}, {"g", in.log_decay}, {"beta", in.beta}});
  }
  if (p.has_initial_state) named[p.in_place ? "final state" : "initial state"] = in.state;
  if (!p.indices.empty()) named["indices"] = Integers({p.indices.begin(), p.indices.end()});
  if (!p.is_dense) {
    std::vector<double> starts = {static_cast<double>(p.tokens_before)};
    for (const int64_t length : p.lengths)
      starts.push_back(starts.back() + static_cast<double>(length));
    named["cu_seqlens"] = Integers(starts);
  }
  for (auto& [name, tensor] : named) tensor = Reshaped(tensor, DeviceShape(p, tensor.shape()));
  return named;
}

}  // namespace

absl::Status EitherGdnArgs::Run(const Package& package, hipStream_t stream) const {
  return is_scan ? package.gdn_scan(scan, stream) : package.gdn(whole, stream);
}

absl::StatusOr<KernelPlan> EitherGdnArgs::Query(const Package& package) const {
  return is_scan ? package.query_gdn_scan(scan) : package.query_gdn(whole);
}

absl::Status EitherGdnArgs::ValidateIndices() const {
  return is_scan ? ValidateGdnScanIndices(scan, nullptr) : ValidateGdnIndices(whole, nullptr);
}

absl::StatusOr<DeviceGdn> DeviceGdn::Create(const GdnInputs& inputs, const Package& package) {
  DeviceGdn call;
  call.problem_ = inputs.problem;
  LOCKSTEP_RETURN_IF_ERROR(call.Allocate(inputs));
  call.Bind(inputs.problem);
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, call.args_.Query(package));
  const Placement placement = {.straddles_4gib = inputs.problem.memory == GdnMemory::kStraddling};
  LOCKSTEP_ASSIGN_OR_RETURN(
      call.tensors_["workspace"],
      DeviceTensor::Poisoned(DataType::kI8, {plan.workspace_bytes}, placement));
  call.args_.whole.workspace = call.Data("workspace");
  call.args_.whole.workspace_bytes = plan.workspace_bytes;
  LOCKSTEP_RETURN_IF_ERROR(call.Refill(inputs));
  return call;
}

absl::Status DeviceGdn::Allocate(const GdnInputs& inputs) {
  const GdnProblem& p = inputs.problem;
  std::map<std::string, std::pair<DataType, Shape>> all;
  for (const auto& [name, tensor] : InputsByName(inputs))
    all[name] = {tensor.type(), tensor.shape()};
  const int64_t elements = p.heads * p.d_k * p.d_v;
  if (!p.is_scan || p.has_v_new) all["values"] = all["v"];
  if (p.has_final_state) all["final state"] = {p.state_type, {p.Slots(), elements}};
  if (p.is_scan) all["h"] = {DataType::kBf16, {Chunks(p), elements}};
  if (p.is_scan && !p.is_dense) all["chunk_offsets"] = all["cu_seqlens"];
  for (const auto& [name, form] : all) {
    const auto& [type, shape] = form;
    const Placement placement = {
        .strides = Strides(p.memory, type, shape),
        .offset = p.memory == GdnMemory::kViews ? 5 * kGap : 0,
        .straddles_4gib = p.memory == GdnMemory::kStraddling && shape.size() > 1};
    LOCKSTEP_ASSIGN_OR_RETURN(tensors_[name], DeviceTensor::Poisoned(type, shape, placement));
  }
  return absl::OkStatus();
}

void* DeviceGdn::Data(const std::string& name) const {
  return tensors_.contains(name) ? tensors_.at(name).data() : nullptr;
}

template <typename Element>
Heads<Element> DeviceGdn::PerToken(const std::string& name) const {
  if (!tensors_.contains(name)) return {};
  const DeviceTensor& tensor = tensors_.at(name);
  return {static_cast<Element*>(tensor.data()), tensor.stride(1), tensor.stride(2),
          tensor.stride(0)};
}

void DeviceGdn::Bind(const GdnProblem& p) {
  const auto stride = [&](const std::string& name) -> int64_t {
    const bool has_gaps = p.memory == GdnMemory::kViews || p.memory == GdnMemory::kFar;
    return has_gaps && tensors_.contains(name) ? tensors_.at(name).stride(0) : 0;
  };
  const GdnBatch batch = {p.heads,
                          p.key_heads,
                          p.d_k,
                          p.d_v,
                          p.Tokens(),
                          p.Sequences(),
                          static_cast<const int32_t*>(Data("cu_seqlens"))};
  const GdnState state = {.type = p.state_type,
                          .layout = p.state_layout,
                          .input = Data(p.in_place ? "final state" : "initial state"),
                          .output = Data("final state"),
                          .slot_stride = std::max(stride("initial state"), stride("final state")),
                          .indices = static_cast<const int32_t*>(Data("indices")),
                          .pool_slots = p.pool_slots};
  args_ = {.is_scan = p.is_scan,
           .whole = {.batch = batch,
                     .q = PerToken<const void>("q"),
                     .k = PerToken<const void>("k"),
                     .v = PerToken<const void>("v"),
                     .g = PerToken<const float>("g"),
                     .beta = PerToken<const float>("beta"),
                     .o = PerToken<void>("values"),
                     .state = state,
                     .scale = p.scale,
                     .l2norm_qk = p.l2norm_qk,
                     .value_slice = p.value_slice,
                     .numerics = p.numerics},
           .scan = {.batch = batch,
                    .k = PerToken<const void>("k"),
                    .w = PerToken<const void>("w"),
                    .u = PerToken<const void>("v"),
                    .g = PerToken<const float>("g"),
                    .gk = PerToken<const float>("gk"),
                    .g_base = p.g_base,
                    .gk_base = p.gk_base,
                    .v_new = PerToken<void>("values"),
                    .h = Data("h"),
                    .h_chunks = Chunks(p),
                    .h_chunk_stride = stride("h"),
                    .chunk_offsets = static_cast<int32_t*>(Data("chunk_offsets")),
                    .state = state,
                    .value_slice = p.value_slice,
                    .numerics = p.numerics}};
}

absl::Status DeviceGdn::Refill(const GdnInputs& inputs) const {
  const std::map<std::string, HostTensor> named = InputsByName(inputs);
  for (const auto& [name, tensor] : tensors_) {
    LOCKSTEP_RETURN_IF_ERROR(named.contains(name) ? tensor.Write(named.at(name)) : tensor.Poison());
  }
  return absl::OkStatus();
}

absl::StatusOr<GdnOutputs> DeviceGdn::Read() const {
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernels"));
  GdnOutputs outputs;
  HostTensor workspace;  // Reading it checks its surroundings.
  for (const auto& [name, tensor] : {std::pair{"values", &outputs.values},
                                     {"final state", &outputs.state},
                                     {"h", &outputs.h},
                                     {"chunk_offsets", &outputs.chunk_offsets},
                                     {"workspace", &workspace}}) {
    if (!tensors_.contains(name)) continue;
    absl::StatusOr<HostTensor> read = tensors_.at(name).Read();
    LOCKSTEP_RETURN_IF_ERROR(Within(name, read.status()));
    *tensor = *std::move(read);
  }
  if (tensors_.contains("values")) {
    outputs.values = Reshaped(outputs.values, {problem_.Tokens(), problem_.heads, problem_.d_v});
  }
  return outputs;
}

}  // namespace lockstep::conformance
