#pragma once

#include "tools/bench/bench_case.h"

namespace lockstep::bench {

BenchOperator GdnScanCases();
BenchOperator GdnCases();

}  // namespace lockstep::bench
