// What the host and this operator's reproducible kernels agree on. They are the same on every chip.
#pragma once

#include "common/device/reproducible/config.h"
#include "common/ops/gdn/config.h"

namespace lockstep::reproducible {

// The value channels of a workgroup.
inline constexpr int kGdnSlice = 2 * kSide;
// By gdn::Variant, then by the key dimension: 64 and 128.
inline constexpr gdn::Kernel kGdnKernels[2][2] = {
    {{"reproducible_gdn_scan_64", gdn::Variant::kScan, kGdnSlice, kThreads},
     {"reproducible_gdn_scan_128", gdn::Variant::kScan, kGdnSlice, kThreads}},
    {{"reproducible_gdn_64", gdn::Variant::kFused, kGdnSlice, kThreads},
     {"reproducible_gdn_128", gdn::Variant::kFused, kGdnSlice, kThreads}}};

}  // namespace lockstep::reproducible
