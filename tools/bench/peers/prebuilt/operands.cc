#include "tools/bench/peers/prebuilt/operands.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <variant>

#include "common/runtime/status_macros.h"
#include "conformance/gdn/operands.h"
#include "conformance/gemm/operands.h"
#include "tools/bench/job/random_matrix.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/ops/gdn/data.h"
#include "tools/bench/ops/gemm/data.h"
#include "tools/bench/peers/conditions.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;
using conformance::IndexTensor;
using conformance::Request;

// Gives the codes of random powers of two, which take the place of the f32 scales.
HostTensor DrawE8m0(const char* name, HostTensor& scales) {
  constexpr int kBias = 127;
  const conformance::Shape shape = scales.shape();
  const HostTensor pattern = RandomMatrix(name, DataType::kF8E8M0, shape[0], shape[1]);
  HostTensor codes(DataType::kF8E8M0, shape);
  scales = HostTensor(DataType::kF32, shape);
  for (int64_t i = 0; i < codes.size(); ++i) {
    codes.SetBits(i, pattern.Bits(i));
    scales.Set(i, std::ldexp(1.0, static_cast<int>(pattern.Bits(i)) - kBias));
  }
  return codes;
}

void StageGemm(const PrebuiltKernel& kernel, GemmProblem p, Job& job) {
  if (kernel.Has(PrebuiltLayout::kPreshuffledB)) p.b_tiles = GemmTiles::Aiter(p.input);
  const auto data = std::make_shared<GemmData>(p);
  conformance::StoredGemm stored = conformance::StoredGemm::Of(p, data->inputs);
  if (kernel.Has(PrebuiltLayout::kE8m0Scales)) {
    stored.a_scale =
        InScaleOrder(DrawE8m0("a scale", data->inputs.a_scale.values), p.a_scale_order);
    stored.b_scale =
        InScaleOrder(DrawE8m0("b scale", data->inputs.b_scale.values), p.b_scale_order);
  }
  Upload(p, stored, job.operands);
  job.check = [data, c = Output::Of(job.operands.views()["c"], p.n), rounding = kernel.rounding](
                  const CheckOptions& options) { return data->Check(c, {rounding}, options); };
}

void StageAttention(const PrebuiltKernel& kernel, const AttentionProblem& p, Job& job) {
  const auto data = std::make_shared<const AttentionData>(p);
  job.check = [data, outputs = data->Upload(job.operands), rounding = kernel.rounding](
                  const CheckOptions& options) { return data->Check(outputs, rounding, options); };
  // A dense batch comes without these.
  job.operands.Input("qo_indptr", IndexTensor(p.Starts(&Request::queries)));
  job.operands.Input("kv_indptr", IndexTensor(p.Starts(&Request::keys)));
}

// Only a tensor that does not repeat can be uploaded in another order.
void SpellOut(HostTensor& tensor) {
  HostTensor whole(tensor.type(), tensor.shape());
  for (std::span<uint8_t> rest = whole.bytes(); !rest.empty();) {
    const size_t count = std::min(rest.size(), tensor.bytes().size());
    std::memcpy(rest.data(), tensor.bytes().data(), count);
    rest = rest.subspan(count);
  }
  tensor = std::move(whole);
}

void StageScan(const PrebuiltKernel& kernel, GdnProblem p, Job& job) {
  p.is_dense = false;
  if (kernel.Has(PrebuiltLayout::kValueByKeyStates)) p.state_layout = GdnStateLayout::kValueByKey;
  const auto inputs = std::make_shared<conformance::GdnInputs>(RandomGdn(p));
  if (kernel.Has(PrebuiltLayout::kHeadMajorValues)) {
    inputs->problem.memory = conformance::GdnMemory::kHeadMajor;
    SpellOut(inputs->w);
    SpellOut(inputs->u);
  }
  // An operand keeps its first placement, so these two do not follow `memory`.
  const int64_t tokens = p.Tokens();
  conformance::Placement gates;
  if (kernel.Has(PrebuiltLayout::kHeadMajorGates)) gates.strides = {tokens * p.heads, 1, tokens, 1};
  job.operands.Input("k", inputs->k, {1, tokens, p.key_heads, p.d_k}, {});
  job.operands.Input("g", inputs->g, {1, tokens, p.heads, 1}, gates);
  Upload(*inputs, job.operands);
  job.operands.Input("chunk_offsets", IndexTensor(p.FirstChunks()));
  job.check = [inputs, at = job.operands.views(), rounding = kernel.rounding](
                  const CheckOptions& options) { return CheckGdn(*inputs, at, options, rounding); };
}

}  // namespace

absl::Status CheckKindOf(const PrebuiltKernel& kernel, const Problem& problem) {
  LOCKSTEP_RETURN_IF_ERROR(
      Require({{problem.index() == kernel.op.index(), "another kind of problem"}}));
  if (const auto* p = std::get_if<GemmProblem>(&problem)) {
    const bool is_shuffled = kernel.Has(PrebuiltLayout::kPreshuffledB);
    return Require({{HasType(*p, kernel.type, kernel.arch), "other types"},
                    {p->output == DataType::kBf16 && !p->bias, "a bf16 output without a bias"},
                    Multiple("N", p->n, is_shuffled ? 16 : 1),
                    Multiple("K", p->k, is_shuffled ? 128 / BitsOf(p->input) : 1)});
  }
  if (const auto* p = std::get_if<AttentionProblem>(&problem)) {
    LOCKSTEP_RETURN_IF_ERROR(RequirePlainUnpagedAttention(*p));
    return Require({{!p->lse, "a call without the LSE"}});
  }
  return Require({{std::get<GdnProblem>(problem).is_scan, "another kind of problem"}});
}

void StageOperands(const PrebuiltKernel& kernel, const Problem& problem, Job& job) {
  if (const auto* gemm = std::get_if<GemmProblem>(&problem)) {
    StageGemm(kernel, *gemm, job);
  } else if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
    StageAttention(kernel, *attention, job);
  } else {
    StageScan(kernel, std::get<GdnProblem>(problem), job);
  }
}

}  // namespace lockstep::bench
