#include "conformance/attention/device_attention.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/device.h"
#include "common/layout.h"
#include "common/status_macros.h"

namespace lockstep::conformance {
namespace {

std::vector<int32_t> FirstPages(const AttentionProblem& p) {
  return p.Starts([&](const Request& r) { return CeilDiv(r.keys, static_cast<int>(p.page_size)); });
}

TokenMap Unpaged(const AttentionProblem& p, int64_t Request::* length) {
  return p.dense ? TokenMap::InOrder(std::ssize(p.requests),
                                     p.requests.empty() ? 0 : p.requests[0].*length)
                 : TokenMap::InOrder(1, p.Starts(length).back(), p.spare_tokens);
}

// Page 0, which a masked lane is likeliest to read, belongs to no request.
TokenMap Paged(const AttentionProblem& p, std::span<const int32_t> page_order) {
  const std::vector<int32_t> first_pages = FirstPages(p);
  TokenMap map = {first_pages.back() + 1, p.page_size};
  for (size_t request = 0; request < p.requests.size(); ++request) {
    for (int64_t j = 0; j < p.requests[request].keys; ++j) {
      const int64_t page = 1 + page_order[first_pages[request] + j / p.page_size];
      map.slots.push_back(page * p.page_size + j % p.page_size);
    }
  }
  return map;
}

absl::Status CheckAnswer(const char* name, const HostTensor& actual, std::span<const double> answer,
                         double tolerance) {
  for (int64_t i = 0; i < actual.size() && !answer.empty(); ++i) {
    const double known = answer[i % answer.size()];
    if (std::abs(actual.Get(i) - known) <= tolerance * std::abs(known)) continue;
    return absl::DataLossError(absl::StrFormat("%s%s is %.10g where the known answer is %.10g",
                                               name, ShapeText(CoordinateOf(i, actual.shape())),
                                               actual.Get(i), known));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Enqueue(const Package& package, const AttentionArgs& args, hipStream_t stream) {
  const auto* mha = std::get_if<MhaArgs>(&args);
  return mha != nullptr ? package.mha(*mha, stream)
                        : package.prefill(std::get<PrefillArgs>(args), stream);
}

absl::StatusOr<KernelPlan> Query(const Package& package, const AttentionArgs& args) {
  const auto* mha = std::get_if<MhaArgs>(&args);
  return mha != nullptr ? package.query_mha(*mha)
                        : package.query_prefill(std::get<PrefillArgs>(args));
}

absl::Status ValidateIndices(const AttentionArgs& args) {
  const auto* mha = std::get_if<MhaArgs>(&args);
  return mha != nullptr ? ValidateMhaIndices(*mha, nullptr)
                        : ValidatePrefillIndices(std::get<PrefillArgs>(args), nullptr);
}

absl::Status ExpectSameBits(const AttentionOutputs& wanted, const AttentionOutputs& actual) {
  Accuracy unused;
  LOCKSTEP_RETURN_IF_ERROR(Compare({.name = "o", .model = wanted.o}, actual.o, unused));
  if (actual.lse.size() == 0) return absl::OkStatus();
  return Compare({.name = "lse", .model = wanted.lse}, actual.lse, unused);
}

absl::StatusOr<DeviceAttention> DeviceAttention::Create(const AttentionProblem& problem,
                                                        Trial& trial) {
  DeviceAttention attention;
  attention.problem_ = problem;
  if (trial.tier == Tier::kIdentical) {
    attention.problem_.numerics = Numerics::kReproducible;
    attention.problem_.parts = std::min<int64_t>(problem.parts, 1);
  }
  LOCKSTEP_RETURN_IF_ERROR(attention.Fill(trial));
  if (problem.no_workspace) return attention;
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, Query(trial.package, attention.args_));
  LOCKSTEP_ASSIGN_OR_RETURN(attention.workspace_,
                            DeviceTensor::Poisoned(DataType::kU8, {plan.workspace_bytes}));
  const KvSplit split = {attention.problem_.parts, attention.workspace_.data(),
                         plan.workspace_bytes};
  std::visit([&](auto& args) { args.split = split; }, attention.args_);
  return attention;
}

absl::Status DeviceAttention::Refill(Trial& trial) {
  std::ranges::rotate(problem_.requests, problem_.requests.begin() + 1);
  const AttentionArgs first = args_;
  LOCKSTEP_RETURN_IF_ERROR(Fill(trial));
  args_ = first;
  return absl::OkStatus();
}

absl::Status DeviceAttention::Allocate() {
  const AttentionProblem& p = problem_;
  const DataType cache = p.kv_type.value_or(p.type);
  const HeadsGaps gaps = {p.hidden_keys, p.page_spread};
  LOCKSTEP_ASSIGN_OR_RETURN(q_, DeviceHeads::Create(p.type, queries_, p.q_heads, p.dim, p.q));
  LOCKSTEP_ASSIGN_OR_RETURN(k_, DeviceHeads::Create(cache, keys_, p.kv_heads, p.dim, p.k, gaps));
  LOCKSTEP_ASSIGN_OR_RETURN(v_,
                            DeviceHeads::Create(cache, keys_, p.kv_heads, p.ValueDim(), p.v, gaps));
  LOCKSTEP_ASSIGN_OR_RETURN(
      o_, DeviceHeads::Create(p.OutputType(), queries_, p.q_heads, p.ValueDim(), p.o));
  LOCKSTEP_ASSIGN_OR_RETURN(lse_, DeviceHeads::Create(DataType::kF32, queries_, p.q_heads, 1, p.o));
  allocated_ = true;
  return absl::OkStatus();
}

absl::Status DeviceAttention::Fill(Trial& trial) {
  const AttentionProblem& p = problem_;
  if (p.page_size > 0) page_order_ = trial.random.Permutation(FirstPages(p).back());
  queries_ = Unpaged(p, &Request::queries);
  keys_ = p.page_size > 0 ? Paged(p, page_order_) : Unpaged(p, &Request::keys);
  if (!allocated_) LOCKSTEP_RETURN_IF_ERROR(Allocate());

  const AttentionInputs inputs = p.Draw(trial.random);
  if (p.any_bits == 0) expected_ = ExpectAttention(p, inputs);
  if (p.numerics == Numerics::kReproducible) reproducible_ = ReproducibleAttention(p, inputs);
  LOCKSTEP_RETURN_IF_ERROR(q_.Write(inputs.q, queries_));
  LOCKSTEP_RETURN_IF_ERROR(k_.Write(inputs.k, keys_));
  LOCKSTEP_RETURN_IF_ERROR(v_.Write(inputs.v, keys_));
  if (p.IsMha()) {
    LOCKSTEP_ASSIGN_OR_RETURN(args_, MhaArgsOf());
  } else {
    LOCKSTEP_ASSIGN_OR_RETURN(args_, PrefillArgsOf(inputs));
  }
  return absl::OkStatus();
}

absl::StatusOr<void*> DeviceAttention::Put(const std::string& name, const HostTensor& tensor,
                                           const Placement& placement) {
  if (!small_tensors_.contains(name)) {
    LOCKSTEP_ASSIGN_OR_RETURN(small_tensors_[name],
                              DeviceTensor::Poisoned(tensor.type(), tensor.shape(), placement));
  }
  LOCKSTEP_RETURN_IF_ERROR(small_tensors_[name].Write(tensor));
  return small_tensors_[name].data();
}

absl::StatusOr<const int32_t*> DeviceAttention::PutIndices(const std::string& name,
                                                           std::span<const int32_t> values,
                                                           int64_t addend) {
  HostTensor tensor(DataType::kI32, {std::ssize(values)});
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.Set(i, static_cast<double>(values[i] + addend));
  LOCKSTEP_ASSIGN_OR_RETURN(void* const data, Put(name, tensor));
  return static_cast<const int32_t*>(data);
}

int64_t DeviceAttention::Longest(int64_t Request::* length) const {
  if (problem_.loose_bounds && !problem_.dense) return problem_.Starts(length).back();
  int64_t longest = 0;
  for (const Request& request : problem_.requests) longest = std::max(longest, request.*length);
  return longest;
}

template <typename Args>
Args DeviceAttention::SharedArgs() const {
  const AttentionProblem& p = problem_;
  Args args = {.q_heads = p.q_heads,
               .kv_heads = p.kv_heads,
               .q = q_.As<const void>(),
               .k = k_.As<const void>(),
               .v = v_.As<const void>(),
               .o = o_.As<void>(),
               .lse = p.lse ? lse_.As<float>() : OutputLse{},
               .lse_base = p.lse.value_or(LseBase::kNatural),
               .sm_scale = p.sm_scale,
               .causal = p.causal,
               .split = {.parts = p.parts},
               .numerics = p.numerics};
  if (p.f32_output) args.output_type = DataType::kF32;
  if (p.alias) p.alias(args.k, args.v);
  return args;
}

absl::StatusOr<MhaArgs> DeviceAttention::MhaArgsOf() {
  const AttentionProblem& p = problem_;
  auto args = SharedArgs<MhaArgs>();
  args.batch = std::ssize(p.requests);
  args.q_len = Longest(&Request::queries);
  args.kv_len = Longest(&Request::keys);
  if (p.dense) return args;
  PackedSequences packed = {.total_q = queries_.tokens, .total_kv = keys_.tokens};
  LOCKSTEP_ASSIGN_OR_RETURN(packed.cu_seqlens_q,
                            PutIndices("q", p.Starts(&Request::queries), p.spare_tokens));
  LOCKSTEP_ASSIGN_OR_RETURN(packed.cu_seqlens_kv,
                            PutIndices("kv", p.Starts(&Request::keys), p.spare_tokens));
  args.packed = packed;
  return args;
}

absl::Status DeviceAttention::AddPages(PrefillArgs& args) {
  const AttentionProblem& p = problem_;
  std::vector<int32_t> pages = page_order_;
  for (int32_t& page : pages) page = (page + 1) * p.page_spread;
  std::vector<int32_t> last_lengths;
  last_lengths.reserve(p.requests.size());
  // The entry of a request without pages must not matter.
  for (const Request& r : p.requests)
    last_lengths.push_back(r.keys == 0 ? 77 : (r.keys - 1) % p.page_size + 1);
  PageTable table = {.page_size = p.page_size,
                     .pages = std::ssize(pages) * p.page_spread + 1,
                     .page_indices_size = std::ssize(pages)};
  LOCKSTEP_ASSIGN_OR_RETURN(table.page_indices, PutIndices("pages", pages));
  LOCKSTEP_ASSIGN_OR_RETURN(table.last_page_len, PutIndices("last", last_lengths));
  LOCKSTEP_ASSIGN_OR_RETURN(args.kv_indptr, PutIndices("kv", FirstPages(p)));
  args.page_table = table;
  args.total_kv = 0;
  return absl::OkStatus();
}

absl::Status DeviceAttention::AddMask(const AttentionInputs& inputs, PrefillArgs& args) {
  const AttentionProblem& p = problem_;
  HostTensor bits = inputs.mask;
  Placement placement = {.offset = p.k.offset};
  CustomMask mask = {.bytes = bits.size()};
  if (p.hidden_keys > 0) {
    bits = HostTensor(DataType::kU8, {args.total_q, keys_.tokens / 8}, inputs.mask.Values());
    placement = {.strides = {args.total_kv / 8, 1}, .offset = p.hidden_keys / 8};
    mask.bytes = args.total_q * args.total_kv / 8;
  }
  LOCKSTEP_ASSIGN_OR_RETURN(void* const data, Put("mask", bits, placement));
  mask.bits = static_cast<const uint8_t*>(data) - p.hidden_keys / 8;
  if (!p.dense) {
    LOCKSTEP_ASSIGN_OR_RETURN(mask.indptr, PutIndices("mask_starts", inputs.mask_starts));
  }
  args.custom_mask = mask;
  return absl::OkStatus();
}

absl::StatusOr<PrefillArgs> DeviceAttention::PrefillArgsOf(const AttentionInputs& inputs) {
  const AttentionProblem& p = problem_;
  auto args = SharedArgs<PrefillArgs>();
  args.head_dim = p.dim;
  args.total_q = queries_.tokens;
  args.total_kv = keys_.tokens + p.hidden_keys;
  args.requests = std::ssize(p.requests);
  args.q_type = p.type;
  args.kv_type = p.kv_type;
  args.q_scale = p.q_scale;
  args.k_scale = p.k_scale;
  args.v_scale = p.v_scale;
  args.window_left = p.window_left;
  args.logits_soft_cap = p.soft_cap;
  args.alibi = p.alibi;
  if (!p.dense) {
    LOCKSTEP_ASSIGN_OR_RETURN(args.qo_indptr,
                              PutIndices("q", p.Starts(&Request::queries), p.spare_tokens));
    if (!p.loose_bounds) {
      args.max_q_len = Longest(&Request::queries);
      args.max_kv_len = Longest(&Request::keys);
    }
  }
  if (p.page_size > 0) {
    LOCKSTEP_RETURN_IF_ERROR(AddPages(args));
  } else if (!p.dense) {
    LOCKSTEP_ASSIGN_OR_RETURN(args.kv_indptr,
                              PutIndices("kv", p.Starts(&Request::keys), p.spare_tokens));
  }
  if (p.custom_mask) LOCKSTEP_RETURN_IF_ERROR(AddMask(inputs, args));
  LOCKSTEP_ASSIGN_OR_RETURN(void* const sinks, Put("sinks", inputs.sinks));
  args.sinks = static_cast<const float*>(sinks);
  if (!p.rope) return args;

  Rope rope = {p.rope->theta, p.rope->scale};
  std::vector<int32_t> positions(inputs.q_positions.empty() ? 0 : queries_.tokens);
  for (size_t i = 0; i < inputs.q_positions.size(); ++i)
    positions[queries_.slots[i]] = inputs.q_positions[i];
  LOCKSTEP_ASSIGN_OR_RETURN(rope.q_positions, PutIndices("positions", positions));
  LOCKSTEP_ASSIGN_OR_RETURN(rope.kv_position_offsets,
                            PutIndices("offsets", inputs.kv_position_offsets));
  args.rope = rope;
  return args;
}

absl::StatusOr<AttentionOutputs> DeviceAttention::TakeResult(Trial& trial) const {
  const AttentionProblem& p = problem_;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  LOCKSTEP_RETURN_IF_ERROR(workspace_.Poison());
  AttentionOutputs outputs;
  LOCKSTEP_ASSIGN_OR_RETURN(outputs.o, o_.Take(queries_));
  LOCKSTEP_ASSIGN_OR_RETURN(outputs.lse, lse_.Take(p.lse ? queries_ : TokenMap{}));
  if (reproducible_) LOCKSTEP_RETURN_IF_ERROR(ExpectSameBits(*reproducible_, outputs));
  if (p.any_bits > 0) return outputs;
  LOCKSTEP_RETURN_IF_ERROR(Compare(expected_.o, outputs.o, trial.findings.accuracy));
  LOCKSTEP_RETURN_IF_ERROR(CheckAnswer("o", outputs.o, p.answer, p.answer_tolerance));
  if (!p.lse) return outputs;
  LOCKSTEP_RETURN_IF_ERROR(Compare(expected_.lse, outputs.lse, trial.findings.accuracy));
  if (p.lse_answer) {
    const double known = *p.lse_answer * (p.lse == LseBase::kTwo ? std::numbers::log2e : 1);
    LOCKSTEP_RETURN_IF_ERROR(CheckAnswer("lse", outputs.lse, {&known, 1}, 1e-6));
  }
  return outputs;
}

absl::Status DeviceAttention::ExpectUntouched() const {
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "waiting for the device"));
  LOCKSTEP_RETURN_IF_ERROR(o_.Take({}).status());
  LOCKSTEP_RETURN_IF_ERROR(lse_.Take({}).status());
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor workspace, workspace_.Read());
  if (std::ranges::count(workspace.bytes(), kPoison) == workspace.size()) return absl::OkStatus();
  return absl::DataLossError("the workspace was written by a call that should not have run");
}

}  // namespace lockstep::conformance
