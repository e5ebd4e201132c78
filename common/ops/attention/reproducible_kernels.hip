// The kernels of reproducible attention. docs/internals/reproducible.md defines their arithmetic.
#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/reproducible/elements.h"
#include "common/device/reproducible/functions.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/merge.h"
#include "common/ops/attention/reproducible/config.h"
#include "common/ops/attention/reproducible/kernel/decode.h"
#include "common/ops/attention/reproducible/kernel/prompt.h"

namespace lockstep::reproducible::attention {
namespace {

struct MergeMath {
  static constexpr bool kMergesSplits = false;
  static LOCKSTEP_DEVICE float Exp2(float x) { return BoundedExp2(x); }
  static LOCKSTEP_DEVICE float Log2(float x) { return reproducible::Log2(x); }
  static LOCKSTEP_DEVICE float Reciprocal(float x) { return Divide(1, x); }
  template <DataType kType, typename Values>
  static LOCKSTEP_DEVICE void Write(char* address, Values values) {
    Store(address, kType, values);
  }
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): symbols, which users see in plans and profiles.
LOCKSTEP_REPRODUCIBLE_PROMPTS(LOCKSTEP_DEFINE_REPRODUCIBLE_SLICE)
LOCKSTEP_REPRODUCIBLE_PROMPTS(LOCKSTEP_DEFINE_REPRODUCIBLE_PROMPT)
LOCKSTEP_REPRODUCIBLE_DECODES(LOCKSTEP_DEFINE_REPRODUCIBLE_DECODE)

LOCKSTEP_KERNEL(kJoinThreads) reproducible_attention_join(Params /*params*/) { JoinWorkgroup(); }

LOCKSTEP_KERNEL(kMergeThreads) reproducible_merge(MergeParams params) {
  MergeAttentionThread<MergeMath>(params);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::reproducible::attention
