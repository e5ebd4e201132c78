// The two uses of a chip's table of the gated delta net's kernels, in that chip's namespace. The
// table calls X(name, variant, slice, cycles_per_chunk) for each kernel gdn_<name>.
#pragma once

#define LOCKSTEP_GDN_TABLE_ROW(name, variant, slice, cycles)   \
  {"gdn_" #name, gdn::Variant::k##variant,                     \
   slice,        kGdnThreads,                                  \
   kWaveSize,    GdnLdsBytes(gdn::Variant::k##variant, slice), \
   cycles,       kGdnContention},

#define LOCKSTEP_DEFINE_GDN_KERNEL(name, variant, slice, cycles)               \
  LOCKSTEP_KERNEL(kGdnThreads) gdn_##name(const gdn::variant##Params params) { \
    Gdn##variant##Workgroup<slice>(params);                                    \
  }
