#include "conformance/async_copy/problem.h"

#include "absl/strings/str_cat.h"

namespace lockstep::conformance {

std::string CopyProblem::Describe() const {
  return absl::StrCat(rows, " rows of ", row_bytes, " bytes, strides ", SourceStride(), " and ",
                      row_bytes + destination.gap);
}

void Upload(const CopyProblem& problem, const HostTensor& source, Operands& operands) {
  const int size = SizeOf(source.type());
  const auto placement = [&](const CopyPlace& place) {
    return Placement{
        {(problem.row_bytes + place.gap) / size, 1}, place.offset, place.straddles_4gib};
  };
  operands.Input("source", source, placement(problem.source));
  operands.Output("destination", source.type(), {problem.rows, problem.row_bytes / size},
                  placement(problem.destination));
}

TileCopyArgs ArgsOf(const CopyProblem& problem, const Views& at) {
  const auto stride = [&](const char* name) { return at[name].stride(-2) * SizeOf(at[name].type); };
  return {.rows = problem.rows,
          .row_bytes = problem.row_bytes,
          .source = at["source"].As<char>() + problem.first_byte,
          .source_stride = stride("source"),
          .destination = at["destination"].data,
          .destination_stride = stride("destination"),
          .numerics = problem.numerics};
}

}  // namespace lockstep::conformance
