// Runs the lockstep program as a user would.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/runtime/arch.h"
#include "conformance/attention/expected.h"
#include "conformance/support/safetensors.h"
#include "conformance/support/tensor.h"
#include "tools/base/files.h"
#include "tools/base/program_fixture.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;
using conformance::HostTensor;
using conformance::kMaxSafetensorsBytes;
using conformance::OtherTensor;
using conformance::ReadSafetensors;
using conformance::Safetensors;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

HostTensor Tensor(DataType type, const conformance::Shape& shape,
                  const std::vector<double>& values) {
  return {type, shape, values};
}

Safetensors SmallCall() {
  return {.metadata = {{"op", "gemm"},
                       {"params", R"({"trans_a": true, "trans_b": false, "out_dtype": "f32"})"}},
          .tensors = {{"a", Tensor(DataType::kF16, {3, 2}, {1, 4, 2, 5, 3, 6})},
                      {"b", Tensor(DataType::kF16, {3, 1}, {7, 9, 11})}}};
}

class Program : public base::ProgramFixture {
 protected:
  int Lockstep(const std::string& arguments, const std::string& prelude = "") {
    return Shell(prelude + " '" + (root_ / "tools/cli/lockstep").string() + "' " + arguments);
  }

  // The run must leave the file `out` as it was, and no other behind.
  void ExpectRefusal(const std::string& arguments, int status, const std::string& message,
                     const std::string& prelude = "") {
    ASSERT_TRUE(base::WriteFile("out", "old").ok());
    EXPECT_EQ(Lockstep(arguments, prelude), status) << arguments << '\n' << printed_;
    EXPECT_THAT(printed_, HasSubstr(message));
    EXPECT_EQ(Contents("out"), "old");
    EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator("."), {}),
                UnorderedElementsAre("./in", "./out"));
  }

  static void Save(const std::string& path, const Safetensors& file) {
    ASSERT_TRUE(base::WriteFile(path, SerializeSafetensors(file)).ok());
  }
};

TEST_F(Program, PassesEveryVectorOnEveryChip) {
  int files = 0;
  for (const fs::path& path : fs::directory_iterator(root_ / "conformance/vectors")) {
    SCOPED_TRACE(path);
    fs::copy_file(path, "in", fs::copy_options::overwrite_existing);
    for (const Arch arch : kArchs) {
      ASSERT_EQ(Lockstep("run in -o out --arch " + std::string(ArchName(arch))), 0) << printed_;
      EXPECT_EQ(Lockstep("check out in"), 0) << ArchName(arch) << ": " << printed_;
    }
    fs::remove("in");
    ++files;
  }
  EXPECT_GE(files, 5);
}

TEST_F(Program, GivesEveryVectorTheSameBitsOnEveryChipIfReproducible) {
  for (const fs::path& path : fs::directory_iterator(root_ / "conformance/vectors")) {
    SCOPED_TRACE(path);
    fs::copy_file(path, "in", fs::copy_options::overwrite_existing);
    for (const Arch arch : kArchs) {
      const std::string name(ArchName(arch));
      ASSERT_EQ(Lockstep("run in --numerics reproducible -o out --arch " + name), 0) << printed_;
      if (arch == kArchs[0]) fs::copy_file("out", "first", fs::copy_options::overwrite_existing);
      EXPECT_TRUE(Contents("out") == Contents("first")) << name;
    }
    EXPECT_EQ(Lockstep("check out in"), 0) << printed_;
    fs::remove("in");
  }
}

TEST_F(Program, WritesTheProductAndItsEvidence) {
  Save("in", SmallCall());
  ASSERT_EQ(Lockstep("run in --arch gfx942 -o first"), 0) << printed_;
  const Safetensors output = ReadSafetensors("first").value();
  EXPECT_EQ(output.tensors.at("c"), Tensor(DataType::kF32, {2, 1}, {58, 139}));
  EXPECT_EQ(output.metadata.at("evidence"), "simulated");
  ASSERT_EQ(Lockstep("run in --arch gfx1250 -o second"), 0) << printed_;
  EXPECT_EQ(Contents("first"), Contents("second"));
}

// Every element is that value.
HostTensor Filled(DataType type, const conformance::Shape& shape, double value) {
  return {type, shape, std::vector<double>(conformance::ElementCount(shape), value)};
}

