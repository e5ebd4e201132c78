#pragma once

#include "tools/bench/bench_case.h"

namespace lockstep::bench {

BenchOperator AsyncCopyCases();

}  // namespace lockstep::bench
