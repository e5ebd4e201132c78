// What the GEMM planner knows of gfx950's speed. For the host.
#pragma once

#include "common/data_type.h"
#include "common/ops/gemm/config.h"

namespace lockstep::gfx950 {

inline constexpr GemmCosts kGemmCosts = {.multiply_cycles = 32,
                                         .memory_byte = 0.041,
                                         .half_line_waste = 0.39,
                                         .reduction = 6300,
                                         .workspace_byte = 0.088,
                                         .tiled = {.cycle = 0.54, .tile = 2400, .element = 0.08},
                                         .streaming = {.cycle = 0.8, .tile = 1250, .element = 0.86},
                                         .load_byte = 0.0167,
                                         .load_latency = 570,
                                         .scale_bytes = 28,
                                         .lds_cycles = 34};

constexpr int ConversionCycles(const GemmConfig& config) {
  const bool is_foreign = config.weights == DataType::kF8E4M3Fnuz;
  if (config.weights != config.input) return is_foreign ? 900 : 70;
  return is_foreign ? 260 : 0;
}

}  // namespace lockstep::gfx950
