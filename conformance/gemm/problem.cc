#include "conformance/gemm/problem.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "conformance/gemm/storage.h"
#include "conformance/reproducible.h"

namespace lockstep::conformance {
namespace {

enum Input : uint8_t { kA, kAScale, kB, kBScale, kBias, kInputs };

HostTensor Draw(Trial& trial, DataType type, const Shape& shape) {
  if (type == DataType::kF4E2M1x2) {
    HostTensor values(DataType::kF8E4M3, shape);
    for (int64_t i = 0; i < values.size(); ++i)
      values.Set(i, E2m1Value(static_cast<int>(trial.random.Integer(0, 15))));
    return values;
  }
  if (!IsFloat(type)) return trial.random.Integers(type, shape, -128, 127);
  // Sums of these stay exact, yet are long enough that a 16-bit output must round them.
  if (trial.tier == Tier::kExact) return trial.random.Integers(type, shape, -20, 20);
  return trial.random.Normals(type, shape);
}

// `rows` have scales of their own. Scales outside the sum may be anything in every tier.
HostScales DrawScales(Trial& trial, Scaling kind, int64_t rows, int64_t k) {
  Random& random = trial.random;
  const bool exact = trial.tier == Tier::kExact;
  if (kind == Scaling::kNone) return {};
  if (kind == Scaling::kMx) {
    const int reach = exact ? 1 : 6;
    return {kind, random.Integers(DataType::kF8E8M0, {rows, k / 32}, 127 - reach, 127 + reach)};
  }
  if (kind == Scaling::kBlock128) {
    const Shape shape = {rows, (k + 127) / 128};
    return {kind, exact ? random.Integers(DataType::kF32, shape, -3, 4)
                        : random.Uniforms(DataType::kF32, shape, 0.01, 2)};
  }
  return {kind,
          random.Uniforms(DataType::kF32, {kind == Scaling::kPerRow ? rows : 1, 1}, -0.1, 0.3)};
}

// A batch of one has no axis of its own.
Shape Batched(int64_t count, Shape shape) {
  if (count != 1) shape.insert(shape.begin(), count);
  return shape;
}

HostTensor Stack(const std::vector<const HostTensor*>& parts) {
  HostTensor all(parts[0]->type(), Batched(std::ssize(parts), parts[0]->shape()));
  auto next = all.bytes().begin();
  for (const HostTensor* part : parts) next = std::ranges::copy(part->bytes(), next).out;
  return all;
}

// For a matrix or a batch of them.
Placement PlacementOf(const Shape& shape, const MatrixPlace& place) {
  int64_t ld = std::max(place.min_ld, shape.back() + place.pad);
  Placement placement = {.offset = place.offset, .straddles_4gib = place.straddles_4gib};
  if (shape.size() == 3) {
    placement.strides = {(place.side_by_side ? ld : shape[1] * ld) + place.batch_pad};
    if (place.side_by_side) ld = shape[0] * placement.strides[0];
  }
  placement.strides.insert(placement.strides.end(), {ld, 1});
  return placement;
}

struct Strides {
  int64_t ld;
  int64_t batch;
};

Strides StridesOf(const DeviceTensor& tensor, bool is_batch) {
  return {tensor.stride(is_batch ? 1 : 0), is_batch ? tensor.stride(0) : 0};
}

}  // namespace

std::string GemmProblem::Transposes() const { return {trans_a ? 't' : 'n', trans_b ? 't' : 'n'}; }

std::string GemmProblem::Describe() const {
  constexpr std::array kScalings = {"none", "tensor", "row", "block", "mx"};
  std::string text = absl::StrCat(m, "x", n, "x", k, " ", Transposes(), " ", DataTypeName(input),
                                  " to ", DataTypeName(output));
  if (a_scale != Scaling::kNone || b_scale != Scaling::kNone) {
    absl::StrAppend(&text, ", scales ", kScalings.at(static_cast<size_t>(a_scale)), "/",
                    kScalings.at(static_cast<size_t>(b_scale)), " in order ",
                    static_cast<int>(scale_order));
  }
  if (bias) absl::StrAppend(&text, ", bias ", DataTypeName(*bias));
  for (const auto& [name, tiles] : {std::pair{"a", a_tiles}, {"b", b_tiles}}) {
    if (tiles != GemmTiles())
      absl::StrAppend(&text, ", ", name, " in tiles ", tiles.extent, "x", tiles.depth);
  }
  if (batch != 1) absl::StrAppend(&text, ", batch ", batch);
  if (split_k != 1) absl::StrAppend(&text, ", split_k ", split_k);
  return text;
}

struct DeviceGemm::Stored {
  HostTensor b;
  GemmFactors factors;
  std::array<HostTensor, kInputs> inputs;
  Expectation expected;
};

absl::StatusOr<DeviceGemm> DeviceGemm::Create(const GemmProblem& problem, Trial& trial) {
  DeviceGemm gemm;
  gemm.problem_ = problem;
  if (trial.tier == Tier::kIdentical && problem.input != DataType::kI8) {
    gemm.problem_.numerics = Numerics::kReproducible;
    gemm.problem_.split_k = std::min(problem.split_k, 1);
  }
  const GemmProblem& p = gemm.problem_;
  const Shape c_shape = Batched(p.batch, {p.m, p.n});
  LOCKSTEP_ASSIGN_OR_RETURN(gemm.c_,
                            DeviceTensor::Poisoned(p.output, c_shape, PlacementOf(c_shape, p.c)));
  LOCKSTEP_RETURN_IF_ERROR(gemm.Refill(trial));

  const std::vector<DeviceTensor>& inputs = gemm.inputs_;
  const auto strides = [&](Input input) {
    return StridesOf(inputs[input], p.batch > 1 && (input < kB || !p.shares_b));
  };
  const auto scale = [&](Input input, Scaling kind) {
    const bool has_blocks = kind == Scaling::kBlock128 || kind == Scaling::kMx;
    return GemmScale{kind, inputs[input].data(), p.scale_order,
                     has_blocks && p.scale_pad > 0 ? strides(input).ld : 0, strides(input).batch};
  };
  GemmArgs& args = gemm.args_;
  args = {.m = p.m,
          .n = p.n,
          .k = p.k,
          .input_type = p.input,
          .output_type = p.output,
          .a = inputs[kA].data(),
          .lda = strides(kA).ld,
          .trans_a = p.trans_a,
          .b = inputs[kB].data(),
          .ldb = strides(kB).ld,
          .trans_b = p.trans_b,
          .c = gemm.c_.data(),
          .ldc = StridesOf(gemm.c_, p.batch > 1).ld,
          .numerics = p.numerics,
          .a_scale = scale(kAScale, p.a_scale),
          .b_scale = scale(kBScale, p.b_scale),
          .bias = inputs[kBias].data(),
          .bias_type = p.bias.value_or(DataType::kF32),
          .a_tiles = p.a_tiles,
          .b_tiles = p.b_tiles,
          .batch = p.batch,
          .a_batch_stride = strides(kA).batch,
          .b_batch_stride = strides(kB).batch,
          .c_batch_stride = StridesOf(gemm.c_, p.batch > 1).batch,
          .bias_batch_stride = strides(kBias).batch,
          .split_k = p.split_k};
  if (p.split_k == 1) return gemm;
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, trial.package.query_gemm(args));
  LOCKSTEP_ASSIGN_OR_RETURN(gemm.workspace_,
                            DeviceTensor::Poisoned(DataType::kU8, {plan.workspace_bytes}));
  args.workspace = gemm.workspace_.data();
  args.workspace_bytes = plan.workspace_bytes;
  return gemm;
}

