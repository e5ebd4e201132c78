#include <cmath>
#include <filesystem>
#include <string>

#include "conformance/attention/expected.h"
#include "tools/cli/tests/program.h"

namespace lockstep::cli {
namespace {

using conformance::ReadSafetensors;
using testing::HasSubstr;

TEST_F(Program, CheckTakesF64AndI64) {
  Safetensors call;
  Put(call, "expected.c", Other<double>("F64", {2}, {0.1, 1e-60}));
  Put(call, "expected.n", Other<int64_t>("I64", {2}, {-7, 1 << 30}));
  Save("in", call);
  Save("out",
       {.tensors = {{"c", Tensor(DataType::kF32, {2}, {0.1, 0})}, {"n", Indices({-7, 1 << 30})}}});
  EXPECT_EQ(Lockstep("check out in"), 0) << printed_;
  Put(call, "expected.c", Other<double>("F64", {2}, {0.1001, 0}));
  Put(call, "expected.n", Other<int64_t>("I64", {2}, {-7, 0x1p32 + 0x1p30}));
  Save("in", call);
  EXPECT_EQ(Lockstep("check out in"), 1);
  EXPECT_THAT(printed_, HasSubstr("FAIL c: relative L2 error 9.990e-04"));
  EXPECT_THAT(printed_, HasSubstr("FAIL n: element [1] is 1073741824, expected 5368709120"));
}

TEST_F(Program, CheckNeedsNoPeerToTellRightFromOnePercentOff) {
  for (const fs::path& path : fs::directory_iterator(root_ / "conformance/vectors")) {
    SCOPED_TRACE(path);
    Safetensors call = ReadSafetensors(path).value();
    call.metadata.erase("peer_error");
    Save("in", call);
    ASSERT_EQ(Lockstep("run in -o out --arch gfx950"), 0) << printed_;
    EXPECT_EQ(Lockstep("check out in"), 0) << printed_;
    Safetensors output = ReadSafetensors("out").value();
    for (auto& [name, tensor] : output.tensors) {
      for (int64_t i = 0; i < tensor.size(); ++i) tensor.Set(i, 1.01 * tensor.Get(i));
    }
    Save("out", output);
    EXPECT_EQ(Lockstep("check out in"), 1);
    EXPECT_THAT(printed_, testing::Not(testing::ContainsRegex("ok [a-z_]+: relative")));
  }
}

TEST_F(Program, CheckAllowsForRopeUnderSharpLogits) {
  const conformance::AttentionProblem problem = {.requests = {{16, 64}},
                                                 .dim = 64,
                                                 .output = DataType::kF32,
                                                 .sm_scale = 1,
                                                 .rope = conformance::RopeProblem{500, 1, 0}};
  conformance::Random random(1);
  const conformance::AttentionInputs in = problem.Draw(random);
  Safetensors call = {
      .metadata = {{"op", "prefill"},
                   {"params", R"({"out_dtype": "f32", "sm_scale": 1, "rope_theta": 500})"}},
      .tensors = {{"q", in.q}, {"k", in.k}, {"v", in.v}}};
  Put(call, "expected.o",
      Other<double>("F64", {16, 1, 64}, conformance::ExpectAttention(problem, in).o.exact));
  Save("in", call);
  ASSERT_EQ(Lockstep("run in -o out --arch gfx950"), 0) << printed_;
  EXPECT_EQ(Lockstep("check out in"), 0) << printed_;
  // The weights' rounding alone does not explain this result.
  call.metadata.erase("params");
  Save("in", call);
  EXPECT_EQ(Lockstep("check out in"), 1) << printed_;
}

TEST_F(Program, CheckAllowsForSubnormalWeightsBesideASinkKey) {
  const conformance::AttentionProblem problem = {
      .requests = {{16, 256}}, .dim = 64, .type = DataType::kF16, .output = DataType::kF32};
  conformance::Random random(1);
  conformance::AttentionInputs in = problem.Draw(random);
  // The first key has a logit of 14 and a value of 0.
  for (int64_t i = 0; i < in.q.size(); i += 64) in.q.Set(i, 1);
  for (int64_t d = 0; d < 64; ++d) {
    in.k.Set(d, d == 0 ? 112 : 0);
    in.v.Set(d, 0);
  }
  Safetensors call = {.metadata = {{"op", "prefill"}, {"params", R"({"out_dtype": "f32"})"}},
                      .tensors = {{"q", in.q}, {"k", in.k}, {"v", in.v}}};
  Put(call, "expected.o",
      Other<double>("F64", {16, 1, 64}, conformance::ExpectAttention(problem, in).o.exact));
  Save("in", call);
  ASSERT_EQ(Lockstep("run in -o out --arch gfx950"), 0) << printed_;
  EXPECT_EQ(Lockstep("check out in"), 0) << printed_;
  // The weights' relative rounding alone does not explain this result.
  call.tensors.erase("v");
  Save("in", call);
  EXPECT_EQ(Lockstep("check out in"), 1) << printed_;
}

TEST_F(Program, CheckAppliesEachRule) {
  using enum DataType;
  const Safetensors good = {.tensors = {{"c", Tensor(kF32, {2}, {3, 4.06})},
                                        {"count", Tensor(kI32, {2}, {1 << 30, 7})},
                                        {"lse", Tensor(kF32, {2}, {-INFINITY, 1.019})}}};
  Save("in", {.metadata = {{"peer_error", R"({"c": 0.01})"}},
              .tensors = {{"expected.c", Tensor(kF32, {2}, {3, 4})},
                          {"expected.count", good.tensors.at("count")},
                          {"expected.lse", Tensor(kF32, {2}, {-INFINITY, 1})}}});
  Save("out", good);
  EXPECT_EQ(Lockstep("check out in"), 0) << printed_;
  EXPECT_EQ(Lockstep("check in out"), 2);

  const auto expect_failure = [&](const std::string& name, const HostTensor& value,
                                  const std::string& message) {
    Safetensors bad = good;
    bad.tensors[name] = value;
    Save("out", bad);
    EXPECT_EQ(Lockstep("check out in"), 1) << message;
    EXPECT_THAT(printed_, HasSubstr("FAIL " + name + ": " + message));
  };
  expect_failure("c", Tensor(kF32, {2}, {3, 4.07}), "relative L2 error 1.400e-02, limit 1.260e-02");
  expect_failure("c", Tensor(kF32, {2}, {3, NAN}), "element [1] is nan");
  expect_failure("c", Tensor(kF32, {1, 2}, {3, 4}), "it is f32[1, 2]");
  expect_failure("count", Tensor(kI32, {2}, {(1 << 30) + 1, 7}), "element [0]");
  expect_failure("lse", Tensor(kF32, {2}, {-1e30, 1}), "element [0]");
  expect_failure("lse", Tensor(kF32, {2}, {-INFINITY, 1.021}), "element [1]");
  Save("out", {});
  EXPECT_EQ(Lockstep("check out in"), 1);
}

}  // namespace
}  // namespace lockstep::cli
