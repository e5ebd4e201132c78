#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "conformance/machine_code/copy_kernel.h"
#include "conformance/machine_code/copy_shapes.h"
#include "conformance/machine_code/narrowing_kernel.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {
namespace {

template <test::CopyShape kShape>
using Lane16 = LaneCopy<CopyPlan{kShape.layout, kShape.threads}>;
template <test::CopyShape kShape>
using Lane4 = LaneCopy<CopyPlan{kShape.layout, kShape.threads, 4}>;

// The second wave copies for all.
template <test::CopyShape kShape>
struct Tensor {
  static LOCKSTEP_DEVICE void Issue(const GlobalView& view, LdsAddress tile) {
    if (Uniform(ThreadId()) == kWaveSize) TensorCopy::Of<kShape.layout>().Issue(view, tile);
  }
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    TensorCopy::Wait<kPending>();
  }
};

// The unit pads where the other copies swizzle.
constexpr test::CopyShape WithPadding(test::CopyShape shape, int pad_bytes) {
  shape.layout = {shape.layout.rows, shape.layout.row_bytes, pad_bytes};
  return shape;
}

}  // namespace

LOCKSTEP_COPY_TEST_KERNELS(lane16, Lane16)
LOCKSTEP_COPY_TEST_KERNELS(lane4, Lane4)
LOCKSTEP_COPY_TEST_KERNEL(tensor_four_slots, Tensor, WithPadding(test::kFourSlots, 16))
LOCKSTEP_COPY_TEST_KERNEL(tensor_three_slots, Tensor, WithPadding(test::kThreeSlots, 0))
LOCKSTEP_COPY_TEST_KERNEL(tensor_long_row, Tensor, test::kLongRow)
LOCKSTEP_COPY_TEST_KERNEL(tensor_forty_dwords, Tensor, test::kFortyDwords)
LOCKSTEP_COPY_TEST_KERNEL(whole_lds, Lane16, test::WholeLds(kLdsBytes))

}  // namespace lockstep::gfx1250
