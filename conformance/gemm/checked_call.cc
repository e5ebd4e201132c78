#include "conformance/gemm/checked_call.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/runtime/status_macros.h"
#include "conformance/gemm/operands.h"
#include "conformance/gemm/reference.h"
#include "conformance/support/device_buffer.h"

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

// The inputs of a whole call, and what its C must be.
struct Drawn {
  StoredGemm stored;
  Expectation expected;
};

void StackWeights(const std::vector<StoredGemm>& products, int64_t count, StoredGemm& all) {
  for (const auto tensor : {&StoredGemm::b, &StoredGemm::b_scale, &StoredGemm::bias})
    all.*tensor = Stack(products, tensor, count);
}

absl::StatusOr<Drawn> DrawBatch(const GemmProblem& p, Trial& trial) {
  std::vector<StoredGemm> stored;
  std::vector<Expectation> results;
  GemmInputs inputs;
  Expectation all = {.name = "c", .tier = trial.tier};
  for (int64_t i = 0; i < p.batch; ++i) {
    GemmInputs drawn = p.Draw(trial.random, trial.tier);
    if (i == 0 || !p.shares_b) inputs = drawn;
    inputs.a = std::move(drawn.a);
    inputs.a_scale = std::move(drawn.a_scale);
    stored.push_back(StoredGemm::Of(p, inputs));
    LOCKSTEP_ASSIGN_OR_RETURN(const Expectation one, ExpectGemm(inputs, p.output, trial.tier));
    all.exact.insert(all.exact.end(), one.exact.begin(), one.exact.end());
    all.bound.insert(all.bound.end(), one.bound.begin(), one.bound.end());
    results.push_back({.model = one.model});
  }
  all.model = Stack(results, &Expectation::model, p.batch);
  StoredGemm batch = {.a = Stack(stored, &StoredGemm::a, p.batch),
                      .a_scale = Stack(stored, &StoredGemm::a_scale, p.batch)};
  StackWeights(stored, p.shares_b ? 1 : p.batch, batch);
  return Drawn{std::move(batch), std::move(all)};
}

HostTensor TakeRows(const HostTensor& matrix, std::span<const int32_t> rows) {
  const int64_t columns = matrix.shape()[1];
  HostTensor taken(matrix.type(), {std::ssize(rows), columns});
  for (int64_t i = 0; i < taken.size(); ++i)
    taken.SetBits(i, matrix.Bits(rows[i / columns] * columns + i % columns));
  return taken;
}

// Rows that no group owns must stay poison, and their indices lead nowhere.
absl::StatusOr<Drawn> DrawGroups(const GemmProblem& p, Trial& trial) {
  GemmProblem only_a = p;
  only_a.m = p.a_rows != 0 ? p.a_rows : p.m;
  only_a.n = 0;
  const GemmInputs tokens = only_a.Draw(trial.random, trial.tier);
  GemmProblem only_b = p;
  only_b.m = 0;

  Expectation all = {.name = "c", .tier = trial.tier, .model = {p.output, {p.m, p.n}}};
  std::ranges::fill(all.model.bytes(), kPoison);
  all.exact = all.model.Values();
  const std::vector<int32_t> offsets = p.GroupOffsets();
  std::vector<int32_t> sources(p.m, INT32_MAX);
  for (int32_t row = offsets.front(); row < offsets.back(); ++row)
    sources[row] =
        p.a_rows != 0 ? static_cast<int32_t>(trial.random.Integer(0, p.a_rows - 1)) : row;

  std::vector<StoredGemm> experts;
  for (size_t group = 0; group < p.groups.size(); ++group) {
    GemmInputs inputs = only_b.Draw(trial.random, trial.tier);
    experts.push_back(StoredGemm::Of(p, inputs));
    const auto rows = std::span(sources).subspan(offsets[group], p.groups[group]);
    inputs.a = TakeRows(tokens.a, rows);
    inputs.a_scale = tokens.a_scale;
    if (p.a_scale > Scaling::kPerTensor)
      inputs.a_scale.values = TakeRows(tokens.a_scale.values, rows);
    LOCKSTEP_ASSIGN_OR_RETURN(const Expectation one, ExpectGemm(inputs, p.output, trial.tier));
    const int64_t first = offsets[group] * p.n;
    std::ranges::copy(one.model.bytes(), all.model.bytes().begin() + first * SizeOf(p.output));
    std::ranges::copy(one.exact, all.exact.begin() + first);
    if (one.bound.empty()) continue;
    all.bound.resize(all.exact.size());
    std::ranges::copy(one.bound, all.bound.begin() + first);
  }
  StoredGemm stored = StoredGemm::Of(p, tokens);
  StackWeights(experts, std::ssize(experts), stored);
  stored.group_offsets = IndexTensor(offsets);
  if (p.a_rows != 0) stored.a_indices = IndexTensor(sources);
  return Drawn{std::move(stored), std::move(all)};
}

}  // namespace

absl::StatusOr<CheckedGemm> CheckedGemm::Create(const GemmProblem& problem, Trial& trial) {
  CheckedGemm gemm;
  GemmProblem& p = gemm.problem_ = problem;
  if (trial.tier == Tier::kIdentical && p.input != DataType::kI8) {
    p.numerics = Numerics::kReproducible;
    p.split_k = std::min(p.split_k, 1);
  }
  LOCKSTEP_RETURN_IF_ERROR(gemm.Refill(p.groups, trial));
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

absl::Status CheckedGemm::Refill(std::vector<int64_t> groups, Trial& trial) {
  problem_.groups = std::move(groups);
  const GemmProblem& p = problem_;
  LOCKSTEP_ASSIGN_OR_RETURN(Drawn drawn,
                            p.groups.empty() ? DrawBatch(p, trial) : DrawGroups(p, trial));
  expected_ = std::move(drawn.expected);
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
  Upload(p, drawn.stored, operands_);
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
