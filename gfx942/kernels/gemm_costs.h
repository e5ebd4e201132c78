// What the GEMM planner knows of gfx942's speed. For the host.
#pragma once

#include "common/data_type.h"
#include "common/ops/gemm/config.h"

namespace lockstep::gfx942 {

inline constexpr GemmCosts kGemmCosts = {.multiply_cycles = 64,
                                         .memory_byte = 0.078,
                                         .half_line_waste = 0.12,
                                         .reduction = 5900,
                                         .workspace_byte = 0.155,
                                         .tiled = {.cycle = 0.66, .tile = 300, .element = 0.23},
                                         .streaming = {.cycle = 0.87, .tile = 370, .element = 0.93},
                                         .load_byte = 0.0166,
                                         .load_latency = 320,
                                         .scale_bytes = 64,
                                         .lds_cycles = 39};

constexpr int ConversionCycles(const GemmConfig& config) {
  const bool is_foreign = config.weights == DataType::kF8E4M3;
  if (config.weights == DataType::kF4E2M1x2) return config.input == config.weights ? 520 : 260;
  if (config.scaling == StepScaling::kMx) return 400;
  if (config.weights != config.input) return is_foreign ? 900 : 130;
  return is_foreign ? 230 : 0;
}

}  // namespace lockstep::gfx942
