// The tiles and costs of reproducible GEMM on gfx1250.
#pragma once

#include "common/ops/gemm/reproducible/config.h"
#include "gfx1250/kernels/chip.h"

namespace lockstep::gfx1250 {

// Registers limit the rows.
inline constexpr reproducible::gemm::ChipConfig kReproducibleGemm = {.wave_size = kWaveSize,
                                                                     .has_maximum = true,
                                                                     .decode = {16, 128, 16},
                                                                     .stream = {64, 128, 8},
                                                                     .direct = {64, 256, 8},
                                                                     .tiled = {64, 256, 8},
                                                                     .slice_cycles = 600,
                                                                     .product_cycles = 220,
                                                                     .bytes_per_cycle = 45};

}  // namespace lockstep::gfx1250
