#include "tools/fuzz/seeds.h"

#include <cstdint>

#include "absl/strings/str_replace.h"
#include "common/runtime/arch.h"
#include "tools/sim/code_object.h"
#include "tools/sim/isa/disassembler.h"
#include "tools/sim/tests/blank_gfx1250.h"
#include "tools/sim/tests/blank_gfx942.h"

#define LOCKSTEP_DECLARE_TILE_COPY_CODE(chip, ...) \
  namespace lockstep::chip {                       \
  std::string_view TileCopyCode();                 \
  }
LOCKSTEP_CHIPS(LOCKSTEP_DECLARE_TILE_COPY_CODE)

namespace lockstep::fuzz {

std::string SafetensorsOf(const std::string& header, size_t data_bytes) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header +
         std::string(data_bytes, 'x');
}

std::vector<std::string> SafetensorsSeeds() {
  return {
      SafetensorsOf(R"({
      "__metadata__": {"op": "gemm", "params": "{\"scale\": 0.5, \"causal\": true, \"a\": \"b\"}"},
      "a": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]},
      "b": {"dtype": "F4", "shape": [2, 4], "data_offsets": [12, 16]},
      "c": {"dtype": "I64", "shape": [], "data_offsets": [16, 24]}})",
                    24),
      SafetensorsOf(R"({"a": {"dtype": "F4", "shape": [0, 7, 2], "data_offsets": [0, 0]}})", 0)};
}

std::vector<std::string> CodeObjectSeeds() {
  return {std::string(sim::BlankGfx942()), std::string(sim::BlankGfx1250())};
}

std::vector<std::string> MachineCodeSeeds() {
  constexpr size_t kInstructions = 8;
  std::vector<std::string> seeds;
#define LOCKSTEP_TILE_COPY_CODE(chip, ...) chip::TileCopyCode(),
  for (const std::string_view file : {LOCKSTEP_CHIPS(LOCKSTEP_TILE_COPY_CODE)}) {
    const sim::CodeObject object = sim::ParseCodeObject(file).value();
    const std::string_view code = object.CodeOf(object.kernels.front());
    const std::vector<sim::DisassembledLine> lines = sim::Disassemble(object.arch, code);
    for (size_t i = 0; i + kInstructions < lines.size(); i += 4 * kInstructions) {
      seeds.emplace_back(1, static_cast<char>(object.arch))
          .append(code, lines[i].offset, lines[i + kInstructions].offset - lines[i].offset);
    }
  }
  return seeds;
}

std::vector<std::string> ReportSeeds() {
  const std::string passed = R"({"format_version": 1, "passed": true, "seed": 1,
      "selection": {"op": "gemm", "case": null, "heavy": false},
      "chips": [{"arch": "gfx942", "device": "@", "evidence": "simulated"}],
      "skipped": [{"arch": "gfx950", "reason": "@"}],
      "rows": [{"arch": "gfx942", "op": "gemm", "case": "@", "tier": "exact", "passed": true,
                "evidence": "simulated", "digest": "19a707d19e7f8570", "kernels": ["@"],
                "seconds": 0.5, "command": "@", "remark": "@"}],
      "coverage": [{"arch": "gfx942", "op": "gemm", "kernels": 1, "not_launched": []}]})";
  const std::string failed = R"({"format_version": 1, "passed": false, "seed": 1,
      "selection": {"op": "@", "case": "@", "heavy": true},
      "merged_from": [{"file": "@", "selection": {"heavy": false}}],
      "chips": [{"arch": "gfx950", "device": "a", "evidence": "measured", "compiler": "@",
                 "commit": "@", "dirty": true},
                {"arch": "gfx950", "device": "b", "evidence": "simulated"}],
      "skipped": [],
      "rows": [{"arch": "gfx950", "chip": 0, "op": "gemm", "case": "@", "tier": "exact",
                "passed": false, "failure": "@", "error_over_bound": 2.5, "rms_over_model": 1,
                "error_map": {"output": "@", "shape": [4, 6], "block_rows": 2, "block_columns": 2,
                              "lines": ["0x9", "n00"]}, "kernels": [], "command": ""},
               {"arch": "gfx950", "chip": 1, "op": "@", "case": "b", "tier": "bounded",
                "passed": true, "evidence": "simulated", "digest": "0000000000000001",
                "error_over_bound": 0.5, "kernels": [], "command": ""}],
      "coverage": [{"arch": "gfx950", "chip": 1, "op": "@", "kernels": 2, "not_launched": ["@"]}]})";
  const std::string markup(kMarkup);
  return {absl::StrReplaceAll(passed, {{"@", markup}}),
          absl::StrReplaceAll(failed, {{"@", markup}})};
}

