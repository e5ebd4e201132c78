// The tiles and costs of reproducible GEMM on gfx942.
#pragma once

#include "common/ops/gemm/reproducible/config.h"
#include "gfx942/kernels/chip.h"

namespace lockstep::gfx942 {

// LDS limits every tile.
inline constexpr reproducible::gemm::ChipConfig kReproducibleGemm = {.wave_size = kWaveSize,
                                                                     .decode = {16, 128, 8},
                                                                     .stream = {32, 96, 8},
                                                                     .direct = {64, 256, 8},
                                                                     .tiled = {64, 256, 8},
                                                                     .slice_cycles = 1400,
                                                                     .product_cycles = 400,
                                                                     .bytes_per_cycle = 9};

}  // namespace lockstep::gfx942
