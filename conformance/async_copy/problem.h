// One tile copy, as the suite, `lockstep bench` and `lockstep run` describe it, and how its
// operands lie on the device.
#pragma once

#include <cstdint>
#include <string>

#include "common/tile_copy.h"
#include "conformance/support/operands.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

struct CopyPlace {
  int64_t gap = 0;     // Bytes between rows.
  int64_t offset = 0;  // Elements before the first.
  bool straddles_4gib = false;
};

struct CopyProblem {
  int64_t rows = 0;
  int64_t row_bytes = 0;
  CopyPlace source;
  CopyPlace destination;
  int64_t first_byte = 0;  // Of the rectangle, in a larger source.
  Numerics numerics = Numerics::kFast;

  int64_t SourceStride() const { return row_bytes + source.gap; }
  std::string Describe() const;
};

// `source` is a matrix of any type, whose rows may fill the gaps too. The operands are "source" and
// "destination".
void Upload(const CopyProblem& problem, const HostTensor& source, Operands& operands);
TileCopyArgs ArgsOf(const CopyProblem& problem, const Views& at);

}  // namespace lockstep::conformance