std::vector<std::string> CsvSeeds() {
  return {
      "arch,device,cu_num,op,kernel,M,N,K,out_dtype,bias,splitK,measured_us,binary,aiter_commit\n"
      "gfx942,MI300X,304,gemm_bf16,a.co,32,256,6144,bf16,0,16,7.9,older,6a272f\n"
      "gfx950,MI355X,256,gemm_mxfp4,b.co,64,128,256,f32,,,1e2,same,\n",
      "\xEF\xBB\xBF"
      "arch,device,cu_num,op,kernel,batch,heads_q,heads_kv,seqlen,d_qk,d_v,causal,measured_us,"
      "note\r\n"
      "gfx950,\"A, or B\",256,fmha_fwd,c.co,4,32,8,4096,192,128,1,696.95,\"two\nlines, "
      "\"\"so\"\"\"\r\n",
      "A title\r;;\rArch; Device;CU num;op;kernel;m;n;k;out_dtype;split_k;measured_us\r"
      "gfx942;MI300X;304;gemm_bf16;a.co;32,0;256;6144;BF16;16;7,9\r"};
}

std::vector<std::string> CallsSeeds() {
  return {R"({"a": {"op": "prefill", "q": "bf16", "kv": "fp8", "heads": [8, 2], "dims": [64, 64],
      "requests": [[2, 1, 300], [1, 40, 50]], "page_size": 16, "sinks": true,
      "params": {"causal": true, "window_left": 127, "rope_theta": 10000, "sm_scale": 0.5}}})",
          R"({"b": {"op": "gemm", "a": "fp8/block", "b": "fp8/block", "m": 16, "n": 256, "k": 512},
      "c": {"op": "gemm", "a": "bf16", "b": "mxfp4", "groups": [[3, 1], [2, 0]], "n": 64, "k": 64}})",
          R"({"d": {"op": "gdn", "heads": [4, 2], "dims": [128, 64], "sequences": [[2, 70], [1, 3]],
      "state_every": 1},
      "e": {"op": "mha", "q": "f16", "heads": [2, 2], "dims": [192, 128], "requests": [[1, 9, 9]]}})"};
}

std::vector<std::string> PrebuiltSeeds() {
  return {R"json({"a": {"arch": "gfx1250", "file": "a.hsaco", "symbol": "a", "op": "gemm",
      "type": "block-scaled fp8", "layout": ["preshuffled_b", "e8m0_scales"], "standing": "weak",
      "remark": "it is slow", "requires": ["n % 1024 == 0 && k >= 512"], "tried_if": "m > 16 || n < 4",
      "grid": ["m <= 32 ? 1 : ceil_div(m, 256)", "n / (2 * 128)", 1], "threads": 128,
      "cluster": [1, 4, 1], "lds_bytes": 1024, "arguments": ["c + 16", "a_scale", "-k - 1", 0],
      "short_spacings": [["v_exp", "v_exp", 0]], "early_overwrites": true}})json",
          R"json({"b": {"arch": "gfx942", "file": "b", "symbol": "b", "op": "gdn_fwd_h",
      "rounding": "toward_zero", "standing": "strong", "grid": [8, "sequences * heads", 1],
      "threads": 256, "arguments": ["k", "tokens"]},
      "c": {"arch": "gfx950", "file": "c", "symbol": "c", "op": "attention", "standing": "strong",
      "grid": ["requests", 1, 1], "threads": 64, "arguments": ["o", "sm_scale"]}})json"};
}

std::vector<std::string> TritonManifestSeeds() {
  return {R"({"kernels": [{
      "op": "gemm", "name": "small", "arch": "gfx1250", "in_sweep": true, "symbol": "gemm",
      "threads": 256, "lds_bytes": 0, "inputs": [1, -2], "expected": [3],
      "arguments": [{"name": "c", "type": "*bf16", "multiple_of": 16}],
      "constants": {"type": "bf16", "k": 128}}, {
      "op": "package", "name": "p", "arch": "gfx950", "in_sweep": true, "symbol": "p",
      "threads": 64, "lds_bytes": 0}], "calls": [{"arch": "gfx950"}], "plans": [{
      "call": 0, "name": "n", "is_strong": true, "remark": "", "layout": {"page_size": 64},
      "main_kernel": "p", "scratch": {"s": 8}, "launches": [{"kernel": "p", "grid": [2, 1, 1],
      "arguments": [{"tensor": "s", "offset": 4}, {"i32": -1}, {"i64": 5}, {"fp32": 0.5}]}]}]})"};
}

}  // namespace lockstep::fuzz
