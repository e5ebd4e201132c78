// The tiles and costs of reproducible GEMM on gfx950.
#pragma once

#include "common/ops/gemm/reproducible/config.h"
#include "gfx950/kernels/chip.h"

namespace lockstep::gfx950 {

// With fewer rows, the tiled kernel would need more than a compute unit can have in flight.
inline constexpr reproducible::gemm::ChipConfig kReproducibleGemm = {.wave_size = kWaveSize,
                                                                     .has_maximum = true,
                                                                     .decode = {16, 128, 8},
                                                                     .stream = {64, 128, 8},
                                                                     .direct = {64, 256, 8},
                                                                     .tiled = {128, 256, 8},
                                                                     .slice_cycles = 1400,
                                                                     .product_cycles = 240,
                                                                     .bytes_per_cycle = 13};

}  // namespace lockstep::gfx950
