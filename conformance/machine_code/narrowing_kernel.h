#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/number_formats.h"

namespace lockstep::test {

// Replaces each pair of floats with its f16 pair and its bf16 pair.
// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): one per code object.
LOCKSTEP_KERNEL(64) narrow(Words<8>* pairs) {
  Words<8>& pair = pairs[WorkgroupId() * 64 + ThreadId()];
  const auto floats = BitCast<Vector<float, 2>>(pair);
  pair = Words<8>{NarrowPair<DataType::kF16>(floats[0], floats[1]),
                  NarrowPair<DataType::kBf16>(floats[0], floats[1])};
}

}  // namespace lockstep::test
