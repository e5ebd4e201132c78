// Holds a chip's attention kernels to their design. The conformance cases check the values.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <regex>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/ops/attention/config.h"
#include "common/runtime/arch.h"
#include "tools/inspect/main_loop.h"
#include "tools/sim/code_object.h"

namespace lockstep::test {
namespace {

using Lines = std::vector<sim::DisassembledLine>;

int Count(const Lines& lines, const std::string& pattern) {
  const std::regex expression("^\\s*(" + pattern + ")");
  return static_cast<int>(std::ranges::count_if(lines, [&](const sim::DisassembledLine& line) {
    return std::regex_search(line.text, expression);
  }));
}

void ForEachKernel(const std::function<void(const sim::CodeObject&, const sim::Kernel&)>& check) {
  const char* const paths = std::getenv("LOCKSTEP_ATTENTION_CODE");
  ASSERT_NE(paths, nullptr);
  for (const auto path : absl::StrSplit(paths, ' ')) {
    std::ifstream file{std::string(path), std::ios::binary};
    const auto object = sim::ParseCodeObject(std::string(std::istreambuf_iterator(file), {}));
    ASSERT_TRUE(object.ok()) << path << ": " << object.status();
    for (const sim::Kernel& kernel : object->kernels) {
      SCOPED_TRACE(kernel.name);
      check(*object, kernel);
    }
  }
}

struct Design {
  std::string matrix;
  std::string values;  // How V is transposed.
  std::string dense_copy;
  std::string paged_copy;
};

Design DesignOf(Arch arch) {
  return std::map<Arch, Design>{
      {Arch::kGfx942,
       {"v_mfma_f32_(32x32x8|16x16x16)_", "v_perm_b32", "buffer_load_dword", "global_load_dword"}},
      {Arch::kGfx950,
       {"v_mfma_f32_(32x32x16|16x16x32)_", "ds_read_b64_tr_b16", "buffer_load_dwordx4 .* lds",
        "global_load_lds_dwordx4"}},
      {Arch::kGfx1250,
       {"v_wmma_f32_16x16x32_", "ds_load_tr16_b128", "tensor_load_to_lds",
        "global_load_async_to_lds_b128"}}}
      .at(arch);
}

TEST(AttentionCode, UsesNoScratch) {
  ForEachKernel([](const sim::CodeObject&, const sim::Kernel& kernel) {
    EXPECT_EQ(kernel.scratch_bytes, 0);
  });
}

// The rare branches lie after the loop, so this is what a block inside the mask runs.
TEST(AttentionCode, UsualStepPaysForNoMaskOptionOrRescaling) {
  ForEachKernel([](const sim::CodeObject& object, const sim::Kernel& kernel) {
    if (kernel.name.starts_with(kMergeKernel) || kernel.name.ends_with("general")) return;
    const Lines loop = inspect::MainLoop(object, kernel);
    const Design design = DesignOf(object.arch);
    const int matrix = Count(loop, design.matrix);
    EXPECT_GT(matrix, 0);
    const bool streams = kernel.name.ends_with("decode");
    EXPECT_GT(Count(loop, streams ? "v_perm_b32" : design.values), 0);
    // Any of these would drain the pipeline.
    EXPECT_EQ(Count(loop, "s_wait_(tensor|async)cnt 0x0"), 0);
    // Other waves hide the waits of these.
    if (streams || kernel.name.starts_with("mla")) return;
    const auto has = [&](const char* word) { return absl::StrContains(kernel.name, word); };
    const std::string copy = has("fp8")     ? "(global|buffer)_load_(dword|b)"
                             : has("paged") ? design.paged_copy
                                            : design.dense_copy;
    EXPECT_GT(Count(loop, copy), 0);
    EXPECT_EQ(Count(loop, "v_(dual_)?cndmask|v_sin"), 0);
    if (!has("cap")) EXPECT_EQ(Count(loop, "v_(pk_|dual_)?mul_f32|v_rcp"), 0);
    // Heads of 256 channels need both register files, but accumulators must stay where they are.
    // An fp8 cache waits in the second, which takes fewer moves than the 128 accumulators would.
    EXPECT_LE(Count(loop, "v_accvgpr"), has("256_fp8") ? 127 : matrix / 8);
    EXPECT_EQ(Count(loop, "s_waitcnt vmcnt\\(0\\)"), 0);
    std::printf("%-28s %4d registers, %4zu instructions, %3d matrix\n", kernel.name.c_str(),
                kernel.vector_registers, loop.size(), matrix);
  });
}

}  // namespace
}  // namespace lockstep::test
