// One call of prefill or MHA in the suite: its description, and its data on the host.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/attention.h"
#include "common/data_type.h"
#include "common/operator.h"
#include "conformance/random.h"
#include "conformance/tensor.h"

namespace lockstep::conformance {

// A problem with queries of this width is MHA's.
inline constexpr int64_t kMhaDim = 192;

struct Request {
  int64_t queries = 0;
  int64_t keys = 0;
};

// How a tensor lies in memory, in elements. Strides are as tight as these allow.
struct HeadsPlace {
  bool head_major = false;
  int64_t pad = 0;  // After each vector.
  int64_t offset = 0;
  int64_t min_token_stride = 0;
  int64_t min_head_stride = 0;
  int64_t min_outer_stride = 0;
  bool straddles_4gib = false;
};

struct RopeProblem {
  double theta = 10000;
  double scale = 1;
  // If not 0, queries get random positions and requests random offsets, up to this.
  int64_t random_positions = 0;
};

// The requests lie end to end, whatever the layout on the device.
struct AttentionInputs {
  HostTensor q;  // [queries, q_heads, dim]
  HostTensor k;  // [keys, kv_heads, dim]
  HostTensor v;  // [keys, kv_heads, ValueDim()]
  // These are empty unless the problem has them.
  HostTensor sinks;
  HostTensor mask;
  std::vector<int32_t> mask_starts;
  std::vector<int32_t> q_positions;
  std::vector<int32_t> kv_position_offsets;
};

// Part of a tensor whose first axis is the tokens.
HostTensor TokensOf(const HostTensor& tensor, int64_t first, int64_t count);

struct AttentionProblem {
  std::vector<Request> requests;
  int64_t q_heads = 1;
  int64_t kv_heads = 1;
  int64_t dim = 128;
  DataType type = DataType::kBf16;
  std::optional<DataType> kv_type;
  bool f32_output = false;
  std::optional<LseBase> lse = LseBase::kNatural;

  bool causal = false;
  std::optional<float> sm_scale;
  // 0 lets the library choose. There is a workspace unless `no_workspace` is set.
  int64_t parts = 1;
  bool no_workspace = false;
  // In the identical tier a call is reproducible and unsplit, whatever this and `parts` say.
  Numerics numerics = Numerics::kFast;

  // Prefill's options.
  int64_t window_left = -1;
  bool custom_mask = false;
  float soft_cap = 0;
  bool alibi = false;
  std::optional<RopeProblem> rope;
  bool sinks = false;
  float q_scale = 1;
  float k_scale = 1;
  float v_scale = 1;

  // No index arrays: prefill's single request, or MHA's dense batch of equal requests.
  bool dense = false;
  int64_t page_size = 0;      // 0 without pages.
  int64_t page_spread = 1;    // Only every so many pages of the pool exist.
  int64_t spare_tokens = 0;   // Before and after those that the requests own.
  bool loose_bounds = false;  // The longest request is said to have all tokens.
  // A dense request starts with this many more keys, which its window must hide. They are not
  // stored. A multiple of 32.
  int64_t hidden_keys = 0;
  HeadsPlace q;
  HeadsPlace k;
  HeadsPlace v;
  HeadsPlace o;  // Of the LSE too.

  // Scaled q and k start as normal values of this deviation, and scaled v of 1.
  double deviation = 1;
  // If not 0, one input in so many has any bits, and so no bound applies.
  int any_bits = 0;
  std::function<void(AttentionInputs&)> edit;
  // May change how k and v are addressed, if the data allows it.
  std::function<void(InputHeads& k, InputHeads& v)> alias;

  // Where results are known without the reference: the values that o repeats, how far it may stray
  // from them relative to their size, and the natural LSE.
  std::vector<double> answer;
  double answer_tolerance = 0;
  std::optional<double> lse_answer;

  bool IsMha() const { return dim == kMhaDim; }
  int64_t ValueDim() const { return IsMha() ? 128 : dim; }
  DataType OutputType() const { return f32_output ? DataType::kF32 : type; }
  // [requests + 1]: the sums of `length` over the requests before each.
  std::vector<int32_t> Starts(const std::function<int64_t(const Request&)>& length) const;
  std::string Describe() const;

  AttentionInputs Draw(Random& random) const;
};

}  // namespace lockstep::conformance
