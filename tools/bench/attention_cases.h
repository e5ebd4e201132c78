#pragma once

#include "tools/bench/bench_case.h"

namespace lockstep::bench {

BenchOperator PrefillCases();
BenchOperator MhaCases();

}  // namespace lockstep::bench
