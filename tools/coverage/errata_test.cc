#include "tools/coverage/errata.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <regex>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/runtime/device.h"
#include "common/runtime/kernel_entry.h"
#include "common/runtime/module.h"
#include "tools/base/files.h"
#include "tools/sim/checks/tensor_load.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/tests/assembler.h"

namespace lockstep::coverage {
namespace {

using ::testing::HasSubstr;

TEST(Errata, NoShippedKernelHasAForbiddenForm) {
  std::set<Arch> archs;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(".")) {
    if (entry.path().extension() != ".hsaco") continue;
    const std::string file = base::ReadFile(entry.path(), sim::kMaxCodeObjectBytes).value();
    const sim::CodeObject object = sim::ParseCodeObject(file).value();
    for (const sim::Kernel& kernel : object.kernels) {
      SCOPED_TRACE(entry.path().string() + ", " + kernel.name);
      archs.insert(object.arch);
      EXPECT_TRUE(KernelCode(file, kernel.name) == object.CodeOf(kernel));
      const KernelUnderTest subject = {object, kernel};
      std::set<decltype(ForbiddenForm::find)> done;  // Several forms are found by one walk.
      for (const ForbiddenForm& form : ForbiddenForms()) {
        if (std::ranges::count(form.archs, object.arch) == 0) continue;
        if (done.insert(form.find).second) EXPECT_EQ(form.find(subject), "") << form.name;
      }
    }
  }
  EXPECT_EQ(archs.size(), kArchs.size());
}

// `side` is "$1" for the fault and "$2" for its remedy.
std::string FindInExample(const ForbiddenForm& form, Arch arch, const char* side) {
  const std::string assembly =
      std::regex_replace(std::string(form.example), std::regex(R"(\{(.*?)=>(.*?)\})"), side);
  const sim::CodeObject object = sim::ParseCodeObject(sim::AssembleKernel(arch, assembly)).value();
  return form.find({object, object.kernels.at(0)});
}

TEST(Errata, EachFormIsFoundWherePlantedAndNotInItsRemedy) {
  for (const ForbiddenForm& form : ForbiddenForms()) {
    for (const Arch arch : form.archs) {
      SCOPED_TRACE(std::string(form.name) + " on " + std::string(ArchName(arch)));
      EXPECT_NE(FindInExample(form, arch, "$1"), "");
      EXPECT_EQ(FindInExample(form, arch, "$2"), "");
    }
  }
}

TEST(Errata, ThePageHasTheSameForms) {
  const std::string page = base::ReadFile("docs/internals/errata.md", 1 << 20).value();
  const std::regex row(R"(\n\| `(\w+)` \|)");
  const std::vector<std::string> listed(
      std::sregex_token_iterator(page.begin(), page.end(), row, 1), {});
  std::vector<std::string> names;
  for (const ForbiddenForm& form : ForbiddenForms()) names.emplace_back(form.name);
  EXPECT_EQ(listed, names);
}

absl::Status CheckEntryOf(const Device& device, const std::string& assembly) {
  return CheckKernelEntry(device, sim::AssembleKernel(*device.arch, assembly), "Snippet");
}

TEST(Errata, ARealGfx1250TakesOnlyKernelsWithTheEntryWorkaround) {
  const Device real = {.name = "AMD Instinct MI455X", .arch = Arch::kGfx1250};
  const std::string zero = "s_mov_b64 s[64:65], 0; v_nop;";
  const std::string mode = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 25, 1), 1;";
  const std::string prefetch = "global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE;";
  for (const std::string& entry :
       {std::string("global_wb; v_nop"), zero + prefetch, absl::StrCat(mode, zero, prefetch),
        absl::StrCat(zero, mode, prefetch),
        std::string("global_prefetch_b8 v0, s[0:1] scope:SCOPE_SE; v_nop")}) {
    EXPECT_EQ(CheckEntryOf(real, entry), absl::OkStatus()) << entry;
  }
  for (const std::string& entry :
       {mode, zero, prefetch, std::string("global_wb"), std::string("s_nop 0; global_wb; v_nop"),
        std::string("global_prefetch_b8 v[0:1], off scope:SCOPE_SE; v_nop")}) {
    EXPECT_THAT(CheckEntryOf(real, entry).ToString(), HasSubstr("Snippet does not start with"))
        << entry;
  }
  const std::string file = sim::AssembleKernel(Arch::kGfx1250, "global_wb; v_nop");
  EXPECT_FALSE(CheckKernelEntry(real, file, "Snip").ok());
  EXPECT_FALSE(CheckKernelEntry(real, file.substr(0, 100), "Snippet").ok());
  EXPECT_TRUE(CheckEntryOf(*FindDevice(Arch::kGfx1250).value(), mode).ok());
  EXPECT_TRUE(CheckEntryOf({.name = "AMD Instinct MI355X", .arch = Arch::kGfx950}, "").ok());
}

// Each of four waves makes three copies from an empty tensor, with at most `in_flight` at a time.
std::string RunCopies(int rows, int row_bytes, int in_flight, uint32_t lds_kib) {
  const std::string file = sim::AssembleKernel(
      Arch::kGfx1250,
      absl::StrCat(".irp r, 21, 22, 24, 25, 26, 29, 30, 31; s_mov_b32 s\\r, 0; .endr;",
                   "s_mov_b32 s20, 1; s_mov_b32 s23, 0x80000000; s_mov_b32 s27, ", row_bytes << 16,
                   "; s_mov_b32 s28, ", rows, "; .rept 3; s_wait_tensorcnt ", in_flight - 1,
                   "; tensor_load_to_lds s[20:23], s[24:31]; .endr; s_wait_tensorcnt 0"),
      {.lds_bytes = lds_kib << 10});
  const Device& device = *FindDevice(Arch::kGfx1250).value();
  EXPECT_EQ(hipSetDevice(device.ordinal), hipSuccess);
  const sim::ScopedLauncher launcher(sim::RunGridWithinTensorLoad);
  Module module(file);
  absl::Status status = module.Run(device, {.kernel = "Snippet", .workgroups = 1, .threads = 128},
                                   std::array<void*, 2>{}, nullptr);
  status.Update(HipStatus(hipDeviceSynchronize(), "running"));
  return status.ToString();
}

TEST(Errata, TensorDmaIsHeldBelowTheReportedDeadlock) {
  EXPECT_EQ(RunCopies(127, 256, 1, 320), "OK");
  EXPECT_THAT(RunCopies(128, 256, 1, 320), HasSubstr("can have 256 tensor DMA requests"));
  // Short rows, long rows, copies in flight, and workgroups that fit beside it all count.
  EXPECT_THAT(RunCopies(128, 16, 1, 320), HasSubstr("can have 256"));
  EXPECT_THAT(RunCopies(64, 260, 1, 320), HasSubstr("can have 256"));
  EXPECT_THAT(RunCopies(64, 256, 2, 320), HasSubstr("can have 256"));
  EXPECT_THAT(RunCopies(64, 256, 1, 160), HasSubstr("can have 128"));
  EXPECT_EQ(RunCopies(64, 256, 1, 161), "OK");
}

}  // namespace
}  // namespace lockstep::coverage
