#include "tools/bench/ops/operators.h"

#include <string_view>
#include <variant>

#include "common/runtime/status_macros.h"
#include "tools/sim/code_object.h"

namespace lockstep::bench {
namespace {

absl::StatusOr<std::string_view> CodeObjectWith(const std::string& kernel,
                                                const conformance::Package& package) {
  for (const std::string_view code : package.code_objects) {
    if (code.find(kernel) == std::string_view::npos) continue;
    LOCKSTEP_ASSIGN_OR_RETURN(const sim::CodeObject object, sim::ParseCodeObject(code));
    if (object.Find(kernel) != nullptr) return code;
  }
  return absl::InternalError("none of the package's code objects has " + kernel);
}

}  // namespace

Contender BenchOperator::Library(Arch arch, Numerics numerics) const {
  return {.name = "lockstep",
          .prepare = [=, prepare = prepare](Problem problem) -> absl::StatusOr<Job> {
            const conformance::Package& package = conformance::LinkedPackages().at(arch);
            std::visit([&](auto& each) { each.numerics = numerics; }, problem);
            LOCKSTEP_ASSIGN_OR_RETURN(Job job, prepare(package, problem));
            LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
            LOCKSTEP_ASSIGN_OR_RETURN(job.code_object, CodeObjectWith(job.kernel, package));
            return job;
          }};
}

}  // namespace lockstep::bench