TEST_F(Program, ReachesEveryVariantOfGemm) {
  using enum DataType;
  struct Variant {
    std::map<std::string, HostTensor> tensors;
    std::string params;
    std::string kernel;
    HostTensor c;
  };
  // Element [1, 0] of a matrix [16, 32] in tiles of 16x16.
  HostTensor shuffled(kI8, {16, 32});
  shuffled.Set(16, 3);
  HostTensor column_one(kF32, {1, 16});
  column_one.Set(1, 3);
  HostTensor row_major(kI8, {16, 32});
  row_major.Set(32, 3);
  const std::vector<Variant> variants = {
      {{{"a", Filled(kF8E4M3Fnuz, {2, 3, 16}, 240)},
        {"b", Filled(kF8E4M3Fnuz, {5, 16}, 2)},
        {"a_scale", Filled(kF32, {2, 3}, 0.5)},
        {"b_scale", Filled(kF32, {}, 0.25)},
        {"bias", Filled(kBf16, {2, 5}, 40)}},
       "",
       "gemm_e4m3fnuz_",
       Filled(kF32, {2, 3, 5}, 1000)},
      {{{"a", Filled(kF8E4M3, {3, 256}, 1)},
        {"b", Filled(kF8E4M3, {130, 256}, 2)},
        {"a_scale", Tensor(kF32, {2, 3}, {1, 1, 1, 3, 3, 3})},
        {"b_scale", Filled(kF32, {2, 2}, 0.5)}},
       R"(, "a_scale_order": "transposed", "split_k": 2)",
       "gemm_block_e4m3_",
       Filled(kF32, {3, 130}, 512)},
      {{{"a", Filled(kF4E2M1x2, {2, 128}, 0x72)},
        {"b", Filled(kF4E2M1x2, {4, 128}, 0x24)},
        {"a_scale", Filled(kF8E8M0, {2, 8}, 128)},
        {"b_scale", Filled(kU8, {256, 8}, 125)}},
       R"(, "b_scale_order": "interleaved_32x8")",
       "gemm_mxfp4_",
       Filled(kF32, {2, 4}, 512)},
      {{{"a", Filled(kF8E4M3, {2, 32}, 3)},
        {"b", Filled(kF8E4M3, {4, 32}, 1)},
        {"a_scale", Filled(kF8E8M0, {2, 1}, 128)},
        {"b_scale", Filled(kF8E8M0, {4, 1}, 127)}},
       "",
       "gemm_mxfp8_",
       Filled(kF32, {2, 4}, 192)},
      {{{"a", Filled(kI8, {1, 32}, 1)}, {"b", shuffled}},
       R"(, "b_tiles": "aiter", "instruction": "32x32x32")",
       "gemm_i8_mfma32_",
       column_one},
      {{{"a", Filled(kI8, {1, 32}, 1)}, {"b", row_major}},
       R"(, "b_tiles": "16x16", "preshuffle": true, "instruction": "16x16x32", "k_pack": 1)",
       "gemm_i8_k32_pack1_",
       column_one},
  };
  for (const auto& [tensors, params, kernel, c] : variants) {
    SCOPED_TRACE(kernel);
    const std::string json =
        R"({"trans_a": false, "trans_b": true, "out_dtype": "f32")" + params + "}";
    Save("in", {.metadata = {{"op", "gemm"}, {"params", json}}, .tensors = tensors});
    ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
    EXPECT_THAT(printed_, HasSubstr(kernel));
    EXPECT_EQ(ReadSafetensors("out")->tensors.at("c"), c);
  }
}

TEST_F(Program, TakesEmptyOperands) {
  Safetensors call = SmallCall();
  call.tensors = {{"a", HostTensor(DataType::kF16, {0, 2})},
                  {"b", HostTensor(DataType::kF16, {0, 1})}};
  Save("in", call);
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
  EXPECT_THAT(ReadSafetensors("out")->tensors.at("c").Values(), ElementsAre(0, 0));
}

TEST_F(Program, RefusesBadArguments) {
  Save("in", SmallCall());
  ExpectRefusal("", 2, "Usage");
  ExpectRefusal("walk", 2, "unknown command 'walk'");
  ExpectRefusal("run in -o out", 2, "--arch ARCH is missing");
  ExpectRefusal("run in -o out --arch gfx90a", 2, "one of gfx942, gfx950, gfx1250");
  ExpectRefusal("run in -o out --arch gfx950 --numerics exact", 2,
                "one of fast, reproducible, batch-invariant");
  ExpectRefusal("run absent -o out --arch gfx950", 2, "cannot read absent: No such file");
  ExpectRefusal("run . -o out --arch gfx950", 2, "not a regular file");
  ExpectRefusal("run in -o ./in --arch gfx950", 2, "would replace the input");
  ExpectRefusal("run in -o absent/out --arch gfx950", 1, "cannot write absent/out: No such file");
  ExpectRefusal("run in -o . --arch gfx950", 1, "Is a directory");
}

