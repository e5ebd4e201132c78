// Tells tools/triton/compile.sh which calls to compile peers for, so that the bench's cases and the
// format of a list of calls are known in one place only.
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/runtime/arch.h"
#include "common/runtime/status_macros.h"
#include "tools/base/command.h"
#include "tools/base/files.h"
#include "tools/base/printable.h"
#include "tools/bench/calls/call_list.h"
#include "tools/bench/ops/operators.h"
#include "tools/bench/peers/triton/call.h"

namespace lockstep::bench {
namespace {

void Print(const Problem& problem, Arch arch) {
  if (const std::optional<std::string> call = TritonCall(problem, arch))
    absl::PrintF("%s\n", *call);
}

void PrintCases(Arch arch, bool all) {
  for (const BenchOperator& op : Operators()) {
    for (const BenchCase& bench_case : op.cases(arch)) {
      if (!bench_case.is_default && !all) continue;
      Print(bench_case.problem, arch);
      if (bench_case.peer_problem) Print(*bench_case.peer_problem, arch);
    }
  }
}

absl::Status PrintFile(const std::string& path, Arch arch) {
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(path, kMaxCallListBytes));
  const absl::StatusOr<std::vector<Call>> calls = ParseCallList(text, arch);
  LOCKSTEP_RETURN_IF_ERROR(Within(base::PrintableLine(path), calls.status()));
  for (const Call& call : *calls) {
    if (call.refusal.empty()) Print(call.problem, arch);
  }
  return absl::OkStatus();
}

absl::Status Run(const base::Arguments& arguments) {
  for (const Arch arch : kArchs) {
    PrintCases(arch, arguments.Has("--all"));
    for (const std::string& path : arguments.operands)
      LOCKSTEP_RETURN_IF_ERROR(PrintFile(path, arch));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep::bench

int main(int argc, char** argv) {
  return lockstep::base::Main(
      {.name = "list_calls",
       .summary = "Print the bench's cases and the calls of these files, one line for each chip.",
       .operands = {"[CALLS...]"},
       .flags = {{"--all", "", "Add the shapes of real models to the default cases."}},
       .run = lockstep::bench::Run},
      std::vector<std::string>(argv + 1, argv + argc));
}
