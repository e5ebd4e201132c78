// The kernels that run token by token, for host and device. They are the same on every chip.
#pragma once

#include "common/device/reproducible/config.h"

// Each calls X(name, key_dim, slice). All slices have the same arithmetic.
#define LOCKSTEP_GDN_TOKEN_KERNELS(X)     \
  X(gdn_decode_64, 64, 64)                \
  X(gdn_decode_128, 128, 64)              \
  X(gdn_decode_256, 256, 64)              \
  X(reproducible_gdn_64, 64, 32)          \
  X(reproducible_gdn_128, 128, 32)        \
  X(reproducible_gdn_128_narrow, 128, 16) \
  X(reproducible_gdn_256, 256, 32)

#define LOCKSTEP_GDN_TOKEN_SCAN_KERNELS(X) \
  X(reproducible_gdn_scan_64, 64, 32)      \
  X(reproducible_gdn_scan_128, 128, 32)    \
  X(reproducible_gdn_scan_128_narrow, 128, 16)

namespace lockstep::reproducible {

// The value channels of a workgroup. Decodes move the state in wider pieces, and do what all
// channels share less often. The narrow slice is for prompts that would leave half of the chip
// idle.
inline constexpr int kGdnNarrowSlice = kSide;
inline constexpr int kGdnSlice = 2 * kSide;
inline constexpr int kGdnDecodeSlice = 4 * kSide;

struct GdnKernel {
  const char* name;
  int key_dim;
  int slice;
};

#define LOCKSTEP_GDN_TOKEN_ROW(name, key_dim, slice) {#name, key_dim, slice},
inline constexpr GdnKernel kGdnKernels[] = {LOCKSTEP_GDN_TOKEN_KERNELS(LOCKSTEP_GDN_TOKEN_ROW)};
inline constexpr GdnKernel kGdnScanKernels[] = {
    LOCKSTEP_GDN_TOKEN_SCAN_KERNELS(LOCKSTEP_GDN_TOKEN_ROW)};

}  // namespace lockstep::reproducible