TEST_F(Program, RefusesAMissingOrWrongGpu) {
  Save("in", SmallCall());
  const std::string run = "run in -o out --arch gfx950";
  ExpectRefusal(run, 1, "no AMD GPU was found", "LOCKSTEP_SIM_DEVICES=");
  ExpectRefusal(run, 1, "no gfx950 GPU was found: device 0 is a gfx942",
                "LOCKSTEP_SIM_DEVICES=MI300X");
}

TEST_F(Program, RefusesCallsThatItCannotHonour) {
  using Edit = std::function<void(Safetensors&)>;
  const auto params = [](const char* json) -> Edit {
    return [=](Safetensors& call) { call.metadata["params"] = json; };
  };
  const auto tensors = [](const std::vector<std::string>& names, const HostTensor& value) -> Edit {
    return [=](Safetensors& call) {
      for (const std::string& name : names) call.tensors[name] = value;
    };
  };
  const std::vector<std::pair<Edit, std::string>> edits = {
      {[](Safetensors& call) { call.metadata.erase("op"); }, "has no 'op'"},
      {[](Safetensors& call) { call.metadata["op"] = "conv"; }, "op 'conv' is not supported"},
      {[](Safetensors& call) { call.tensors.erase("b"); }, "no tensor 'b'"},
      {params("{"), "params is not valid JSON"},
      {params("{}"), "params has no 'trans_a'"},
      {params(R"({"trans_a": 1})"), "'trans_a' must be true or false"},
      {params(R"({"alpha": 2})"), "parameter 'alpha' is not supported"},
      {params(R"({"trans_a": true, "trans_b": false, "out_dtype": "f64"})"), "out_dtype is 'f64'"},
      {params(R"({"trans_a": true, "trans_b": false, "out_dtype": "i32"})"),
       "f16 with output_type i32"},
      {params(R"({"trans_a": false, "trans_b": false, "out_dtype": "f32"})"), "has K = 2 but b"},
      {tensors({"residual"}, HostTensor(DataType::kF32, {1})), "input 'residual' is not supported"},
      {tensors({"a_scale"}, HostTensor(DataType::kF32, {3})), "neither one scale nor 2"},
      {tensors({"b_scale"}, HostTensor(DataType::kF16, {1})), "b_scale is f16"},
      {tensors({"bias"}, HostTensor(DataType::kF32, {2})), "does not have N = 1"},
      {params(R"({"trans_a": true, "trans_b": false, "out_dtype": "f32", "b_tiles": "16"})"),
       "such as 16x64"},
      {params(R"({"trans_a": true, "trans_b": false, "out_dtype": "f32", "split_k": 1.5})"),
       "small integer"},
      {tensors({"a"}, HostTensor(DataType::kF16, {6})), "has 1 dimensions, not 2"},
      {tensors({"a"}, HostTensor(DataType::kBf16, {3, 2})), "a is bf16 but b is f16"},
      {tensors({"a", "b"}, HostTensor(DataType::kF16, {0, 900'000'000})), "would pass the limit"},
  };
  for (const auto& [edit, message] : edits) {
    Safetensors call = SmallCall();
    edit(call);
    Save("in", call);
    ExpectRefusal("run in -o out --arch gfx950", 2, message);
  }
  Save("in", SmallCall());
  fs::resize_file("in", fs::file_size("in") - 1);
  ExpectRefusal("run in -o out --arch gfx950", 2, "in: the file is cut short");
  fs::resize_file("in", kMaxSafetensorsBytes + 1);
  ExpectRefusal("run in -o out --arch gfx950", 2, "the limit is 4294967296");
  fs::remove("in");
}

HostTensor Reshaped(const HostTensor& tensor, const conformance::Shape& shape) {
  return {tensor.type(), shape, tensor.Values()};
}

