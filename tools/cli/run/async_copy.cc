#include <cstdint>

#include "conformance/async_copy/problem.h"
#include "lockstep.h"
#include "tools/cli/run/operators.h"
#include "tools/cli/run/reader.h"

namespace lockstep::cli {
namespace {

struct Range {
  int64_t first;
  int64_t count;
};

Range RangeOf(Reader& in, const char* first_name, const char* count_name, int64_t extent) {
  const int64_t first = in.Integer(first_name, 0);
  const bool fits = first >= 0 && first <= extent;
  in.Require(fits, first_name, " = ", first, " is not from 0 to ", extent);
  const int64_t most = fits ? extent - first : 0;
  const int64_t count = in.Integer(count_name, most);
  in.Require(count >= 0 && count <= most, count_name, " = ", count, " is not from 0 to ", most);
  return {first, count};
}

}  // namespace

absl::StatusOr<CallResult> RunAsyncCopy(Reader& in, Numerics numerics) {
  const HostTensor x = in.Tensor("x", {kAny, kAny});
  in.Require(x.type() != DataType::kF4E2M1x2, "x must have elements of whole bytes");
  const Range rows = RangeOf(in, "first_row", "rows", x.shape()[0]);
  const Range columns = RangeOf(in, "first_column", "columns", x.shape()[1]);
  in.RequireOutput("y", x.type(), {rows.count, columns.count});
  LOCKSTEP_RETURN_IF_ERROR(in.CallVerdict());

  conformance::CopyProblem p = {.numerics = numerics};
  Operands operands;
  if (rows.count > 0 && columns.count > 0) {
    const int size = SizeOf(x.type());
    p.rows = rows.count;
    p.row_bytes = columns.count * size;
    p.source.gap = x.shape()[1] * size - p.row_bytes;
    p.first_byte = rows.first * p.SourceStride() + columns.first * size;
    Upload(p, x, operands);
  } else {
    Upload(p, {x.type(), {0, 0}}, operands);
  }
  LOCKSTEP_RETURN_IF_ERROR(operands.status());
  const TileCopyArgs args = ArgsOf(p, operands.views());
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryTileCopy(args));
  LOCKSTEP_RETURN_IF_ERROR(TileCopy(args, nullptr));
  return in.Results(operands, plan, "destination");
}

}  // namespace lockstep::cli
