#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/base/files.h"
#include "tools/cli/tests/program.h"

namespace lockstep::cli {
namespace {

using conformance::kMaxSafetensorsBytes;
using conformance::ReadSafetensors;
using testing::ElementsAre;
using testing::HasSubstr;

Safetensors SmallCall() {
  return {.metadata = {{"op", "gemm"},
                       {"params", R"({"trans_a": true, "trans_b": false, "out_dtype": "f32"})"}},
          .tensors = {{"a", Tensor(DataType::kF16, {3, 2}, {1, 4, 2, 5, 3, 6})},
                      {"b", Tensor(DataType::kF16, {3, 1}, {7, 9, 11})}}};
}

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

TEST_F(Program, MultipliesGatheredGroupsByQuantisedWeights) {
  // With two columns and two blocks of k, the block scales have the shape of a scale a column.
  Safetensors call = {
      .metadata = {{"op", "gemm"},
                   {"params", R"({"trans_a": false, "trans_b": true, "out_dtype": "f32"})"}},
      .tensors = {{"a", Filled(DataType::kBf16, {5, 256}, 1)},
                  {"b", Filled(DataType::kF8E4M3, {2, 2, 256}, 1)},
                  {"b_scale", Tensor(DataType::kBf16, {2, 1, 2}, {1, 2, 3, 5})},
                  {"group_offsets", Tensor(DataType::kI32, {3}, {0, 1, 2})},
                  {"a_indices", Tensor(DataType::kI32, {2}, {4, 0})}}};
  Save("in", call);
  ASSERT_EQ(Lockstep("run in --arch gfx950 -o out"), 0) << printed_;
  EXPECT_THAT(ReadSafetensors("out")->tensors.at("c").Values(), ElementsAre(384, 384, 1024, 1024));
  fs::remove("out");
  call.tensors["a_indices"].Set(0, 5);
  Save("in", call);
  ExpectRefusal("run in --arch gfx950 -o out", 2, "a_indices[0] = 5");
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

}  // namespace
}  // namespace lockstep::cli
