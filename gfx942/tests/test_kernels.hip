#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "conformance/machine_code/copy_kernel.h"
#include "conformance/machine_code/copy_shapes.h"
#include "conformance/machine_code/narrowing_kernel.h"
#include "gfx942/async_copy.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

template <test::CopyShape kShape>
using Staged = test::ThroughRegisters<StagedCopy<CopyPlan{kShape.layout, kShape.threads}>>;
template <test::CopyShape kShape>
using AnyAlignment =
    test::ThroughRegisters<StagedCopy<CopyPlan{kShape.layout, kShape.threads}, Alignment::kAny>>;
template <test::CopyShape kShape>
using Direct = DirectCopy<CopyPlan{kShape.layout, kShape.threads, 4}>;
template <test::CopyShape kShape>
using Transposing = test::ThroughRegisters<TransposingCopy<TransposePlan::Of(
    kShape.layout, kShape.threads, kShape.transposed_element_bytes)>>;

LOCKSTEP_COPY_TEST_KERNELS(staged, Staged)
LOCKSTEP_COPY_TEST_KERNELS(unaligned, AnyAlignment)
LOCKSTEP_COPY_TEST_KERNELS(direct, Direct)
LOCKSTEP_COPY_TEST_KERNEL(transposing, Transposing, test::kTransposing)
LOCKSTEP_COPY_TEST_KERNEL(whole_lds, Direct, test::WholeLds(kLdsBytes))

}  // namespace lockstep::gfx942
