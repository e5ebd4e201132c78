// Rewrites the tables of docs/internals/instruction-coverage.md.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/devices.h"
#include "tools/base/command.h"
#include "tools/base/files.h"
#include "tools/bench/job/job.h"
#include "tools/bench/peers/aiter/checkout.h"
#include "tools/bench/peers/aiter/trials.h"
#include "tools/bench/peers/triton/set.h"
#include "tools/bench/peers/triton/trials.h"
#include "tools/coverage/instructions.h"
#include "tools/coverage/page.h"

namespace lockstep::coverage {
namespace {

constexpr int64_t kMaxPageBytes = 1 << 20;

// Gathers what the kernels of one source execute on one chip.
class Survey {
 public:
  explicit Survey(const Names& shipped) : shipped_(shipped) {}

  // Whether running that code object could add a shipped instruction.
  bool Wants(const Names& contained) const {
    return std::ranges::any_of(contained, [this](const std::string& name) {
      return shipped_.contains(name) && !executed_.contains(name);
    });
  }

  // A run that goes wrong adds nothing.
  void Try(const std::string& file, const std::function<absl::Status()>& run) {
    absl::StatusOr<Names> executed = ExecutedBy(run);
    absl::FPrintF(stderr, "%s: %s\n", file, executed.ok() ? "ok" : executed.status().message());
    if (executed.ok()) executed_.merge(*executed);
  }

  const Names& executed() const { return executed_; }

 private:
  const Names& shipped_;
  Names executed_;
};

absl::StatusOr<Names> SurveyAiter(const bench::AiterCheckout& checkout, Arch arch,
                                  const Names& shipped) {
  Survey survey(shipped);
  for (const bench::AiterFile& file : checkout.List(arch)) {
    const std::vector<bench::Trial> trials = bench::TrialsFor(file);
    if (trials.empty()) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(const std::string image, checkout.ReadImage(file));
    LOCKSTEP_ASSIGN_OR_RETURN(NamesByArch contained, ContainedIn(image));
    for (const bench::Trial& trial : trials) {
      if (!survey.Wants(contained[arch])) break;
      LOCKSTEP_ASSIGN_OR_RETURN(const bench::Contender contender,
                                checkout.Load(file, trial.splits));
      survey.Try(file.path, [&] { return bench::RunInFull(contender, trial.problem).status(); });
    }
  }
  return survey.executed();
}

absl::StatusOr<Names> SurveyTriton(const bench::TritonSet& set, Arch arch, const Names& shipped) {
  Survey survey(shipped);
  for (const bench::TritonKernel& kernel : set.kernels()) {
    if (kernel.arch != arch) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(const std::string image, set.ReadImage(kernel));
    LOCKSTEP_ASSIGN_OR_RETURN(NamesByArch contained, ContainedIn(image));
    LOCKSTEP_ASSIGN_OR_RETURN(const auto trials, bench::TritonTrials(set, kernel));
    for (const bench::TritonTrial& trial : trials) {
      if (!survey.Wants(contained[arch])) break;
      survey.Try(kernel.File(), [&] { return trial.run().status(); });
    }
  }
  return survey.executed();
}

absl::Status Run(const base::Arguments& arguments) {
  const std::string& path = arguments.operands[0];
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string page, base::ReadFile(path, kMaxPageBytes));
  LOCKSTEP_RETURN_IF_ERROR(base::CheckWritable(path));
  LOCKSTEP_ASSIGN_OR_RETURN(const auto aiter,
                            bench::AiterCheckout::Open(arguments.Text("--peers")));
  LOCKSTEP_ASSIGN_OR_RETURN(const auto triton, bench::TritonSet::Open(arguments.Text("--triton")));
  Coverage coverage;
  LOCKSTEP_ASSIGN_OR_RETURN(
      coverage.shipped,
      ContainedBelow(std::filesystem::read_symlink("/proc/self/exe").string() + ".runfiles"));
  for (const auto& [arch, shipped] : coverage.shipped) {
    LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, conformance::UseDevice(arch));
    if (!device->IsSimulated()) {
      return absl::FailedPreconditionError("only the simulator shows which instructions run");
    }
    LOCKSTEP_ASSIGN_OR_RETURN(coverage.by_aiter[arch], SurveyAiter(aiter, arch, shipped));
    LOCKSTEP_ASSIGN_OR_RETURN(coverage.by_triton[arch], SurveyTriton(triton, arch, shipped));
  }
  return base::WriteFile(path, WithTables(page, std::move(coverage)));
}

}  // namespace
}  // namespace lockstep::coverage

int main(int argc, char** argv) {
  return lockstep::base::Main(
      {.name = "coverage",
       .summary = "List which of the shipped instructions outside kernels have executed.",
       .operands = {"PAGE"},
       .flags = {{"--peers", "AITER_CHECKOUT", "Where AITER's prebuilt kernels are.", "", true},
                 {"--triton", "DIRECTORY", "What tools/triton/compile.sh wrote.", "", true}},
       .run = lockstep::coverage::Run},
      std::vector<std::string>(argv + 1, argv + argc));
}
