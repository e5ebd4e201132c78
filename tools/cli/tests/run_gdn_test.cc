// `lockstep run` on the gated delta net.
#include <string>
#include <tuple>
#include <vector>

#include "tools/cli/tests/program.h"

namespace lockstep::cli {
namespace {

using conformance::ReadSafetensors;
using enum DataType;

constexpr int64_t kState = 64 * 128;

// Two speculative tokens, whose q and k are the first unit vector, on a pool of four slots. The
// gates halve the state, and beta is a half.
Safetensors SpeculativeStep() {
  HostTensor keys(kF16, {2, 1, 64});
  HostTensor v(kF16, {2, 1, 128});
  HostTensor pool(kF32, {4, 1, 128, 64});
  for (const int token : {0, 1}) {
    keys.Set(64 * token, 1);
    v.Set(128 * token + 5, 10);
  }
  pool.Set(3 * kState + 5 * 64, 8);
  return {
      .metadata = {{"op", "gdn"},
                   {"params",
                    R"({"scale": 1, "l2norm_qk": false, "state_layout": "VK", "state_every": 1})"}},
      .tensors = {{"q", keys},
                  {"k", keys},
                  {"v", v},
                  {"a", Tensor(kBf16, {2, 1}, {-3, -3})},
                  {"dt_bias", Tensor(kF16, {1}, {3})},
                  {"A_log", HostTensor(kF32, {1})},
                  {"b", HostTensor(kBf16, {2, 1})},
                  {"cu_seqlens", Indices({0, 2})},
                  {"initial_state", pool},
                  {"state_indices", Indices({1})},
                  {"checkpoint_indices", Tensor(kI32, {1, 2}, {1, 3})},
                  {"accepted", Indices({2})},
                  {"has_initial_state", Tensor(kU8, {1}, {1})}}};
}

TEST_F(Program, RunsASpeculativeStepOfTheGatedDeltaNetOnAPool) {
  Save("in", SpeculativeStep());
  ASSERT_EQ(Lockstep("run in -o out --arch gfx942"), 0) << printed_;
  const Safetensors out = ReadSafetensors("out").value();
  EXPECT_EQ(out.tensors.at("o").Get(5), 7);
  EXPECT_EQ(out.tensors.at("o").Get(128 + 5), 6.75);
  EXPECT_NEAR(out.tensors.at("final_state").Get(kState + 5 * 64), 7, 1e-5);
  EXPECT_NEAR(out.tensors.at("final_state").Get(3 * kState + 5 * 64), 6.75, 1e-5);
}

TEST_F(Program, RefusesABadPoolOrBadGates) {
  const std::vector<std::tuple<std::string, HostTensor, std::string>> edits = {
      {"g", HostTensor(kF32, {2, 1}), "input 'g' is not supported"},
      {"A_log", HostTensor(kF32, {2}), "'A_log' is f32[2]"},
      {"b", HostTensor(kI8, {2, 1}), "expected f32 or bf16 or f16"},
      {"v", HostTensor(kBf16, {2, 1, 128}), "expected f16 [2, 1, 128]"},
      {"initial_state", HostTensor(kF32, {4, 1, 64, 128}), "[4, 1, 128, 64]"},
      {"state_indices", Indices({4}), "state.indices[0] = 4"},
      {"checkpoint_indices", Tensor(kI32, {1, 2}, {1, 1}), "repeats a checkpoint"},
      {"checkpoint_indices", HostTensor(kI32, {2, 2}), "has 2 rows, not 1"},
      {"checkpoint_indices", HostTensor(kI32, {1, 0}), "accepted[0] = 2"},
      {"accepted", Indices({3}), "accepted[0] = 3"},
  };
  for (const auto& [name, tensor, message] : edits) {
    Safetensors call = SpeculativeStep();
    call.tensors[name] = tensor;
    Save("in", call);
    ExpectRefusal("run in -o out --arch gfx950", 2, message);
  }
}

TEST_F(Program, RefusesAGdnCallWhoseTensorsDisagree) {
  const HostTensor vectors(kBf16, {5, 2, 64});
  const std::vector<std::tuple<std::string, HostTensor, std::string>> edits = {
      {"cu_seqlens", Indices({}), "cu_seqlens has no entries"},
      {"cu_seqlens", Indices({0, 4, 3, 5}), "cu_seqlens[2] = 3"},
      {"cu_seqlens", Indices({0, 2'000'000'000}), "cu_seqlens[1] = 2000000000"},
      {"cu_seqlens", Indices({0, 4}), "runs from 0 to 4"},
      {"w", HostTensor(kBf16, {4, 2, 64}), "expected bf16 [5, 2, 64]"},
      {"g", HostTensor(kBf16, {5, 2}), "expected f32 [5, 2]"},
      {"initial_state", HostTensor(kF32, {2, 2, 64, 64}), "expected f32[1, 2, 64, 64]"},
      {"k", HostTensor(kBf16, {5, 3, 64}), "key_heads = 3"},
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

}  // namespace
}  // namespace lockstep::cli
