#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/layout.h"
#include "common/testing/copy_kernel.h"
#include "common/testing/copy_shapes.h"
#include "common/testing/narrowing_kernel.h"
#include "gfx942/async_copy.h"
#include "gfx942/chip.h"
#include "gfx942/isa.h"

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
