// The uses of a chip's tables of the gated delta net's kernels, in that chip's namespace.
#pragma once

// The scan's table calls X(name, slice, cycles_per_chunk) for each kernel.
#define LOCKSTEP_GDN_SCAN_ROW(name, slice, cycles) \
  {#name, slice, kGdnScanThreads, GdnScanLdsBytes(slice), cycles},

#define LOCKSTEP_DEFINE_GDN_SCAN_KERNEL(name, slice, cycles)            \
  LOCKSTEP_KERNEL(kGdnScanThreads) name(const gdn::ScanParams params) { \
    GdnScanWorkgroup<slice>(params);                                    \
  }

// The others call X(name, fields of a gdn::Config).
#define LOCKSTEP_GDN_ROW(name, ...) {#name, {__VA_ARGS__}, GdnLdsBytes({__VA_ARGS__})},

#define LOCKSTEP_DEFINE_GDN_KERNEL(name, ...)                                            \
  LOCKSTEP_KERNEL(2 * gdn::kWaves * kWaveSize) name(const gdn::WholeParams /*params*/) { \
    gdn::RunAlongChunks<GdnMma, GdnConfig{__VA_ARGS__}, GdnFeed, kXcds>();               \
  }
