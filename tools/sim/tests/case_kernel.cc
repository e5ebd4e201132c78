#include "tools/sim/tests/case_kernel.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/runtime/arch.h"
#include "tools/sim/tests/case_table.h"

namespace lockstep::sim {
namespace {

constexpr const char* kCommonMacros = R"(
  .macro if_wave n; s_cmp_eq_u32 s17, \n; s_cbranch_scc0 9f; .endm
  .macro end_if; 9:; .endm
)";

constexpr const char* kGfx9Macros = R"(
  .macro wait_loads n; s_waitcnt vmcnt(\n); .endm
  .macro wait_lds n; s_waitcnt lgkmcnt(\n); .endm
  .macro wait_scalar; s_waitcnt lgkmcnt(0); .endm
  .macro wait_all; s_waitcnt 0; .endm
  .macro barrier; s_barrier; .endm
  .macro pad n; .rept \n / 8; s_nop 7; .endr; .if \n % 8; s_nop \n % 8 - 1; .endif; .endm
  .macro all_lanes; s_mov_b64 exec, s[94:95]; .endm
  .macro poll to, at; global_load_dword \to, \at, s[8:9] sc0 sc1; wait_loads 0; .endm
)";

constexpr const char* kGfx1250Macros = R"(
  .macro wait_loads n; s_wait_loadcnt \n; .endm
  .macro wait_lds n; s_wait_dscnt \n; .endm
  .macro wait_scalar; s_wait_kmcnt 0; .endm
  .macro wait_all
    s_wait_loadcnt_dscnt 0; s_wait_storecnt 0; s_wait_kmcnt 0; s_wait_asynccnt 0; s_wait_tensorcnt 0
  .endm
  .macro barrier; s_barrier_signal -1; s_barrier_wait -1; .endm
  .macro pad n; .rept \n; v_nop; .endr; .endm
  .macro all_lanes; s_mov_b32 exec_lo, s94; s_set_vgpr_msb 0; .endm
  .macro poll to, at; global_load_b32 \to, \at, s[8:9] scope:SCOPE_SYS; wait_loads 0; .endm
  .macro tile lds, from, width, rows=1, dim0=0xFFFF, dim1=0xFFFF, stride=64, flags=0
    s_mov_b32 s40, 1; s_mov_b32 s41, \lds; s_add_nc_u64 s[42:43], s[8:9], \from; s_bitset1_b32 s43, 31
    s_mov_b32 s44, (2 << 16) | \flags; s_mov_b32 s45, \dim0 << 16; s_mov_b32 s46, \dim1 << 16
    s_mov_b32 s47, \width << 16; s_mov_b32 s48, \rows; s_mov_b32 s49, \stride; s_mov_b64 s[50:51], 0
  .endm
  .macro load_tile; tensor_load_to_lds s[40:43], s[44:51]; .endm
  .macro store_tile; tensor_store_from_lds s[40:43], s[44:51]; .endm
)";

constexpr const char* kGfx9Prologue = R"(
  s_mov_b64 s[12:13], s[8:9]; s_mov_b32 s14, s60; s_mov_b32 s15, 0x20000
  s_lshr_b32 s17, s17, 6; s_mov_b32 s18, s2; s_mov_b64 s[94:95], exec
)";

constexpr const char* kGfx1250Prologue = R"(
  s_lshl_b32 s13, s60, 25; s_or_b32 s13, s13, s9; s_mov_b32 s12, s8
  s_lshr_b32 s14, s60, 7; s_mov_b32 s15, 0
  s_lshr_b32 s17, s17, 5; s_mov_b32 s18, ttmp9; s_mov_b32 s94, exec_lo
)";

constexpr int kLongestHazard = 20;

bool IsVgpr(const std::string& name) { return name.starts_with('v') && !name.starts_with("vcc"); }
bool IsAgpr(const std::string& name) { return name.starts_with('a'); }

std::string Assign(const Value& input) {
  if (input.name == "scc") return absl::StrCat("s_cmp_lg_u32 0, ", input.bits, ";");
  if (IsAgpr(input.name)) {
    return absl::StrFormat("v_mov_b32 v63, %#x; v_accvgpr_write_b32 %s, v63;", input.bits,
                           input.name);
  }
  return absl::StrFormat("%c_mov_b32 %s, %#x;", IsVgpr(input.name) ? 'v' : 's', input.name,
                         input.bits);
}

std::string StoreOutputs(const std::vector<Value>& outputs, unsigned threads) {
  std::string saves;  // Before EXEC and SCC change.
  std::string stores;
  int next_scalar = 62;
  for (const Value& output : outputs) {
    std::string source = output.name;
    if (!IsVgpr(source) && !IsAgpr(source)) {
      source = absl::StrCat("s", next_scalar++);
      saves += output.name == "scc" ? absl::StrCat("s_cselect_b32 ", source, ", 1, 0;")
                                    : absl::StrCat("s_mov_b32 ", source, ", ", output.name, ";");
    }
    absl::StrAppend(&stores, IsAgpr(source) ? "v_accvgpr_read_b32" : "v_mov_b32", " v63, ", source,
                    "; global_store_dword v1, v63, s[10:11] offset:",
                    threads * 4 * (&output - outputs.data()), ";");
  }
  return saves + "all_lanes;" + stores;
}

}  // namespace

std::string Macros(Arch arch) {
  return absl::StrCat(kCommonMacros, arch == Arch::kGfx1250 ? kGfx1250Macros : kGfx9Macros);
}

std::string CaseKernel(Arch arch, const std::vector<Value>& inputs, const std::string& code,
                       const std::vector<Value>& outputs, unsigned threads, unsigned data_bytes) {
  std::string text = absl::StrCat(
      Macros(arch), "s_load_dwordx4 s[8:11], s[0:1], 0; wait_scalar; s_mov_b32 s60, ", data_bytes,
      "; s_mov_b32 s16, 0; v_lshlrev_b32 v1, 2, v0; v_readfirstlane_b32 s17, v0",
      arch == Arch::kGfx1250 ? kGfx1250Prologue : kGfx9Prologue);
  for (const Value& input : inputs) text += Assign(input);
  absl::StrAppend(&text, "pad 5;",
                  absl::StrReplaceAll(code, {{"VCC", arch == Arch::kGfx1250 ? "vcc_lo" : "vcc"}}),
                  "; wait_all; pad ", kLongestHazard, ";");
  return outputs.empty() ? text : text + StoreOutputs(outputs, threads);
}

}  // namespace lockstep::sim