// `first` is the batch's first product, unless this is it.
absl::StatusOr<DeviceGemm::Stored> DeviceGemm::DrawOne(Trial& trial, const Stored* first) const {
  const GemmProblem& p = problem_;
  HostTensor a = Draw(trial, p.input, {p.m, p.k});
  Stored one = {.b = Draw(trial, p.input, {p.k, p.n})};
  if (p.edit) p.edit(a, one.b);
  GemmFactors& factors = one.factors;
  factors.a = DrawScales(trial, p.a_scale, p.m, p.k);
  factors.b =
      DrawScales(trial, p.b_scale, p.b_scale == Scaling::kBlock128 ? (p.n + 127) / 128 : p.n, p.k);
  if (p.bias) factors.bias = trial.random.Normals(*p.bias, {1, p.n}, 8);
  if (p.edit_factors) p.edit_factors(factors);
  if (p.any_bits > 0) {
    for (HostTensor* input : {&a, &one.b}) {
      if (IsFloat(p.input) && p.input != DataType::kF4E2M1x2)
        ScatterAnyBits(*input, p.any_bits, trial.random);
    }
    for (HostTensor* factor :
         {&factors.a.values, &factors.b.values, factors.bias ? &*factors.bias : nullptr}) {
      if (factor != nullptr) ScatterAnyBits(*factor, std::min(p.any_bits, 10), trial.random);
    }
  }
  if (first != nullptr && p.shares_b) {
    one.b = first->b;
    factors = {factors.a, first->factors.b, first->factors.bias};
  }
  LOCKSTEP_ASSIGN_OR_RETURN(one.expected, ExpectGemm(a, one.b, p.output, trial.tier, factors));

  const auto operand = [&](const HostTensor& values, GemmTiles tiles, bool k_is_row) {
    return InTiles(p.input == DataType::kF4E2M1x2 ? PackE2m1(values) : values, tiles, k_is_row);
  };
  const HostTensor none(DataType::kF32, {0, 0});
  const auto scales = [&](const HostScales& of) {
    return of.kind == Scaling::kNone ? none : InScaleOrder(of.values, p.scale_order, p.scale_pad);
  };
  one.inputs = {operand(p.trans_a ? a.Transposed() : a, p.a_tiles, p.trans_a), scales(factors.a),
                operand(p.trans_b ? one.b.Transposed() : one.b, p.b_tiles, !p.trans_b),
                scales(factors.b), factors.bias.value_or(none)};
  return one;
}

