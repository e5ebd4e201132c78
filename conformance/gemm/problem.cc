#include "conformance/gemm/problem.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "conformance/gemm/reference.h"

namespace lockstep::conformance {
namespace {

HostTensor Draw(Trial& trial, DataType type, const Shape& shape) {
  if (trial.tier == Tier::kIdentical) return trial.random.Integers(type, shape, -128, 127);
  // Sums of these stay exact, yet are long enough that a 16-bit output must round them.
  if (trial.tier == Tier::kExact) return trial.random.Integers(type, shape, -20, 20);
  return trial.random.Normals(type, shape);
}

absl::StatusOr<DeviceTensor> Place(DataType type, int64_t rows, int64_t columns, bool transposed,
                                   const MatrixPlace& place) {
  if (transposed) std::swap(rows, columns);
  return DeviceTensor::Poisoned(type, {rows, columns},
                                {.strides = {std::max(place.min_ld, columns + place.pad), 1},
                                 .offset = place.offset,
                                 .straddles_4gib = place.straddles_4gib});
}

}  // namespace

std::string GemmProblem::Transposes() const { return {trans_a ? 't' : 'n', trans_b ? 't' : 'n'}; }

std::string GemmProblem::Describe() const {
  return absl::StrCat(m, "x", n, "x", k, " ", Transposes(), " ", DataTypeName(input), " to ",
                      DataTypeName(output));
}

absl::StatusOr<DeviceGemm> DeviceGemm::Create(const GemmProblem& problem, Trial& trial) {
  const GemmProblem& p = problem;
  DeviceGemm gemm;
  gemm.problem_ = problem;
  LOCKSTEP_ASSIGN_OR_RETURN(gemm.a_, Place(p.input, p.m, p.k, p.trans_a, p.a));
  LOCKSTEP_ASSIGN_OR_RETURN(gemm.b_, Place(p.input, p.k, p.n, p.trans_b, p.b));
  LOCKSTEP_ASSIGN_OR_RETURN(gemm.c_, Place(p.output, p.m, p.n, false, p.c));
  gemm.args_ = {.m = p.m,
                .n = p.n,
                .k = p.k,
                .input_type = p.input,
                .output_type = p.output,
                .a = gemm.a_.data(),
                .lda = gemm.a_.stride(0),
                .trans_a = p.trans_a,
                .b = gemm.b_.data(),
                .ldb = gemm.b_.stride(0),
                .trans_b = p.trans_b,
                .c = gemm.c_.data(),
                .ldc = gemm.c_.stride(0)};
  LOCKSTEP_RETURN_IF_ERROR(gemm.Refill(trial));
  return gemm;
}

absl::Status DeviceGemm::Refill(Trial& trial) {
  HostTensor a = Draw(trial, problem_.input, {problem_.m, problem_.k});
  HostTensor b = Draw(trial, problem_.input, {problem_.k, problem_.n});
  if (problem_.edit) problem_.edit(a, b);
  LOCKSTEP_ASSIGN_OR_RETURN(expected_, ExpectGemm(a, b, problem_.output, trial.tier));
  for (int64_t i = 0; i < std::ssize(problem_.answer); ++i) {
    if (expected_.model.Get(i) != problem_.answer[i]) {
      return absl::InternalError(absl::StrCat("the reference gives ", expected_.model.Get(i),
                                              " where the known answer is ", problem_.answer[i]));
    }
  }
  LOCKSTEP_RETURN_IF_ERROR(a_.Write(problem_.trans_a ? a.Transposed() : a));
  LOCKSTEP_RETURN_IF_ERROR(b_.Write(problem_.trans_b ? b.Transposed() : b));
  return c_.Poison();
}

absl::StatusOr<HostTensor> DeviceGemm::AwaitC() const {
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  return c_.Read();
}

absl::StatusOr<HostTensor> DeviceGemm::TakeResult(Trial& trial) const {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor c, AwaitC());
  LOCKSTEP_RETURN_IF_ERROR(Compare(expected_, c, trial.findings.accuracy));
  LOCKSTEP_RETURN_IF_ERROR(c_.Poison());
  return c;
}

absl::Status DeviceGemm::ExpectUntouched() const {
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor c, AwaitC());
  if (std::ranges::count(c.bytes(), kPoison) == std::ssize(c.bytes())) return absl::OkStatus();
  return absl::DataLossError("c was written by a call that should not have run");
}

}  // namespace lockstep::conformance
