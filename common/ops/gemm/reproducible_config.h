// What the host and this operator's reproducible kernels agree on. They are the same on every chip.
#pragma once

#include "common/device/reproducible/config.h"

namespace lockstep::reproducible {

struct GemmTile {
  const char* kernel;
  int m;
  int n;
  int depth;            // Of one step.
  int percent_of_peak;  // Roughly. It only ranks the tiles.
};
inline constexpr GemmTile kGemmTiles[] = {{"reproducible_gemm_256x128", 256, 128, 16, 80},
                                          {"reproducible_gemm_64x64", 64, 64, 32, 40}};

// Gives every NaN of an integer GEMM's float output the same bits. It takes AnyGemmParams.
inline constexpr const char* kOneNanKernel = "reproducible_gemm_one_nan";

}  // namespace lockstep::reproducible
