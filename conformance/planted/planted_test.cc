// Shows that the suite fails on a faulty kernel. bugs.bzl has the bugs. The cases and the host code
// are the usual ones: only the machine code that the simulator runs for one kernel is replaced.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <array>
#include <string>
#include <tuple>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/runtime/arch.h"
#include "conformance/runner/run.h"
#include "conformance/support/devices.h"
#include "conformance/support/package.h"
#include "tools/base/files.h"
#include "tools/sim/code_object.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/launch.h"

namespace lockstep::conformance {
namespace {

struct Target {
  const char* kernel;  // As bugs.bzl calls it.
  const char* op;
  const char* label;
  const char* name;
};

constexpr std::array<Target, 5> kTargets = {{
    {"gemm", "gemm", "short", "tiles/bf16_nt"},
    {"stream", "gemm", "longest", "longest/k"},
    {"attention", "prefill", "short", "tiles/bf16_64"},
    {"attention", "prefill", "longest", "longest/keys"},
    {"gdn", "gdn", "short", "resume/at_a_chunk"},
}};

struct Bug {
  const char* name;
  // Wrong values would fail on a GPU too. For a race, the simulator must name the broken rule.
  const char* symptom;
};

constexpr const char* kWrongValues = "elements are wrong|RMS error of";
constexpr const char* kRace = "LDS race|missing wait|read of unwritten LDS";
constexpr std::array<Bug, 7> kBugs = {{
    {"no_bug", "^$"},
    {"dropped_wait", kRace},
    {"dropped_barrier", kRace},
    {"mask_off_by_one", kWrongValues},
    {"swapped_lane_map", kWrongValues},
    {"truncating_conversion", kWrongValues},
    {"lost_tail", kWrongValues},
}};

// While it lives, the one kernel of a code object runs in place of its namesake.
class Impostor {
 public:
  explicit Impostor(const std::string& path)
      : file_(base::ReadFile(path, sim::kMaxCodeObjectBytes).value()),
        object_(sim::ParseCodeObject(file_).value()),
        program_(object_, object_.kernels.at(0)),
        launcher_([this](const sim::Dispatch& dispatch) { return Launch(dispatch); }) {
    // The code may read constants that lie beside it.
    hipModule_t module = nullptr;
    EXPECT_EQ(hipModuleLoadData(&module, file_.data()), hipSuccess);
    address_ = (*sim::LockedRuntime()->modules.Find(module))->address;
  }

  const std::string& name() const { return object_.kernels[0].name; }
  bool has_run() const { return has_run_; }

 private:
  absl::Status Launch(sim::Dispatch dispatch) {
    if (dispatch.kernel->name == name()) {
      has_run_ = true;
      dispatch.kernel = object_.kernels.data();
      dispatch.program = &program_;
      dispatch.code_address = address_ + dispatch.kernel->code_offset;
    }
    return sim::RunGrid(dispatch);
  }

