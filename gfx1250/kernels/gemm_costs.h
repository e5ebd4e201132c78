// What the GEMM planner knows of gfx1250's speed. For the host.
#pragma once

#include "common/data_type.h"
#include "common/ops/gemm/config.h"

namespace lockstep::gfx1250 {

inline constexpr GemmCosts kGemmCosts = {.multiply_cycles = 16,
                                         .memory_byte = 0.0136,
                                         .half_line_waste = 0.29,
                                         .reduction = 2700,
                                         .workspace_byte = 0.048,
                                         .tiled = {.cycle = 0.52, .tile = 1000, .element = 0.045},
                                         .streaming = {.cycle = 0.51, .tile = 680, .element = 0.68},
                                         .load_byte = 0.0019,
                                         .load_latency = 430,
                                         .scale_bytes = 28,
                                         .lds_cycles = 53};

constexpr int ConversionCycles(const GemmConfig& config) {
  const bool is_foreign = config.weights == DataType::kF8E4M3Fnuz;
  if (config.weights != config.input) return is_foreign ? 450 : 36;
  return is_foreign ? 130 : 0;
}

}  // namespace lockstep::gfx1250
