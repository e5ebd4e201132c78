// Validates prefill's options, and turns them into what kernels read.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/ops/attention/call.h"
#include "common/runtime/real_parameter.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

// In radians from one position to the next. A double holds no larger angle well enough for the
// last position.
constexpr double kMaxRopeStep = 4096;

absl::Status AddDeviceScales(const PrefillArgs& args, AttentionCall& call) {
  AttentionParams& params = call.params;
  for (const auto& [name, given, scale] :
       {std::tuple{"q_descale", args.q_descale, &params.q_descale},
        {"k_descale", args.k_descale, &params.k_descale},
        {"v_descale", args.v_descale, &params.v_descale},
        {"o_descale", args.o_descale, &params.o_descale}}) {
    LOCKSTEP_RETURN_IF_ERROR(CheckArray(name, given.data, false));
    LOCKSTEP_RETURN_IF_ERROR(Within(name, CheckCounts({{"request_stride", given.request_stride},
                                                       {"head_stride", given.head_stride}})));
    LOCKSTEP_RETURN_IF_ERROR(Within(name, CheckCounts({{"its size", EntriesOf(given, args)}})));
    *scale = {given.data, static_cast<int>(given.request_stride),
              static_cast<int>(given.head_stride)};
    params.has_device_scales |= given.data != nullptr;
  }
  return absl::OkStatus();
}

absl::Status AddMask(const PrefillArgs& args, const CustomMask& mask, AttentionCall& call) {
  LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"custom_mask.bytes", mask.bytes, 0, INT64_MAX}}));
  if (mask.bits == nullptr && (mask.bytes > 0 || (call.max_q_len > 0 && call.max_kv_len > 0))) {
    return InvalidField("custom_mask.bits is null");
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("custom_mask.indptr", mask.indptr, args.requests > 1));
  const int64_t needed = CeilDiv(args.total_q * args.total_kv, 8);
  if (args.qo_indptr == nullptr && args.requests == 1 && mask.bytes < needed) {
    return InvalidField("custom_mask.bytes = ", mask.bytes, " is less than the ", needed,
                        " that the request needs");
  }
  call.params.options.mask = mask.bits;
  call.params.options.mask_indptr = mask.indptr;
  return absl::OkStatus();
}

// base^(numerator / denominator), for a proper fraction over a power of two. std::pow() differs
// between C libraries, but square roots and products are correctly rounded.
double RootPower(double base, int numerator, int denominator) {
  double power = 1;
  for (int bit = denominator / 2; bit > 0; bit /= 2) {
    base = std::sqrt(base);
    if ((numerator & bit) != 0) power *= base;
  }
  return power;
}

absl::Status AddRope(const Rope& rope, AttentionCall& call) {
  if (call.qk_dim != call.Width()) {
    return absl::UnimplementedError(absl::StrCat("rope with head_dim = ", call.qk_dim,
                                                 " is not supported; supported: 64, 128, 256"));
  }
  for (const auto& [name, value] :
       {std::pair{"rope.theta", rope.theta}, {"rope.scale", rope.scale}}) {
    if (!std::isnormal(value) || value < 0) {
      return InvalidField(name, " = ", value, " is not a positive number");
    }
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("rope.q_positions", rope.q_positions, false));
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("rope.kv_position_offsets", rope.kv_position_offsets, false));
  RareOptions& options = call.params.options;
  options.rope = true;
  options.q_positions = rope.q_positions;
  options.kv_position_offsets = rope.kv_position_offsets;
  for (int pair = 0; pair < call.qk_dim / 2; ++pair) {
    const double turns =
        1 / RootPower(rope.theta, pair, call.qk_dim / 2) / rope.scale / (2 * std::numbers::pi);
    if (turns > kMaxRopeStep / (2 * std::numbers::pi)) {
      return InvalidField("rope.theta = ", rope.theta, " with rope.scale = ", rope.scale,
                          " turns by more than ", kMaxRopeStep, " radians for each position");
    }
    double coarse = 0;
    const double fine = std::modf(std::fmod(turns, 1) * 0x1p32, &coarse) * 0x1p-32;
    options.rope_steps[pair] = {static_cast<uint32_t>(coarse), static_cast<float>(fine)};
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AddOptions(const PrefillArgs& args, AttentionCall& call) {
  AttentionParams& params = call.params;
  if (args.logits_soft_cap < 0) {
    return InvalidField("logits_soft_cap = ", args.logits_soft_cap, " is negative");
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const float soft_cap,
                            NarrowWithHeadroom("logits_soft_cap", args.logits_soft_cap));
  params.options.soft_cap = soft_cap * kLog2OfE;
  // Kernels divide it by the row sum. Reproducible numerics define that quotient's every bit.
  const auto narrow = args.numerics == Numerics::kReproducible ? NarrowToF32 : NarrowWithHeadroom;
  LOCKSTEP_ASSIGN_OR_RETURN(params.result.output_scale, narrow("v_scale", args.v_scale));
  LOCKSTEP_RETURN_IF_ERROR(CheckCounts({{"window_left", args.window_left, -1, INT64_MAX},
                                        {"window_right", args.window_right, -1, INT64_MAX}}));
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("sinks", args.sinks, false));
  params.result.sinks = args.sinks;
  LOCKSTEP_RETURN_IF_ERROR(CheckArray("alibi_slopes", args.alibi_slopes, false));
  if (args.alibi && args.alibi_slopes != nullptr) {
    return InvalidField("alibi and alibi_slopes exclude each other");
  }
  params.options.alibi_slopes = args.alibi_slopes;
  LOCKSTEP_RETURN_IF_ERROR(AddDeviceScales(args, call));
  if (args.window_right >= 0) params.window_right = std::min<int64_t>(args.window_right, kAllKeys);
  if (args.causal && !args.custom_mask) params.window_right = 0;
  if (args.window_left >= 0) params.window_left = std::min<int64_t>(args.window_left, kAllKeys);
  if (args.alibi) params.options.alibi_heads = std::bit_floor<uint32_t>(args.q_heads);
  if (args.custom_mask) LOCKSTEP_RETURN_IF_ERROR(AddMask(args, *args.custom_mask, call));
  return args.rope ? AddRope(*args.rope, call) : absl::OkStatus();
}

}  // namespace lockstep
