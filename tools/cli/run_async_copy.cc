#include <cstdint>

#include "common/status_macros.h"
#include "conformance/tensor.h"
#include "lockstep.h"
#include "tools/cli/operands.h"
#include "tools/cli/run_operators.h"

namespace lockstep::cli {
namespace {

struct Range {
  int64_t first;
  int64_t count;
};

Range RangeOf(Operands& in, const char* first_name, const char* count_name, int64_t extent) {
  const int64_t first = in.Integer(first_name, 0);
  in.Require(first >= 0 && first <= extent, first_name, " = ", first, " is not from 0 to ", extent);
  if (!in.status().ok()) return {0, 0};
  const int64_t count = in.Integer(count_name, extent - first);
  in.Require(count >= 0 && count <= extent - first, count_name, " = ", count, " is not from 0 to ",
             extent - first);
  return {first, count};
}

}  // namespace

absl::StatusOr<CallResult> RunAsyncCopy(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(
      call.AcceptOnly({"x"}, {"first_row", "rows", "first_column", "columns"}));
  Operands in(call);
  const conformance::HostTensor& x = in.Host("x", {kAny, kAny});
  in.Require(x.type() != DataType::kF4E2M1x2, "x must have elements of whole bytes");
  const Range rows = RangeOf(in, "first_row", "rows", x.shape()[0]);
  const Range columns = RangeOf(in, "first_column", "columns", x.shape()[1]);
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  TileCopyArgs args = {.destination = in.Output("y", x.type(), {rows.count, columns.count}),
                       .numerics = numerics};
  const char* const data = in.Upload<char>(x);
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  if (args.destination != nullptr) {
    const int size = SizeOf(x.type());
    args.rows = rows.count;
    args.row_bytes = args.destination_stride = columns.count * size;
    args.source_stride = x.shape()[1] * size;
    args.source = data + rows.first * args.source_stride + columns.first * size;
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, QueryTileCopy(args));
  LOCKSTEP_RETURN_IF_ERROR(TileCopy(args, nullptr));
  return in.Finish(plan);
}

}  // namespace lockstep::cli
