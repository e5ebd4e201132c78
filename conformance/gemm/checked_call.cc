#include "conformance/gemm/checked_call.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/operands.h"
#include "conformance/gemm/reference.h"

namespace lockstep::conformance {
namespace {

// That tensor of each of the first `count` products, as a batch.
template <typename Product>
HostTensor Stack(const std::vector<Product>& products, HostTensor Product::* tensor,
                 int64_t count) {
  const HostTensor& first = products[0].*tensor;
  HostTensor all(first.type(), Batched(count, first.shape()));
  auto next = all.bytes().begin();
  for (int64_t i = 0; i < count; ++i)
    next = std::ranges::copy((products[i].*tensor).bytes(), next).out;
  return all;
}

}  // namespace

absl::StatusOr<CheckedGemm> CheckedGemm::Create(const GemmProblem& problem, Trial& trial) {
  CheckedGemm gemm;
  GemmProblem& p = gemm.problem_ = problem;
  if (trial.tier == Tier::kIdentical && p.input != DataType::kI8) {
    p.numerics = Numerics::kReproducible;
    p.split_k = std::min(p.split_k, 1);
  }
  LOCKSTEP_RETURN_IF_ERROR(gemm.Refill(trial));
  if (p.split_k != 1) {
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan,
                              trial.package.query_gemm(ArgsOf(p, gemm.operands_.views())));
    gemm.operands_.Workspace(plan.workspace_bytes);
    LOCKSTEP_RETURN_IF_ERROR(gemm.operands_.status());
  }
  gemm.args_ = ArgsOf(p, gemm.operands_.views());
  // The default, which means the least, is tested too.
  if (p.scale_pad == 0) gemm.args_.a_scale.ld = gemm.args_.b_scale.ld = 0;
  return gemm;
}

absl::Status CheckedGemm::Refill(Trial& trial) {
  const GemmProblem& p = problem_;
  std::vector<StoredGemm> stored;
  std::vector<Expectation> results;
  GemmInputs inputs;
  expected_ = {.name = "c", .tier = trial.tier};
  for (int64_t i = 0; i < p.batch; ++i) {
    GemmInputs drawn = p.Draw(trial.random, trial.tier);
    if (i == 0 || !p.shares_b) inputs = drawn;
    inputs.a = std::move(drawn.a);
    inputs.a_scale = std::move(drawn.a_scale);
    stored.push_back(StoredGemm::Of(p, inputs));
    LOCKSTEP_ASSIGN_OR_RETURN(const Expectation one, ExpectGemm(inputs, p.output, trial.tier));
    expected_.exact.insert(expected_.exact.end(), one.exact.begin(), one.exact.end());
    expected_.bound.insert(expected_.bound.end(), one.bound.begin(), one.bound.end());
    results.push_back({.model = one.model});
  }
  expected_.model = Stack(results, &Expectation::model, p.batch);
  if (trial.tier == Tier::kIdentical && !expected_.bound.empty() && p.any_bits == 0) {
    bounded_ = expected_;
    bounded_->tier = Tier::kBounded;
  }
  for (int64_t i = 0; i < std::ssize(p.answer); ++i) {
    if (expected_.model.Get(i) != p.answer[i]) {
      return absl::InternalError(absl::StrCat("the reference gives ", expected_.model.Get(i),
                                              " where the known answer is ", p.answer[i]));
    }
  }
  const int64_t weights = p.shares_b ? 1 : p.batch;
  Upload(p,
         {Stack(stored, &StoredGemm::a, p.batch), Stack(stored, &StoredGemm::b, weights),
          Stack(stored, &StoredGemm::a_scale, p.batch),
          Stack(stored, &StoredGemm::b_scale, weights), Stack(stored, &StoredGemm::bias, weights)},
         operands_);
  LOCKSTEP_RETURN_IF_ERROR(operands_.status());
  return operands_.Poison();
}

absl::StatusOr<HostTensor> CheckedGemm::TakeC() const {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor c, operands_.Read("c"));
  LOCKSTEP_RETURN_IF_ERROR(operands_.Poison());
  return c;
}

absl::StatusOr<HostTensor> CheckedGemm::TakeResult(Trial& trial) const {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor c, TakeC());
  LOCKSTEP_RETURN_IF_ERROR(Compare(expected_, c, trial.findings.accuracy));
  if (bounded_) LOCKSTEP_RETURN_IF_ERROR(Compare(*bounded_, c, trial.findings.accuracy));
  return c;
}

}  // namespace lockstep::conformance
