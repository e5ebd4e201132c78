#include <memory>
#include <variant>
#include <vector>

#include "common/runtime/status_macros.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/job/random_matrix.h"
#include "tools/bench/ops/operators.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;

absl::StatusOr<CheckReport> Check(const HostTensor& source, const Output& destination,
                                  const CheckOptions& options) {
  constexpr int64_t kNarrowestTile = 256;
  constexpr int64_t kCostOfAByte = 256;
  CheckReport report;
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::vector<Block> blocks,
      ReadWrittenBlocks(destination, 1, kNarrowestTile, kCostOfAByte, options, report));
  Comparison comparison(report);
  for (const auto& [row, column, bytes] : blocks) {
    const int64_t first = row * source.shape()[1] + column;
    for (int64_t i = 0; i < bytes.size(); ++i) {
      LOCKSTEP_RETURN_IF_ERROR(
          comparison.Add(row, column + i, bytes.Get(i), source.Get(first + i), 0));
    }
  }
  return report;
}

absl::StatusOr<Job> Prepare(const conformance::Package& package, const Problem& problem) {
  const auto& p = std::get<CopyProblem>(problem);
  const auto source = std::make_shared<const HostTensor>(
      RandomMatrix("source", DataType::kI8, p.rows, p.SourceStride()));
  Job job;
  Upload(p, *source, job.operands);
  LOCKSTEP_RETURN_IF_ERROR(job.operands.status());
  const TileCopyArgs args = ArgsOf(p, job.operands.views());
  const Output destination = Output::Of(job.operands.views()["destination"], p.row_bytes);
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, package.query_tile_copy(args));
  job.kernel = plan.kernel;
  job.launch = [&package, args] { return package.tile_copy(args, nullptr); };
  job.check = [source, destination](const CheckOptions& options) {
    return Check(*source, destination, options);
  };
  return job;
}

// Each moves 1 GiB, the last but one a little less.
std::vector<BenchCase> Cases(Arch /*arch*/) {
  const auto copy = [](int64_t rows, int64_t row_bytes, int64_t stride) {
    return CopyProblem{rows, row_bytes, {.gap = stride - row_bytes}};
  };
  return {{copy(1 << 20, 1024, 1024), true},
          {copy(1 << 18, 4096, 6144), true},
          {copy(1 << 18, 4095, 6001)},
          {copy(1 << 22, 256, 512)}};
}

}  // namespace

BenchOperator AsyncCopyCases() { return {"async_copy", Cases, Prepare}; }

}  // namespace lockstep::bench
