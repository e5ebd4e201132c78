#include "tools/bench/copy_cases.h"

#include <array>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "common/status_macros.h"
#include "gfx1250/tile_copy_code.h"
#include "gfx942/tile_copy_code.h"
#include "gfx950/tile_copy_code.h"
#include "lockstep.h"
#include "tools/bench/output_check.h"
#include "tools/bench/random_matrix.h"

namespace lockstep::bench {
namespace {

constexpr std::array kCode = {gfx942::TileCopyCode, gfx950::TileCopyCode, gfx1250::TileCopyCode};

absl::StatusOr<CheckReport> Check(const RandomMatrix& source, const Output& destination,
                                  const CheckOptions& options) {
  constexpr int64_t kNarrowestTile = 256;
  constexpr int64_t kCostOfAByte = 256;
  CheckReport report;
  LOCKSTEP_ASSIGN_OR_RETURN(
      const std::vector<Block> blocks,
      ReadWrittenBlocks(destination, 1, kNarrowestTile, kCostOfAByte, options, report));
  Comparison comparison(report);
  for (const auto& [row, column, bytes] : blocks) {
    for (int64_t i = 0; i < bytes.size(); ++i) {
      LOCKSTEP_RETURN_IF_ERROR(
          comparison.Add(row, column + i, bytes.Get(i), source.Value(row, column + i), 0));
    }
  }
  return report;
}

absl::StatusOr<Job> Prepare(Arch arch, const CopyProblem& p) {
  const auto source =
      std::make_shared<const RandomMatrix>("source", Element::kI8, p.rows, p.source_stride);
  Job job = {.code_object = std::string(kCode.at(static_cast<size_t>(arch))())};
  const Output destination = job.memory.Poisoned(DataType::kI8, p.rows, p.row_bytes);
  const TileCopyArgs args = {.rows = p.rows,
                             .row_bytes = p.row_bytes,
                             .source = job.memory.Upload(*source),
                             .source_stride = p.source_stride,
                             .destination = destination.data,
                             .destination_stride = p.row_bytes};
  LOCKSTEP_RETURN_IF_ERROR(job.memory.status());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryTileCopy(args));
  job.kernel = plan.kernel;
  job.launch = [args] { return TileCopy(args, nullptr); };
  job.check = [source, destination](const CheckOptions& options) {
    return Check(*source, destination, options);
  };
  return job;
}

Contender Library(Arch arch, Numerics /*numerics*/) {
  return {.name = "lockstep", .prepare = [arch](const Problem& problem) {
            return Prepare(arch, std::get<CopyProblem>(problem));
          }};
}

}  // namespace

BenchOperator AsyncCopyCases() {
  // Each moves 1 GiB, the last but one a little less.
  return {.name = "async_copy",
          .cases = {{CopyProblem{1 << 20, 1024, 1024}, true},
                    {CopyProblem{1 << 18, 4096, 6144}, true},
                    {CopyProblem{1 << 18, 4095, 6001}},
                    {CopyProblem{1 << 22, 256, 512}}},
          .library = Library};
}

}  // namespace lockstep::bench