  std::string file_;
  sim::CodeObject object_;
  sim::Program program_;
  sim::ScopedLauncher launcher_;
  uint64_t address_ = 0;
  bool has_run_ = false;
};

using Setting = std::tuple<Arch, Target, Bug>;

class PlantedBug : public testing::TestWithParam<Setting> {};

TEST_P(PlantedBug, DecidesTheVerdict) {
  const auto& [arch, target, bug] = GetParam();
  ASSERT_TRUE(UseDevice(arch).ok());
  Impostor impostor(absl::StrFormat("conformance/planted/%s_%s_%s.hsaco", ArchName(arch),
                                    target.kernel, bug.name));
  const Report report =
      RunSuite({.op = target.op, .name = target.name}, {LinkedPackages().at(arch)}).value();
  const Row& row = report.rows.at(0);
  ASSERT_TRUE(impostor.has_run()) << target.name << " did not launch " << impostor.name()
                                  << ". Give bugs.bzl one of these: "
                                  << absl::StrJoin(row.findings.kernels, ", ");
  absl::PrintF("%s\n", row.failure);
  EXPECT_THAT(row.failure, testing::ContainsRegex(bug.symptom));
  EXPECT_EQ(row.findings.accuracy.error_map.has_value(), bug.symptom == kWrongValues);
}

std::string NameOf(const testing::TestParamInfo<Setting>& info) {
  const auto& [arch, target, bug] = info.param;
  return absl::StrFormat("%s_%s_%s_%s", ArchName(arch), target.op, target.label, bug.name);
}

INSTANTIATE_TEST_SUITE_P(Each, PlantedBug,
                         testing::Combine(testing::ValuesIn(kArchs), testing::ValuesIn(kTargets),
                                          testing::ValuesIn(kBugs)),
                         NameOf);

INSTANTIATE_TEST_SUITE_P(
    PingPong, PlantedBug,
    testing::Combine(testing::Values(Arch::kGfx950),
                     testing::Values(Target{"pingpong", "prefill", "pingpong", "tiles/bf16_128"}),
                     testing::Values(kBugs[0], Bug{"dropped_wait", kRace},
                                     Bug{"dropped_lds_wait", kRace}, Bug{"dropped_barrier", kRace},
                                     Bug{"stale_slot", kRace}, Bug{"lost_row_sum", kWrongValues},
                                     Bug{"swapped_blocks", kWrongValues})),
    NameOf);

INSTANTIATE_TEST_SUITE_P(
    ReproducibleAttention, PlantedBug,
    testing::Combine(testing::ValuesIn(kArchs),
                     testing::Values(Target{"reproducible_decode", "prefill", "reproducible",
                                            "reproducible/decodes"}),
                     testing::Values(kBugs[0], Bug{"other_tree", "lse.* elements are wrong"})),
    NameOf);
// The first bug keeps every error bound, and only changes the last bits.
INSTANTIATE_TEST_SUITE_P(SameBits, PlantedBug,
                         testing::Combine(testing::ValuesIn(kArchs),
                                          testing::Values(Target{"reproducible_gemm", "gemm",
                                                                 "long", "reproducible/long"}),
                                          testing::Values(kBugs[0],
                                                          Bug{"other_order", kWrongValues})),
                         NameOf);
INSTANTIATE_TEST_SUITE_P(WideRange, PlantedBug,
                         testing::Combine(testing::ValuesIn(kArchs),
                                          testing::Values(Target{
                                              "reproducible_gemm", "gemm", "huge",
                                              "reproducible/huge_meets_zero_bf16"}),
                                          testing::Values(Bug{"no_margin", kWrongValues})),
                         NameOf);

// Only the cases that were written for them reach these two.
INSTANTIATE_TEST_SUITE_P(
    RepeatedKeys, PlantedBug,
    testing::Combine(testing::ValuesIn(kArchs),
                     testing::Values(Target{"gdn", "gdn", "repeated", "keys/repeated_then_read"}),
                     testing::Values(kBugs[0], Bug{"lost_low_part", "of the recurrence's RMS"})),
    NameOf);
INSTANTIATE_TEST_SUITE_P(
    Overwrite, PlantedBug,
    testing::Combine(testing::ValuesIn(kArchs),
                     testing::Values(Target{"gdn", "gdn", "overwrite", "overwrite/after_a_run"}),
                     testing::Values(kBugs[0], Bug{"state_overlooked", "of the recurrence's RMS"})),
    NameOf);
INSTANTIATE_TEST_SUITE_P(
    LaterNan, PlantedBug,
    testing::Combine(testing::ValuesIn(kArchs),
                     testing::Values(Target{"gdn", "gdn", "nan", "nan/spares_earlier_tokens"}),
                     testing::Values(kBugs[0], Bug{"unshielded", "reaches token (64|80)"})),
    NameOf);

}  // namespace
}  // namespace lockstep::conformance
