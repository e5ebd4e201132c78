// The cases for what reproducible mode promises of its digits. The twins of other cases cover the
// types, layouts and options. Unless bits are scattered, each result is held to float64 as well.
#include <array>
#include <cmath>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "conformance/activations/smollm2.h"
#include "conformance/gemm/case_list.h"
#include "conformance/gemm/problem.h"
#include "conformance/gemm/procedures.h"
#include "conformance/gemm/reference.h"
#include "conformance/support/safetensors.h"

namespace lockstep::conformance::gemm {
namespace {

using enum DataType;
using enum Tier;

constexpr Kind kPlainBf16 = {"bf16", kBf16, Scaling::kNone};
constexpr Kind kPlainF16 = {"f16", kF16, Scaling::kNone};

void AddIdentical(Cases& cases, const std::string& name, const Problems& problems,
                  const Procedure& procedure = CallEveryKernel) {
  cases.push_back(Make("reproducible/" + name, kIdentical, procedure, problems));
}

// `value` gets the row, the column and what was drawn.
template <typename Value>
void Change(HostTensor& matrix, const Value& value) {
  const int64_t columns = matrix.shape()[1];
  Fill(matrix, [&](int64_t i) { return value(i / columns, i % columns, matrix.Get(i)); });
}

void AddIndependence(Cases& cases) {
  // k takes more than one round of any streaming kernel, and ends within a block.
  for (const Kind& kind : {kPlainBf16, kBlockOcp, kMxfp4}) {
    AddIdentical(cases, absl::StrCat("rows_alone_", kind.name),
                 {kind.Of({.m = 40, .n = 40, .k = 2208, .output = kF32})}, TakeFewerRows);
  }
  AddIdentical(cases, "workspace",
               {kPlainBf16.Of({.m = 1100, .n = 1100, .k = 384, .split_k = kAutoSplitK})},
               ShrinkWorkspace);
  cases.back().heavy = true;  // A smaller product wants none.
  AddIdentical(cases, "wide_tiles", {kPlainBf16.Of({.m = 140, .n = 270, .k = 400, .output = kF32})},
               CallEveryKernel);
  AddIdentical(cases, "transposed_bytes",
               kBlockFnuz.InLayouts({.m = 32, .n = 48, .k = 272, .output = kF32}));
}

void AddWideBlocks(Cases& cases) {
  // In each block, A has a value that dwarfs the others, by more from row to row, where B is zero.
  // B has one too, where A is zero.
  for (const Kind& kind : {kPlainBf16, kPlainF16}) {
    const bool is_wide = kind.input == kBf16;
    const auto edit = [is_wide](HostTensor& a, HostTensor& b) {
      const auto dwarfed = [&](int64_t index, int64_t k, int64_t own, double drawn) {
        if (k % 128 == own) return std::ldexp(1, is_wide ? index : index * 5 / 12);
        return k % 128 == 100 - own ? 0 : drawn / 1024;
      };
      Change(a, [&](int64_t row, int64_t k, double drawn) { return dwarfed(row, k, 7, drawn); });
      Change(b, [&](int64_t k, int64_t column, double drawn) {
        return column < 16 && k % 128 == 93 ? drawn / 1024 : dwarfed(column, k, 93, drawn);
      });
    };
    AddIdentical(cases, absl::StrCat("huge_meets_zero_", kind.name),
                 {kind.Of({.m = 36, .n = 32, .k = 40, .output = kF32, .edit = edit}),
                  kind.Of({.m = 36, .n = 32, .k = 640, .output = kF32, .edit = edit})});
  }

  // Every product loses nearly the most that a pair of digits can, and all to one side. From row to
  // row the sum of |a b| falls, until it no longer pays for that.
  const auto worst = [](HostTensor& a, HostTensor& b) {
    Change(a, [](int64_t row, int64_t k, double) {
      return k % 128 == 0 ? 0.5 : std::ldexp(127 + 256 * static_cast<double>(row), -23);
    });
    Change(b, [](int64_t k, int64_t, double) { return k % 128 == 0 ? 0 : 253.0 / 256; });
  };
  AddIdentical(cases, "worst_digits",
               {kPlainF16.Of({.m = 32, .n = 3, .k = 2048, .output = kF32, .edit = worst})});
}

void AddExtremes(Cases& cases) {
  // From subnormals to the largest values. The blocks of a row differ too.
  const auto every_size = [](HostTensor& a, HostTensor& b) {
    Change(a, [](int64_t row, int64_t k, double drawn) {
      return std::ldexp(drawn, 4 * row - 132 - k / 128 * (row % 3) * 9);
    });
    Change(b, [](int64_t, int64_t column, double drawn) { return std::ldexp(drawn, -4 * column); });
  };
  AddIdentical(cases, "every_size",
               {kPlainBf16.Of({.m = 64, .n = 20, .k = 384, .output = kF32, .edit = every_size})});

  // The values of A times their scales leave f32's range, but the results do not.
  for (const Kind& kind : {kBlockOcp, kMxfp4}) {
    const bool is_mx = kind.scaling == Scaling::kMx;
    const auto opposite = [is_mx](GemmInputs& inputs) {
      Fill(inputs.a_scale.values, [&](int64_t) { return is_mx ? 254 : 0x1.8p127; });
      Fill(inputs.b_scale.values, [&](int64_t) { return is_mx ? 0 : 0x1.8p-127; });
    };
    AddIdentical(cases, absl::StrCat("scales_past_f32_", kind.name),
                 {kind.Of({.m = 5, .n = 9, .k = 256, .output = kF32, .edit_scales = opposite})});
  }

  // Rows of NaN, rows of zeros, and a NaN or an infinity late in a row, between ordinary ones.
  const auto padding = [](HostTensor& a, HostTensor&) {
    Change(a, [](int64_t row, int64_t k, double drawn) {
      const std::array<double, 5> values = {drawn, NAN, 0, k == 700 ? NAN : drawn,
                                            k == 701 ? INFINITY : drawn};
      return values.at(row % 5);
    });
  };
  AddIdentical(cases, "padding_rows",
               {kPlainBf16.Of({.m = 35, .n = 20, .k = 768, .edit = padding})});
}

absl::Status SeldomSumExactly(const GemmProblem& problem, Trial& trial) {
  const int64_t exact = CountExactSums(problem.Draw(trial.random, trial.tier));
  if (100 * exact > problem.m * problem.n)
    return absl::InternalError(absl::StrCat(exact, " results take the exact path"));
  return CallEveryKernel(problem, trial);
}

// The bounded tier holds these to the RMS error of the default mode's model.
void AddActivations(Cases& cases) {
  const auto real = [](HostTensor& a, HostTensor&) {
    const HostTensor q = ParseSafetensors(SmolLm2File()).value().tensors.at("q");
    Fill(a, [&](int64_t i) { return q.Get(i); });
  };
  const auto outliers = [](HostTensor& a, HostTensor&) {
    Change(a,
           [](int64_t, int64_t k, double drawn) { return k % 700 == 300 ? 100 * drawn : drawn; });
  };
  const auto sparse = [](HostTensor& a, HostTensor&) {
    Change(a, [](int64_t, int64_t, double drawn) {
      return drawn > 1.3 ? std::pow(drawn - 1.3, 2) : 0;
    });
  };
  Problems problems = {kPlainBf16.Of({.m = 32, .n = 48, .k = 768, .edit = real}),
                       kPlainBf16.Of({.m = 32, .n = 32, .k = 2048, .edit = outliers}),
                       kPlainBf16.Of({.m = 32, .n = 32, .k = 2048, .edit = sparse})};
  for (GemmProblem& problem : problems) problem.numerics = Numerics::kReproducible;
  cases.push_back(Make("reproducible/activations_accuracy", kBounded, CallOnce, problems));
  // In f32 the two paths differ, so the kernels must choose as the host does.
  for (GemmProblem& problem : problems) problem.output = kF32;
  AddIdentical(cases, "activations", problems, SeldomSumExactly);
}

}  // namespace

void AddReproducibleCases(Cases& cases) {
  AddIndependence(cases);
  AddWideBlocks(cases);
  AddExtremes(cases);
  AddActivations(cases);
}

}  // namespace lockstep::conformance::gemm