absl::Status DeviceGemm::Upload(const std::vector<Stored>& batch) {
  for (size_t input = 0; input < kInputs; ++input) {
    std::vector<const HostTensor*> parts;
    for (const Stored& one : batch) {
      if (parts.empty() || input < kB || !problem_.shares_b) parts.push_back(&one.inputs.at(input));
    }
    const HostTensor all = Stack(parts);
    if (input == inputs_.size()) {
      const MatrixPlace place = input == kA ? problem_.a : input == kB ? problem_.b : MatrixPlace();
      LOCKSTEP_ASSIGN_OR_RETURN(
          inputs_.emplace_back(),
          DeviceTensor::Poisoned(all.type(), all.shape(), PlacementOf(all.shape(), place)));
    }
    LOCKSTEP_RETURN_IF_ERROR(inputs_[input].Write(all));
  }
  return absl::OkStatus();
}

absl::Status DeviceGemm::Refill(Trial& trial) {
  std::vector<Stored> batch(problem_.batch);
  std::vector<const HostTensor*> models;
  expected_ = {.name = "c", .tier = trial.tier};
  for (Stored& one : batch) {
    LOCKSTEP_ASSIGN_OR_RETURN(one, DrawOne(trial, models.empty() ? nullptr : batch.data()));
    models.push_back(&one.expected.model);
    std::ranges::copy(one.expected.exact, std::back_inserter(expected_.exact));
    std::ranges::copy(one.expected.bound, std::back_inserter(expected_.bound));
  }
  expected_.model = Stack(models);
  if (trial.tier == Tier::kIdentical && !expected_.bound.empty() && problem_.any_bits == 0) {
    bounded_ = expected_;
    bounded_->tier = Tier::kBounded;
  }
  for (int64_t i = 0; i < std::ssize(problem_.answer); ++i) {
    if (expected_.model.Get(i) != problem_.answer[i]) {
      return absl::InternalError(absl::StrCat("the reference gives ", expected_.model.Get(i),
                                              " where the known answer is ", problem_.answer[i]));
    }
  }
  LOCKSTEP_RETURN_IF_ERROR(Upload(batch));
  return Poison();
}

absl::Status DeviceGemm::Poison() const {
  LOCKSTEP_RETURN_IF_ERROR(workspace_.Poison());
  return c_.Poison();
}

absl::StatusOr<HostTensor> DeviceGemm::AwaitC() const {
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  return c_.Read();
}

absl::StatusOr<HostTensor> DeviceGemm::TakeC() const {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor c, AwaitC());
  LOCKSTEP_RETURN_IF_ERROR(Poison());
  return c;
}

absl::StatusOr<HostTensor> DeviceGemm::TakeResult(Trial& trial) const {
  LOCKSTEP_ASSIGN_OR_RETURN(HostTensor c, TakeC());
  LOCKSTEP_RETURN_IF_ERROR(Compare(expected_, c, trial.findings.accuracy));
  if (bounded_) LOCKSTEP_RETURN_IF_ERROR(Compare(*bounded_, c, trial.findings.accuracy));
  return c;
}

absl::Status DeviceGemm::ExpectUntouched() const {
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor c, AwaitC());
  if (std::ranges::count(c.bytes(), kPoison) == std::ssize(c.bytes())) return absl::OkStatus();
  return absl::DataLossError("c was written by a call that should not have run");
}

}  // namespace lockstep::conformance
