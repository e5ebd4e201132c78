#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "conformance/attention/expected.h"
#include "tools/cli/tests/program.h"

namespace lockstep::cli {
namespace {

using conformance::ReadSafetensors;
using testing::HasSubstr;

HostTensor Reshaped(const HostTensor& tensor, const conformance::Shape& shape) {
  return {tensor.type(), shape, tensor.Values()};
}

void ExpectResult(const std::string& path, const conformance::ExpectedAttention& expected) {
  const Safetensors output = ReadSafetensors(path).value();
  conformance::Accuracy accuracy;
  for (const conformance::Expectation* each : {&expected.o, &expected.lse}) {
    const HostTensor actual = Reshaped(output.tensors.at(each->name), each->model.shape());
    EXPECT_EQ(conformance::Compare(*each, actual, accuracy), absl::OkStatus());
  }
}

// A call with every input and every kind of parameter, and its result.
std::pair<Safetensors, conformance::ExpectedAttention> PagedCall() {
  const conformance::AttentionProblem problem = {.requests = {{5, 8}, {3, 4}},
                                                 .q_heads = 3,
                                                 .dim = 64,
                                                 .kv_type = DataType::kF8E4M3,
                                                 .output = DataType::kF32,
                                                 .lse = LseBase::kTwo,
                                                 .sm_scale = 0.25,
                                                 .window_left = 5,
                                                 .custom_mask = true,
                                                 .soft_cap = 6,
                                                 .alibi = true,
                                                 .rope = conformance::RopeProblem{500, 2, 99},
                                                 .sinks = true,
                                                 .q_scale = 2,
                                                 .k_scale = 0.5,
                                                 .v_scale = 0.25};
  conformance::Random random(1);
  const conformance::AttentionInputs in = problem.Draw(random);
  return {
      {.metadata = {{"op", "prefill"},
                    {"params",
                     R"({"kv_layout": "HND", "out_dtype": "f32", "lse_base": "2", "sm_scale": 0.25,
                            "window_left": 5, "logits_soft_cap": 6, "alibi": true, "rope_theta": 500, "rope_scale": 2,
                            "q_scale": 2, "k_scale": 0.5, "v_scale": 0.25, "kv_splits": 2})"}},
       .tensors = {{"q", in.q},
                   {"k", Reshaped(in.k, {3, 1, 4, 64})},
                   {"v", Reshaped(in.v, {3, 1, 4, 64})},
                   {"qo_indptr", Indices({0, 5, 8})},
                   {"kv_indptr", Indices({0, 2, 3})},
                   {"page_indices", Indices({0, 1, 2})},
                   {"last_page_len", Indices({4, 4})},
                   {"custom_mask", in.mask},
                   {"mask_indptr", Indices(in.mask_starts)},
                   {"sinks", in.sinks},
                   {"q_positions", Indices(in.q_positions)},
                   {"kv_position_offsets", Indices(in.kv_position_offsets)}}},
      conformance::ExpectAttention(problem, in)};
}

TEST_F(Program, ReachesEveryOptionOfPrefill) {
  const auto [call, expected] = PagedCall();
  Save("in", call);
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
  ExpectResult("out", expected);
}

TEST_F(Program, FollowsABlockTableAndDeviceScales) {
  auto [call, expected] = PagedCall();
  for (const char* name : {"kv_indptr", "page_indices", "last_page_len"}) call.tensors.erase(name);
  Put(call, "block_table", Other<int64_t>("I64", {2, 2}, {0, 1, 2, -1}));
  call.tensors["kv_lens"] = Indices({8, 4});
  call.tensors["v_descale"] = HostTensor(DataType::kF32, {}, std::vector<double>{4});
  call.tensors["o_descale"] = HostTensor(DataType::kF32, {2, 1}, std::vector<double>{4, 4});
  Save("in", call);
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
  ExpectResult("out", expected);

  call.tensors["o_descale"] = HostTensor(DataType::kF32, {3}, std::vector<double>{4, 4, 4});
  Save("in", call);
  ExpectRefusal("run in -o out --arch gfx950", 2, "o_descale is f32[3], but must be f32 and");
  call.tensors.erase("o_descale");
  call.tensors["kv_lens"] = Indices({8, 5});
  Save("in", call);
  ExpectRefusal("run in -o out --arch gfx950", 2, "block_table.entries");
}

TEST_F(Program, RunsMla) {
  const conformance::AttentionProblem problem = {.requests = {{2, 6}, {1, 2}},
                                                 .q_heads = 5,
                                                 .dim = conformance::kMlaDim,
                                                 .v_dim = conformance::kMlaValueDim,
                                                 .causal = true};
  conformance::Random random(1);
  const conformance::AttentionInputs in = problem.Draw(random);
  Safetensors call = {.metadata = {{"op", "mla"}, {"params", R"({"causal": true})"}},
                      .tensors = {{"q", in.q},
                                  {"kv", Reshaped(in.k, {4, 2, conformance::kMlaDim})},
                                  {"qo_indptr", Indices({0, 2, 3})},
                                  {"kv_lens", Indices({6, 2})}}};
  Put(call, "block_table", Other<int64_t>("I64", {2, 3}, {0, 1, 2, 3, -1, -1}));
  Save("in", call);
  ASSERT_EQ(Lockstep("run in --arch gfx1250 -o out"), 0) << printed_;
  ExpectResult("out", conformance::ExpectAttention(problem, in));
}

Safetensors WithI64Indices(const Safetensors& call) {
  Safetensors wide = call;
  for (const auto& [name, tensor] : call.tensors) {
    if (tensor.type() == DataType::kI32)
      Put(wide, name, Other<int64_t>("I64", tensor.shape(), tensor.Values()));
  }
  return wide;
}

TEST_F(Program, TakesI64IndicesThatFit) {
  const auto [call, expected] = PagedCall();
  Safetensors wide = WithI64Indices(call);
  Save("in", wide);
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
  ExpectResult("out", expected);
  Put(wide, "page_indices", Other<int64_t>("I64", {3}, {0, 0x1p32 + 1, 2}));
  Save("in", wide);
  ExpectRefusal("run in -o out --arch gfx950", 2,
                "page_indices[1] = 4294967297 does not fit in int32");
  Put(wide, "page_indices", Other<double>("F64", {3}, {0, 1, 2}));
  Save("in", wide);
  ExpectRefusal("run in -o out --arch gfx950", 2, "is f64[3], expected a list of integers");

  Save("in", WithI64Indices(
                 ReadSafetensors(root_ / "conformance/vectors/gdn_varlen.safetensors").value()));
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
  EXPECT_EQ(Lockstep("check out in"), 0) << printed_;
}

TEST_F(Program, TakesABoolMaskOfSeveralRequests) {
  auto [call, expected] = PagedCall();
  // Requests of 5 x 8 and 3 x 4. The first fills its bytes, so the bits are in a row.
  std::vector<double> flat(52);
  std::vector<double> diagonal(96);
  for (int pair = 0; pair < 52; ++pair) {
    flat[pair] = call.tensors.at("custom_mask").bytes()[pair / 8] >> pair % 8 & 1;
    diagonal[pair < 40 ? pair / 8 * 12 + pair % 8 : (pair / 4 - 5) * 12 + 8 + pair % 4] =
        flat[pair];
  }
  call.tensors.erase("mask_indptr");
  for (const OtherTensor& mask :
       {Other<uint8_t>("BOOL", {52}, flat), Other<uint8_t>("BOOL", {8, 12}, diagonal)}) {
    Put(call, "custom_mask", mask);
    Save("in", call);
    ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
    ExpectResult("out", expected);
  }
  diagonal[9] = 1;
  Put(call, "custom_mask", Other<uint8_t>("BOOL", {8, 12}, diagonal));
  Save("in", call);
  ExpectRefusal("run in -o out --arch gfx950", 2,
                "custom_mask[0, 9] is true, but that key belongs to another");
}

// All logits are 0, and every channel of value j is j, so a row is the mean of the keys that it
// sees.
Safetensors MeanOfKeys(int64_t queries, int64_t keys) {
  HostTensor v(DataType::kF16, {keys, 1, 64});
  for (int64_t i = 0; i < v.size(); ++i) v.Set(i, std::floor(i / 64.0));
  return {.metadata = {{"op", "prefill"}},
          .tensors = {{"q", HostTensor(DataType::kF16, {queries, 1, 64})}, {"k", v}, {"v", v}}};
}

TEST_F(Program, TakesABoolMaskOfQueriesByKeys) {
  for (const conformance::Shape& shape : {conformance::Shape{2, 5}, {1, 1, 2, 5}}) {
    Safetensors call = MeanOfKeys(2, 5);
    Put(call, "custom_mask", Other<uint8_t>("BOOL", shape, {0, 1, 1, 0, 0, 0, 0, 0, 1, 1}));
    Save("in", call);
    ASSERT_EQ(Lockstep("run in --arch gfx942 -o out"), 0) << printed_;
    const HostTensor o = ReadSafetensors("out")->tensors.at("o");
    EXPECT_EQ(o.Get(0), 1.5);
    EXPECT_EQ(o.Get(64), 3.5);
  }
}

TEST_F(Program, RefusesAMaskOfTheWrongSize) {
  const auto expect_refusal = [&](int64_t queries, const OtherTensor& mask,
                                  const std::string& message) {
    Safetensors call = MeanOfKeys(queries, 5);
    Put(call, "custom_mask", mask);
    Save("in", call);
    ExpectRefusal("run in -o out --arch gfx950", 2, message);
  };
  const std::vector<double> ones(10, 1);
  expect_refusal(2, Other<uint8_t>("U8", {10}, ones),
                 "is u8[10], but packed, the 10 pairs of a query and a key take u8[2]");
  expect_refusal(2, Other<uint8_t>("U8", {0}, {}), "is u8[0], but packed");
  expect_refusal(8, Other<uint8_t>("U8", {5}, {1, 1, 0, 1, 1}), "a 0 or 1 for each key");
  expect_refusal(2, Other<uint8_t>("BOOL", {5, 2}, ones), "expected [queries, keys] = [2, 5]");
  expect_refusal(2, Other<int64_t>("I64", {2, 5}, ones), "custom_mask is I64");
}

TEST_F(Program, TakesAnEmptyMaskForNoWork) {
  // One request has only queries, and the other only keys.
  for (const char* dtype : {"U8", "BOOL"}) {
    Safetensors call = MeanOfKeys(2, 5);
    call.tensors["qo_indptr"] = Indices({0, 2, 2});
    call.tensors["kv_indptr"] = Indices({0, 0, 5});
    Put(call, "custom_mask", {dtype, {0}, ""});
    Save("in", call);
    ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
    EXPECT_EQ(ReadSafetensors("out")->tensors.at("o"), HostTensor(DataType::kF16, {2, 1, 64}));
    call = MeanOfKeys(0, 5);
    Put(call, "custom_mask", {dtype, {0, 5}, ""});
    Save("in", call);
    ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
    EXPECT_THAT(printed_, HasSubstr("no work"));
  }
}

TEST_F(Program, RefusesAnOptionBesideParams) {
  for (const std::string key :
       {"causal", "Window-Left", "kv_splits", "is_causal", "Params", "qo_indptr", "numerics"}) {
    Safetensors call = MeanOfKeys(2, 5);
    call.metadata[key] = "true";
    Save("in", call);
    ExpectRefusal("run in -o out --arch gfx950", 2, "the metadata key '" + key + "'");
  }
  Safetensors call = MeanOfKeys(2, 5);
  call.metadata.insert({{"format", "pt"},
                        {"peer", "torch"},
                        {"note", "causal"},
                        {"q", "zeros"},
                        {"numerics", "fast"}});
  Save("in", call);
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
  EXPECT_THAT(ReadSafetensors("out")->tensors.at("o").Values(), testing::Each(2));
}

TEST_F(Program, RunsADenseBatchOfMha) {
  const conformance::AttentionProblem problem = {
      .requests = {{3, 9}, {3, 9}}, .dim = 192, .causal = true};
  conformance::Random random(1);
  const conformance::AttentionInputs in = problem.Draw(random);
  Save("in", {.metadata = {{"op", "mha"}, {"params", R"({"causal": true})"}},
              .tensors = {{"q", Reshaped(in.q, {2, 1, 3, 192})},
                          {"k", Reshaped(in.k, {2, 1, 9, 192})},
                          {"v", Reshaped(in.v, {2, 1, 9, 128})}}});
  ASSERT_EQ(Lockstep("run in --arch gfx1250 -o out"), 0) << printed_;
  ExpectResult("out", conformance::ExpectAttention(problem, in));
}

TEST_F(Program, MergesPartsIntoAnEarlierResult) {
  using enum DataType;
  Save("in", {.metadata = {{"op", "merge_attention"}, {"params", R"({"lse_base": "2"})"}},
              .tensors = {{"part_o", Tensor(kF16, {2, 1, 1, 64}, std::vector<double>(128, 3))},
                          {"part_lse", Tensor(kF32, {2, 1, 1}, {0, 0})},
                          {"o", Tensor(kF16, {1, 1, 64}, std::vector<double>(64, 7))},
                          {"lse", Tensor(kF32, {1, 1}, {1})}}});
  ASSERT_EQ(Lockstep("run in --arch gfx942 -o out"), 0) << printed_;
  const Safetensors output = ReadSafetensors("out").value();
  EXPECT_THAT(output.tensors.at("o").Values(), testing::Each(5));
  EXPECT_NEAR(output.tensors.at("lse").Get(0), 2, 1e-6);
}

TEST_F(Program, RefusesBadAttentionCalls) {
  struct Change {
    std::string tensor;
    HostTensor value;
    std::string message;
  };
  const Safetensors good = PagedCall().first;
  for (const auto& [tensor, value, message] : std::vector<Change>{
           {"page_indices", Indices({0, 3, 2}), "page_indices[1] = 3"},
           {"last_page_len", Indices({4, 5}), "last_page_len[1] = 5"},
           {"last_page_len", Indices({4}), "has 1 entries, not 2"},
           {"kv_indptr", Indices({0, INT32_MAX, 3}), "kv_indptr[1]"},
           {"qo_indptr", Indices({0, 9, 8}), "qo_indptr[1] = 9"},
           {"qo_indptr", Indices({0, 5, 7}), "must run from 0 to the 8 tokens"},
           {"mask_indptr", Indices({0, 1, 7}), "mask_indptr[1] = 1, expected 5"},
           {"sinks", HostTensor(DataType::kF16, {3}), "is f16[3], expected f32[3]"},
           {"q", HostTensor(DataType::kBf16, {8, 3, 128}), "q has 128 channels but k has 64"},
           {"v", HostTensor(DataType::kF8E4M3, {2, 1, 4, 64}), "tensor 'v' is"}}) {
    Safetensors call = good;
    call.tensors[tensor] = value;
    Save("in", call);
    ExpectRefusal("run in -o out --arch gfx950", 2, message);
  }
  for (const auto& [params, message] : std::vector<std::pair<std::string, std::string>>{
           {"{}", "need rope_theta"},
           {R"({"kv_layout": "DHN"})", "one of NHD, HND"},
           {R"({"kv_layout": "HND", "rope_theta": 9, "window_left": 1.5})", "whole number"}}) {
    Safetensors call = good;
    call.metadata["params"] = params;
    Save("in", call);
    ExpectRefusal("run in -o out --arch gfx950", 2, message);
  }
}

}  // namespace
}  // namespace lockstep::cli
