#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "conformance/machine_code/copy_kernel.h"
#include "conformance/machine_code/copy_shapes.h"
#include "conformance/machine_code/narrowing_kernel.h"
#include "gfx950/async_copy.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

template <test::CopyShape kShape>
using Direct16 = DirectCopy<CopyPlan{kShape.layout, kShape.threads}>;
template <test::CopyShape kShape>
using Direct4 = DirectCopy<CopyPlan{kShape.layout, kShape.threads, 4}>;
template <test::CopyShape kShape>
using AnyAlignment = test::ThroughRegisters<UnalignedCopy<CopyPlan{kShape.layout, kShape.threads}>>;

LOCKSTEP_COPY_TEST_KERNELS(direct16, Direct16)
LOCKSTEP_COPY_TEST_KERNELS(direct4, Direct4)
LOCKSTEP_COPY_TEST_KERNELS(unaligned, AnyAlignment)
LOCKSTEP_COPY_TEST_KERNEL(whole_lds, Direct16, test::WholeLds(kLdsBytes))

}  // namespace lockstep::gfx950