HostTensor Indices(const std::vector<int32_t>& values) {
  return Tensor(DataType::kI32, {std::ssize(values)}, {values.begin(), values.end()});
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

template <typename T>
OtherTensor Other(const std::string& dtype, const conformance::Shape& shape,
                  const std::vector<double>& values) {
  const std::vector<T> typed(values.begin(), values.end());
  return {dtype, shape, {reinterpret_cast<const char*>(typed.data()), typed.size() * sizeof(T)}};
}

void Put(Safetensors& file, const std::string& name, OtherTensor tensor) {
  file.tensors.erase(name);
  file.other_tensors[name] = std::move(tensor);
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

TEST_F(Program, SpellsOutControlCharactersInPaths) {
  Save("in", SmallCall());
  const std::string name = "'é\x1B[2J\n'";
  const std::string spelt = R"(é\x1b[2J\x0a)";
  ExpectRefusal("run " + name + " -o out --arch gfx950", 2, "cannot read " + spelt + ":");
  ExpectRefusal("run in --output=" + name + "/x --arch gfx950", 1, "cannot write " + spelt + "/x");
  ExpectRefusal("calibrate " + name + " --peers .", 2, spelt);
  ExpectRefusal(name, 2, spelt);
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o " + name), 0) << printed_;
  EXPECT_THAT(printed_, HasSubstr("Wrote " + spelt + ":"));
}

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

TEST_F(Program, CopiesARectangle) {
  Safetensors call = {
      .metadata = {{"op", "async_copy"},
                   {"params", R"({"first_row": 1, "first_column": 1, "columns": 2})"}},
      .tensors = {{"x", Tensor(DataType::kF16, {3, 4}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})}}};
  Save("in", call);
  ASSERT_EQ(Lockstep("run in --arch gfx1250 -o out"), 0) << printed_;
  EXPECT_EQ(ReadSafetensors("out")->tensors.at("y"), Tensor(DataType::kF16, {2, 2}, {5, 6, 9, 10}));
  call.metadata["params"] = R"({"first_row": 1, "rows": 3})";
  Save("in", call);
  ExpectRefusal("run in -o out --arch gfx950", 2, "rows = 3 is not from 0 to 2");
}

TEST_F(Program, RefusesAGdnCallWhoseTensorsDisagree) {
  const HostTensor vectors(DataType::kBf16, {5, 2, 64});
  const std::vector<std::tuple<std::string, HostTensor, std::string>> edits = {
      {"cu_seqlens", Indices({}), "cu_seqlens has no entries"},
      {"cu_seqlens", Indices({0, 4, 3, 5}), "cu_seqlens[2] = 3"},
      {"cu_seqlens", Indices({0, 2'000'000'000}), "cu_seqlens[1] = 2000000000"},
      {"cu_seqlens", Indices({0, 4}), "runs from 0 to 4"},
      {"w", HostTensor(DataType::kBf16, {4, 2, 64}), "expected bf16 [5, 2, 64]"},
      {"g", HostTensor(DataType::kBf16, {5, 2}), "expected f32 [5, 2]"},
      {"initial_state", HostTensor(DataType::kF32, {2, 2, 64, 64}), "expected f32 [1, 2, 64, 64]"},
      {"k", HostTensor(DataType::kBf16, {5, 3, 64}), "key_heads = 3"},
      {"beta", vectors, "input 'beta' is not supported"},
  };
  for (const auto& [name, tensor, message] : edits) {
    Safetensors call = {
        .metadata = {{"op", "gdn_fwd_h"}},
        .tensors = {
            {"k", vectors}, {"w", vectors}, {"u", vectors}, {"cu_seqlens", Indices({0, 5})}}};
    call.tensors[name] = tensor;
    Save("in", call);
    ExpectRefusal("run in -o out --arch gfx950", 2, message);
  }
}

TEST_F(Program, RefusesAHugeWrongFileFromItsHeader) {
  const auto expect_refusal = [&](const std::string& start, const std::string& message) {
    ASSERT_TRUE(base::WriteFile("in", start).ok());
    fs::resize_file("in", start.size() + 4'000'000'000);
    // Too little memory to hold the file.
    ExpectRefusal("run in -o out --arch gfx950", 2, message, "ulimit -d 1000000;");
    fs::remove("in");
  };
  expect_refusal("GGUF", "not a safetensors file");
  expect_refusal(SerializeSafetensors(SmallCall()), "4000000000 bytes follow the last tensor");
  const std::string weights =
      R"({"w":{"dtype":"I8","shape":[4000000000],"data_offsets":[0,4000000000]}})";
  std::string length(8, '\0');
  length[0] = static_cast<char>(weights.size());
  expect_refusal(length + weights, "has no 'op'");
  const std::string conv = R"({"__metadata__":{"op":"conv"},)" + weights.substr(1);
  length[0] = static_cast<char>(conv.size());
  expect_refusal(length + conv, "op 'conv' is not supported");
}

TEST_F(Program, KeepsTheOldOutputIfWritingFails) {
  Safetensors call = SmallCall();
  call.tensors["b"] = HostTensor(DataType::kF16, {3, 500});
  Save("in", call);
  ExpectRefusal("run in -o out --arch gfx950", 1, "cannot write out: File too large",
                "ulimit -f 1;");
}

TEST_F(Program, WritesThroughALinkAndKeepsPermissions) {
  Save("in", SmallCall());
  ASSERT_TRUE(base::WriteFile("target", "old").ok());
  fs::permissions("target", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("target", "link");
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o link"), 0) << printed_;
  EXPECT_TRUE(fs::is_symlink("link"));
  EXPECT_TRUE(ReadSafetensors("target").ok());
  EXPECT_EQ(fs::status("target").permissions(), fs::perms::owner_read | fs::perms::owner_write);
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
